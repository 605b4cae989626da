"""A prior as plain tables, which compiled code can read and a result file can hold.

It is a product of one-dimensional densities, cut by constraints on derived parameters. Any of Bilby's one-dimensional
priors can be such a table; `prior_file` makes them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.jit import formula
from tidings.waveforms import binary
from tidings.waveforms.cosmology import redshift_at
from tidings.waveforms.parameters import NAMES, TIDES, at, columns, to_points

CELLS = 2048
MOST_DRAWS = 2**23  # in search of points that the prior allows: a few seconds
_FEWEST_ALLOWED = 100  # from which their share is known to 10 %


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

    @property
    def cumulative(self) -> Array:
        """Values, and the probability below each: shape (2, n)."""
        table = np.array([self.quantiles, np.linspace(0, 1, CELLS + 1)])
        return table[:, ::CELLS].copy() if self.is_flat else table

    def at(self, values: Array) -> Array:
        """The density within the range."""
        low, high = self.scaled(self.low), self.scaled(self.high)
        return np.interp((self.scaled(values) - low) / (high - low) * CELLS - 0.5, np.arange(CELLS), self.density)


class PriorTables(NamedTuple):
    """A `Prior` laid out for compiled code."""

    low: Array  # of each parameter of a point
    high: Array
    flat_density: float  # the product over flat priors
    shaped: Array  # the parameters whose priors are not flat
    cells: Array  # (shaped; first cell's centre, cells per unit, and whether those are in ln(1 + x))
    densities: Array  # (shaped, CELLS)


@formula
def at_index(table: Array, index: float) -> float:
    """Linear interpolation, held at the table's ends."""
    index = min(max(index, 0.0), len(table) - 1.000001)
    i = int(index)
    return table[i] + (index - i) * (table[i + 1] - table[i])


@formula
def density_at(prior: PriorTables, point: Array) -> float:
    """The density of all but the eccentricity, not normalized for the constraints."""
    for i in range(len(point)):
        if not prior.low[i] <= point[i] <= prior.high[i]:
            return 0.0
    density = prior.flat_density
    for i in range(len(prior.shaped)):
        value = np.log(1 + point[prior.shaped[i]]) if prior.cells[i, 2] else point[prior.shaped[i]]
        density *= at_index(prior.densities[i], (value - prior.cells[i, 0]) * prior.cells[i, 1])
    return density


@dataclass(frozen=True)
class Prior:
    """Keys are the names of `parameters.Columns`."""

    marginals: dict[str, Marginal]
    fixed: dict[str, float]
    constraints: dict[str, tuple[float, float]]
    redshift: float | None = None  # none: from each point's distance
    family: Family | None = None  # if given, it sets the tides
    black_hole: bool = False  # star 1 has no tides, whatever the family says
    physical_tides: bool = False  # no Λ is negative: at each Λ̃ and q, the prior on δΛ̃ keeps to the range that allows

    @property
    def has_conditional_delta(self) -> bool:
        return self.physical_tides and "delta_lambda_tilde" in self.marginals

    def physical_quantiles(self, lambda_tilde: Numeric, q: Numeric) -> Array:
        """The probabilities of the prior on δΛ̃ below the two ends of its physical range."""
        return np.interp(binary.physical_deltas(lambda_tilde, q), *self.marginals["delta_lambda_tilde"].cumulative)

    def physical_delta(self, delta: Numeric, lambda_tilde: Numeric, q: Numeric) -> Numeric:
        """From a draw of δΛ̃ from its whole prior, to one within its physical range."""
        values, probabilities = self.marginals["delta_lambda_tilde"].cumulative
        low, high = self.physical_quantiles(lambda_tilde, q)
        return np.interp(low + (high - low) * np.interp(delta, values, probabilities), probabilities, values)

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
        return bool(np.ptp(self.bounds("ra")) * np.ptp(self.bounds("sin_dec")) > 3.9 * np.pi)  # all, to rounding

    def tables(self) -> PriorTables:
        varying = self.without(tuple(self.fixed))  # fixed values are exact by construction; rounding must not fail them
        low, high = np.array([varying.bounds(name) for name in NAMES]).T.copy()
        marginals = {name: self.marginals[name] for name in sorted(self.marginals) if name != "eccentricity"}
        shaped = {name: marginal for name, marginal in marginals.items() if not marginal.is_flat}
        starts, ends = (np.array([m.scaled(m.quantiles[end]) for m in shaped.values()]) for end in (0, -1))
        widths = (ends - starts) / CELLS
        cells = np.column_stack([starts + widths / 2, 1 / widths, [m.is_logarithmic for m in shaped.values()]])
        flat = float(np.prod([1 / (m.high - m.low) for m in marginals.values() if m.is_flat]))
        densities = np.array([marginal.density for marginal in shaped.values()]).reshape(-1, CELLS)
        return PriorTables(low, high, flat, np.array(columns(shaped), np.int64), cells, densities)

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
            masses = to_points(p | {"lambda_1": 0, "lambda_2": 0})[:, [at.mass_1, at.mass_2]].T
            source_masses = masses / (1 + self.redshift_at(p["luminosity_distance"]))
            p["lambda_1"], p["lambda_2"] = self.family.deformability(source_masses, rng.random(masses.shape))
            p["lambda_1"] *= not self.black_hole
        if self.has_conditional_delta:
            q = p["mass_2"] / p["mass_1"] if "mass_1" in p else p["mass_ratio"]
            p["delta_lambda_tilde"] = self.physical_delta(p["delta_lambda_tilde"], p["lambda_tilde"], q)
        return to_points(p)

    def allows(self, points: Array, also: Iterable[str] = ()) -> Array:
        """Which points pass the constraints, and the bounds of the parameters that are `also` named."""
        bounds = self.constraints | {name: self.bounds(name) for name in also}
        values, (low, high) = points[:, columns(bounds)], np.reshape(list(bounds.values()), (-1, 2)).T
        return np.all((low <= values) & (values <= high), axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, float, float]:
        """Points from the prior, and the logarithm (with its error) of the share that its constraints let pass."""
        kept: list[Array] = []
        tried = 0
        while (found := sum(map(len, kept))) < count and tried < MOST_DRAWS:
            points = self.draw_unconstrained(2**15, rng)
            kept.append(points[self.allows(points)])
            tried += len(points)
        if found < _FEWEST_ALLOWED:
            names = ", ".join(self.constraints)
            raise TidingsError(f"The constraints on {names} leave next to nothing of the prior. Widen them.")
        return np.concatenate(kept)[:count], float(np.log(found / tried)), float(np.sqrt(1 / found - 1 / tried))
