"""The compiled likelihood: a small matrix product, and one sine and cosine for each node."""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import Network, fill_antenna, fill_response
from tidings.jit import formula, kernel
from tidings.waveforms.parameters import (
    CHI_1,
    CHI_2,
    CHIRP_MASS,
    COS_THETA_JN,
    DISTANCE,
    ECCENTRICITY,
    LAMBDA_1,
    LAMBDA_2,
    MASS_1,
    MASS_2,
    PSI,
    RA,
    SIN_DEC,
    TIME,
)
from tidings.waveforms.taylorf2 import CIRCULAR_TERMS, TERMS, TaylorF2, amplitude, fill_coefficients


class Nodes(NamedTuple):
    """A `Quadrature`, laid out for the kernel, with room for the source in hand."""

    model: TaylorF2
    network: Network
    basis: Array  # (TERMS + 1, nodes), in turns; the last row is the frequency
    weights: Array  # (detectors, real and imaginary, nodes)
    norms: Array  # (detectors,)
    reference: Array  # (TERMS,)
    arrivals: Array  # (detectors,)
    coefficients: Array  # (TERMS,)
    antenna: Array  # (detectors, 3)
    response: Array  # (detectors,)
    work: Array  # (3, nodes)


@formula
def cos_sin(turns: float) -> tuple[float, float]:
    """Good to 1e-9. Unlike the math library's, these polynomials vectorize."""
    x = np.pi * (turns - np.rint(turns))  # half the angle, within ± π/2
    y = x * x
    s = 1 / 362880 + y * (-1 / 39916800 + y * (1 / 6227020800))
    s = x * (1 + y * (-1 / 6 + y * (1 / 120 + y * (-1 / 5040 + y * s))))
    c = 1 / 40320 + y * (-1 / 3628800 + y * (1 / 479001600 - y * (1 / 87178291200)))
    c = 1 + y * (-1 / 2 + y * (1 / 24 + y * (-1 / 720 + y * c)))
    return c * c - s * s, 2 * s * c


@formula
def ln_bessel_i0(x: float) -> float:
    if x > 25:
        y = 1 / x
        series = 1 + y * (1 / 8 + y * (9 / 128 + y * (75 / 1024 + y * (3675 / 32768))))
        return x + 0.5 * np.log(series * series * y / (2 * np.pi))
    total = term = 1.0
    for k in range(1, 10 + int(x)):
        term *= x * x / (4 * k * k)
        total += term
    return np.log(total)


@formula
def set_coefficients(nodes: Nodes, point: Array) -> None:
    fill_coefficients(
        nodes.coefficients,
        nodes.model,
        (point[MASS_1], point[MASS_2]),
        (point[CHI_1], point[CHI_2]),
        (point[LAMBDA_1], point[LAMBDA_2]),
        point[ECCENTRICITY],
        point[CHI_1] != 0 or point[CHI_2] != 0,
        point[ECCENTRICITY] != 0,
    )


@formula
def inner_products(nodes: Nodes, point: Array) -> tuple[complex, float]:
    """⟨d|h⟩ at zero phase and ⟨h|h⟩, once the coefficients, antenna and response of `point` are set."""
    basis, work, weights, change = nodes.basis, nodes.work, nodes.weights, nodes.coefficients
    for k in range(TERMS):
        change[k] -= nodes.reference[k]
    count = basis.shape[1]
    for n in range(count):
        turns = 0.0
        for k in range(CIRCULAR_TERMS):
            turns += change[k] * basis[k, n]
        work[0, n] = turns
    if change[CIRCULAR_TERMS] != 0:
        for n in range(count):
            turns = 0.0
            for k in range(CIRCULAR_TERMS, TERMS):
                turns += change[k] * basis[k, n]
            work[0, n] += turns

    overlap, norm, last_lag = 0j, 0.0, np.inf
    for k in range(len(nodes.norms)):
        lag = point[TIME] + nodes.antenna[k, 2] - nodes.arrivals[k]
        if abs(lag - last_lag) > 1e-9:  # under a fixed sky, all detectors share one lag
            for n in range(count):
                work[1, n], work[2, n] = cos_sin(work[0, n] + lag * basis[TERMS, n])
            last_lag = lag
        real = imaginary = 0.0
        for n in range(count):
            real += weights[k, 0, n] * work[1, n] + weights[k, 1, n] * work[2, n]
            imaginary += weights[k, 1, n] * work[1, n] - weights[k, 0, n] * work[2, n]
        response = nodes.response[k]
        overlap += response * complex(real, imaginary)
        norm += (response.real**2 + response.imag**2) * nodes.norms[k]
    scale = amplitude(point[CHIRP_MASS], point[DISTANCE])
    return scale * overlap, scale * scale * norm


@kernel
def correlate(nodes: Nodes, points: Array, overlaps: Array, norms: Array) -> None:
    for i in range(len(points)):
        point = points[i]
        set_coefficients(nodes, point)
        fill_antenna(nodes.antenna, nodes.network, point[RA], point[SIN_DEC], point[TIME])
        fill_response(nodes.response, nodes.antenna, point[COS_THETA_JN], point[PSI])
        overlaps[i], norms[i] = inner_products(nodes, point)
