"""The workflow's settings: one strict model over the studies' defaults and the user's changes."""

import re
from fnmatch import fnmatchcase
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from tidings.errors import TidingsError
from tidings.evidence.catalog import public_event
from tidings.files import BUNDLE
from tidings.forecast.settings import Forecast
from tidings.settings import (
    PAPER_MODELS,
    SAMPLER_KEYS,
    TAYLORF2_KEYS,
    EosSource,
    Facts,
    Run,
    Sampler,
    Source,
    Strict,
    TableFacts,
    read_yaml,
    validate,
)

DOWNLOADS = "results/downloads"
# Names become parts of paths.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.+\- ]*"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=120)]
OUTPUTS: dict[str, dict[str, str | None]] = read_yaml(BUNDLE / "resources" / "outputs.yaml")
CAPTIONS = {name: caption for files in OUTPUTS.values() for name, caption in files.items() if caption}
_DEFAULTS = [read_yaml(path) for path in sorted((BUNDLE / "config" / "studies").glob("*.yaml"))]


def posterior_path(run: str) -> str:
    return f"results/posteriors/{run}.hdf5"


class Observation(Facts):
    """A posterior file, and what it does not say about itself."""

    file: Source
    description: str = ""


class Inference(TableFacts):
    family: Literal["spectral", "polytrope"] | None = None
    ensemble: Source | None = None
    ends_at_max_mass: bool = False
    events: list[str] = []
    pulsars: list[str] = []
    nicer: list[Source] = []
    distinct: bool = False  # of the pulsars
    min_max_mass: NonNegativeFloat | None = None
    effective_samples: Annotated[int, Field(ge=100, le=100_000)] = 5000

    def input_files(self) -> list[str]:
        ensemble = [Path(self.ensemble)] if self.ensemble else []
        members = [file for path in ensemble if path.is_dir() for file in sorted(path.iterdir())]
        return [*self.nicer, *map(str, members or ensemble)]

    @model_validator(mode="after")
    def _one_set_of_models(self) -> Self:
        self.require_one(("family",), ("ensemble",))
        if self.family:
            self.require_unset(("units", "density", "ends_at_max_mass"), "on a family")
        else:
            self.require_unset(["effective_samples"], "on an ensemble")
        return self


def files_read(settings: Any) -> list[Path]:
    """The files that these settings name, but for those that the workflow writes."""
    match settings:
        case dict():
            return [path for value in settings.values() for path in files_read(value)]
        case Run() | Forecast() | Inference():
            paths = [Path(name) for name in settings.input_files()]
        case EosSource():
            paths = settings.files()
        case Observation():
            paths = [Path(settings.file)]
        case _:
            return []
    return [path for path in paths if not is_result(path)]


def is_result(path: Path | str) -> bool:
    return Path(path).is_relative_to("results")


class EccentricityBias(Strict):
    """Each key but the last two names runs."""

    reference: str
    snrs: list[str]
    full: str
    scan: str  # a pattern, such as e0-*
    biased: list[str]
    two_peaks: list[str]
    boundary: list[str]
    alike: list[str]
    wrong_eos: str
    population: PositiveInt
    population_eos: EosSource


class Comparison(Strict):
    """Three posteriors, for the EOS paper's tables. A caveat says why their values need not match the paper's."""

    narrow: str
    broad: str
    second: str
    simulated: bool = False
    caveat: str = ""
    second_caveat: str = ""

    @property
    def events(self) -> list[str]:
        return [self.narrow, self.broad, self.second]


class EosComparison(Strict):
    twins: Comparison
    injections: Annotated[list[str], Field(min_length=2)]
    calibration_trials: PositiveInt


class EccentricEos(Strict):
    forecasts: dict[Name, Forecast]
    checked: list[str]  # the forecasts whose populations are checked against sampler runs
    checked_sources: PositiveInt
    checked_eos: list[EosSource]
    cure: list[str]  # the circular recovery, then those with the eccentricity free


