"""What a forecast is made for."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, field_validator, model_validator

from tidings.bias.settings import Analysis
from tidings.settings import PAPER_MODELS, EosSource, Mass, Source, Spin, Strict, WaveformSettings, implied_approximant


class Distribution(Strict):
    """In settings, a plain number stands for a fixed value."""

    shape: Literal["uniform", "log-uniform", "gaussian"] = "uniform"
    low: NonNegativeFloat
    high: NonNegativeFloat
    mean: float | None = None
    width: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return {"low": value, "high": value} if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.low > self.high or (self.shape == "log-uniform" and self.low == 0):
            raise ValueError("low must not exceed high, and a log-uniform distribution starts above 0")
        if [self.mean is not None, self.width is not None] != [self.shape == "gaussian"] * 2:
            raise ValueError("mean and width go with 'shape: gaussian', which needs both")
        return self


class OneSource(Strict):
    """Masses are in the source frame, with no redshift, and there is no noise."""

    mass_1: Mass
    mass_2: Mass
    chi_1: Spin = 0.0
    chi_2: Spin = 0.0
    snr: PositiveFloat
    highest_eccentricity: PositiveFloat = 0.05
    maps: list[Literal["masses", "snr", "spins"]] = []


class Population(Strict):
    """Drawn uniformly in comoving volume and isotropically, or read from `file`."""

    file: Source | None = None
    highest_distance: PositiveFloat | None = None  # luminosity distance, Mpc
    eccentricity: Distribution | None = None
    snr_cut: Annotated[float, Field(ge=8)] = 12.0
    events: Annotated[int, Field(ge=1, le=10**6)] = 100
    realizations: Annotated[int, Field(ge=1, le=10**4)] = 20

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.require_one(("file",), ("highest_distance", "eccentricity"))
        return self


class Forecast(Strict):
    """One source or a population, its true equation of state, and the rivals. docs/forecast.md gives each key."""

    true_eos: EosSource
    eos: list[EosSource] = [EosSource(source=name) for name in PAPER_MODELS]
    analysis: Analysis = Analysis(waveform=WaveformSettings())
    mass: Distribution  # of each star, in the source frame: the population's, and the recovery's prior
    factor: Annotated[float, Field(gt=1)] = 100.0  # the Bayes factor that counts as decisive
    source: OneSource | None = None
    population: Population | None = None
    seed: NonNegativeInt = 0

    @field_validator("analysis", mode="before")
    @classmethod
    def _default_waveform(cls, value: Any) -> Any:
        """That of a run, and not the eccentricity paper's."""
        if isinstance(value, dict) and isinstance(waveform := value.get("waveform", {}), dict):
            return value | {"waveform": {"approximant": implied_approximant(waveform)} | waveform}
        return value

    def parts(self) -> list[str]:
        asked = {"source": self.source, "maps": self.source and self.source.maps, "population": self.population}
        return [part for part, wanted in asked.items() if wanted]

    def input_files(self) -> list[Path]:
        files = [path for source in (self.true_eos, *self.eos) for path in source.files()]
        files += [path for detector in self.analysis.detectors.values() for path in detector.files()]
        return files + ([Path(self.population.file)] if self.population and self.population.file else [])

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.source or self.population):
            raise ValueError("give a source, a population, or both")
        self.analysis.require_unset(
            ("lambda_max", "delta_lambda_tilde_width"), "on a forecast, whose models set the tides"
        )
        if self.analysis.waveform.quadrupoles == "love" and self.analysis.injected_approximant == "TaylorF2":
            raise ValueError("a TaylorF2 forecast's spin quadrupoles are a black hole's, so they cannot be 'love'")
        if not 0.5 <= self.mass.low < self.mass.high <= 5:
            raise ValueError("mass must be a range within 0.5 to 5 solar masses")
        if self.analysis.spin_width > 0.2:
            raise ValueError("the fast evidence takes the spins to be small, and holds up to a spin_width of 0.2")
        if (
            self.source
            and not self.analysis.spin_width
            and (self.source.chi_1 or self.source.chi_2 or "spins" in self.source.maps)
        ):
            raise ValueError("spins need analysis.spin_width, the σ of their prior")
        if self.source and not all(
            self.mass.low <= m <= self.mass.high for m in (self.source.mass_1, self.source.mass_2)
        ):
            raise ValueError("the source's masses must lie within the range of 'mass'")
        return self
