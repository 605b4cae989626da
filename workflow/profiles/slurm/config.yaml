# snakemake --profile profiles/slurm
# Your site's names go in with: --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 200
retries: 2 # each doubles the memory and the time, and a sampler resumes from its checkpoint
latency-wait: 30
# Most jobs take seconds, so several share one submission and run in turn.
cores: 1
group-components:
  weighing: 12