class Events(Strict):
    strain: Comparison
    paper_samples: Comparison | None = None
    stack: Annotated[list[str], Field(min_length=1)]
    eccentric: str
    inference: Inference


class Validation(Strict):
    runs: dict[Sampler, PositiveInt]
    seed: NonNegativeInt


class Config(Strict):
    seed: NonNegativeInt = 0
    eos: Annotated[list[EosSource], Field(min_length=1)] = [EosSource(source=name) for name in PAPER_MODELS]
    reference: str = "SLY"
    nested_eos: list[EosSource] = [EosSource(source=name) for name in PAPER_MODELS]
    runs: dict[Name, Run]
    posteriors: dict[Name, Observation] = {}
    rankings: dict[Name, Annotated[list[str], Field(min_length=1)]] = {}
    inferences: dict[Name, Inference] = {}
    eccentricity_bias: EccentricityBias
    eos_comparison: EosComparison
    eccentric_eos: EccentricEos
    events: Events
    validation: Validation

    @cached_property
    def models(self) -> dict[str, EosSource]:
        """The ranked models by name, with the reference first."""
        models = {source.label: source for source in self.eos}
        return {self.reference_name: models.get(self.reference_name, EosSource(source=self.reference))} | models

    @property
    def reference_name(self) -> str:
        labels = [source.label for source in self.eos]
        return self.reference if self.reference in labels else EosSource(source=self.reference).label

    @cached_property
    def all_runs(self) -> dict[str, Run]:
        """With one dynesty run under each of `nested_eos`, for the runs that the EOS paper's tables compare."""
        runs = dict(self.runs)
        for comparison in (self.eos_comparison.twins, self.events.strain):
            for parent in {comparison.narrow, comparison.broad} & self.runs.keys():
                for index, (source, name) in enumerate(
                    zip(self.nested_eos, self.nested_runs(parent).values(), strict=True)
                ):
                    changes = {"eos": source, "sampler": "dynesty", "seed": runs[parent].seed + 1 + index}
                    changes |= {key: Run.model_fields[key].default for key in SAMPLER_KEYS["mcmc"]}
                    changes["allow_wrong_prior"] = True  # all but one of the models are wrong
                    runs[name] = runs[parent].model_copy(update=changes)
        return runs

    def nested_runs(self, parent: str) -> dict[str, str]:
        return {source.label: f"{parent}-under-{source.label}" for source in self.nested_eos if parent in self.runs}

    def matching_runs(self, pattern: str) -> list[str]:
        return [name for name in self.runs if fnmatchcase(name, pattern)]

    def own(self, key: Literal["runs", "rankings", "inferences"]) -> list[str]:
        """The entries that the user added to the studies'."""
        theirs = {name for defaults in _DEFAULTS for name in defaults.get(key, {})}
        return [name for name in getattr(self, key) if name not in theirs]

    def observation(self, name: str) -> Observation:
        if name in self.runs:
            return Observation(file=posterior_path(name))
        if name in self.posteriors:
            given = self.posteriors[name]
            return given.model_copy(update={"description": given.description or name})
        if public := public_event(name):
            file = public.extract if public.local_extract() else public.file
            return Observation(
                file=f"{DOWNLOADS}/{file}", description=f"{public.event}: {public.analysis}", **public.known_facts
            )
        raise ValueError(f"'{name}' is not a run, a posterior or a public event")

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        bias, comparisons = (
            self.eccentricity_bias,
            [self.eos_comparison.twins, self.events.strain, self.events.paper_samples],
        )
        runs = [
            bias.reference,
            bias.full,
            bias.wrong_eos,
            *bias.snrs,
            *bias.biased,
            *bias.two_peaks,
            *bias.boundary,
            *bias.alike,
        ]
        for name in [*runs, *self.eccentric_eos.cure, *self.eos_comparison.injections, self.events.eccentric]:
            if name not in self.runs:
                raise ValueError(f"there is no run named '{name}'")
        stacks = [
            self.events.stack,
            *self.rankings.values(),
            *(one.events for one in (self.events.inference, *self.inferences.values())),
        ]
        for names in [*stacks, *(comparison.events for comparison in comparisons if comparison)]:
            if len({self.observation(name) for name in names}) < len(names):
                raise ValueError(f"an event is given twice in {names}")
        if twice := self.runs.keys() & self.posteriors.keys():
            raise ValueError(f"'{twice.pop()}' names both a run and a posterior")
        if not self.eccentric_eos.checked:
            raise ValueError("eccentric_eos.checked must name a forecast that is not dropped")
        for name in self.eccentric_eos.checked:
            if not (name in self.eccentric_eos.forecasts and self.eccentric_eos.forecasts[name].population):
                raise ValueError(f"there is no forecast of a population named '{name}'")
        labels = [source.label for source in self.eos]
        for source, label in zip(self.eos, labels, strict=True):
            if "/" in source.source and not Path(source.source).exists():
                raise ValueError(f"there is no file '{source.source}'")
            if labels.count(label) > 1 or not re.fullmatch(NAME_PATTERN, label):
                raise ValueError(f"'{label}' cannot name a model, or names two: give one as {{source: ..., name: ...}}")
        return self


