from pathlib import Path
from typing import Annotated

import typer

from tidings.cli import options
from tidings.cli.output import AsJson, chatter_to_stderr, number, print_json, print_table
from tidings.errors import TidingsError


def evidence(
    posteriors: options.Posteriors = None,
    eos: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="A model; repeat for more. Default: the paper's 23.")
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE", help="The model to divide by. Default: SLY or, if that is out of reach, the best."
        ),
    ] = None,
    method: options.Method = "auto",
    pulsar: options.Radio = None,
    nicer: options.Xray = None,
    tidal_prior: options.TidalPrior = None,
    redshift: options.Redshift = None,
    lambda_max: options.LambdaMax = None,
    label: options.Label = None,
    distinct: options.Distinct = False,
    units: options.Units = None,
    density: options.Density = None,
    max_mass: options.MaxMass = None,
    seed: options.Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Rank equations of state by their Bayes factors, for each event and for the stack."""
    if not (posteriors or pulsar or nicer):
        raise TidingsError("Give at least one posterior file, or GW170817 or GW190425.")
    if method != "auto" and not posteriors:
        raise TidingsError("--method has no effect on pulsars. Leave it out.")
    with chatter_to_stderr():
        import math

        from tidings.eos.named import NAMES
        from tidings.evidence.pulsars import load_pulsars
        from tidings.evidence.ranking import rank
        from tidings.settings import PAPER_MODELS

        events = options.read_events(
            posteriors, distinct, tidal_prior=tidal_prior, redshift=redshift, lambda_max=lambda_max, label=label
        )
        sources = list(dict.fromkeys(eos or PAPER_MODELS))
        is_default, reference = reference is None, reference or "SLY"
        # The reference may be given by the name of one of the files.
        by_stem = {Path(source).stem: source for source in sources if reference.upper() not in NAMES}
        reference = by_stem.get(reference, reference)
        loaded = options.load_families(
            list(dict.fromkeys([*sources, reference])), units=units, density=density, max_mass=max_mass
        )
        families, base = [loaded[source] for source in sources], loaded[reference]
        rows = rank(events, families, base, method, seed, load_pulsars(pulsar or [], nicer or [], distinct), is_default)
    if as_json:
        return print_json([row._asdict() for row in rows])
    order = {event: i for i, event in enumerate(dict.fromkeys(row.event for row in rows))}
    cells = [
        [
            row.event,
            row.eos,
            "< " * row.upper_limit + f"{row.ln_bayes_factor:.3f}",
            "" if row.upper_limit else f"{row.ln_error:.3f}",
            "< " * row.upper_limit + number(math.exp(min(row.ln_bayes_factor, 700)), ".3g"),
            f"{row.black_hole_fraction:.2f}",
            row.method,
        ]
        for row in sorted(rows, key=lambda row: (order[row.event], -row.ln_bayes_factor))
    ]
    notes = [f"Bayes factors are over {rows[0].reference}."] + ["'<' marks a 95 % limit."] * any(
        r.upper_limit for r in rows
    )
    print_table(["event", "EOS", "ln BF", "±", "BF", "black holes", "method"], cells, notes)
