"""The eccentricity paper."""

BIAS = SETTINGS.eccentricity_bias
BIAS_FOLDER = "results/eccentricity-bias"


@step("eccentricity_fisher.errors", BIAS_FOLDER)
def fisher_errors():
    """Table 1 and Figures 3, 5, 6, 17 and 18."""
    boundary = [SETTINGS.runs[name].injection.eccentricity for name in BIAS.boundary]
    return dict(run=SETTINGS.runs[BIAS.reference], boundary=boundary)


@step("eccentricity_fisher.population", BIAS_FOLDER)
def population_bias():
    """Figures 12 and 13."""
    return dict(run=SETTINGS.runs[BIAS.reference], eos=BIAS.population_eos, count=BIAS.population, seed=SETTINGS.seed)


@step("eccentricity_runs.circular", BIAS_FOLDER)
def circular_posteriors():
    """Figures 1, 2, 4 and 16."""
    return dict(snrs=posteriors(BIAS.snrs), full=posterior_path(BIAS.full))


@step("eccentricity_runs.examples", BIAS_FOLDER)
def biased_posteriors():
    """Figures 7, 8, 10, 11, 14 and 15."""
    sets = {key: posteriors(getattr(BIAS, key)) for key in ("biased", "two_peaks", "boundary", "alike")}
    return dict(sets, wrong_eos=posterior_path(BIAS.wrong_eos))


@step("eccentricity_runs.scan", BIAS_FOLDER)
def eccentricity_scan():
    """Table 2 and Figure 9."""
    return dict(run=SETTINGS.runs[BIAS.reference], posteriors=posteriors(SETTINGS.matching_runs(BIAS.scan)))


BIAS_FILES = written_under(BIAS_FOLDER)