def merge(base: Any, changes: Any) -> Any:
    """Mappings merge key by key; anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merge(base.get(key), value) for key, value in changes.items()}


def _inherited(base: Any, own: dict[str, Any]) -> Any:
    """An entry that chooses a sampler or an approximant does not inherit the settings of another."""
    if not isinstance(base, dict):
        return base
    chosen = str(own.get("sampler", "")).lower()
    void = [key for sampler, keys in SAMPLER_KEYS.items() if chosen and sampler != chosen for key in keys]
    base = {key: value for key, value in base.items() if key not in void}
    waveform, theirs = own.get("waveform"), base.get("waveform")
    if (
        isinstance(waveform, dict)
        and isinstance(theirs, dict)
        and str(waveform.get("approximant", "taylorf2")).lower() != "taylorf2"
    ):
        base["waveform"] = {key: value for key, value in theirs.items() if key not in TAYLORF2_KEYS}
    return base


def _expand(entries: Any, templates: dict[str, Any], seed: Any) -> Any:
    """Replace each entry's `like` by the template, or the other entry, that it names. A null entry is dropped."""

    def expand(name: str, entry: Any, depth: int = 0) -> Any:
        if not isinstance(entry, dict) or "like" not in entry:
            return entry
        like = str(entry["like"])
        if like not in known or depth > 20:
            raise TidingsError(f"config: {name} is like '{like}', which is not defined or leads back to itself.")
        own = {key: value for key, value in entry.items() if key != "like"}
        return merge(_inherited(expand(like, known[like], depth + 1), own), own)

    if not isinstance(entries, dict):
        return entries
    known = entries | templates
    return {
        str(name): merge({"seed": seed}, expand(name, entry)) for name, entry in entries.items() if entry is not None
    }


def load_config(changes: dict[str, Any]) -> Config:
    """The studies' defaults with the user's changes. Raises for any unknown key, before a job can start."""
    settings = reduce(merge, [*_DEFAULTS, {key: value for key, value in changes.items() if value is not None}])
    templates, seed = settings.pop("templates"), settings.get("seed", 0)
    settings["runs"] = _expand(settings["runs"], templates, seed)
    if isinstance(study := settings["eccentric_eos"], dict):
        forecasts, checked = study["forecasts"], study["checked"]
        dropped = [name for name in forecasts if forecasts[name] is None] if isinstance(forecasts, dict) else []
        checked = [name for name in (checked if isinstance(checked, list) else [checked]) if name not in dropped]
        settings["eccentric_eos"] = study | {"forecasts": _expand(forecasts, templates, seed), "checked": checked}
    return validate(Config, settings, "config")
