"""TaylorF2 with aligned spins, tides and eccentricity, in LAL's conventions with no reference frequency.

    h(f) = amplitude · f^(-7/6) · exp(-i Ψ(f)),    Ψ(f) = coefficients · basis(f)

This is the stationary-phase inspiral, with the amplitude at leading order and the phase to 3.5PN. The source enters the
phase through the coefficients alone, which makes it the guide of every `Waveform`. The terms follow:
- amplitude: Cutler and Flanagan 1994 (arXiv:gr-qc/9402014);
- point masses: Buonanno et al. 2009 (arXiv:0907.0700), eq. 3.18;
- spin-orbit: Bohé et al. 2013 (arXiv:1303.7412); spin-spin, own and mutual: Bohé et al. 2015 (arXiv:1501.01529);
- tides at 5 and 6PN: Vines et al. 2011 (arXiv:1101.1673); above: Narikawa et al. 2021 (arXiv:2106.09193), eq. 4;
- eccentricity: Moore et al. 2016 (arXiv:1605.00304), eq. 6.26.
"""

from typing import NamedTuple

import numpy as np
from numpy import euler_gamma, pi

from tidings.arrays import Array, Numeric
from tidings.constants import MEGAPARSEC_TIME, SOLAR_TIME
from tidings.errors import TidingsError
from tidings.jit import formula
from tidings.waveforms.parameters import at

PIVOT = 100.0  # Hz; the basis is in powers of u = (f / PIVOT)^(1/3)
TIDAL = slice(9, 13)
CIRCULAR_TERMS = 13
TERMS = 20
PIECE = 8192  # frequencies
STEP = 1e-30j  # for derivatives: f′(x) = Im f(x + STEP) / |STEP|
MAX_ECCENTRICITY = 0.2  # at the start of the band; the phase is of first order in e²


class TaylorF2(NamedTuple):
    """TaylorF2's conventions."""

    tidal_order: float = 7.0  # 5, 6, 6.5 or 7 PN
    eccentricity_frequency: float = 10.0  # Hz
    love_quadrupoles: bool = True  # spin quadrupoles follow from Λ; otherwise they are a black hole's


def basis(frequencies: Array) -> Array:
    """The functions of frequency that the coefficients multiply, shape (TERMS, frequencies)."""
    ln_u = np.log(frequencies / PIVOT) / 3
    u = np.exp(ln_u)
    u2, u3 = u * u, frequencies / PIVOT
    u5, u6 = u2 * u3, u3 * u3
    point_mass = [1 / u5, 1 / u3, 1 / u2, 1 / u, np.ones_like(u), ln_u, u, u * ln_u, u2]
    tidal = [u5, u5 * u2, u5 * u3, u6 * u3]
    decay = np.exp(-34 / 3 * ln_u)
    eccentric = [decay * power for power in (1, u2, u3, u2 * u2, u5, u6, u6 * ln_u)]
    return np.array(point_mass + tidal + eccentric)


def pieces(frequencies: Array) -> list[Array]:
    """A long grid in parts, so that its basis is never held whole."""
    return [frequencies[start : start + PIECE] for start in range(0, len(frequencies), PIECE)]


def envelope(frequencies: Array) -> Array:
    """How the amplitude of an inspiral falls with frequency."""
    return frequencies ** (-7 / 6)


@formula
def amplitude(chirp_mass: Numeric) -> Numeric:
    """The factor before the envelope, for a source overhead and face-on at 1 Mpc."""
    return np.sqrt(5 / 24) * pi ** (-2 / 3) * (chirp_mass * SOLAR_TIME) ** (5 / 6) / MEGAPARSEC_TIME


@formula
def _quadrupole(deformability: Numeric) -> Numeric:
    """The spin quadrupole in units of a black hole's (Yagi and Yunes 2013), which LAL sets to 1 below Λ = 0.5."""
    is_star = deformability.real >= 0.5
    x = np.log(1 + is_star * (deformability - 1))
    return np.exp(is_star * (0.194 + x * (0.0936 + x * (0.0474 + x * (-0.00421 + x * 0.000123)))))


@formula
def _spin_terms(x: Numeric, chi: Numeric, quadrupole: Numeric) -> tuple[Numeric, ...]:
    """The 1.5PN to 3.5PN terms of one star with the fraction x of the total mass."""
    eta = x * (1 - x)
    s = x * chi
    return (
        s * (25 + 38 / 3 * x),
        -s * s * (50 * quadrupole + 5 / 8),
        -s * (13915 / 84 - 10 / 3 * eta + x * (12760 / 81 + 170 / 9 * eta)),
        s * pi * (1490 / 3 + 260 * x)
        + s * s * quadrupole * (47035 / 84 + x * (2935 / 6 - 120 * x))
        + s * s * (-410825 / 672 + x * (-1085 / 12 + 1255 / 36 * x)),
        s * (-170978035 / 48384 + eta * (2876425 / 672 + 4735 / 144 * eta))
        + s * x * (-7189233785 / 1524096 + eta * (458555 / 3024 - 5345 / 72 * eta)),
    )


