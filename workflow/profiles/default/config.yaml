# Snakemake reads this for every run.
rerun-incomplete: true
show-failed-logs: true
