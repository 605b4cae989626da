"""Inference of the equation of state: its tables and figures, and its step."""

import json
from pathlib import Path

import numpy as np

from tidings.config import Inference, Observation
from tidings.constraints.ensemble import weigh
from tidings.constraints.members import QUANTITIES, Constraints
from tidings.constraints.observations import Observations
from tidings.constraints.parametric import infer
from tidings.evidence.posterior import read_event
from tidings.evidence.pulsars import load_pulsars
from tidings.figures.posteriors import corner_plot
from tidings.figures.stars import credible_bands, who_constrains_what
from tidings.files import atomic
from tidings.inference.space import resample
from tidings.studies.outputs import write


def write_constraints(found: Constraints, folder: Path) -> None:
    write(folder, {"samples": found.samples, "bands": found.bands, "by-observation": found.by_observation})
    with atomic(folder / "summary.json") as draft:
        draft.write_text(json.dumps(found.summary, indent=1))
    samples = found.samples.iloc[resample(found.samples["weight"].to_numpy(), 20_000, np.random.default_rng(0))]
    parameters = [name for name in samples if name.startswith(("gamma_", "log10_p1"))]
    names = [name for name in (*parameters, *QUANTITIES) if samples[name].notna().all() and samples[name].nunique() > 1]
    figures = {"bands": credible_bands(found.bands), "by-observation": who_constrains_what(found.by_observation)}
    write(folder, figures | {"corner": corner_plot({"": samples}, names, {})})


def constraints(settings: Inference, events: dict[str, Observation], seed: int, folder: Path) -> None:
    observations = Observations(
        (read_event(Path(event.file), event, name) for name, event in events.items()),
        load_pulsars(settings.pulsars, [Path(file) for file in settings.nicer]),
        settings.min_max_mass,
        seed=seed,
    )
    if settings.family:
        found = infer(settings.family, observations, settings.effective_samples, seed=seed)
    else:
        found = weigh(Path(settings.ensemble or ""), observations, settings.units, seed)
    write_constraints(found, folder)
