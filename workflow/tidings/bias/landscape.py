"""The likelihood of circular templates for one signal, in compiled code."""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.bias.settings import Analysis
from tidings.bias.setup import Band, model_of
from tidings.jit import formula, subroutine
from tidings.likelihood.kernel import cos_sin
from tidings.waveforms import binary
from tidings.waveforms.taylorf2 import CIRCULAR_TERMS, TERMS, TaylorF2, fill_coefficients

# A template. A `size` frees that many of its first parameters. With Λ1's share of Λ̃ for a parameter, the bounds on
# Λ1 and Λ2 make a box.
CHIRP_MASS, CHI_1, CHI_2, TIME, ETA, LAMBDA_TILDE, SHARE = range(7)
SIZE = 7
SIGNAL, POWER, REAL, IMAGINARY, WINDOW = range(5)  # rows of Landscape.data
PHASE, CURVATURE, PULL = range(3)  # of Landscape.work
HESSIAN, FISHER, FACTOR = range(3)  # of Landscape.matrices
GRADIENT, STEP, CLIMBER, SPIN_CENTRE, LOW, HIGH, TRIAL, MASS_PULL, MEAN = range(9)  # of Landscape.vectors
# With amplitude, distance (in a Euclidean volume) and phase integrated out, L ∝ exp(z² / 2) / z⁵ at a matched SNR z.
_SNR_POWER = 5.0


class Stars(NamedTuple):
    """An equation of state and a mass prior, as tables on an even grid of detector-frame masses."""

    lightest: float
    heaviest: float
    ln_prior: Array
    lambda_1: Array
    lambda_2: Array


FREE_TIDES = Stars(0.0, np.inf, np.empty(0), np.empty(0), np.empty(0))  # Λ̃ and the share are parameters


class Landscape(NamedTuple):
    """One signal, and room to work."""

    model: TaylorF2
    lambda_max: float
    spin_precision: float  # 1 / width² of the Gaussian prior; infinite for fixed spins
    distance_is_known: bool
    basis: Array  # (CIRCULAR_TERMS + 1, nodes); the last row is 2π f
    # The signal's phase, its SNR² at each node, and the same with noise (two rows), so that the overlap is
    # Σ (real + i imaginary) · exp(-i (template − signal)). Last, the weights of a least-squares fit.
    data: Array
    coefficients: Array  # (2, TERMS)
    slopes: Array  # (SIZE, nodes)
    work: Array
    matrices: Array
    vectors: Array


def landscape(analysis: Analysis, band: Band, count: int, lambda_max: float, distance_is_known: bool) -> Landscape:
    """On the band's first `count` nodes, with no signal yet."""
    vectors = np.zeros((9, SIZE))
    vectors[LOW], vectors[HIGH] = (0.1, -1, -1, -1, 0.02, 0, 0), (np.inf, 1, 1, 1, 0.25, lambda_max, 1)
    return Landscape(
        model_of(analysis),
        float(lambda_max),
        float(analysis.spin_width**-2 if analysis.spin_width else np.inf),
        distance_is_known,
        np.vstack([band.basis[:CIRCULAR_TERMS, :count], 2 * np.pi * band.frequencies[:count]]),
        np.empty((5, count)),
        np.zeros((2, TERMS)),
        np.empty((SIZE, count)),
        np.empty((3, count)),
        np.empty((3, SIZE, SIZE)),
        vectors,
    )


@formula
def copy(source: Array, target: Array) -> None:
    for i in range(SIZE):
        target[i] = source[i]


@formula
def snr_squared(land: Landscape) -> float:
    total = 0.0
    for n in range(land.data.shape[1]):
        total += land.data[POWER, n]
    return total


@formula
def free_tides(lambda_tilde: float, share: float, q: float, lambda_max: float) -> tuple[float, float]:
    # Near equal masses the share moves Λ̃'s peak by under 1, yet as √(1 − 4η), on which Newton's method stalls.
    share = 0.5 + (share - 0.5) * min(1.0, 10 * (1 - q))
    return binary.split_tides(lambda_tilde, share, q, lambda_max, lambda_max)[:2]


@formula
def is_jump(one: Numeric, other: Numeric) -> Numeric:
    """Whether Λ at neighbouring masses of a table differs by more than a smooth curve or a natural collapse gives."""
    return np.abs(one - other) > 20 + 0.05 * np.abs(one + other)


@formula
def _look_up(stars: Stars, table: Array, mass: float) -> float:
    place = min(max((mass - stars.lightest) / (stars.heaviest - stars.lightest), 0.0), 1.0) * (len(table) - 1)
    cell = min(max(int(place), 0), len(table) - 2)
    share = np.rint(place - cell) if is_jump(table[cell], table[cell + 1]) else place - cell  # no stars lie in between
    return table[cell] + share * (table[cell + 1] - table[cell])


