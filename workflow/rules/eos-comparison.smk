"""The EOS paper, for the simulated twins and for each set of real data."""

EOS = SETTINGS.eos_comparison
EOS_FOLDER = "results/eos-comparison"
# For each folder under results/: its posteriors, and its group of evidence.
COMPARISONS = {
    "eos-comparison": (EOS.twins, "twins"),
    "events": (SETTINGS.events.strain, "events"),
    "events/paper-samples": (SETTINGS.events.paper_samples, "paper-samples"),
}


wildcard_constraints:
    compared="|".join(COMPARISONS),


@step("eos_comparison.comparison", "results/{compared}", log="{compared}/comparison")
def comparison(compared):
    """Tables 1 to 3 and Figures 1 to 3, 5 and 6."""
    settings, group = COMPARISONS[compared]
    nested = {
        event: {model: posterior_path(run) for model, run in SETTINGS.nested_runs(event).items()}
        for event in (settings.narrow, settings.broad)
    }
    events = observations(settings.events)
    return dict(study=compared, settings=settings, events=events, nested=nested, evidence=stored_evidence(group))


def comparison_files(compared):
    return list(map(str, written_by("eos_comparison.comparison", f"results/{compared}")))


@step("eos_comparison.injections", EOS_FOLDER)
def stacked_injections():
    """Figure 4."""
    return dict(events=EOS.injections, evidence=stored_evidence("injections"))


@step("eos_calibration.calibration", EOS_FOLDER, minutes=15)
def error_calibration():
    """The appendix."""
    return dict(observation=SETTINGS.observation(EOS.twins.broad), trials=EOS.calibration_trials, seed=SETTINGS.seed)


EOS_FILES = comparison_files("eos-comparison") + written_under(EOS_FOLDER)
