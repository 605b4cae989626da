"""The model of the workflow's settings. config/README.md describes each key."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from tidings.config.merging import DEFAULTS
from tidings.evidence.catalog import public_event
from tidings.forecast.settings import Forecast
from tidings.settings import (
    PAPER_MODELS,
    SAMPLER_KEYS,
    CompiledApproximant,
    EosSource,
    Facts,
    Run,
    Sampler,
    Source,
    Strict,
    TableFacts,
)

DOWNLOADS = "results/downloads"
# Names become parts of paths.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.+\- ]*"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=120)]


def posterior_path(run: str) -> Path:
    """Where the workflow writes a run's result."""
    return Path(f"results/posteriors/{run}.hdf5")


class Observation(Facts):
    """A posterior file, and what it does not say about itself."""

    file: Source
    description: str = ""


class Inference(TableFacts):
    """A parametrized family or an ensemble of models, and the observations that weigh it."""

    family: Literal["spectral", "polytrope"] | None = None
    ensemble: Source | None = None
    ends_at_max_mass: bool = False
    events: list[str] = []
    pulsars: list[str] = []
    nicer: list[Source] = []
    distinct: bool = False  # of the pulsars
    min_max_mass: NonNegativeFloat | None = None
    effective_samples: Annotated[int, Field(ge=100, le=100_000)] = 5000

    def input_files(self) -> list[Path]:
        """The pulsars' files and the ensemble's members. Those of the events come from `Config.observation`."""
        ensemble = [Path(self.ensemble)] if self.ensemble else []
        members = [file for path in ensemble if path.is_dir() for file in sorted(path.iterdir())]
        return [*map(Path, self.nicer), *(members or ensemble)]

    @model_validator(mode="after")
    def _one_set_of_models(self) -> Self:
        self.require_one(("family",), ("ensemble",))
        if self.family:
            self.require_unset(("units", "density", "ends_at_max_mass"), "on a family")
        else:
            self.require_unset(["effective_samples"], "on an ensemble")
        return self


class EccentricityBias(Strict):
    """The eccentricity paper's study. Each key but the last two names runs."""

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
    """The EOS paper's study, on simulated signals."""

    twins: Comparison
    injections: Annotated[list[str], Field(min_length=2)]
    calibration_trials: PositiveInt


class EccentricEos(Strict):
    """The study that joins the two papers."""

    forecasts: dict[Name, Forecast]
    checked: list[str]  # the forecasts whose populations are checked against sampler runs
    checked_sources: PositiveInt
    checked_eos: list[EosSource]
    cure: list[str]  # the circular recovery, then those with the eccentricity free
    waveform_source: str | None  # the forecast whose source is also recovered with each of `waveforms`
    waveforms: list[CompiledApproximant]


class Events(Strict):
    """The study of the real events."""

    strain: Comparison
    paper_samples: Comparison | None = None
    stack: Annotated[list[str], Field(min_length=1)]
    eccentric: str
    waveforms: Annotated[list[str], Field(min_length=1)]  # runs of one event
    inference: Inference


class Validation(Strict):
    """The P-P test: how many injections each sampler recovers."""

    runs: dict[Sampler, PositiveInt]
    approximant: CompiledApproximant
    seed: NonNegativeInt


