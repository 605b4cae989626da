# Snakemake reads this for every run.
rerun-incomplete: true
show-failed-logs: true
# Above this size, Snakemake takes a new date for new contents.
max-checksum-file-size: 100GB
