"""Options that several commands share."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from tidings.errors import TidingsError, UnusedSettingError

if TYPE_CHECKING:
    from tidings.eos.family import Family
    from tidings.evidence.catalog import PublicEvent
    from tidings.evidence.event import Event

T = TypeVar("T")
SOURCE_HELP = (
    "A LALSimulation name, BBH, a file, a CompOSE folder, or spectral:γ0,γ1,γ2,γ3 or polytrope:logp1,Γ1,Γ2,Γ3."
)
Source = Annotated[str | None, typer.Option(metavar="SOURCE", help=SOURCE_HELP)]
Units = Annotated[
    list[str] | None,
    typer.Option(metavar="[EOS=]UNITS", help="Of a table: cgs, MeV/fm3, SI, geometric, km-2 or solar."),
]
Density = Annotated[
    list[str] | None,
    typer.Option(metavar="[EOS=]KIND", help="energy or rest-mass: a table's density, where the file leaves it open."),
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
Distinct = Annotated[
    bool, typer.Option("--distinct", help="States that files with like masses are of different events or pulsars.")
]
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


def _each_with(shared: dict[str, str], jobs: Iterable[Callable[[dict[str, str]], T]]) -> Iterator[T]:
    """Options given bare go to each input that has a use for them, and must have a use for one."""
    unused, is_used = None, False
    for job in jobs:
        try:
            done, is_used = job(shared), True
        except UnusedSettingError as error:
            done, unused = job({}), error
        yield done
    if unused and not is_used:
        raise unused


def load_families(sources: list[str], **options: list[str] | None) -> dict[str, "Family"]:
    """Each source's family. A bare --units or --density is about the tables among them, and --max-mass the one file."""
    from tidings.eos.sources import load_family
    from tidings.settings import EosSource, validate

    plain = {source: EosSource(source=source) for source in sources}
    facts = _assign([one.label for one in plain.values()], "EOS", options)
    if facts[""] and not sources:
        raise TidingsError(f"--{next(iter(facts[''])).replace('_', '-')} has no effect without --eos.")
    files = [one.label for one in plain.values() if one.files()]
    if max_mass := facts[""].pop("max_mass", None):
        if len(files) != 1 or "max_mass" in facts[files[0]]:
            raise TidingsError(f"Say whose maximum mass it is: --max-mass NAME={max_mass}.")
        facts[files[0]]["max_mass"] = max_mass

    def load(one: EosSource, shared: dict[str, str]) -> "Family":
        settings = {"source": one.source} | shared | facts[one.label]
        return load_family(validate(EosSource, settings, f"The options for {one.label}"))

    families = list(_each_with(facts[""], (partial(load, one) for one in plain.values())))
    for family in families:
        for note in family.notes:
            logging.getLogger("tidings").info("%s: %s", family.name, note)
    return dict(zip(plain, families, strict=True))


def files_of(sources: Iterable[str]) -> list[Path]:
    from tidings.settings import EosSource

    return [path for source in sources for path in EosSource(source=source).files()]


def read_events(posteriors: list[str] | None, distinct: bool, **options: list[str] | None) -> Iterator["Event"]:
    """The events, one at a time, each with the facts that the options give for it or for all."""
    from tidings.evidence.catalog import public_event
    from tidings.evidence.posterior import read_event
    from tidings.files import names_of
    from tidings.settings import Facts, validate

    posteriors = posteriors or []
    public = [None if Path(posterior).exists() else public_event(posterior) for posterior in posteriors]
    names = names_of([Path(known.name if known else path) for known, path in zip(public, posteriors, strict=True)])
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise TidingsError(f"{name} is given twice.")
    given = _assign(names, "event", options)
    if "redshift" in given[""] and len(names) > 1:
        raise TidingsError(
            f"With several files, say whose redshift it is: --redshift {names[0]}={given['']['redshift']}."
        )
    if given[""] and len(names) != 1 and all(public):
        flag = "--" + next(iter(given[""])).replace("_", "-")
        raise TidingsError(
            f"{flag} has no effect: no posterior file is given. For a public event, give {flag} EVENT=VALUE."
        )
    label = {"label": given[""].pop("label")} if "label" in given[""] else {}

    def read(path: Path, known: "PublicEvent | None", name: str, shared: dict[str, str]) -> "Event":
        # A public event's facts are known, so bare options are meant for the other files.
        if known and len(names) > 1 and shared:
            raise UnusedSettingError("--label has no effect: no file holds several analyses.")
        bare = {} if known and len(names) > 1 else given[""] | shared
        facts = (known.known_facts if known else {"distinct": distinct}) | bare | given[name]
        return read_event(path, validate(Facts, facts, f"The options for {name}"), name)

    files = [known.fetch() if known else Path(path) for known, path in zip(public, posteriors, strict=True)]
    return _each_with(label, (partial(read, *job) for job in zip(files, public, names, strict=True)))