@formula
def _tidal_terms(x: Numeric, deformability: Numeric) -> tuple[Numeric, ...]:
    """The 5, 6, 6.5 and 7PN terms of one star."""
    scale = deformability * (x * x) * (x * x)
    leading = scale * (264 * x - 288)
    seventh = -14415613 / 381024 + x * (-57859 / 378 + x * (-209495 / 1512 + x * (965 / 54 - 4 * x)))
    return (
        leading,
        scale * (-15895 / 28 + x * (4595 / 28 + x * (5715 / 14 - 325 / 7 * x))),
        -pi * leading,
        -5 * scale * (193986935 / 571536 + x * seventh),
    )


@formula
def _eccentric_terms(out: Array, eta: Numeric, v: Numeric, ln_v: Numeric, ln_ratio: float, e0: Numeric) -> None:
    """Moore et al. 2016, eq. 6.26, with ln_ratio = ln(v0 / v). Its mixed terms are products of a_j v^j and b_k v0^k."""
    ln_2, ln_3 = np.log(2.0), np.log(3.0)
    a2 = 299076223 / 81976608 + 18766963 / 2927736 * eta
    a3 = -2819123 / 282600 * pi
    a4 = 16237683263 / 3330429696 + eta * (24133060753 / 971375328 + 1562608261 / 69383952 * eta)
    a5 = -pi * (2831492681 / 118395270 + 11552066831 / 270617760 * eta)
    a6_log = 536803271 / 19782000
    a6 = (
        -43603153867072577087 / 132658535116800000
        + 15722503703 / 325555200 * pi**2
        + 3843505163 / 59346000 * ln_2
        - 1121397129 / 17584000 * ln_3
        + a6_log * (euler_gamma + 2 * ln_2 + ln_v)
        + eta * (299172861614477 / 689135247360 - 15075413 / 1446912 * pi**2)
        + eta * eta * (3455209264991 / 41019955200 + 50612671711 / 878999040 * eta)
    )
    b2 = 2833 / 1008 - 197 / 36 * eta
    b3 = 377 / 72 * pi
    b4 = -1193251 / 3048192 + eta * (-66317 / 9072 + 18155 / 1296 * eta)
    b5 = pi * (764881 / 90720 - 949457 / 22680 * eta)
    b6 = (
        26531900578691 / 168991764480
        + 122833 / 10368 * pi**2
        + 87419 / 1890 * ln_2
        - 26001 / 560 * ln_3
        - 3317 / 126 * (euler_gamma + 2 * ln_2 + ln_v + ln_ratio)
        + eta * (9155185261 / 548674560 - 3977 / 1152 * pi**2)
        - eta * eta * (5732473 / 1306368 + 3090307 / 139968 * eta)
    )
    v0 = v * np.exp(ln_ratio)
    # Partial sums of the series in v0, so that each product stops at 3PN.
    to_2 = 1 + b2 * v0**2
    to_3 = to_2 + b3 * v0**3
    to_4 = to_3 + b4 * v0**4
    to_6 = to_4 + b5 * v0**5 + b6 * v0**6
    scale = -2355 / 1462 * e0 * e0 * np.exp(19 / 3 * ln_ratio) * 3 / (128 * eta * v**5)
    out[13] = scale * to_6
    out[14] = scale * a2 * v**2 * to_4
    out[15] = scale * a3 * v**3 * to_3
    out[16] = scale * a4 * v**4 * to_2
    out[17] = scale * a5 * v**5
    out[18] = scale * a6 * v**6
    out[19] = scale * a6_log * v**6


