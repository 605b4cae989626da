"""One event as the estimators see it, and what they return."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.eos.family import Family
from tidings.evidence.identity import Origin
from tidings.waveforms.binary import tilde_weights

if TYPE_CHECKING:
    from tidings.inference.stored import StoredLikelihood

TOP_SAMPLES = 30  # the highest samples, whose spread shows how a distribution ends
_CROWDED = 0.1  # in σ of all the samples; a Gaussian tail spreads those over about 1


def stops_short(values: Array) -> bool:
    """Whether samples end at a bound of their prior. A tail would thin out."""
    return bool(np.ptp(np.partition(values, -TOP_SAMPLES)[-TOP_SAMPLES:]) < _CROWDED * np.std(values))


class TidalPrior(NamedTuple):
    """Flat from 0 to `most`: in Λ̃, or in each of Λ1 and Λ2. most[0] = 0 makes star 1 a black hole."""

    kind: Literal["flat-tilde", "flat-components"]
    most: tuple[float, float]

    def highest(self, q: Numeric) -> Numeric:
        a, b = tilde_weights(q)
        return self.most[0] + 0 * q if self.kind == "flat-tilde" else a * self.most[0] + b * self.most[1]

    def cumulative(self, lambda_tilde: Numeric, q: Numeric) -> Numeric:
        """The prior probability below Λ̃ at a given q; for flat Λ̃, up to a constant factor."""
        x = np.clip(lambda_tilde, 0, self.highest(q))
        if self.kind == "flat-tilde":
            return x
        a, b = tilde_weights(q)
        one, two = a * self.most[0], b * self.most[1]
        if self.most[0] == 0:
            return x / two
        # The sum of two uniform variables has a trapezoid for its density.
        return (x**2 - np.maximum(x - one, 0) ** 2 - np.maximum(x - two, 0) ** 2) / (2 * one * two)

    def density(self, lambda_tilde: Numeric, q: Numeric, half_width: float = 0.5) -> Numeric:
        """The mean of p(Λ̃ | q) over the part of Λ̃ ± half_width that the prior covers."""
        low, high = np.maximum(lambda_tilde - half_width, 0), np.minimum(lambda_tilde + half_width, self.highest(q))
        return (self.cumulative(high, q) - self.cumulative(low, q)) / np.maximum(high - low, 1e-9)


@dataclass(frozen=True)
class Event:
    """The posterior of one binary. Its arrays have an entry for each sample."""

    name: str
    mass_1: Array  # the heavier star, in M☉ in the source frame
    mass_2: Array
    lambda_tilde: Array
    weights: Array  # of the samples, with a mean of 1
    tidal_prior: TidalPrior | None  # none: not one that can be divided out
    delta_lambda_tilde: Array | None = None  # none: not in the file, or not under a flat prior
    origin: Origin = field(default_factory=Origin)
    notes: list[str] = field(default_factory=list)
    likelihood: StoredLikelihood | None = None
    points: Array | None = None  # the samples in full, where there is a likelihood

    @cached_property
    def mass_ratio(self) -> Array:
        return self.mass_2 / self.mass_1

    @property
    def has_black_hole(self) -> bool:
        """The analysis took star 1 to be one, so no equation of state gives it tides."""
        by_waveform = self.likelihood is not None and self.likelihood.prior.black_hole
        return by_waveform or (self.tidal_prior is not None and self.tidal_prior.most[0] == 0)

    def rng(self, seed: int) -> np.random.Generator:
        """The same for every model, so that their errors are paired; another for each event."""
        return np.random.default_rng([seed, zlib.crc32(self.lambda_tilde[:64].astype(np.float32).tobytes())])

    @cached_property
    def _mass_range(self) -> tuple[float, float]:
        return float(self.mass_2.min()), float((self.mass_2 if self.has_black_hole else self.mass_1).max())

    def require_covered(self, family: Family) -> None:
        """Refuse a model that does not give Λ for all of the event's neutron stars."""
        family.require_range(*self._mass_range, self.name)

    def predicted(self, family: Family, mass_1: Array, mass_2: Array, picks: Numeric = (0.0, 0.0)) -> Array:
        """The model's Λ̃ at these masses."""
        a, b = tilde_weights(mass_2 / mass_1)
        first = 0.0 if self.has_black_hole else family.deformability(mass_1, picks[0])
        return a * first + b * family.deformability(mass_2, picks[1])


class Estimate(NamedTuple):
    """ln Z of one model for one event, up to a constant that all models share."""

    ln_evidence: float
    # Independent contributions to its error, in the same order for every model. So the variance of a
    # difference of two models' ln Z is the sum of squares of the difference of their `noise`.
    noise: Array
    black_hole_fraction: float
    upper_limit: bool = False  # ln_evidence is a 95 % bound
