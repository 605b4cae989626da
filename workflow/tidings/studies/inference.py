"""Inference of the equation of state: its tables and figures, and its step."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tidings.config import OUTPUTS, Inference, Observation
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

_FEWEST_FOR_CONTOURS = 30  # effective members


def require_free_folder(folder: Path, inputs: Iterable[Path], ensemble: Path | None = None) -> None:
    """Refuse a folder in which the outputs would replace an input, or join the ensemble's members."""
    if ensemble and ensemble.is_dir() and folder.resolve().is_relative_to(ensemble.resolve()):
        raise TidingsError(f"{folder} is within the ensemble {ensemble}. Write somewhere else.")
    require_new([folder / name for name in OUTPUTS["inference.constraints"]], [*inputs, *filter(None, [ensemble])])


def write_constraints(found: Constraints, folder: Path) -> None:
    write(folder, {"samples": found.samples, "bands": found.bands, "by-observation": found.by_observation})
    with atomic(folder / "summary.json") as draft:
        draft.write_text(json.dumps(found.summary, indent=1))
    samples = found.samples.iloc[resample(found.samples["weight"].to_numpy(), 20_000, np.random.default_rng(0))]
    parameters = [name for name in samples if name.startswith(("gamma_", "log10_p1"))]
    names = [name for name in (*parameters, *QUANTITIES) if samples[name].notna().all() and samples[name].nunique() > 1]
    figures = {"bands": credible_bands(found.bands), "by-observation": who_constrains_what(found.by_observation)}
    is_dense = effective_size(found.samples["weight"].to_numpy()) > _FEWEST_FOR_CONTOURS and len(names) > 1
    write(
        folder,
        figures | {"corner": corner_plot({"": samples}, names, {}) if is_dense else member_weights(found.samples)},
    )


def constraints(settings: Inference, events: dict[str, Observation], seed: int, folder: Path) -> None:
    observations = Observations(
        (read_event(Path(event.file), event, name) for name, event in events.items()),
        load_pulsars(settings.pulsars, [Path(file) for file in settings.nicer], settings.distinct),
        settings.min_max_mass,
        seed=seed,
    )
    if settings.family:
        found = infer(settings.family, observations, settings.effective_samples, seed=seed)
    else:
        found = weigh(
            Path(settings.ensemble or ""),
            observations,
            settings.units,
            seed,
            settings.density,
            settings.ends_at_max_mass,
        )
    write_constraints(found, folder)