class Config(Strict):
    """All the settings, once merged, and what the rules look up in them."""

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
        """The key in `models` of the model that Bayes factors are taken over."""
        labels = [source.label for source in self.eos]
        return self.reference if self.reference in labels else EosSource(source=self.reference).label

    @cached_property
    def all_runs(self) -> dict[str, Run]:
        """With one dynesty run under each of `nested_eos`, for the runs that the EOS paper's tables compare."""
        runs = dict(self.runs)
        for comparison in (self.eos_comparison.twins, self.events.strain):
            for parent in {comparison.narrow, comparison.broad} & self.runs.keys():
                names = self.nested_runs(parent).values()
                for index, (source, name) in enumerate(zip(self.nested_eos, names, strict=True)):
                    changes = {"eos": source, "sampler": "dynesty", "seed": runs[parent].seed + 1 + index}
                    changes |= {key: Run.model_fields[key].default for key in SAMPLER_KEYS["mcmc"]}
                    changes["allow_wrong_prior"] = True  # all but one of the models are wrong
                    runs[name] = runs[parent].model_copy(update=changes)
        return runs

    def nested_runs(self, parent: str) -> dict[str, str]:
        """For each of `nested_eos`, the run that repeats `parent` under it. An outside posterior has none."""
        return {source.label: f"{parent}-under-{source.label}" for source in self.nested_eos if parent in self.runs}

    def matching_runs(self, pattern: str) -> list[str]:
        """The runs whose names fit a shell pattern."""
        return [name for name in self.runs if fnmatchcase(name, pattern)]

    def own(self, key: Literal["runs", "rankings", "inferences"]) -> list[str]:
        """The entries that the user added to the studies'."""
        theirs = {name for defaults in DEFAULTS for name in defaults.get(key, {})}
        return [name for name in getattr(self, key) if name not in theirs]

    def observation(self, name: str) -> Observation:
        """The posterior that a name stands for: a run's, one under `posteriors`, or a public event's."""
        if name in self.runs:
            return Observation(file=str(posterior_path(name)))
        if name in self.posteriors:
            given = self.posteriors[name]
            return given.model_copy(update={"description": given.description or name})
        if public := public_event(name):
            file = public.extract if public.local_extract() else public.file
            description = f"{public.event}: {public.analysis}"
            return Observation(file=f"{DOWNLOADS}/{file}", description=description, **public.known_facts)
        raise ValueError(f"'{name}' is not a run, a posterior or a public event")

    @model_validator(mode="after")
    def _runs_exist(self) -> Self:
        bias = self.eccentricity_bias
        runs = [bias.reference, bias.full, bias.wrong_eos]
        runs += bias.snrs + bias.biased + bias.two_peaks + bias.boundary + bias.alike + self.events.waveforms
        for name in [*runs, *self.eccentric_eos.cure, *self.eos_comparison.injections, self.events.eccentric]:
            if name not in self.runs:
                raise ValueError(f"there is no run named '{name}'")
        return self

    @model_validator(mode="after")
    def _events_are_distinct(self) -> Self:
        studies = [self.events.inference, *self.inferences.values()]
        comparisons = [self.eos_comparison.twins, self.events.strain, self.events.paper_samples]
        stacks = [one.events for one in (*studies, *comparisons) if one]
        for names in [self.events.stack, *self.rankings.values(), *stacks]:
            if len({self.observation(name) for name in names}) < len(names):
                raise ValueError(f"an event is given twice in {names}")
        if twice := self.runs.keys() & self.posteriors.keys():
            raise ValueError(f"'{twice.pop()}' names both a run and a posterior")
        return self

    @model_validator(mode="after")
    def _forecasts_and_models_exist(self) -> Self:
        if not self.eccentric_eos.checked:
            raise ValueError("eccentric_eos.checked must name a forecast that is not dropped")
        for name in self.eccentric_eos.checked:
            if not (name in self.eccentric_eos.forecasts and self.eccentric_eos.forecasts[name].population):
                raise ValueError(f"there is no forecast of a population named '{name}'")
        if wanted := self.eccentric_eos.waveform_source:
            forecast = self.eccentric_eos.forecasts.get(wanted)
            if not (forecast and forecast.source) or forecast.analysis.waveform.approximant == "TaylorF2":
                raise ValueError(f"waveform_source: no forecast '{wanted}' has a source, and a waveform with a merger")
        labels = [source.label for source in self.eos]
        for source, label in zip(self.eos, labels, strict=True):
            if "/" in source.source and not Path(source.source).exists():
                raise ValueError(f"there is no file '{source.source}'")
            if labels.count(label) > 1 or not re.fullmatch(NAME_PATTERN, label):
                raise ValueError(f"'{label}' cannot name a model, or names two: give one as {{source: ..., name: ...}}")
        return self
