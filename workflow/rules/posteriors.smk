"""Public data, and the posterior of each run."""


@step("runs.download", out=f"{DOWNLOADS}/{{file}}", log="downloads/{file}", local=True, megabytes=500, minutes=60)
def download(file):
    """Link a public file, fetching it into the cache first if need be."""
    return dict(name=file)


@step(
    "runs.posterior",
    out=str(posterior_path("{name}")),
    log="posteriors/{name}",
    group="sampling",
    megabytes=sampler_megabytes,
    minutes=sampler_minutes,
)
def posterior(name):
    """Sample one run. Its checkpoints are not outputs, so they outlive a failed job."""
    return dict(run=SETTINGS.all_runs[name])
