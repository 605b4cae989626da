"""The real events. Their tables under the EOS paper's numbers come from the rule `comparison`."""

EVENTS = SETTINGS.events
EVENTS_FOLDER = "results/events"
EVENT_FILES = files_of(EVENTS_FOLDER, "rankings.ranking", "eos_comparison.comparison", "events.eccentricity", "events.radii")
EVENT_FILES += files_of(f"{EVENTS_FOLDER}/inference", "inference.constraints")
if EVENTS.paper_samples:
    EVENT_FILES += files_of(f"{EVENTS_FOLDER}/paper-samples", "eos_comparison.comparison")


rule event_ranking:
    """The Bayes factors of the real events, and their stack."""
    input:
        evidence_files("events").values(),
    output:
        written_by("rankings.ranking", EVENTS_FOLDER),
    params:
        step=step(
            "rankings.ranking",
            evidence=evidence_files("events"),
            reference=SETTINGS.reference_name,
            events=EVENTS.stack,
            folder=EVENTS_FOLDER,
        ),
    log:
        "logs/event_ranking.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule event_eccentricity:
    """GW170817 with its eccentricity free."""
    input:
        posterior_path(EVENTS.eccentric),
        evidence_files("events").values(),
    output:
        written_by("events.eccentricity", EVENTS_FOLDER),
    params:
        step=step(
            "events.eccentricity",
            circular=EVENTS.strain.narrow,
            posterior=posterior_path(EVENTS.eccentric),
            evidence=evidence_files("events"),
            reference=SETTINGS.reference_name,
            seed=SETTINGS.seed,
            folder=EVENTS_FOLDER,
        ),
    log:
        "logs/event_eccentricity.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule event_inference:
    """The spectral family against the public GW170817 posterior."""
    input:
        observed_files(EVENTS.inference.events),
        inputs_of(EVENTS.inference),
    output:
        written_by("inference.constraints", f"{EVENTS_FOLDER}/inference"),
    params:
        step=step(
            "inference.constraints",
            settings=EVENTS.inference,
            events=observations(EVENTS.inference.events),
            seed=SETTINGS.seed,
            folder=f"{EVENTS_FOLDER}/inference",
        ),
    log:
        "logs/event_inference.log",
    resources:
        **needs(megabytes=1000, minutes=10),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule event_radii:
    """Its radii beside the published ones."""
    input:
        f"{EVENTS_FOLDER}/inference/summary.json",
    output:
        written_by("events.radii", EVENTS_FOLDER),
    params:
        step=step("events.radii", summary=f"{EVENTS_FOLDER}/inference/summary.json", folder=EVENTS_FOLDER),
    log:
        "logs/event_radii.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP
