"""The compiled part of the fast evidence: at one mass ratio, the likelihood integrated over all that is well measured.

There the phase is linear in chirp mass, spins and time (together y), and in Λ1 and Λ2. Noise gives the likelihood
several peaks in time, so time is summed over a grid. At each time the rest takes Laplace's approximation.
"""

import numpy as np

from tidings.arrays import Array
from tidings.bias.peak import solve_in_place
from tidings.inference.kernel import cos_sin
from tidings.jit import formula, kernel, subroutine

FREE = 4  # chirp mass, the two spins and time
TIME = 3
OFFSET, TIDE_1, TIDE_2 = range(FREE, FREE + 3)  # the rows that follow the slopes in y
_PHASE, _CURVATURE, _PULL = range(3)
_MEAN, _GRADIENT, _STEP, _CENTRE, _AXIS, _POINT = range(FREE, FREE + 6)  # rows of `small`, below the matrix
SMALL_ROWS = FREE + 6
# With amplitude, distance (in a Euclidean volume) and phase integrated out, L ∝ exp(z² / 2) / z⁵ at a matched SNR z.
_SNR_POWER = 5.0
_TIME_STEP = 1.3  # in σ


@formula
def _set_phase(rows: Array, y: Array, tides: Array, work: Array) -> None:
    for n in range(rows.shape[1]):
        phase = rows[OFFSET, n] + tides[0] * rows[TIDE_1, n] + tides[1] * rows[TIDE_2, n]
        for i in range(FREE):
            phase += y[i] * rows[i, n]
        work[_PHASE, n] = phase


@subroutine
def _step(rows: Array, y: Array, size: int, prior: Array, work: Array, small: Array) -> bool:
    """Newton's step in the first `size` of y for the nodes' curvatures and pulls, with a common phase left free."""
    count, total, net = rows.shape[1], 0.0, 0.0
    for n in range(count):
        total += work[_CURVATURE, n]
        net += work[_PULL, n]
    for i in range(size):
        mean = gradient = 0.0
        for n in range(count):
            mean += work[_CURVATURE, n] * rows[i, n]
            gradient += work[_PULL, n] * rows[i, n]
        small[_MEAN, i] = mean
        small[_STEP, i] = small[_GRADIENT, i] = gradient - net * mean / total - prior[0, i] * (y[i] - prior[1, i])
        for j in range(i + 1):
            product = 0.0
            for n in range(count):
                product += work[_CURVATURE, n] * rows[i, n] * rows[j, n]
            small[i, j] = product - mean * small[_MEAN, j] / total + (i == j) * prior[0, i]
    return solve_in_place(small, small[_STEP], size)


@formula
def _centre(rows: Array, tides: Array, power: Array, prior: Array, work: Array, small: Array) -> None:
    """Least squares finds the main peak, provided that nodes which are out of phase lose their say."""
    y = small[_CENTRE]
    for i in range(FREE):
        y[i] = 0.0
    for n in range(rows.shape[1]):
        work[_CURVATURE, n] = abs(power[n]) / (1 + (200 * rows[TIDE_2, n]) ** 2)
    for attempt in range(3):
        _set_phase(rows, y, tides, work)
        mean = total = 0.0
        for n in range(rows.shape[1]):
            mean += work[_CURVATURE, n] * work[_PHASE, n]
            total += work[_CURVATURE, n]
        for n in range(rows.shape[1]):
            off = work[_PHASE, n] - mean / total
            if attempt:
                work[_CURVATURE, n] = abs(power[n]) / (1 + off * off / 2) ** 2
            work[_PULL, n] = -work[_CURVATURE, n] * off
        if _step(rows, y, FREE, prior, work, small):
            for i in range(FREE):
                y[i] += small[_STEP, i]
    # One step in time, with the others following as the fit's correlations have them.
    for i in range(FREE - 1, -1, -1):
        small[_AXIS, i] = _TIME_STEP * (i == TIME)
        for k in range(i + 1, FREE):
            small[_AXIS, i] -= small[k, i] * small[_AXIS, k]
        small[_AXIS, i] /= small[i, i]


@formula
def _slice(rows: Array, tides: Array, weights: Array, prior: Array, work: Array, small: Array) -> float:
    """ln ∫ likelihood × spin prior over chirp mass and spins, at the time of small[_POINT], which moves to the peak."""
    y, value = small[_POINT], -np.inf
    for _ in range(6):
        _set_phase(rows, y, tides, work)
        real = imaginary = 0.0
        for n in range(rows.shape[1]):
            c, s = cos_sin(work[_PHASE, n] / (2 * np.pi))
            work[_CURVATURE, n] = weights[0, n] * c + weights[1, n] * s
            work[_PULL, n] = weights[1, n] * c - weights[0, n] * s
            real += work[_CURVATURE, n]
            imaginary += work[_PULL, n]
        for n in range(rows.shape[1]):
            along, across = work[_CURVATURE, n], work[_PULL, n]
            work[_CURVATURE, n], work[_PULL, n] = along * real + across * imaginary, across * real - along * imaginary
        if not _step(rows, y, TIME, prior, work, small):
            break
        squared, gain, volume = real * real + imaginary * imaginary, 0.0, 1.0
        value = squared / 2
        for i in range(TIME):
            value -= prior[0, i] * (y[i] - prior[1, i]) ** 2 / 2
            gain += small[_GRADIENT, i] * small[_STEP, i] / 2
            volume /= small[i, i]
            y[i] += small[_STEP, i]
        value += min(gain, 1.0) + np.log(volume / max(squared, _SNR_POWER) ** (_SNR_POWER / 2))
        if gain < 1:
            break
    return value


@kernel
def integrate(
    phases: Array, tides: Array, weights: Array, power: Array, prior: Array, work: Array, small: Array, out: Array
) -> None:
    """For one source, write ln ∫ L dy for each mass ratio and model into out[ratio, model].

    phases: (ratios, FREE + 3, nodes). tides: (ratios, models, 2). weights: (real and imaginary, nodes), per unit SNR.
    prior: (precision and centre, FREE).
    """
    for ratio in range(len(phases)):
        for model in range(tides.shape[1]):
            _centre(phases[ratio], tides[ratio, model], power, prior, work, small)
            top, total = -1e300, 0.0
            for side in (1, -1):
                for i in range(FREE):
                    small[_POINT, i] = small[_CENTRE, i] - (side > 0) * small[_AXIS, i]
                for _ in range(40):
                    for i in range(FREE):
                        small[_POINT, i] += side * small[_AXIS, i]
                    value = _slice(phases[ratio], tides[ratio, model], weights, prior, work, small)
                    total = total * np.exp(min(0.0, top - value)) + np.exp(min(0.0, value - top))
                    top = max(top, value)
                    if not value > top - 6:
                        break
            out[ratio, model] = top + np.log(total * small[_AXIS, TIME] + 1e-300)
