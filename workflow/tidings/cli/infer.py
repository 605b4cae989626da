from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tidings.cli import options
from tidings.cli.output import AsJson, chatter_to_stderr, number, print_json, print_table

if TYPE_CHECKING:
    from tidings.constraints.members import Constraints

MinMaxMass = Annotated[
    float | None, typer.Option(min=0, help="The least maximum mass in M☉. Default: 1.97, or none with a radio mass.")
]


def _require_free(
    out: Path | None, posteriors: list[str] | None, nicer: list[Path] | None, ensemble: Path | None = None
) -> None:
    if out:
        from tidings.studies.inference import require_free_folder

        require_free_folder(out, [*map(Path, posteriors or []), *(nicer or [])], ensemble)


def _report(found: "Constraints", out: Path | None, as_json: bool) -> None:
    if out:
        from tidings.studies.inference import write_constraints

        write_constraints(found, out)
    summary: dict[str, Any] = found.summary
    if as_json:
        return print_json(summary)
    lines = {"R(1.4) (km)": "radius_1_4", "Λ(1.4)": "lambda_1_4", "maximum mass (M☉)": "max_mass"}
    rows = [
        [label, *(number(summary[key][mark]) for mark in ("low", "median", "high")),
         " to ".join(number(summary["prior"][key][mark]) for mark in ("low", "high"))]
        for label, key in lines.items()
    ]  # fmt: skip
    for event, stars in summary["radii"].items():
        for star, marks in stars.items():
            rows.append([f"{event} {star} (km)", *(number(marks[mark]) for mark in ("low", "median", "high")), ""])
    note = f"{summary['effective_samples']:.0f} effective samples"
    if "members" in summary:
        note += f" from {summary['members']} members, of which {summary['skipped']} were skipped"
    print_table(["quantity", "5 %", "median", "95 %", "prior"], rows, [note])


def infer(
    family: Annotated[Literal["spectral", "polytrope"], typer.Option(case_sensitive=False)],
    posteriors: options.Posteriors = None,
    min_max_mass: MinMaxMass = None,
    max_sound_speed: Annotated[float, typer.Option(min=0.6, help="In c, within stable stars.")] = 1.0,
    pulsar: options.Radio = None,
    nicer: options.Xray = None,
    effective_samples: Annotated[int, typer.Option(min=100, max=100_000)] = 5000,
    sampler: Annotated[
        Literal["adaptive", "prior"], typer.Option(help="prior weights draws from the prior.")
    ] = "adaptive",
    method: options.Method = "auto",
    tidal_prior: options.TidalPrior = None,
    redshift: options.Redshift = None,
    lambda_max: options.LambdaMax = None,
    label: options.Label = None,
    distinct: options.Distinct = False,
    out: options.Folder = None,
    seed: options.Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Infer the equation of state within a parametrized family."""
    with chatter_to_stderr():
        _require_free(out, posteriors, nicer)
        from tidings.constraints import parametric
        from tidings.constraints.observations import Observations
        from tidings.evidence.pulsars import load_pulsars

        events = options.read_events(
            posteriors, distinct, tidal_prior=tidal_prior, redshift=redshift, lambda_max=lambda_max, label=label
        )
        observations = Observations(
            events, load_pulsars(pulsar or [], nicer or [], distinct), min_max_mass, method, seed
        )
        found = parametric.infer(family, observations, effective_samples, sampler, max_sound_speed, seed)
    _report(found, out, as_json)


def weigh(
    ensemble: Annotated[
        Path, typer.Argument(metavar="ENSEMBLE", help="A folder, HDF5 or .npz file of tables or curves.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For samples.csv, which has the weights, and the figures.")],
    posteriors: options.Posteriors = None,
    min_max_mass: MinMaxMass = None,
    pulsar: options.Radio = None,
    nicer: options.Xray = None,
    units: Annotated[str | None, typer.Option(help="Of the tables, as for `tidings eos`.")] = None,
    density: Annotated[str | None, typer.Option(help="energy or rest-mass, as for `tidings eos`.")] = None,
    ends_at_max_mass: Annotated[
        bool, typer.Option("--ends-at-max-mass", help="States that each member's last star is its heaviest.")
    ] = False,
    method: options.Method = "auto",
    tidal_prior: options.TidalPrior = None,
    redshift: options.Redshift = None,
    lambda_max: options.LambdaMax = None,
    label: options.Label = None,
    distinct: options.Distinct = False,
    seed: options.Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Give each member of an ensemble of equations of state its posterior weight."""
    with chatter_to_stderr():
        _require_free(out, posteriors, nicer, ensemble)
        from tidings.constraints.ensemble import weigh as weigh_members
        from tidings.constraints.observations import Observations
        from tidings.evidence.pulsars import load_pulsars

        events = options.read_events(
            posteriors, distinct, tidal_prior=tidal_prior, redshift=redshift, lambda_max=lambda_max, label=label
        )
        observations = Observations(
            events, load_pulsars(pulsar or [], nicer or [], distinct), min_max_mass, method, seed
        )
        found = weigh_members(ensemble, observations, units, seed, density, ends_at_max_mass)
    _report(found, out, as_json)
