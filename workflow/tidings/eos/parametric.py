"""Equations of state from a few parameters. Each `Parametrization` states them and their prior, and builds its matter.

To add one, write such a class and list it in PARAMETRIZATIONS. The sampler in `constraints` knows none of them.
"""

from abc import ABC, abstractmethod
from functools import cache

import lalsimulation as lalsim
import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import sample_lal_eos
from tidings.eos.units import PASCAL, PER_M2, UNITS


class Parametrization(ABC):
    """A prior that is flat from `low` to `high`, where it `allows` the parameters."""

    name: str
    names: tuple[str, ...]  # of the parameters
    low: tuple[float, ...]
    high: tuple[float, ...]

    @abstractmethod
    def matter(self, parameters: Array) -> tuple[Array, Array]:
        """Pressure and energy density in km⁻², rising from the surface of a star."""

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Shape (count, parameters). Those of the rows that it `allows` are draws from the prior."""
        return rng.uniform(self.low, self.high, (count, len(self.names)))

    def allows(self, x: Array) -> Array:
        """For each row of parameters, whether it passes the prior's conditions that need no stars."""
        return np.asarray(((x >= self.low) & (x <= self.high)).all(1))


class Spectral(Parametrization):
    """Lindblom 2010 (arXiv:1009.0738), with LAL's crust. With x = ln(p / p0) and the adiabatic index Γ,

    ln Γ = γ0 + γ1 x + γ2 x² + γ3 x³,        dε/dx = (ε + p) / Γ.
    """

    name, names = "spectral", ("gamma_0", "gamma_1", "gamma_2", "gamma_3")
    low, high = (0.2, -1.6, -0.6, -0.02), (2.0, 1.7, 0.6, 0.02)
    INDICES = (0.6, 4.5)  # the prior's range of Γ
    START = (4.43784199e-13 * PER_M2, 9.54629006e-11 * PER_M2)  # LAL's p0, and the energy density there
    X = np.linspace(0, 12.3081, 249)  # up to LAL's end
    _POWERS = X ** np.arange(4)[:, None]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        # ln Γ at four points is linear in the γ, and its bounds enclose the prior a thousand times more tightly.
        powers = (self.X[-1] * np.array([0, 0.25, 0.75, 1])) ** np.arange(4)[:, None]
        return rng.uniform(np.log(self.INDICES[0]), np.log(self.INDICES[1]), (count, 4)) @ np.linalg.inv(powers)

    def allows(self, x: Array) -> Array:
        allowed = super().allows(x)
        index = np.exp(x[allowed] @ self._POWERS)
        allowed[allowed] = (index.min(1) > self.INDICES[0]) & (index.max(1) < self.INDICES[1])
        return allowed

    def matter(self, parameters: Array) -> tuple[Array, Array]:
        inverse, pressure = 1 / np.exp(parameters @ self._POWERS), self.START[0] * np.exp(self.X)
        growth = np.exp(_integral(inverse, self.X[1]))
        energy = growth * (self.START[1] + _integral(pressure * inverse / growth, self.X[1]))
        crust = _spectral_crust()
        return np.concatenate([crust[0], pressure]), np.concatenate([crust[1], energy])


@cache
def _spectral_crust() -> tuple[Array, Array]:
    pressure = np.geomspace(1e-18, Spectral.START[0], 70, endpoint=False)
    return pressure, sample_lal_eos(lalsim.SimNeutronStarEOS4ParameterSpectralDecomposition(1.0, 0, 0, 0), pressure)


def _integral(values: Array, step: float) -> Array:
    """From the first point to each, by the trapezoid rule with its first Euler-Maclaurin correction."""
    rises = np.diff(values)
    slopes = np.concatenate([[3 * rises[0] - rises[1]], rises[1:] + rises[:-1], [3 * rises[-1] - rises[-2]]]) / 2
    return step * (np.cumsum(values) - (values + values[0]) / 2 - (slopes - slopes[0]) / 12)


class Polytrope(Parametrization):
    """Read et al. 2009 (arXiv:0812.2163), as LAL has it. Three pieces in the rest-mass density ρ lie above a crust:

        p = K ρ^Γ,        d(ε / ρ) = p dρ / ρ².

    p1 is the pressure in dyn/cm² where the first two meet, and continuity gives each K. The constants are in SI.
    """

    name, names = "polytrope", ("log10_p1", "gamma_1", "gamma_2", "gamma_3")
    low, high = (33.6, 2.0, 1.1, 1.1), (35.4, 4.5, 4.5, 4.5)
    JOINS = (10**17.7, 1e18)  # the densities at which the pieces meet
    LINK = (5e15, 1e16)  # the ends of one more piece, for a core that misses the crust
    CRUST = (  # their fit to SLy: each piece's lowest density, K and Γ
        (0, 1.0801158752700761e7, 1.58425),
        (2.44033979e10, 1.311359898998385e10, 1.28733),
        (3.78358138e14, 6.507604807550857e19, 0.62223),
        (2.62780487e15, 3.053461077133694e8, 1.35692),
    )
    _DENSITIES = np.concatenate([np.geomspace(1e8, 1e16, 30, endpoint=False), np.geomspace(1e16, 6e18, 150)])

    def matter(self, parameters: Array) -> tuple[Array, Array]:
        gammas, (rho1, rho2), (crust_start, crust_k, crust_gamma) = parameters[1:], self.JOINS, self.CRUST[-1]
        k1, k2 = 10 ** (parameters[0] - 1) / rho1 ** gammas[:2]
        with np.errstate(all="ignore"):
            join = (crust_k / k1) ** (1 / (gammas[0] - crust_gamma))
        core = [(join, k1, gammas[0])]
        if not crust_start < join < rho1:
            low, high = self.LINK
            gamma = np.log(k1 * high ** gammas[0] / (crust_k * low**crust_gamma)) / np.log(high / low)
            core = [(low, crust_k * low**crust_gamma / low**gamma, gamma), (high, k1, gammas[0])]
        core += [(rho1, k2, gammas[1]), (rho2, k2 * rho2 ** (gammas[1] - gammas[2]), gammas[2])]
        starts, ks, indices = np.transpose([*self.CRUST, *core])
        density = np.union1d(self._DENSITIES, starts[1:])
        piece = np.searchsorted(starts, density, "right") - 1
        pressure = ks[piece] * density ** indices[piece] * PASCAL
        # The first law is exact over each step, which lies within one piece.
        per_mass, power = pressure / density, indices[piece[:-1]] - 1 + 1e-12
        steps = per_mass[:-1] * np.expm1(power * np.diff(np.log(density))) / power
        return pressure, density * (UNITS["kg/m³"] + np.cumsum(np.append(per_mass[0] / power[0], steps)))


PARAMETRIZATIONS: dict[str, Parametrization] = {form.name: form for form in (Spectral(), Polytrope())}
