# TIDINGS_ACCOUNTING_GROUP=your.group snakemake --profile profiles/htcondor, on a pool with a shared file system.
executor: htcondor
htcondor-jobdir: .snakemake/htcondor
jobs: 200
retries: 2 # each doubles the memory, and a sampler resumes from its checkpoint
htcondor-held-timeout: 0 # a job held for its memory fails at once and is retried; the default waits four hours
latency-wait: 60
# Most jobs take seconds, so several share one submission and run in turn.
cores: 1
group-components:
  weighing: 12
