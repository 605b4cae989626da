"""The P-P test, in batches of injections."""

BATCH = 10
BATCHES = {
    sampler: [f"results/validation/batches/{sampler}-{first}-{min(first + BATCH, runs)}.csv" for first in range(0, runs, BATCH)]
    for sampler, runs in SETTINGS.validation.runs.items()
}


rule calibration_batch:
    """Draw, recover and rank injections. One failed run fails the job: none is dropped."""
    input:
        str(BUNDLE / "config/priors/validation.prior"),
    output:
        "results/validation/batches/{sampler}-{first}-{last}.csv",
    params:
        step=step(
            "validation.batch",
            sampler=lambda w: w.sampler,
            seed=SETTINGS.validation.seed,
            first=lambda w: w.first,
            last=lambda w: w.last,
            out=lambda w: f"results/validation/batches/{w.sampler}-{w.first}-{w.last}.csv",
        ),
    log:
        "logs/validation/{sampler}-{first}-{last}.log",
    resources:
        **needs(megabytes=1500, minutes=20),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule calibration_summary:
    """The P-P plots and their p-values."""
    input:
        [path for batches in BATCHES.values() for path in batches],
    output:
        "results/validation/p-values.csv",
        expand("results/validation/runs-{sampler}.csv", sampler=BATCHES),
        report(expand("results/validation/pp-{sampler}.png", sampler=BATCHES), category="validation"),
    params:
        step=step("validation.summary", batches=BATCHES, folder="results/validation"),
    log:
        "logs/validation/summary.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP
