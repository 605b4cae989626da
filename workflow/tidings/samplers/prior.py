"""A prior as plain tables, which compiled code can read and a result file can hold."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.waveforms.cosmology import redshift_at
from tidings.waveforms.parameters import NAMES, TIDES, to_points

CELLS = 2048


class Marginal(NamedTuple):
    """The prior of one parameter."""

    density: Array  # the mean in each of CELLS cells from `low` to `high`
    quantiles: Array  # at CELLS + 1 equal steps of probability
    is_logarithmic: bool = False  # the cells are equal in ln(1 + x), as distances from 10 Mpc to 50 Gpc need; else in x

    @classmethod
    def flat(cls, low: float, high: float) -> Self:
        return cls(np.full(CELLS, 1 / (high - low)), np.linspace(low, high, CELLS + 1))

    def scaled(self, values: Numeric) -> Numeric:
        """On the scale in which the cells are equal."""
        return np.log1p(values) if self.is_logarithmic else values

    @property
    def low(self) -> float:
        return float(self.quantiles[0])

    @property
    def high(self) -> float:
        return float(self.quantiles[-1])

    @property
    def is_flat(self) -> bool:
        return bool(np.ptp(self.density) < 1e-3 * self.density.mean())

    def at(self, values: Array) -> Array:
        """The density within the range."""
        low, high = self.scaled(self.low), self.scaled(self.high)
        return np.interp((self.scaled(values) - low) / (high - low) * CELLS - 0.5, np.arange(CELLS), self.density)


@dataclass(frozen=True)
class Prior:
    marginals: dict[str, Marginal]
    fixed: dict[str, float]
    constraints: dict[str, tuple[float, float]]
    redshift: float | None = None  # none: from each point's distance
    family: Family | None = None  # if given, it sets the tides
    black_hole: bool = False  # star 1 has no tides, whatever the family says

    def has(self, name: str) -> bool:
        return name in self.marginals or name in self.fixed

    def bounds(self, name: str) -> tuple[float, float]:
        if name in self.fixed:
            return self.fixed[name], self.fixed[name]
        low, high = self.constraints.get(name, (-np.inf, np.inf))
        if name in self.marginals:
            return max(low, self.marginals[name].low), min(high, self.marginals[name].high)
        return low, high

    @property
    def has_free_sky(self) -> bool:
        return bool(np.ptp(self.bounds("ra")) * np.ptp(self.bounds("sin_dec")) > 3.9 * np.pi)

    def varies_from_zero(self, *names: str) -> bool:
        return any(self.bounds(name) != (0, 0) for name in names)

    def redshift_at(self, distance: Numeric) -> Numeric:
        return redshift_at(distance) if self.redshift is None else self.redshift + 0 * distance

    def without(self, names: tuple[str, ...]) -> Self:
        def keep(entries: dict) -> dict:
            return {name: value for name, value in entries.items() if name not in names}

        return replace(self, marginals=keep(self.marginals), fixed=keep(self.fixed), constraints=keep(self.constraints))

    def holding(self, values: dict[str, float]) -> Self:
        rest = self.without(tuple(values))
        return replace(rest, fixed=rest.fixed | values)

    def with_family(self, family: Family, black_hole: bool = False) -> Self:
        """The prior in which the equation of state takes the place of all that is said about tides."""
        return replace(self.without(TIDES), family=family, black_hole=black_hole)

    def draw_unconstrained(self, count: int, rng: np.random.Generator) -> Array:
        steps = np.linspace(0, 1, CELLS + 1)
        p: dict[str, Numeric] = {name: np.full(count, value) for name, value in self.fixed.items()}
        for name in sorted(self.marginals):
            p[name] = np.interp(rng.random(count), steps, self.marginals[name].quantiles)
        if self.family is not None:
            masses = to_points(p | {"lambda_1": 0, "lambda_2": 0}, 0)[:, 2:4].T
            source_masses = masses / (1 + self.redshift_at(p["luminosity_distance"]))
            p["lambda_1"], p["lambda_2"] = self.family.deformability(source_masses, rng.random(masses.shape))
        return to_points(p, 0)

    def allows(self, points: Array) -> Array:
        allowed = np.ones(len(points), bool)
        for name, (low, high) in self.constraints.items():
            values = points[:, NAMES.index(name)]
            allowed &= (low <= values) & (values <= high)
        return allowed

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, float, float]:
        """Points from the prior, and the logarithm (with its error) of the share that its constraints let pass."""
        kept: list[Array] = []
        tried = 0
        while (found := sum(map(len, kept))) < count and tried < 2**23:
            points = self.draw_unconstrained(2**15, rng)
            kept.append(points[self.allows(points)])
            tried += len(points)
        if found < 100:
            names = ", ".join(self.constraints)
            raise TidingsError(f"The constraints on {names} leave next to nothing of the prior. Widen them.")
        return np.concatenate(kept)[:count], float(np.log(found / tried)), float(np.sqrt(1 / found - 1 / tried))
