import math
from pathlib import Path
from typing import Annotated

from typer import Option

from tidings.cli.options import EosOptions, Many, ObservationOptions
from tidings.cli.output import Answer, tabulate
from tidings.errors import TidingsError

_LARGEST_LN = 700  # whose exponential a float can hold


def evidence(
    *,
    eos: Annotated[Many, Option(metavar="SOURCE", help="A model; repeat for more. Default: the paper's 23.")] = None,
    reference: Annotated[
        str | None, Option(metavar="SOURCE", help="The model to divide by. Default: SLY; if out of reach, the best.")
    ] = None,
    observed: ObservationOptions,
    tables: EosOptions,
) -> Answer:
    """Rank equations of state by their Bayes factors, for each event and for the stack."""
    from tidings.eos.named import NAMES
    from tidings.evidence.ranking import rank
    from tidings.settings import PAPER_MODELS

    if not (observed.posteriors or observed.pulsar or observed.nicer):
        raise TidingsError("Give at least one posterior file, or GW170817 or GW190425.")
    sources, base = list(dict.fromkeys(eos or PAPER_MODELS)), reference or "SLY"
    # The reference may be given by the name of one of the files.
    base = {Path(source).stem: source for source in sources if base.upper() not in NAMES}.get(base, base)
    loaded = tables.load([*sources, base])
    families, events, pulsars = [loaded[source] for source in sources], observed.events(), observed.pulsars()
    rows = rank(events, families, loaded[base], observed.method, observed.seed, pulsars, reference is None)
    order, cells = {event: i for i, event in enumerate(dict.fromkeys(row.event for row in rows))}, []
    for row in sorted(rows, key=lambda row: (order[row.event], -row.ln_bayes_factor)):
        mark, error = ("< ", "") if row.upper_limit else ("", f"{row.ln_error:.3f}")
        ln, factor = f"{mark}{row.ln_bayes_factor:.3f}", f"{mark}{math.exp(min(row.ln_bayes_factor, _LARGEST_LN)):.3g}"
        cells.append([row.event, row.eos, ln, error, factor, f"{row.black_hole_fraction:.2f}", row.method])
    notes = [f"Bayes factors are over {rows[0].reference}."]
    notes += ["'<' marks a 95 % limit."] * any(row.upper_limit for row in rows)
    table = tabulate(["event", "EOS", "ln BF", "±", "BF", "black holes", "method"], cells)
    return Answer([row._asdict() for row in rows], [table, *notes])
