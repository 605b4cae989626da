"""The two papers joined."""

JOINED = SETTINGS.eccentric_eos
JOINED_FOLDER = "results/eccentric-eos"
FORECAST_FILES = {
    name: files_of(f"{JOINED_FOLDER}/{name}", *(f"forecast.{part}" for part in forecast.parts()))
    for name, forecast in JOINED.forecasts.items()
}
VERDICTS = {name: f"{JOINED_FOLDER}/{name}/verdicts.csv" for name, forecast in JOINED.forecasts.items() if forecast.population}
JOINED_FILES = files_of(JOINED_FOLDER, "eccentric_eos.populations", "eccentric_eos.check", "eccentric_eos.cure")
JOINED_FILES += [path for files in FORECAST_FILES.values() for path in files]
CHECKED = {name: JOINED.forecasts[name].model_copy(update={"eos": JOINED.checked_eos}) for name in JOINED.checked}


# One rule for each forecast, since its files depend on what it asks for.
for label, forecast in JOINED.forecasts.items():

    rule:
        name:
            f"forecast_{re.sub(r'[^A-Za-z0-9]', '_', label.replace('+', '_plus'))}"
        input:
            inputs_of(forecast),
        output:
            [path for part in forecast.parts() for path in written_by(f"forecast.{part}", f"{JOINED_FOLDER}/{label}")],
        params:
            step=step("forecasts.run_forecast", forecast=forecast, folder=f"{JOINED_FOLDER}/{label}"),
        log:
            f"logs/forecasts/{label}.log",
        resources:
            **needs(megabytes=1000, minutes=15),
        conda:
            ENVIRONMENT
        shell:
            STEP


rule population_verdicts:
    """When each population finds or excludes the true model."""
    input:
        VERDICTS.values(),
    output:
        written_by("eccentric_eos.populations", JOINED_FOLDER),
    params:
        step=step("eccentric_eos.populations", verdicts=VERDICTS, folder=JOINED_FOLDER),
    log:
        "logs/population_verdicts.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule forecast_check:
    """The fast evidence against sampler runs."""
    input:
        sorted({path for forecast in CHECKED.values() for path in inputs_of(forecast)}),
    output:
        written_by("eccentric_eos.check", JOINED_FOLDER),
    params:
        step=step("eccentric_eos.check", forecasts=CHECKED, sources=JOINED.checked_sources, folder=JOINED_FOLDER),
    log:
        "logs/forecast_check.log",
    resources:
        **needs(megabytes=2000, minutes=30),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule cure:
    """The ranking with the eccentricity sampled."""
    input:
        paths(JOINED.cure),
        evidence_files("cure").values(),
    output:
        written_by("eccentric_eos.cure", JOINED_FOLDER),
    params:
        step=step(
            "eccentric_eos.cure",
            posteriors=dict(zip(JOINED.cure, paths(JOINED.cure))),
            evidence=evidence_files("cure"),
            reference=SETTINGS.reference_name,
            seed=SETTINGS.seed,
            folder=JOINED_FOLDER,
        ),
    log:
        "logs/cure.log",
    resources:
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP
