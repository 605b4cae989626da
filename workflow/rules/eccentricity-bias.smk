"""The eccentricity paper."""

BIAS = SETTINGS.eccentricity_bias
BIAS_FOLDER = "results/eccentricity-bias"
BIAS_FILES = files_of(BIAS_FOLDER, *(function for function in OUTPUTS if function.startswith("eccentricity_")))


rule fisher_errors:
    """Table 1 and Figures 3, 5, 6, 17 and 18."""
    input:
        inputs_of(SETTINGS.runs[BIAS.reference]),
    output:
        written_by("eccentricity_fisher.errors", BIAS_FOLDER),
    params:
        step=step(
            "eccentricity_fisher.errors",
            run=SETTINGS.runs[BIAS.reference],
            boundary=[SETTINGS.runs[name].injection.eccentricity for name in BIAS.boundary],
            folder=BIAS_FOLDER,
        ),
    log:
        "logs/fisher_errors.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule population_bias:
    """Figures 12 and 13."""
    input:
        inputs_of(SETTINGS.runs[BIAS.reference]),
        BIAS.population_eos.files(),
    output:
        written_by("eccentricity_fisher.population", BIAS_FOLDER),
    params:
        step=step(
            "eccentricity_fisher.population",
            run=SETTINGS.runs[BIAS.reference],
            eos=BIAS.population_eos,
            count=BIAS.population,
            seed=SETTINGS.seed,
            folder=BIAS_FOLDER,
        ),
    log:
        "logs/population_bias.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule circular_posteriors:
    """Figures 1, 2, 4 and 16."""
    input:
        paths([*BIAS.snrs, BIAS.full]),
    output:
        written_by("eccentricity_runs.circular", BIAS_FOLDER),
    params:
        step=step(
            "eccentricity_runs.circular",
            snrs=paths(BIAS.snrs),
            full=posterior_path(BIAS.full),
            folder=BIAS_FOLDER,
        ),
    log:
        "logs/circular_posteriors.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule biased_posteriors:
    """Figures 7, 8, 10, 11, 14 and 15."""
    input:
        paths([*BIAS.biased, *BIAS.two_peaks, *BIAS.boundary, *BIAS.alike, BIAS.wrong_eos]),
    output:
        written_by("eccentricity_runs.examples", BIAS_FOLDER),
    params:
        step=step(
            "eccentricity_runs.examples",
            biased=paths(BIAS.biased),
            two_peaks=paths(BIAS.two_peaks),
            boundary=paths(BIAS.boundary),
            alike=paths(BIAS.alike),
            wrong_eos=posterior_path(BIAS.wrong_eos),
            folder=BIAS_FOLDER,
        ),
    log:
        "logs/biased_posteriors.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule eccentricity_scan:
    """Table 2 and Figure 9."""
    input:
        inputs_of(SETTINGS.runs[BIAS.reference]),
        paths(SETTINGS.matching_runs(BIAS.scan)),
    output:
        written_by("eccentricity_runs.scan", BIAS_FOLDER),
    params:
        step=step(
            "eccentricity_runs.scan",
            run=SETTINGS.runs[BIAS.reference],
            posteriors=paths(SETTINGS.matching_runs(BIAS.scan)),
            folder=BIAS_FOLDER,
        ),
    log:
        "logs/eccentricity_scan.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP
