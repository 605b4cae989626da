"""Forecasts with their tables and figures."""

import logging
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
from tidings.studies.outputs import write

_SOURCE = b"mass_1,mass_2,chi_1,chi_2,snr,critical_eccentricity,"
# Each table that a forecast may write, and how it starts.
_HEADERS = {
    "against-eccentricity": b"eccentricity,",
    "critical-eccentricity": _SOURCE,
    "maps": _SOURCE,
    "against-events": b"events,eos,low,",
    "verdicts": b"events,true_is_best,",
}
log = logging.getLogger("tidings")


def forecast_files(folder: Path) -> list[Path]:
    return [folder / f"{name}.{kind}" for name in _HEADERS for kind in ("csv", "png")]


def _remove_earlier(folder: Path, written: Collection[str]) -> None:
    """An earlier forecast's other tables and figures. A file of the user's own by such a name stays."""
    for name, header in _HEADERS.items():
        table = folder / f"{name}.csv"
        if name not in written and table.is_file() and table.read_bytes().startswith(header):
            table.with_suffix(".png").unlink(missing_ok=True)
            table.unlink()


def fast_evidence(forecast: Forecast) -> FastEvidence:
    """With the true model first."""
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
    """A summary; and, in `folder`, the tables and figures."""
    if folder:
        require_new(forecast_files(folder), forecast.input_files())
    evidence, frequency = fast_evidence(forecast), forecast.analysis.waveform.eccentricity_frequency
    summary: dict[str, Any] = {"eccentricity_frequency": frequency}
    tables: dict[str, pd.DataFrame] = {}
    drawings = {}
    if source := forecast.source:
        scan = critical.scan(evidence, source)
        found = critical.critical(
            evidence, pd.DataFrame([critical.parameters(source)]), source.highest_eccentricity, forecast.factor
        )
        value, winner = found.iloc[0][["critical_eccentricity", "winner"]]
        summary["source"] = {
            "critical_eccentricity": None if np.isnan(value) else float(value),
            "winner": winner or None,
        }
        tables |= {"against-eccentricity": scan.reset_index(), "critical-eccentricity": found}
        drawings["against-eccentricity"] = figures.against_eccentricity(
            scan, summary["source"]["critical_eccentricity"], forecast.factor, frequency
        )
        if source.maps:
            tables["maps"] = critical.maps(forecast, evidence, source)
            drawings["maps"] = figures.critical_maps(tables["maps"], frequency)
    if forecast.population:
        names = [family.name for family in evidence.families]
        bands, verdicts = population.summarize(population.stacked(forecast, evidence), names, forecast.factor)
        summary["population"] = verdicts.to_dict("records")
        tables |= {"against-events": bands, "verdicts": verdicts}
        drawings["against-events"] = figures.against_events(bands, forecast.factor)
    if evidence.unfound:
        message = (
            "%d of %d signals are too faint or too eccentric for a circular template to find, and favour no model."
        )
        log.info(message, evidence.unfound, evidence.signals)
    if folder:
        write(folder, tables)
        write(folder, drawings)
        _remove_earlier(folder, tables)
    return summary
