from pathlib import Path
from typing import Annotated

import typer

from tidings.cli import options
from tidings.cli.output import Answer, number, tabulate
from tidings.files import require_new


def eos(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help=options.SOURCE_HELP)],
    tables: options.EosOptions,
    plot: Annotated[Path | None, typer.Option(metavar="FIGURE.png", help="Draw mass-radius and mass-Λ.")] = None,
) -> Answer:
    """The maximum mass, and the radius and Λ at 1.4 M☉, of equations of state."""
    require_new([plot] if plot else [], options.files_of(sources))
    families = list(tables.load(sources).values())
    if plot:
        from tidings.figures.stars import mass_radius_tides
        from tidings.figures.style import save

        save(mass_radius_tides(families), plot)
    summaries = [family.summary() for family in families]
    forms = {"max_mass": ".3f", "radius_1_4": ".2f", "lambda_1_4": ".1f"}
    rows = [[str(row["name"]), *(number(row[key], form) for key, form in forms.items())] for row in summaries]
    return Answer(summaries, [tabulate(["EOS", "max mass (M☉)", "R(1.4) (km)", "Λ(1.4)"], rows)])
