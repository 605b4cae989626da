"""The EOS paper, for the simulated twins and for each set of real data."""

EOS_FOLDER = "results/eos-comparison"
# For each folder under results/: its posteriors, and its group of evidence.
COMPARISONS = {
    "eos-comparison": (SETTINGS.eos_comparison.twins, "twins"),
    "events": (SETTINGS.events.strain, "events"),
    "events/paper-samples": (SETTINGS.events.paper_samples, "paper-samples"),
}
NESTED = {
    folder: {
        event: {model: posterior_path(run) for model, run in SETTINGS.nested_runs(event).items()}
        for event in (comparison.narrow, comparison.broad)
    }
    for folder, (comparison, _) in COMPARISONS.items()
    if comparison
}
EOS_FILES = files_of(EOS_FOLDER, "eos_comparison.comparison", "eos_comparison.injections", "eos_calibration.calibration")


rule comparison:
    """Tables 1 to 3 and Figures 1 to 3, 5 and 6."""
    input:
        lambda w: observed_files(COMPARISONS[w.folder][0].events),
        lambda w: evidence_files(COMPARISONS[w.folder][1]).values(),
        lambda w: [path for runs in NESTED[w.folder].values() for path in runs.values()],
    output:
        written_by("eos_comparison.comparison", "results/{folder}"),
    wildcard_constraints:
        folder="|".join(COMPARISONS),
    params:
        step=step(
            "eos_comparison.comparison",
            study=lambda w: w.folder,
            settings=lambda w: COMPARISONS[w.folder][0],
            events=lambda w: observations(COMPARISONS[w.folder][0].events),
            nested=lambda w: NESTED[w.folder],
            evidence=lambda w: evidence_files(COMPARISONS[w.folder][1]),
            reference=SETTINGS.reference_name,
            folder=lambda w: f"results/{w.folder}",
        ),
    log:
        "logs/{folder}/comparison.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule stacked_injections:
    """Figure 4."""
    input:
        evidence_files("injections").values(),
    output:
        written_by("eos_comparison.injections", EOS_FOLDER),
    params:
        step=step(
            "eos_comparison.injections",
            events=observations(SETTINGS.eos_comparison.injections),
            evidence=evidence_files("injections"),
            reference=SETTINGS.reference_name,
            folder=EOS_FOLDER,
        ),
    log:
        "logs/stacked_injections.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule error_calibration:
    """The appendix."""
    input:
        observed_files([SETTINGS.eos_comparison.twins.broad]),
    output:
        written_by("eos_calibration.calibration", EOS_FOLDER),
    params:
        step=step(
            "eos_calibration.calibration",
            observation=SETTINGS.observation(SETTINGS.eos_comparison.twins.broad),
            trials=SETTINGS.eos_comparison.calibration_trials,
            seed=SETTINGS.seed,
            folder=EOS_FOLDER,
        ),
    log:
        "logs/error_calibration.log",
    resources:
        **needs(megabytes=1000, minutes=15),
    conda:
        ENVIRONMENT
    shell:
        STEP
