"""Public data, and the posterior of each run."""


localrules:
    download,


rule download:
    """Link a public file, fetching it into the cache first if need be."""
    output:
        f"{DOWNLOADS}/{{file}}",
    params:
        step=step("runs.download", name=lambda w: w.file, out=lambda w: f"{DOWNLOADS}/{w.file}"),
    log:
        "logs/downloads/{file}.log",
    resources:
        **needs(megabytes=500, minutes=60),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule posterior:
    """Sample one run. Its checkpoints are not outputs, so they outlive a failed job."""
    input:
        lambda w: inputs_of(SETTINGS.all_runs[w.name]),
    output:
        posterior_path("{name}"),
    params:
        step=step("runs.posterior", run=lambda w: SETTINGS.all_runs[w.name], out=lambda w: posterior_path(w.name)),
    log:
        "logs/posteriors/{name}.log",
    group:
        "sampling"
    resources:
        **needs(megabytes=sampler_megabytes, minutes=sampler_minutes),
    conda:
        ENVIRONMENT
    shell:
        STEP
