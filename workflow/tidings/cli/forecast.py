from pathlib import Path
from typing import Annotated, Any

import typer

from tidings.cli import options
from tidings.cli.output import Answer, number, tabulate
from tidings.files import require_new

_ROWS_SHOWN = 8  # about so many, of the numbers of events; the last is always among them


def forecast(
    settings: Annotated[Path, typer.Argument(metavar="FORECAST.yaml", help="A source or a population, and detectors.")],
    out: options.Folder = None,
) -> Answer:
    """Forecast when an ignored eccentricity makes a wrong equation of state win."""
    from tidings.forecast.settings import Forecast
    from tidings.settings_files import read_yaml, validate

    checked = validate(Forecast, read_yaml(settings), str(settings), settings.parent)
    from tidings.studies.forecasts import forecast_files, run_forecast

    require_new(forecast_files(out) if out else [], [settings])
    summary = run_forecast(checked, out)
    parts: list[Any] = []
    if source := summary.get("source"):
        row = [number(source["critical_eccentricity"], ".3g"), source["winner"] or "none"]
        note = f"A wrong model wins by {checked.factor:g} from this e0 at {summary['eccentricity_frequency']:g} Hz."
        parts += [tabulate(["critical eccentricity", "winner"], [row]), note]
    if verdicts := summary.get("population"):
        shown = verdicts[:: -max(1, len(verdicts) // _ROWS_SHOWN)][::-1]
        shares = ("true_is_best", "true_is_found", "true_is_excluded")
        rows = [[str(row["events"]), *(f"{row[key]:.0%}" for key in shares), row["best"]] for row in shown]
        note = f"Shares of realizations; found and excluded are by a factor of {checked.factor:g}."
        parts += [tabulate(["events", "true is best", "found", "wrongly excluded", "best (median)"], rows), note]
    return Answer(summary, parts)
