"""The real events. Their tables under the EOS paper's numbers come from `comparison`."""

EVENTS = SETTINGS.events
EVENTS_FOLDER = "results/events"


@step("rankings.ranking", EVENTS_FOLDER)
def event_ranking():
    """The Bayes factors of the real events, and their stack."""
    return dict(evidence=stored_evidence("events"), events=EVENTS.stack)


@step("events.eccentricity", EVENTS_FOLDER)
def event_eccentricity():
    """GW170817 with its eccentricity free."""
    eccentric, stored = posterior_path(EVENTS.eccentric), stored_evidence("events")
    return dict(circular=EVENTS.strain.narrow, posterior=eccentric, evidence=stored, seed=SETTINGS.seed)


@step("waveforms.side_by_side", EVENTS_FOLDER)
def event_waveforms():
    """GW170817 under several waveforms."""
    runs = {name: posterior_path(name) for name in EVENTS.waveforms}
    return dict(posteriors=runs, evidence=stored_evidence("waveforms"))


@step("inference.constraints", f"{EVENTS_FOLDER}/inference", minutes=10)
def event_inference():
    """The spectral family against the public GW170817 posterior."""
    return dict(settings=EVENTS.inference, events=observations(EVENTS.inference.events), seed=SETTINGS.seed)


@step("events.radii", EVENTS_FOLDER)
def event_radii():
    """Its radii beside the published ones."""
    return dict(summary=Path(EVENTS_FOLDER, "inference/summary.json"))


EVENT_FILES = comparison_files("events") + written_under(EVENTS_FOLDER)
if EVENTS.paper_samples:
    EVENT_FILES += comparison_files("events/paper-samples")
