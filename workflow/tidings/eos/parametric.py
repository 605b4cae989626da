"""The four-parameter spectral (Lindblom 2010) and piecewise-polytrope (Read et al. 2009) families, as LAL has them."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import lalsimulation as lalsim
import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import sample_lal_eos
from tidings.eos.units import PASCAL, PER_M2, UNITS

_SPECTRAL_START = (4.43784199e-13 * PER_M2, 9.54629006e-11 * PER_M2)  # pressure and energy density
SPECTRAL_X = np.linspace(0, 12.3081, 249)  # ln(p / p0)
_KILOGRAM_PER_M3 = UNITS["kg/m³"]
# Read et al.'s fit to the SLy crust, in SI: each piece's lowest density, K and Γ.
_CRUST = np.array(
    [
        [0, 1.0801158752700761e7, 1.58425],
        [2.44033979e10, 1.311359898998385e10, 1.28733],
        [3.78358138e14, 6.507604807550857e19, 0.62223],
        [2.62780487e15, 3.053461077133694e8, 1.35692],
    ]
)
_DENSITIES = np.concatenate([np.geomspace(1e8, 1e16, 30, endpoint=False), np.geomspace(1e16, 6e18, 150)])


@cache
def _spectral_crust() -> tuple[Array, Array]:
    pressure = np.geomspace(1e-18, _SPECTRAL_START[0], 70, endpoint=False)
    return pressure, sample_lal_eos(lalsim.SimNeutronStarEOS4ParameterSpectralDecomposition(1.0, 0, 0, 0), pressure)


def adiabatic_index(gammas: Array) -> Array:
    """Γ on SPECTRAL_X, for one set of γ or for rows of them."""
    return np.exp(gammas @ SPECTRAL_X ** np.arange(4)[:, None])


def _integral(values: Array) -> Array:
    # The trapezoid rule with its first Euler-Maclaurin correction.
    step, rises = SPECTRAL_X[1], np.diff(values)
    slopes = np.concatenate([[3 * rises[0] - rises[1]], rises[1:] + rises[:-1], [3 * rises[-1] - rises[-2]]]) / 2
    return step * (np.cumsum(values) - (values + values[0]) / 2 - (slopes - slopes[0]) / 12)


def spectral(gammas: Array) -> tuple[Array, Array]:
    """Pressure and energy density, from dε/dx = (ε + p) / Γ."""
    inverse, pressure = 1 / adiabatic_index(gammas), _SPECTRAL_START[0] * np.exp(SPECTRAL_X)
    growth = np.exp(_integral(inverse))
    energy = growth * (_SPECTRAL_START[1] + _integral(pressure * inverse / growth))
    crust = _spectral_crust()
    return np.concatenate([crust[0], pressure]), np.concatenate([crust[1], energy])


def polytrope(parameters: Array) -> tuple[Array, Array]:
    """From log10 of the pressure (dyn/cm²) at 10^14.7 g/cm³, and the three adiabatic indices."""
    p1, gammas, rho1, rho2 = 10 ** (parameters[0] - 1), parameters[1:], 10**17.7, 1e18
    k1, k2 = p1 / rho1 ** gammas[:2]
    with np.errstate(all="ignore"):
        join = (_CRUST[3, 1] / k1) ** (1 / (gammas[0] - _CRUST[3, 2]))
    core = [[join, k1, gammas[0]]]
    if not _CRUST[3, 0] < join < rho1:  # the core misses the crust, so one more piece links them
        low, high = _CRUST[3, 1] * 5e15 ** _CRUST[3, 2], k1 * 1e16 ** gammas[0]
        gamma = np.log(high / low) / np.log(2)
        core = [[5e15, low / 5e15**gamma, gamma], [1e16, k1, gammas[0]]]
    core += [[rho1, k2, gammas[1]], [rho2, k2 * rho2 ** (gammas[1] - gammas[2]), gammas[2]]]
    starts, ks, indices = np.vstack([_CRUST, core]).T
    density = np.union1d(_DENSITIES, starts[1:])
    piece = np.searchsorted(starts, density, "right") - 1
    pressure = ks[piece] * density ** indices[piece] * PASCAL
    # The first law, d(ε / ρ) = p dρ / ρ², is exact over each step, which lies within one piece.
    per_mass, power = pressure / density, indices[piece[:-1]] - 1 + 1e-12
    internal = np.cumsum(
        [per_mass[0] / power[0], *(per_mass[:-1] * np.expm1(power * np.diff(np.log(density))) / power)]
    )
    return pressure, density * (_KILOGRAM_PER_M3 + internal)


class Parametrization(NamedTuple):
    names: tuple[str, ...]
    matter: Callable[[Array], tuple[Array, Array]]
    low: tuple[float, ...]  # the flat prior of `tidings infer`
    high: tuple[float, ...]


PARAMETRIZATIONS = {
    "spectral": Parametrization(
        ("gamma_0", "gamma_1", "gamma_2", "gamma_3"), spectral, (0.2, -1.6, -0.6, -0.02), (2.0, 1.7, 0.6, 0.02)
    ),
    "polytrope": Parametrization(
        ("log10_p1", "gamma_1", "gamma_2", "gamma_3"), polytrope, (33.6, 2.0, 1.1, 1.1), (35.4, 4.5, 4.5, 4.5)
    ),
}
