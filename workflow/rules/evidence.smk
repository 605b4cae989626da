"""Evidence, in one job for each model and group of events; and the rankings and inferences that users ask for."""

ALL_METHODS = ["auto", "samples", "paper"]
# For each group: its events and methods.
GROUPS = {
    "quick": (["quick"], ["auto"]),
    "twins": (SETTINGS.eos_comparison.twins.events, ALL_METHODS),
    "injections": (SETTINGS.eos_comparison.injections, ["exact", "paper"]),
    "cure": (SETTINGS.eccentric_eos.cure, ["auto"]),
    "events": (list(dict.fromkeys([*SETTINGS.events.strain.events, *SETTINGS.events.stack, SETTINGS.events.eccentric])), ALL_METHODS),
    "paper-samples": (SETTINGS.events.paper_samples.events if SETTINGS.events.paper_samples else [], ALL_METHODS),
} | {f"own-{name}": (events, ["auto"]) for name, events in SETTINGS.rankings.items()}


rule evidence:
    """One model's evidence for a group of events."""
    input:
        lambda w: observed_files(GROUPS[w.name][0]),
        lambda w: SETTINGS.models[w.eos].files(),
    output:
        "results/evidence/{name}/{eos}.npz",
    params:
        step=step(
            "runs.evidence",
            eos=lambda w: SETTINGS.models[w.eos],
            events=lambda w: observations(GROUPS[w.name][0]),
            methods=lambda w: GROUPS[w.name][1],
            seed=SETTINGS.seed,
            out=lambda w: f"results/evidence/{w.name}/{w.eos}.npz",
        ),
    log:
        "logs/evidence/{name}/{eos}.log",
    group:
        "weighing"
    resources:
        **needs(megabytes=1000, minutes=lambda w: 2 + len(GROUPS[w.name][0]) // 10),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule ranking:
    """The Bayes factors of one stack of events."""
    input:
        lambda w: evidence_files(f"own-{w.name}").values(),
    output:
        written_by("rankings.ranking", "results/rankings/{name}"),
    params:
        step=step(
            "rankings.ranking",
            evidence=lambda w: evidence_files(f"own-{w.name}"),
            reference=SETTINGS.reference_name,
            events=lambda w: SETTINGS.rankings[w.name],
            folder=lambda w: f"results/rankings/{w.name}",
        ),
    log:
        "logs/rankings/{name}.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule inference:
    """A parametrized family or an ensemble, against events and pulsars."""
    input:
        lambda w: observed_files(SETTINGS.inferences[w.name].events),
        lambda w: inputs_of(SETTINGS.inferences[w.name]),
    output:
        written_by("inference.constraints", "results/inferences/{name}"),
    params:
        step=step(
            "inference.constraints",
            settings=lambda w: SETTINGS.inferences[w.name],
            events=lambda w: observations(SETTINGS.inferences[w.name].events),
            seed=SETTINGS.seed,
            folder=lambda w: f"results/inferences/{w.name}",
        ),
    log:
        "logs/inferences/{name}.log",
    resources:
        **needs(megabytes=2000, minutes=20),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule quick_ranking:
    """The ranking for the quick injection."""
    input:
        evidence_files("quick").values(),
    output:
        written_by("rankings.ranking", "results/quick"),
    params:
        step=step(
            "rankings.ranking",
            evidence=evidence_files("quick"),
            reference=SETTINGS.reference_name,
            events=["quick"],
            folder="results/quick",
        ),
    log:
        "logs/quick_ranking.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule quick_bias:
    """The predicted bias for the quick injection."""
    input:
        inputs_of(SETTINGS.runs["quick"]),
    output:
        written_by("rankings.bias_of_run", "results/quick"),
    params:
        step=step("rankings.bias_of_run", run=SETTINGS.runs["quick"], folder="results/quick"),
    log:
        "logs/quick_bias.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP
