"""Options that several commands share. A group is a dataclass, whose fields `main.as_command` turns into options.

The library is imported where it is used, so that a command loads only what it needs.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tidings.errors import TidingsError, UnusedSettingError
from tidings.files import names_of
from tidings.progress import log

if TYPE_CHECKING:
    from tidings.constraints.observations import Observations
    from tidings.eos.family import Family
    from tidings.evidence.event import Event
    from tidings.evidence.pulsars import Pulsar

SOURCE_HELP = (
    "A LALSimulation name, BBH, a file, a CompOSE folder, or spectral:γ0,γ1,γ2,γ3 or polytrope:logp1,Γ1,Γ2,Γ3."
)
_FACTS = ("tidal_prior", "redshift", "lambda_max", "label")  # the options that take EVENT=VALUE
Many = list[str] | None  # an option that may be repeated
Folder = Annotated[Path | None, Option(metavar="DIR", help="Write the tables and figures here.")]
Seed = Annotated[int, Option(min=0, help="Seeds every random draw.")]


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _assign(names: list[str], kind: str, options: dict[str, Many]) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """The values that are given bare; and each name's own, from options of the form NAME=VALUE."""
    values: dict[str, dict[str, str]] = {name: {} for name in ["", *names]}
    for key, entry in ((key, entry) for key, entries in options.items() for entry in entries or []):
        name, _, value = entry.rpartition("=")
        if name not in values:
            raise TidingsError(f"{flag(key)} {entry}: no {kind} is named {name}. They are: {', '.join(names[:20])}.")
        if key in values[name]:
            raise TidingsError(f"{flag(key)} is given twice{' for ' + name if name else ''}.")
        values[name][key] = value
    return values.pop(""), values


def files_of(sources: list[str]) -> list[Path]:
    from tidings.settings import EosSource

    return [path for source in sources for path in EosSource(source=source).files()]


@dataclass
class EosOptions:
    """What the user says about equations of state."""

    units: Annotated[
        Many, Option(metavar="[EOS=]UNITS", help="Of a table: cgs, MeV/fm3, SI, geometric, km-2 or solar.")
    ] = None
    density: Annotated[
        Many, Option(metavar="[EOS=]KIND", help="energy or rest-mass, where a table leaves its density open.")
    ] = None
    max_mass: Annotated[Many, Option(metavar="[EOS=]MASS", help="States that heavier stars are black holes.")] = None

    def load(self, sources: list[str]) -> dict[str, Family]:
        """Each source's family. A bare --units or --density goes to each that has a use for it, and one must have.

        A bare --max-mass is about the one file among them.
        """
        from tidings.eos.sources import load_family
        from tidings.settings import EosSource
        from tidings.settings_files import validate

        labels = {source: EosSource(source=source).label for source in sources}
        bare, own = _assign(list(labels.values()), "EOS", vars(self))
        if bare and not sources:
            raise TidingsError(f"{flag(next(iter(bare)))} has no effect without --eos.")
        files = [label for source, label in labels.items() if files_of([source])]
        if max_mass := bare.pop("max_mass", None):
            if len(files) != 1 or "max_mass" in own[files[0]]:
                raise TidingsError(f"Say whose maximum mass it is: --max-mass NAME={max_mass}.")
            own[files[0]]["max_mass"] = max_mass
        families: dict[str, Family] = {}
        takers = dict.fromkeys(bare, len(labels))
        for source, label in labels.items():
            settings = {"source": source} | bare | own[label]
            while source not in families:
                try:  # Only the reading of a file shows whether it is a table that leaves these open.
                    families[source] = load_family(validate(EosSource, settings, f"The options for {label}"))
                except UnusedSettingError as error:
                    if (key := error.args[1]) in own[label] or takers[key] == 1:
                        raise
                    takers[key] -= 1
                    del settings[key]
            for note in families[source].notes:
                log.info("%s: %s", families[source].name, note)
        return families


