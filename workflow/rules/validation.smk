"""The P-P test, in batches of injections."""

BATCH_SIZE = 10  # a run takes seconds, so one job for each would be mostly start-up
BATCH = "results/validation/batches/{sampler}-{first}-{last}.csv"
SAMPLERS = SETTINGS.validation.runs


def batches(sampler):
    runs = SAMPLERS[sampler]
    ranges = [(first, min(first + BATCH_SIZE, runs)) for first in range(0, runs, BATCH_SIZE)]
    return [Path(BATCH.format(sampler=sampler, first=first, last=last)) for first, last in ranges]


@step(
    "validation.batch",
    out=BATCH,
    reads=[BUNDLE / "config/priors/validation.prior"],
    log="validation/{sampler}-{first}-{last}",
    megabytes=1500,
    minutes=20,
)
def calibration_batch(sampler, first, last):
    """Draw, recover and rank injections. One failed run fails the job, so that none is dropped."""
    settings = SETTINGS.validation
    return dict(sampler=sampler, approximant=settings.approximant, seed=settings.seed, first=first, last=last)


PP_TABLES = ["results/validation/p-values.csv", *expand("results/validation/runs-{sampler}.csv", sampler=SAMPLERS)]
PP_PLOTS = report(expand("results/validation/pp-{sampler}.png", sampler=SAMPLERS), category="validation")


@step("validation.summary", "results/validation", writes=PP_TABLES + PP_PLOTS, log="validation/summary")
def calibration_summary():
    """The P-P plots and their p-values."""
    return dict(batches={sampler: batches(sampler) for sampler in SAMPLERS})
