"""Inference of the equation of state: its tables and figures, and its step."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tidings.config import Inference, Observation
from tidings.config.files import OUTPUTS
from tidings.constraints.ensemble import weigh
from tidings.constraints.members import QUANTITIES, Constraints
from tidings.constraints.observations import Observations
from tidings.constraints.parametric import infer
from tidings.errors import TidingsError
from tidings.evidence.posterior import read_event
from tidings.evidence.pulsars import load_pulsars
from tidings.figures.posteriors import corner_plot
from tidings.figures.stars import credible_bands, member_weights, who_constrains_what
from tidings.files import atomic, require_new
from tidings.studies.outputs import write
from tidings.weights import effective_size, resample

_FEWEST_FOR_CONTOURS = 30  # effective members; fewer give contours that are noise
_DRAWS = 20_000  # equally weighted ones for the corner plot, enough for its 99 % contour


def require_free_folder(folder: Path, inputs: Iterable[Path], ensemble: Path | None = None) -> None:
    """Refuse a folder in which the outputs would replace an input, or join the ensemble's members."""
    if ensemble and ensemble.is_dir() and folder.resolve().is_relative_to(ensemble.resolve()):
        raise TidingsError(f"{folder} is within the ensemble {ensemble}. Write somewhere else.")
    require_new([folder / name for name in OUTPUTS["inference.constraints"]], [*inputs, *filter(None, [ensemble])])


def write_constraints(found: Constraints, folder: Path) -> None:
    """The tables, the summary and the figures of an inference."""
    write(folder, {"samples.csv": found.samples, "bands.csv": found.bands, "by-observation.csv": found.by_observation})
    with atomic(folder / "summary.json") as draft:
        draft.write_text(json.dumps(found.summary, indent=1))
    weights = found.samples["weight"].to_numpy()
    samples = found.samples.iloc[resample(weights, _DRAWS, np.random.default_rng(0))]
    parameters = [name for name in samples if name.startswith(("gamma_", "log10_p1"))]
    names = [name for name in (*parameters, *QUANTITIES) if samples[name].notna().all() and samples[name].nunique() > 1]
    is_dense = effective_size(weights) > _FEWEST_FOR_CONTOURS and len(names) > 1
    corner = corner_plot({"": samples}, names, {}) if is_dense else member_weights(found.samples)
    bands, intervals = credible_bands(found.bands), who_constrains_what(found.by_observation)
    write(folder, {"bands.png": bands, "by-observation.png": intervals, "corner.png": corner})


def constraints(settings: Inference, events: dict[str, Observation], seed: int, folder: Path) -> None:
    """Weigh a parametrized family or an ensemble with these events, and with the pulsars of `settings`."""
    posteriors = (read_event(Path(event.file), event, name) for name, event in events.items())
    pulsars = load_pulsars(settings.pulsars, [Path(file) for file in settings.nicer], settings.distinct)
    observations = Observations(posteriors, pulsars, settings.min_max_mass, seed=seed)
    if settings.family:
        found = infer(settings.family, observations, settings.effective_samples, seed=seed)
    else:
        ensemble = Path(settings.ensemble or "")
        found = weigh(ensemble, observations, settings.units, seed, settings.density, settings.ends_at_max_mass)
    write_constraints(found, folder)
