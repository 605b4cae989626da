"""The settings of one run."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tidings.files import BUNDLE, file_stem
from tidings.settings_files import read_yaml, validate

PAPER_MODELS = (
    "SLY", "BHF_BBB2", "KDE0V", "KDE0V1", "SKOP", "H4", "HQC18", "SLY2", "SLY230A", "SKMP", "RS", "SK255", "SLY9",
    "APR4_EPP", "SKI2", "SKI4", "SKI6", "SK272", "SKI3", "SKI5", "MPA1", "MS1B_PP", "MS1_PP",
)  # fmt: skip
SAMPLER_KEYS = {"mcmc": ("effective_samples", "temperatures", "maximum_temperature"), "dynesty": ("live_points",)}
LAL_APPROXIMANTS = (
    "IMRPhenomXAS_NRTidalv3", "IMRPhenomXAS_NRTidalv2", "IMRPhenomD_NRTidalv2", "IMRPhenomD_NRTidal", "IMRPhenomNSBH",
)  # fmt: skip
DEFAULT_APPROXIMANT = LAL_APPROXIMANTS[0]
COMPILED_APPROXIMANTS = ["TaylorF2", *LAL_APPROXIMANTS]  # each subclass of `waveforms.waveform.Waveform` adds its name
TAYLORF2_KEYS = ("tidal_order", "quadrupoles")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _count_with_exponent(cls, value: Any, info: ValidationInfo) -> Any:
        """YAML reads 1e4 as text."""
        is_count = cls.model_fields[str(info.field_name)].annotation is int
        return float(value) if is_count and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", str(value)) else value

    def is_set(self, key: str) -> bool:
        """To something else than its default."""
        return bool(getattr(self, key) != type(self).model_fields[key].default)

    def require_unset(self, keys: Iterable[str], reason: str) -> None:
        if given := [key for key in keys if self.is_set(key)]:
            raise ValueError(f"{given[0]} has no effect {reason}; leave it out")

    def require_one(self, *choices: tuple[str, ...]) -> None:
        """Exactly one of these groups of keys is given, and wholly."""
        given = {key for group in choices for key in group if getattr(self, key) is not None}
        if given not in [set(group) for group in choices]:
            raise ValueError("give " + ", or ".join(" and ".join(group) for group in choices))


def _locate(name: str, info: ValidationInfo) -> str:
    """A file beside the settings wins; any other name is left for the tool to know (SLY, a curve of Bilby's)."""
    name = os.path.expandvars(os.path.expanduser(name))  # noqa: PTH111
    if unset := re.match(r"\$\{?(\w+)", name):
        raise ValueError(f"the environment variable {unset[1]} is not set")
    beside = (info.context or {}).get("folder", Path()) / name
    return str(beside) if beside.exists() else name


def _spelled(name: str) -> str:
    return next((known for known in COMPILED_APPROXIMANTS if known.lower() == name.lower()), name)


def require_compiled(name: str, purpose: str = "give") -> str:
    if name not in COMPILED_APPROXIMANTS:
        raise ValueError(f"{purpose} one of {', '.join(COMPILED_APPROXIMANTS)}, not {name}")
    return name


Source = Annotated[str, AfterValidator(_locate)]
Approximant = Annotated[str, AfterValidator(_spelled)]
CompiledApproximant = Annotated[Approximant, AfterValidator(require_compiled)]
Mass = Annotated[float, Field(ge=0.1, le=20)]
Angle = Annotated[float, Field(ge=-6.2832, le=6.2832)]  # bounded, so that degrees cannot pass for radians
Declination = Annotated[float, Field(ge=-1.5708, le=1.5708)]
Spin = Annotated[float, Field(gt=-1, lt=1)]
_lower_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Sampler = Annotated[Literal["dynesty", "mcmc"], _lower_case]
Engine = Annotated[Literal["compiled", "bilby"], _lower_case]


class TableFacts(Strict):
    """What the user says about a table of matter."""

    units: str | None = None
    density: Annotated[Literal["energy", "rest-mass"], _lower_case] | None = None

    @property
    def stated(self) -> list[str]:
        return [name for name in TableFacts.model_fields if getattr(self, name)]


class EosSource(TableFacts):
    """An equation of state. In settings, a plain string stands for its `source`."""

    source: Source
    name: str | None = None
    max_mass: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value

    @property
    def label(self) -> str:
        path = Path(self.source)
        return self.name or (path.name if path.is_dir() else file_stem(path) if path.is_file() else self.source.upper())

    def is_same(self, other: EosSource) -> bool:
        def identity(one: EosSource) -> tuple[object, ...]:
            return [path.resolve() for path in one.files()] or one.source.upper(), one.units, one.density, one.max_mass

        return identity(self) == identity(other)

    def files(self) -> list[Path]:
        path = Path(self.source)
        return sorted(path.glob("eos.*")) if path.is_dir() else [path] * path.is_file()


class Injection(Strict):
    """A simulated source. Names and units are Bilby's; the default direction is face-on above Hanford."""

    approximant: Approximant | None = None  # none: the recovery's
    mass_1: Mass | None = None
    mass_2: Mass | None = None
    mass_1_source: Mass | None = None
    mass_2_source: Mass | None = None
    chi_1: Spin = 0.0
    chi_2: Spin = 0.0
    eos: EosSource | None = None
    lambda_1: NonNegativeFloat | None = None
    lambda_2: NonNegativeFloat | None = None
    lambda_tilde: float | None = None
    delta_lambda_tilde: float | None = None
    eccentricity: NonNegativeFloat = 0.0
    luminosity_distance: PositiveFloat | None = None
    snr: PositiveFloat | None = None
    ra: Angle = 0.3724
    dec: Declination = 0.8108
    theta_jn: Annotated[float, Field(ge=0, le=3.1416)] = 0.0
    psi: Angle = 0.0
    phase: Angle = 0.0
    geocent_time: NonNegativeFloat = 1126259462.0
    noise_seed: NonNegativeInt | None = None  # none: zero noise

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one(("mass_1", "mass_2"), ("mass_1_source", "mass_2_source"))
        self.require_one(("eos",), ("lambda_1", "lambda_2"), ("lambda_tilde", "delta_lambda_tilde"))
        self.require_one(("luminosity_distance",), ("snr",))
        if self.masses[1] > self.masses[0]:
            raise ValueError("star 1 is the heavier one: swap the two")
        return self

    @property
    def masses(self) -> tuple[float, float]:
        """As given, in either frame."""
        return self.mass_1 or self.mass_1_source or 0.0, self.mass_2 or self.mass_2_source or 0.0


class Calibration(Strict):
    envelope: Source
    correction: Literal["data", "template"]  # what the envelope multiplies; Bilby's `correction_type`
    nodes: Annotated[int, Field(ge=4, le=20)] = 10


class Detector(Strict):
    asd: Source | None = None
    psd: Source | None = None
    strain: Source | None = None
    channel: str | None = None
    glitches: list[tuple[float, float]] = []  # GPS intervals to inpaint
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.asd and self.psd:
            raise ValueError("give asd or psd, not both")
        if (self.glitches or self.channel) and not self.strain:
            raise ValueError("glitches and channel need strain")
        return self

    def files(self) -> list[Path]:
        """Leaving out noise curves that Bilby ships, which go by bare names."""
        curves = [name for name in (self.asd, self.psd) if name and ("/" in name or Path(name).is_file())]
        return [Path(name) for name in (*curves, self.strain, self.calibration and self.calibration.envelope) if name]


def _by_name(detectors: Any) -> Any:
    if isinstance(detectors, list) and all(isinstance(name, str) for name in detectors):
        names, detectors = detectors, dict.fromkeys(detectors)
    else:
        names = list(detectors) if isinstance(detectors, dict) else []
    if len({str(name).upper() for name in names}) < len(names):
        raise ValueError("a detector is given twice")
    if isinstance(detectors, dict):
        return {str(name).upper(): detector or {} for name, detector in detectors.items()}
    return detectors


Detectors = Annotated[dict[str, Detector], BeforeValidator(_by_name), Field(min_length=1)]


def implied_approximant(waveform: dict[str, Any]) -> str:
    """Of settings that name none."""
    return "TaylorF2" if waveform.keys() & set(TAYLORF2_KEYS) else DEFAULT_APPROXIMANT


class WaveformSettings(Strict):
    approximant: Approximant = DEFAULT_APPROXIMANT
    tidal_order: float = 7.0
    eccentricity_frequency: PositiveFloat = 10.0
    quadrupoles: Literal["auto", "love", "black-hole"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _implied_approximant(cls, value: Any) -> Any:
        return {"approximant": implied_approximant(value)} | value if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _known_order(self) -> Self:
        if self.tidal_order not in (5, 6, 6.5, 7):
            raise ValueError("tidal_order is a post-Newtonian order: 5, 6, 6.5 or 7")
        if self.approximant != "TaylorF2":
            self.require_unset(TAYLORF2_KEYS, f"on {self.approximant}")
        return self

    @property
    def is_compiled(self) -> bool:
        return self.approximant in COMPILED_APPROXIMANTS


class Run(Strict):
    """Everything that decides one posterior. config/README.md gives each key's meaning, unit and default.

    Build one with `Run.model_validate(settings)` or `read_run(path)`. Unknown keys, and settings that the run could not
    honour, are refused.
    """

    detectors: Detectors
    injection: Injection | None = None
    trigger_time: NonNegativeFloat | None = None
    time_window: Annotated[float, Field(ge=0.03, le=1)] = 0.1
    chirp_mass: Mass | None = None
    chirp_mass_tolerance: Annotated[float, Field(gt=0, le=0.2)] = 0.03
    minimum_frequency: Annotated[float, Field(ge=2)] = 20.0
    maximum_frequency: PositiveFloat | None = None
    duration: PositiveFloat | None = None
    redshift: NonNegativeFloat | None = None
    waveform: WaveformSettings = WaveformSettings()
    prior: Source
    priors: dict[str, float | str | None] = {}
    fix: list[str] = []
    allow_wrong_prior: bool = False
    sample_eccentricity: bool = False
    eos: EosSource | None = None
    engine: Engine = "compiled"
    sampler: Sampler = "mcmc"
    live_points: Annotated[int, Field(ge=50, le=20_000)] = 500
    effective_samples: Annotated[int, Field(ge=100, le=10**6)] = 5000
    temperatures: Annotated[int, Field(ge=1, le=64)] = 8
    maximum_temperature: Annotated[float, Field(gt=1)] = 50.0
    bilby_options: dict[str, bool | int | float | str] = {}
    checkpoint_seconds: NonNegativeFloat = 300.0
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _one_kind_of_data(self) -> Self:
        real = [detector.strain is not None for detector in self.detectors.values()]
        if self.injection and any(real):
            raise ValueError("give an injection or strain files, not both")
        if not self.injection and not (all(real) and self.trigger_time is not None and self.chirp_mass):
            raise ValueError("give an injection, or trigger_time, chirp_mass and each detector's strain")
        if self.fix and not self.injection:
            raise ValueError("fix takes values from an injection; for real data give them under priors")
        if self.engine == "compiled":
            require_compiled(self.waveform.approximant, "without engine: bilby, the approximant is")
            if self.is_calibrated or self.bilby_options:
                raise ValueError("calibration and bilby_options need engine: bilby")
        return self

    @model_validator(mode="after")
    def _all_honoured(self) -> Self:
        if self.injection:
            require_compiled(self.injected_approximant, "injections are made with")
        for sampler, keys in SAMPLER_KEYS.items():
            if sampler != self.sampler:
                self.require_unset(keys, f"with sampler: {self.sampler}")
        if self.temperatures == 1:
            self.require_unset(["maximum_temperature"], "with one temperature")
        if both := [name for name in self.fix if self.priors.get(name) is not None]:
            raise ValueError(f"{both[0]} is under both fix and priors; remove one")
        fixed = [*self.fix, *(name for name, entry in self.priors.items() if isinstance(entry, float))]
        if self.eos and (tides := [name for name in fixed if "lambda" in name]):
            raise ValueError(f"eos sets the tides, so {tides[0]} cannot be fixed")
        return self

    @property
    def injected_approximant(self) -> str:
        return (self.injection and self.injection.approximant) or self.waveform.approximant

    @property
    def is_calibrated(self) -> bool:
        return any(detector.calibration for detector in self.detectors.values())

    @property
    def has_compiled_likelihood(self) -> bool:
        return self.waveform.is_compiled and not self.is_calibrated

    @property
    def prior_file(self) -> Path:
        shipped = BUNDLE / "config" / "priors" / f"{self.prior.lower()}.prior"
        return shipped if shipped.is_file() and not Path(self.prior).is_file() else Path(self.prior)

    def input_files(self) -> list[Path]:
        """The files that the run reads."""
        tables = [path for eos in (self.eos, self.injection and self.injection.eos) if eos for path in eos.files()]
        return [self.prior_file, *tables, *(path for detector in self.detectors.values() for path in detector.files())]


class Facts(Strict):
    """What the user says about an event."""

    redshift: NonNegativeFloat | None = None
    tidal_prior: Annotated[Literal["flat-tilde", "flat-components"], _lower_case] | None = None
    lambda_max: PositiveFloat | None = None
    label: str | None = None
    distinct: bool = False  # no other posterior is of this event, however like its masses and time


def read_run(path: Path) -> Run:
    """The settings in a run's YAML file. Files that it names are sought beside it first.

    Raises:
        TidingsError: which lists each key to mend.
    """
    return validate(Run, read_yaml(path), str(path), path.parent)