@dataclass
class ObservationOptions:
    """The events and pulsars, and what the user says about them."""

    posteriors: Annotated[
        Many, Argument(metavar="POSTERIOR...", help="A file for each event, or GW170817 or GW190425.")
    ] = None
    method: Annotated[
        Literal["auto", "exact", "samples", "paper"],
        Option(case_sensitive=False, help="auto is exact where a file has its likelihood, else samples."),
    ] = "auto"
    pulsar: Annotated[Many, Option(metavar="NAME[=M+-ERR]", help="A radio mass: J0348, J0740, J1614 or yours.")] = None
    nicer: Annotated[list[Path] | None, Option(metavar="FILE", help="Samples of a pulsar's mass and radius.")] = None
    tidal_prior: Annotated[
        Many, Option(metavar="[EVENT=]PRIOR", help="flat-tilde or flat-components, where the file does not record it.")
    ] = None
    redshift: Annotated[Many, Option(metavar="[EVENT=]Z", help="Converts detector-frame masses.")] = None
    lambda_max: Annotated[Many, Option(metavar="[EVENT=]MAX", help="The tidal prior's upper bound.")] = None
    label: Annotated[Many, Option(metavar="[EVENT=]LABEL", help="One of a file's several analyses.")] = None
    distinct: Annotated[
        bool, Option("--distinct", help="States that files with like masses are of different events or pulsars.")
    ] = False
    seed: Seed = 0

    def events(self) -> Iterator[Event]:
        """The events, one at a time, each with the facts that the options give for it or for all."""
        from tidings.evidence.catalog import public_event
        from tidings.evidence.posterior import read_event
        from tidings.formats.posteriors import has_labels
        from tidings.settings import Facts
        from tidings.settings_files import validate

        texts = self.posteriors or []
        known = [None if Path(text).exists() else public_event(text) for text in texts]
        names = names_of([Path(one.name if one else text) for one, text in zip(known, texts, strict=True)])
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise TidingsError(f"{twice[0]} is given twice.")
        bare, own = _assign(names, "event", {key: vars(self)[key] for key in _FACTS})
        public = {name: one for name, one in zip(names, known, strict=True) if one}
        paths = {name: Path(text) for name, text in zip(names, texts, strict=True)}
        # A public event's facts are known, so bare options are meant for it only where it is alone.
        takers = [name for name in names if name not in public or len(names) == 1]
        if "redshift" in bare and len(names) > 1:
            raise TidingsError(f"With several files, say whose redshift it is: --redshift {names[0]}=Z.")
        for key, value in bare.items():
            if not takers:
                raise TidingsError(f"{flag(key)} has no effect: no file is given. A public event takes EVENT=VALUE.")
            is_choice = key == "label" and len(names) > 1
            if not (fitting := [name for name in takers if not is_choice or has_labels(paths[name])]):
                raise TidingsError("No file holds several analyses. Leave out --label.")
            own |= {name: {key: value} | own[name] for name in fitting}
        for name, path in (paths | {name: one.fetch() for name, one in public.items()}).items():
            facts = (public[name].known_facts if name in public else {"distinct": self.distinct}) | own[name]
            yield read_event(path, validate(Facts, facts, f"The options for {name}"), name)

    def pulsars(self) -> list[Pulsar]:
        from tidings.evidence.pulsars import load_pulsars

        return load_pulsars(self.pulsar or [], self.nicer or [], self.distinct)

    def load(self, min_max_mass: float | None, out: Path | None, ensemble: Path | None = None) -> Observations:
        """All of them as one likelihood, once it is clear that writing to `out` would replace none."""
        from tidings.constraints.observations import Observations

        if out:
            from tidings.studies.inference import require_free_folder

            require_free_folder(out, [*map(Path, self.posteriors or []), *(self.nicer or [])], ensemble)
        return Observations(self.events(), self.pulsars(), min_max_mass, self.method, self.seed)
