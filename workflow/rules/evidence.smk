"""Evidence, in one job for each model and group of events; and the rankings and inferences that users ask for."""

EVIDENCE = "results/evidence/{name}/{eos}.npz"
ALL_METHODS = ["auto", "samples", "paper"]
REAL_EVENTS = [*SETTINGS.events.strain.events, *SETTINGS.events.stack, SETTINGS.events.eccentric]
# For each group: its events and methods.
GROUPS = {
    "quick": (["quick"], ["auto"]),
    "twins": (SETTINGS.eos_comparison.twins.events, ALL_METHODS),
    "injections": (SETTINGS.eos_comparison.injections, ["exact", "paper"]),
    "cure": (SETTINGS.eccentric_eos.cure, ["auto"]),
    "events": (list(dict.fromkeys(REAL_EVENTS)), ALL_METHODS),
    "waveforms": (SETTINGS.events.waveforms, ["auto"]),
    "paper-samples": (SETTINGS.events.paper_samples.events if SETTINGS.events.paper_samples else [], ALL_METHODS),
} | {f"own-{name}": (events, ["auto"]) for name, events in SETTINGS.rankings.items()}


def stored_evidence(group):
    """Every model's evidence for a group, as a step takes it for a `StoredEvidence`."""
    files = {model: Path(EVIDENCE.format(name=group, eos=model)) for model in SETTINGS.models}
    return dict(files=files, reference=SETTINGS.reference_name)


def evidence_minutes(wildcards):
    return 2 + len(GROUPS[wildcards.name][0]) // 10


@step("runs.evidence", out=EVIDENCE, log="evidence/{name}/{eos}", group="weighing", minutes=evidence_minutes)
def evidence(name, eos):
    """One model's evidence for a group of events."""
    events, methods = GROUPS[name]
    return dict(eos=SETTINGS.models[eos], events=observations(events), methods=methods, seed=SETTINGS.seed)


@step("rankings.ranking", "results/rankings/{name}", log="rankings/{name}")
def ranking(name):
    """The Bayes factors of one stack of events."""
    return dict(evidence=stored_evidence(f"own-{name}"), events=SETTINGS.rankings[name])


@step("inference.constraints", "results/inferences/{name}", log="inferences/{name}", megabytes=2000, minutes=20)
def inference(name):
    """A parametrized family or an ensemble, against events and pulsars."""
    settings = SETTINGS.inferences[name]
    return dict(settings=settings, events=observations(settings.events), seed=SETTINGS.seed)


@step("rankings.ranking", "results/quick")
def quick_ranking():
    """The ranking for the quick injection."""
    return dict(evidence=stored_evidence("quick"), events=["quick"])


@step("rankings.bias_of_run", "results/quick")
def quick_bias():
    """The predicted bias for the quick injection."""
    return dict(run=SETTINGS.runs["quick"])