@subroutine
def template(land: Landscape, stars: Stars, y: Array, out: Array) -> float:
    """Writes the phase coefficients. Returns ln of the mass prior, as a density in chirp mass and (m1 − m2) / M."""
    q, ln_prior = binary.mass_ratio(y[ETA]), 0.0
    masses, spinning = binary.component_masses(y[CHIRP_MASS], q), y[CHI_1] != 0 or y[CHI_2] != 0
    if len(stars.ln_prior):
        tides = _look_up(stars, stars.lambda_1, masses[0]), _look_up(stars, stars.lambda_2, masses[1])
        ln_prior = _look_up(stars, stars.ln_prior, masses[0]) + _look_up(stars, stars.ln_prior, masses[1])
        ln_prior += np.log((masses[0] + masses[1]) ** 2 / y[CHIRP_MASS])
    else:
        tides = free_tides(y[LAMBDA_TILDE], y[SHARE], q, land.lambda_max)
    fill_coefficients(out, land.model, masses, (y[CHI_1], y[CHI_2]), tides, 0.0, spinning, False)
    return ln_prior


@formula
def set_phase(coefficients: Array, time: float, basis: Array, out: Array) -> None:
    for n in range(len(out)):
        phase = time * basis[CIRCULAR_TERMS, n]
        for k in range(CIRCULAR_TERMS):
            phase += coefficients[k] * basis[k, n]
        out[n] = phase


@formula
def spin_precision(land: Landscape, i: int) -> float:
    return land.spin_precision if i in (CHI_1, CHI_2) and land.spin_precision < np.inf else 0.0


@formula
def spin_penalty(land: Landscape, y: Array) -> float:
    centre = land.vectors[SPIN_CENTRE]
    return spin_precision(land, CHI_1) * ((y[CHI_1] - centre[CHI_1]) ** 2 + (y[CHI_2] - centre[CHI_2]) ** 2) / 2


@subroutine
def height_at(land: Landscape, stars: Stars, y: Array, unwrapped: bool) -> float:
    """ln of likelihood times prior. Leaves each node's curvature and pull in `work`.

    `unwrapped` takes the squared misfit within the window in place of its cosine. That has one peak, to start from.
    It leaves the misfit in `work` too, in place of the template's phase.
    """
    data, work, count = land.data, land.work, land.data.shape[1]
    height = template(land, stars, y, land.coefficients[0]) - spin_penalty(land, y)
    set_phase(land.coefficients[0], y[TIME], land.basis, work[PHASE])
    real = imaginary = total = 0.0
    if unwrapped:
        for n in range(count):
            real += data[WINDOW, n] * (work[PHASE, n] - data[SIGNAL, n])
            total += data[WINDOW, n]
        for n in range(count):
            misfit = work[PHASE, n] - data[SIGNAL, n] - real / total
            work[PHASE, n], work[CURVATURE, n], work[PULL, n] = misfit, data[WINDOW, n], -data[WINDOW, n] * misfit
            height -= data[WINDOW, n] * misfit * misfit / 2
        return height
    for n in range(count):
        c, s = cos_sin((work[PHASE, n] - data[SIGNAL, n]) / (2 * np.pi))
        work[CURVATURE, n] = data[REAL, n] * c + data[IMAGINARY, n] * s
        work[PULL, n] = data[IMAGINARY, n] * c - data[REAL, n] * s
        real += work[CURVATURE, n]
        imaginary += work[PULL, n]
        total += data[POWER, n]
    squared = real * real + imaginary * imaginary
    if land.distance_is_known:
        height, scale = height + np.sqrt(squared), 1 / np.sqrt(squared)
    else:
        squared = max(squared / total, 2 * _SNR_POWER)
        height, scale = height + (squared - _SNR_POWER * np.log(squared)) / 2, (1 - _SNR_POWER / squared) / total
    c, s = scale * real, scale * imaginary
    for n in range(count):
        along, across = work[CURVATURE, n], work[PULL, n]
        work[CURVATURE, n], work[PULL, n] = along * c + across * s, across * c - along * s
    return height


@subroutine
def lost_overlap(land: Landscape, stars: Stars, y: Array) -> float:
    """By how much the template's overlap with the signal alone falls short of SNR²."""
    height_at(land, stars, y, False)
    real = imaginary = 0.0
    for n in range(land.data.shape[1]):
        c, s = cos_sin((land.work[PHASE, n] - land.data[SIGNAL, n]) / (2 * np.pi))
        real += land.data[POWER, n] * c
        imaginary += land.data[POWER, n] * s
    return max(0.0, snr_squared(land) - np.sqrt(real * real + imaginary * imaginary))


@formula
def matched_snr_squared(land: Landscape, stars: Stars, y: Array) -> float:
    """In a landscape whose distance is unknown."""
    height_at(land, stars, y, False)
    squared = _SNR_POWER
    for curvature in land.work[CURVATURE]:
        squared += curvature
    return squared
