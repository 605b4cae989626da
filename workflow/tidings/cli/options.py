"""Options that several commands share."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tidings.errors import TidingsError

if TYPE_CHECKING:
    from tidings.eos.family import Family
    from tidings.evidence.event import Event

SOURCE_HELP = (
    "A LALSimulation name, BBH, a file, a CompOSE folder, or spectral:γ0,γ1,γ2,γ3 or polytrope:logp1,Γ1,Γ2,Γ3."
)
Source = Annotated[str | None, typer.Option(metavar="SOURCE", help=SOURCE_HELP)]
Units = Annotated[
    list[str] | None,
    typer.Option(metavar="[EOS=]UNITS", help="Of a table: cgs, MeV/fm3, SI, geometric, km-2 or solar."),
]
MaxMass = Annotated[
    list[str] | None, typer.Option(metavar="[EOS=]MASS", help="States that stars above this mass are black holes.")
]
Posteriors = Annotated[
    list[str] | None, typer.Argument(metavar="POSTERIOR...", help="A file for each event, or GW170817 or GW190425.")
]
TidalPrior = Annotated[
    list[str] | None,
    typer.Option(metavar="[EVENT=]PRIOR", help="flat-tilde or flat-components, where the file does not record it."),
]
Redshift = Annotated[list[str] | None, typer.Option(metavar="[EVENT=]Z", help="Converts detector-frame masses.")]
LambdaMax = Annotated[list[str] | None, typer.Option(metavar="[EVENT=]MAX", help="The tidal prior's upper bound.")]
Label = Annotated[list[str] | None, typer.Option(metavar="[EVENT=]LABEL", help="One of a file's several analyses.")]
Method = Annotated[
    Literal["auto", "exact", "samples", "paper"],
    typer.Option(case_sensitive=False, help="auto is exact where a file has its likelihood, else samples."),
]
Radio = Annotated[
    list[str] | None,
    typer.Option("--pulsar", metavar="NAME[=M+-ERR]", help="A radio mass: J0348, J0740, J1614, or your own."),
]
Xray = Annotated[
    list[Path] | None, typer.Option("--nicer", metavar="FILE", help="Samples of a pulsar's mass and radius.")
]
Folder = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the tables and figures here.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random draw.")]


def _assign(names: list[str], kind: str, options: dict[str, list[str] | None]) -> dict[str, dict[str, str]]:
    """Each name's own values from options of the form NAME=VALUE, and under '' those given bare."""
    values: dict[str, dict[str, str]] = {name: {} for name in ["", *names]}
    for key, entries in options.items():
        flag = "--" + key.replace("_", "-")
        for entry in entries or []:
            name, _, value = entry.rpartition("=")
            if name not in values:
                raise TidingsError(f"{flag} {entry}: no {kind} is named {name}. They are: {', '.join(names[:20])}.")
            if key in values[name]:
                raise TidingsError(f"{flag} is given twice{' for ' + name if name else ''}.")
            values[name][key] = value
    return values


def load_families(sources: list[str], units: list[str] | None, max_mass: list[str] | None) -> dict[str, "Family"]:
    """Each source's family. A bare --units or --max-mass is about the files among them."""
    from tidings.eos.sources import load_family
    from tidings.settings import EosSource, validate

    plain = {source: EosSource(source=source) for source in sources}
    facts = _assign([one.label for one in plain.values()], "EOS", {"units": units, "max_mass": max_mass})
    files = [one.label for one in plain.values() if one.files()]
    if "max_mass" in facts[""] and len(files) != 1:
        raise TidingsError(f"Say whose maximum mass it is: --max-mass NAME={facts['']['max_mass']}.")
    families = {}
    for source, one in plain.items():
        settings = {"source": source} | (facts[""] if one.files() else {}) | facts[one.label]
        families[source] = family = load_family(validate(EosSource, settings, f"The options for {one.label}"))
        for note in family.notes:
            logging.getLogger("tidings").info("%s: %s", family.name, note)
    return families


def read_events(posteriors: list[str] | None, **options: list[str] | None) -> Iterator["Event"]:
    """The events, one at a time, each with the facts that the options give for it or for all."""
    from collections import Counter

    from tidings.evidence.catalog import public_event
    from tidings.evidence.posterior import read_event
    from tidings.files import file_stem
    from tidings.settings import Facts, validate

    if not posteriors:
        return iter(())
    public = [None if Path(posterior).exists() else public_event(posterior) for posterior in posteriors]
    names = [known.name if known else file_stem(Path(path)) for known, path in zip(public, posteriors, strict=True)]
    twice, count = Counter(
        known.event if known else name for known, name in zip(public, names, strict=True)
    ).most_common(1)[0]
    if count > 1:
        raise TidingsError(f"The event {twice} is given twice. If these are two events, rename one file.")
    given = _assign(names, "event", options)
    if "redshift" in given[""] and len(names) > 1:
        raise TidingsError(
            f"With several files, say whose redshift it is: --redshift {names[0]}={given['']['redshift']}."
        )
    jobs = []
    for path, known, name in zip(posteriors, public, names, strict=True):
        # A public event's facts are known, so bare options are meant for the other files.
        facts = (known.facts if known else given[""]) | (given[""] if len(names) == 1 else {}) | given[name]
        checked = validate(Facts, facts, f"The options for {name}")
        jobs.append((known.fetch() if known else Path(path), checked, name))
    return (read_event(*job) for job in jobs)
