"""Forecasts with their tables and figures. `tidings.forecast` holds the method."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.figures import forecasts as figures
from tidings.files import require_new
from tidings.forecast import critical, population
from tidings.forecast.fast import FastEvidence
from tidings.forecast.settings import Forecast
from tidings.progress import log
from tidings.studies.outputs import Outputs, write

_SOURCE = b"mass_1,mass_2,chi_1,chi_2,snr,critical_eccentricity,"
# Each table that a forecast may write, and how it starts.
_HEADERS = {
    "against-eccentricity": b"eccentricity,",
    "critical-eccentricity": _SOURCE,
    "maps": _SOURCE,
    "against-events": b"events,eos,low,",
    "verdicts": b"events,true_is_best,",
}
_UNFOUND = "%d of %d signals are too faint or too eccentric for a circular template to find, and favour no model."


def forecast_files(folder: Path) -> list[Path]:
    """Every file that a forecast may write or remove in `folder`."""
    return [folder / f"{name}.{kind}" for name in _HEADERS for kind in ("csv", "png")]


def _remove_earlier(folder: Path, written: Collection[str]) -> None:
    """An earlier forecast's other tables and figures. A file of the user's own by such a name stays."""
    for name, header in _HEADERS.items():
        table = folder / f"{name}.csv"
        if table.name in written or not table.is_file():
            continue
        with table.open("rb") as file:
            is_ours = file.read(len(header)) == header
        if is_ours:
            table.with_suffix(".png").unlink(missing_ok=True)
            table.unlink()


def fast_evidence(forecast: Forecast) -> FastEvidence:
    """The estimator for the forecast's models, with the true one first."""
    truth = load_family(forecast.true_eos)
    sources = {source.label: source for source in (forecast.true_eos, *forecast.eos)}
    for source in (forecast.true_eos, *forecast.eos):
        if not source.is_same(sources[source.label]):
            raise TidingsError(f"'{source.label}' names two models. Give one as {{source: ..., name: ...}}.")
    rivals = [load_family(source) for label, source in sources.items() if label != forecast.true_eos.label]
    if not rivals:
        raise TidingsError("'eos' needs at least one model besides the true one.")
    return FastEvidence(forecast.analysis, [truth, *rivals], forecast.mass)


def run_forecast(forecast: Forecast, folder: Path | None = None) -> dict[str, Any]:
    """Forecast when an ignored eccentricity makes a wrong equation of state win.

    Returns a summary: `eccentricity_frequency`; for a source, its `critical_eccentricity` and the `winner` there (None
    if the true model holds); and for a population, the verdicts after each number of events. With a `folder`, it writes
    the tables and figures there, and removes those of an earlier forecast that this one does not replace.
    """
    if folder:
        require_new(forecast_files(folder), forecast.input_files())
    evidence, frequency = fast_evidence(forecast), forecast.analysis.waveform.eccentricity_frequency
    summary: dict[str, Any] = {"eccentricity_frequency": frequency}
    outputs, factor = Outputs(), forecast.factor
    if source := forecast.source:
        scan, parameters = critical.scan(evidence, source), pd.DataFrame([critical.parameters(source)])
        found = critical.critical(evidence, parameters, source.highest_eccentricity, factor)
        value, winner = found.iloc[0][["critical_eccentricity", "winner"]]
        e0 = None if np.isnan(value) else float(value)
        summary["source"] = {"critical_eccentricity": e0, "winner": winner or None}
        outputs |= {"against-eccentricity.csv": scan.reset_index(), "critical-eccentricity.csv": found}
        outputs["against-eccentricity.png"] = figures.against_eccentricity(scan, e0, factor, frequency)
        if source.maps:
            maps = critical.maps(forecast, evidence, source)
            outputs |= {"maps.csv": maps, "maps.png": figures.critical_maps(maps, frequency)}
    if forecast.population:
        names = [family.name for family in evidence.families]
        bands, verdicts = population.summarize(population.stacked(forecast, evidence), names, factor)
        summary["population"] = verdicts.to_dict("records")
        outputs |= {"against-events.csv": bands, "verdicts.csv": verdicts}
        outputs["against-events.png"] = figures.against_events(bands, factor)
    if evidence.unfound:
        log.info(_UNFOUND, evidence.unfound, evidence.signals)
    if folder:
        write(folder, outputs)
        _remove_earlier(folder, outputs)
    return summary
