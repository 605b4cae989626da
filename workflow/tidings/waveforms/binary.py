"""Relations between the parameters of a binary. Masses are in M☉, and q = m2 / m1 ≤ 1."""

import numpy as np

from tidings.arrays import Numeric
from tidings.constants import SOLAR_TIME
from tidings.jit import formula


@formula
def chirp_mass(mass_1: Numeric, mass_2: Numeric) -> Numeric:
    return (mass_1 * mass_2) ** 0.6 / (mass_1 + mass_2) ** 0.2


@formula
def component_masses(chirp_mass: Numeric, q: Numeric) -> tuple[Numeric, Numeric]:
    mass_1 = chirp_mass * ((1 + q) / (q * q * q)) ** 0.2
    return mass_1, q * mass_1


@formula
def symmetric_mass_ratio(q: Numeric) -> Numeric:
    return q / ((1 + q) * (1 + q))


@formula
def mass_ratio(eta: Numeric) -> Numeric:
    delta = np.sqrt(1 - 4 * eta)
    return (1 - delta) / (1 + delta)


@formula
def effective_spin(chi_1: Numeric, chi_2: Numeric, q: Numeric) -> Numeric:
    return (chi_1 + q * chi_2) / (1 + q)


@formula
def tilde_weights(q: Numeric) -> tuple[Numeric, Numeric]:
    """(a, b) in Λ̃ = a Λ1 + b Λ2 (Flanagan and Hinderer 2008; Wade et al. 2014, eq. 5)."""
    scale = 16 / 13 / (1 + q) ** 5
    return scale * (1 + 12 * q), scale * (q + 12) * q**4


@formula
def _delta_weights(q: Numeric) -> tuple[Numeric, Numeric]:
    """(c, d) in δΛ̃ = c Λ1 + d Λ2 (Wade et al. 2014, eq. 6)."""
    eta = symmetric_mass_ratio(q)
    even = (1 - q) / (1 + q) * (1 + eta * (-13272 + 8944 * eta) / 1319)
    odd = 1 + eta * (-15910 + eta * (32850 + 3380 * eta)) / 1319
    return (even + odd) / 2, (even - odd) / 2


@formula
def tides_to_tilde(lambda_1: Numeric, lambda_2: Numeric, q: Numeric) -> tuple[Numeric, Numeric]:
    """(Λ̃, δΛ̃)."""
    a, b = tilde_weights(q)
    c, d = _delta_weights(q)
    return a * lambda_1 + b * lambda_2, c * lambda_1 + d * lambda_2


@formula
def tides_from_tilde(lambda_tilde: Numeric, delta_lambda_tilde: Numeric, q: Numeric) -> tuple[Numeric, Numeric]:
    """(Λ1, Λ2), either of which may be negative."""
    a, b = tilde_weights(q)
    c, d = _delta_weights(q)
    determinant = a * d - b * c
    return (
        (d * lambda_tilde - b * delta_lambda_tilde) / determinant,
        (a * delta_lambda_tilde - c * lambda_tilde) / determinant,
    )


@formula
def physical_deltas(lambda_tilde: Numeric, q: Numeric) -> tuple[Numeric, Numeric]:
    """The least and the greatest δΛ̃ at which neither Λ is negative."""
    a, b = tilde_weights(q)
    c, d = _delta_weights(q)
    return lambda_tilde * np.minimum(c / a, d / b), lambda_tilde * np.maximum(c / a, d / b)


@formula
def split_tides(
    lambda_tilde: float, share: float, q: float, most_1: float, most_2: float
) -> tuple[float, float, float]:
    """(Λ1, Λ2) with the given Λ̃, and the Jacobian ∂(Λ1, Λ2) / ∂(Λ̃, share).

    As `share` goes from 0 to 1, Λ1 crosses all values that keep 0 ≤ Λ1 ≤ most_1 and 0 ≤ Λ2 ≤ most_2.
    """
    a, b = tilde_weights(q)
    least = max(0.0, (lambda_tilde - b * most_2) / a)
    span = max(0.0, min(most_1, lambda_tilde / a) - least)
    lambda_1 = least + share * span
    return lambda_1, max(0.0, (lambda_tilde - a * lambda_1) / b), span / b


def isco_frequency(total_mass: Numeric) -> Numeric:
    """The gravitational-wave frequency (Hz) at the innermost stable circular orbit."""
    return 1 / (6**1.5 * np.pi * total_mass * SOLAR_TIME)


def chirp_time(chirp_mass: Numeric, frequency: Numeric) -> Numeric:
    """Seconds from `frequency` to the merger, at leading order."""
    return 5 / 256 * (chirp_mass * SOLAR_TIME) ** (-5 / 3) * (np.pi * frequency) ** (-8 / 3)
