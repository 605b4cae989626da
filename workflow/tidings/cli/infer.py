from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tidings.cli.options import Folder, ObservationOptions
from tidings.cli.output import Answer, number, tabulate

if TYPE_CHECKING:
    from tidings.constraints.members import Constraints

MinMaxMass = Annotated[
    float | None, Option(min=0, help="The least maximum mass in M☉. Default: 1.97, or none with a radio mass.")
]
_LINES = {"R(1.4) (km)": "radius_1_4", "Λ(1.4)": "lambda_1_4", "maximum mass (M☉)": "max_mass"}


def _cells(interval: dict[str, float | None]) -> list[str]:
    return [number(interval[mark]) for mark in ("low", "median", "high")]


def _report(found: Constraints, out: Path | None) -> Answer:
    if out:
        from tidings.studies.inference import write_constraints

        write_constraints(found, out)
    summary, prior = found.summary, found.summary["prior"]
    rows = [[label, *_cells(summary[key]), " to ".join(_cells(prior[key])[::2])] for label, key in _LINES.items()]
    for event, stars in summary["radii"].items():
        rows += [[f"{event} {star} (km)", *_cells(radius), ""] for star, radius in stars.items()]
    note = f"{summary['effective_samples']:.0f} effective samples"
    if "members" in summary:
        note += f" from {summary['members']} members, of which {summary['skipped']} were skipped"
    return Answer(summary, [tabulate(["quantity", "5 %", "median", "95 %", "prior"], rows), note])


def infer(
    family: Annotated[Literal["spectral", "polytrope"], Option(case_sensitive=False)],
    observed: ObservationOptions,
    min_max_mass: MinMaxMass = None,
    max_sound_speed: Annotated[float, Option(min=0.6, help="In c, within stable stars.")] = 1.0,
    effective_samples: Annotated[int, Option(min=100, max=100_000)] = 5000,
    sampler: Annotated[Literal["adaptive", "prior"], Option(help="prior weights draws from the prior.")] = "adaptive",
    out: Folder = None,
) -> Answer:
    """Infer the equation of state within a parametrized family."""
    from tidings.constraints import parametric

    observations = observed.load(min_max_mass, out)
    found = parametric.infer(family, observations, effective_samples, sampler, max_sound_speed, observed.seed)
    return _report(found, out)


def weigh(
    ensemble: Annotated[Path, Argument(metavar="ENSEMBLE", help="A folder, HDF5 or .npz file of tables or curves.")],
    out: Annotated[Path, Option(metavar="DIR", help="For samples.csv, which has the weights, and the figures.")],
    observed: ObservationOptions,
    min_max_mass: MinMaxMass = None,
    units: Annotated[str | None, Option(help="Of the tables, as for `tidings eos`.")] = None,
    density: Annotated[str | None, Option(help="energy or rest-mass, as for `tidings eos`.")] = None,
    ends_at_max_mass: Annotated[
        bool, Option("--ends-at-max-mass", help="States that each member's last star is its heaviest.")
    ] = False,
) -> Answer:
    """Give each member of an ensemble of equations of state its posterior weight."""
    from tidings.constraints.ensemble import weigh as weigh_members

    observations = observed.load(min_max_mass, out, ensemble)
    found = weigh_members(ensemble, observations, units, observed.seed, density, ends_at_max_mass)
    return _report(found, out)
