"""The two papers joined."""

JOINED = SETTINGS.eccentric_eos
JOINED_FOLDER = "results/eccentric-eos"

# Each forecast has a rule of its own, since its files depend on what it asks for.
for label, forecast in JOINED.forecasts.items():
    title = re.sub(r"[^A-Za-z0-9]", "_", f"forecast_{label}".replace("+", "_plus"))
    folder = f"{JOINED_FOLDER}/{label}"
    files = [path for part in forecast.parts() for path in written_by(f"forecast.{part}", folder)]

    @step("forecasts.run_forecast", folder, name=title, writes=files, log=f"forecasts/{label}", minutes=15)
    def one_forecast(forecast=forecast):
        """What an ignored eccentricity does to the ranking, for one source or population."""
        return dict(forecast=forecast)


@step("eccentric_eos.populations", JOINED_FOLDER)
def population_verdicts():
    """When each population finds or excludes the true model."""
    names = [name for name, forecast in JOINED.forecasts.items() if forecast.population]
    return dict(verdicts={name: Path(JOINED_FOLDER, name, "verdicts.csv") for name in names})


@step("eccentric_eos.check", JOINED_FOLDER, megabytes=2000, minutes=30)
def forecast_check():
    """The fast evidence against sampler runs."""
    checked = {name: JOINED.forecasts[name].model_copy(update={"eos": JOINED.checked_eos}) for name in JOINED.checked}
    return dict(forecasts=checked, sources=JOINED.checked_sources)


@step("eccentric_eos.cure", JOINED_FOLDER)
def cure():
    """The ranking with the eccentricity sampled."""
    runs = {name: posterior_path(name) for name in JOINED.cure}
    return dict(posteriors=runs, evidence=stored_evidence("cure"), seed=SETTINGS.seed)


if JOINED.waveform_source:

    @step("waveforms.against_eccentricity", JOINED_FOLDER, minutes=15)
    def waveform_or_eccentricity():
        """Which of the two is the larger error."""
        return dict(forecast=JOINED.forecasts[JOINED.waveform_source], templates=JOINED.waveforms)


JOINED_FILES = written_under(JOINED_FOLDER)