@formula
def fill_coefficients(out: Array, model: TaylorF2, point: Array, spinning: bool, eccentric: bool) -> None:
    """Write the phase coefficients into out[:TERMS]. The two flags only save work on terms that are zero."""
    spins, tides = (point[at.chi_1], point[at.chi_2]), (point[at.lambda_1], point[at.lambda_2])
    total_mass = point[at.mass_1] + point[at.mass_2]
    x1, x2 = point[at.mass_1] / total_mass, point[at.mass_2] / total_mass
    eta = x1 * x2
    ln_v = np.log(pi * SOLAR_TIME * PIVOT * total_mass) / 3
    v = np.exp(ln_v)

    # Point masses, to 3.5PN; p_k multiplies v^k.
    p2 = 3715 / 756 + 55 / 9 * eta
    p3 = -16 * pi + 0 * eta
    p4 = 15293365 / 508032 + eta * (27145 / 504 + 3085 / 72 * eta)
    p5 = pi * (38645 / 756 - 65 / 9 * eta)
    p6_log = -6848 / 21
    p6 = 11583231236531 / 4694215680 - 640 / 3 * pi**2 + p6_log * (euler_gamma + np.log(4.0) + ln_v)
    p6 = p6 + eta * (-15737765635 / 3048192 + 2255 / 12 * pi**2 + eta * (76055 / 1728 - 127825 / 1296 * eta))
    p7 = pi * (77096675 / 254016 + eta * (378515 / 1512 - 74045 / 756 * eta))
    if spinning:
        one = _spin_terms(x1, spins[0], _quadrupole(tides[0]) if model.love_quadrupoles else 1.0)
        two = _spin_terms(x2, spins[1], _quadrupole(tides[1]) if model.love_quadrupoles else 1.0)
        mutual = eta * spins[0] * spins[1]
        p3 = p3 + one[0] + two[0]
        p4 = p4 + one[1] + two[1] - 395 / 4 * mutual
        p5 = p5 + one[2] + two[2]
        p6 = p6 + one[3] + two[3] + (32675 / 112 + 5575 / 18 * eta) * mutual
        p7 = p7 + one[4] + two[4]

    scale = 3 / (128 * eta)
    v2 = v * v
    v5 = v2 * v2 * v
    out[0] = scale / v5
    out[1] = scale * p2 / (v2 * v)
    out[2] = scale * p3 / v2
    out[3] = scale * p4 / v
    out[4] = scale * p5 * (1 + 3 * ln_v) + 3 * pi / 4  # −π/4 from the stationary phase, and LAL's sign
    out[5] = scale * p5 * 3
    out[6] = scale * p6 * v
    out[7] = scale * p6_log * v
    out[8] = scale * p7 * v2

    first, second = _tidal_terms(x1, tides[0]), _tidal_terms(x2, tides[1])
    out[9] = scale * v5 * (first[0] + second[0])
    out[10] = scale * v5 * v2 * (first[1] + second[1]) * (model.tidal_order >= 6)
    out[11] = scale * v5 * v2 * v * (first[2] + second[2]) * (model.tidal_order >= 6.5)
    out[12] = scale * v5 * v2 * v2 * (first[3] + second[3]) * (model.tidal_order >= 7)

    if eccentric:
        _eccentric_terms(out, eta, v, ln_v, np.log(model.eccentricity_frequency / PIVOT) / 3, point[at.eccentricity])
    else:
        for k in range(CIRCULAR_TERMS, TERMS):
            out[k] = 0.0


def coefficients(model: TaylorF2, points: Array) -> Array:
    """Phase coefficients: shape (TERMS,) for one point, (points, TERMS) for many."""
    p = np.ascontiguousarray(points.T)
    out = np.empty((TERMS, *p.shape[1:]), p.dtype)
    fill_coefficients(out, model, p, bool(p[[at.chi_1, at.chi_2]].any()), bool(p[at.eccentricity].any()))
    return out.T


def slopes(model: TaylorF2, points: Array) -> Array:
    """The coefficients' derivatives (points, TERMS), along the directions in which the points were moved by STEP."""
    return coefficients(model, points).imag / STEP.imag


def phase(phase_coefficients: Array, frequencies: Array) -> Array:
    """Ψ(f) for one set of coefficients, on a grid of any length."""
    return np.concatenate([phase_coefficients @ basis(piece) for piece in pieces(frequencies)])


def eccentricity_at(model: TaylorF2, eccentricity: Numeric, frequency: float) -> Numeric:
    """At leading order it decays as f^(-19/18) (Peters 1964)."""
    return eccentricity * (model.eccentricity_frequency / frequency) ** (19 / 18)


def require_small_eccentricity(model: TaylorF2, eccentricity: float, minimum_frequency: float) -> None:
    at_start = eccentricity_at(model, eccentricity, minimum_frequency)
    if at_start > MAX_ECCENTRICITY:
        raise TidingsError(
            f"An eccentricity of {eccentricity:g} at {model.eccentricity_frequency:g} Hz is {at_start:.3g} at the "
            f"start of the band ({minimum_frequency:g} Hz), and TaylorF2 holds only up to {MAX_ECCENTRICITY}. "
            "Lower the eccentricity or raise minimum_frequency."
        )
