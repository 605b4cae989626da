"""The true peak of the overlap between a signal and circular templates, within the physical bounds."""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias.settings import Analysis
from tidings.bias.setup import Band, Sources, model_of
from tidings.inference.kernel import cos_sin
from tidings.jit import formula, kernel, subroutine
from tidings.signal import binary
from tidings.signal.taylorf2 import CIRCULAR_TERMS, TERMS, TaylorF2, fill_coefficients

# A template. With Λ1's share of Λ̃ for a parameter, the bounds on Λ1 and Λ2 make a box.
CHIRP_MASS, ETA, LAMBDA_TILDE, SHARE, CHI_1, CHI_2, TIME = range(7)
SIZE = 7
_DIFFERENCES = np.array([1e-8, -1e-8, 1e-2, -1e-3, 1e-6, 1e-6])
_GOOD_MATCH = 0.998  # no other peak can beat one that matches this well
_SCAN = np.concatenate([np.arange(0.0, 3000, 150), np.arange(3000.0, 6001, 500)])  # of Λ̃; peaks lie 400 apart


class Landscape(NamedTuple):
    """One signal, and room to work."""

    model: TaylorF2
    lambda_max: float
    spin_precision: float  # 1 / width² of the Gaussian prior; infinite for fixed spins
    basis: Array  # (TERMS + 1, nodes); the last row is 2π f
    signal: Array  # its phase at the nodes
    weights: Array  # (real and imaginary, nodes): ln L = |Σ weights · exp(-i (template − signal))|
    power: Array  # the weights without noise
    centre: Array  # of the spin prior, as a template
    coefficients: Array  # (2, TERMS)
    slopes: Array  # (SIZE, nodes)
    work: Array  # (3, nodes)
    matrices: Array  # (3, SIZE, SIZE)
    vectors: Array  # (4, SIZE)


@formula
def solve_in_place(matrix: Array, vector: Array, size: int) -> bool:
    """Cholesky's method on the lower triangle, which becomes the factor. False if not positive definite."""
    for i in range(size):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            if i == j and not total > 0:
                return False
            matrix[i, j] = np.sqrt(total) if i == j else total / matrix[j, j]
    for i in range(size):
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= matrix[k, i] * vector[k]
        vector[i] /= matrix[i, i]
    return True


@formula
def _tides(lambda_tilde: float, share: float, q: float, lambda_max: float) -> tuple[float, float]:
    # Near equal masses the share moves Λ̃'s peak by under 1, yet as √(1 − 4η), on which Newton's method stalls.
    share = 0.5 + (share - 0.5) * min(1.0, 10 * (1 - q))
    return binary.split_tides(lambda_tilde, share, q, lambda_max, lambda_max)[:2]


@subroutine
def _coefficients(land: Landscape, y: Array, out: Array) -> None:
    q = binary.mass_ratio(y[ETA])
    tides = _tides(y[LAMBDA_TILDE], y[SHARE], q, land.lambda_max)
    masses, spinning = binary.component_masses(y[CHIRP_MASS], q), y[CHI_1] != 0 or y[CHI_2] != 0
    fill_coefficients(out, land.model, masses, (y[CHI_1], y[CHI_2]), tides, 0.0, spinning, False)


@formula
def _at_node(coefficients: Array, basis: Array, n: int) -> float:
    total = 0.0
    for k in range(CIRCULAR_TERMS):
        total += coefficients[k] * basis[k, n]
    return total


@subroutine
def _height(land: Landscape, y: Array, unwrapped: bool) -> float:
    """ln L with the spin prior. Leaves each node's curvature in work[1] and its pull in work[2].

    `unwrapped` takes the squared phase difference in place of its cosine. That has one peak, to start from.
    """
    work, count = land.work, len(land.signal)
    _coefficients(land, y, land.coefficients[0])
    for n in range(count):
        work[0, n] = _at_node(land.coefficients[0], land.basis, n) + y[TIME] * land.basis[TERMS, n] - land.signal[n]
    height = real = imaginary = 0.0
    if unwrapped:
        for n in range(count):
            real += land.power[n] * work[0, n]
            imaginary += land.power[n]
        for n in range(count):
            work[1, n], work[2, n] = land.power[n], land.power[n] * (real / imaginary - work[0, n])
            height += work[2, n] * (work[0, n] - real / imaginary) / 2
    else:
        for n in range(count):
            c, s = cos_sin(work[0, n] / (2 * np.pi))
            work[1, n] = land.weights[0, n] * c + land.weights[1, n] * s
            work[2, n] = land.weights[1, n] * c - land.weights[0, n] * s
            real += work[1, n]
            imaginary += work[2, n]
        height = np.sqrt(real * real + imaginary * imaginary)
        c, s = real / height, imaginary / height
        for n in range(count):
            work[1, n], work[2, n] = work[1, n] * c + work[2, n] * s, work[2, n] * c - work[1, n] * s
    if land.spin_precision < np.inf:
        height -= (
            land.spin_precision * ((y[CHI_1] - land.centre[CHI_1]) ** 2 + (y[CHI_2] - land.centre[CHI_2]) ** 2) / 2
        )
    return height


@formula
def _bounds(land: Landscape, i: int) -> tuple[float, float]:
    if i == ETA:
        return 0.02, 0.25
    if i in (LAMBDA_TILDE, SHARE):
        return 0.0, land.lambda_max if i == LAMBDA_TILDE else 1.0
    return (0.1, np.inf) if i == CHIRP_MASS else (-1.0, 1.0)


@formula
def _linearize(land: Landscape, y: Array, hold_tides: bool) -> None:
    """After `_height`: the gradient in vectors[0], the curvature in matrices[0], and Fisher's in matrices[1]."""
    slopes, work, gradient, moved, count = land.slopes, land.work, land.vectors[0], land.vectors[1], len(land.signal)
    for i in range(SIZE):
        held = (hold_tides and i in (LAMBDA_TILDE, SHARE)) or (i in (CHI_1, CHI_2) and land.spin_precision == np.inf)
        if i < TIME and not held:
            for k in range(SIZE):
                moved[k] = y[k] + (k == i) * _DIFFERENCES[i]
            _coefficients(land, moved, land.coefficients[1])
            for k in range(CIRCULAR_TERMS):
                land.coefficients[1, k] = (land.coefficients[1, k] - land.coefficients[0, k]) / _DIFFERENCES[i]
        mean = total = pull = 0.0
        for n in range(count):
            slopes[i, n] = land.basis[TERMS, n] if i == TIME else _at_node(land.coefficients[1], land.basis, n)
            mean += land.power[n] * slopes[i, n]
            total += land.power[n]
            pull += work[2, n] * slopes[i, n]
        prior = land.spin_precision if i in (CHI_1, CHI_2) and not held else 0.0
        pull -= prior * (y[i] - land.centre[i])
        low, high = _bounds(land, i)
        free = not (held or (y[i] <= low and pull < 0) or (y[i] >= high and pull > 0))
        for n in range(count):
            slopes[i, n] = (slopes[i, n] - mean / total) * free
        gradient[i] = pull * free
        for j in range(i + 1):
            actual = expected = 0.0
            for n in range(count):
                actual += work[1, n] * slopes[i, n] * slopes[j, n]
                expected += land.power[n] * slopes[i, n] * slopes[j, n]
            # The share is barely measured, and its range is 1; a held parameter needs any positive number.
            diagonal = (i == j) * (prior + 1e-3 * (i == SHARE) + (not free))
            land.matrices[0, i, j], land.matrices[1, i, j] = actual + diagonal, expected + diagonal


@subroutine
def _climb(land: Landscape, y: Array, unwrapped: bool, hold_tides: bool, tolerance: float) -> float:
    """Damped Newton steps, projected onto the bounds. Moves y to the nearest peak and returns its height."""
    step, trial, matrix = land.vectors[1], land.vectors[2], land.matrices[2]
    height, damping = _height(land, y, unwrapped), 1e-3
    for _ in range(8 if unwrapped else 200):
        _linearize(land, y, hold_tides)
        gain = 0.0
        for _ in range(30):
            for i in range(SIZE):
                step[i] = land.vectors[0, i]
                for j in range(i + 1):
                    matrix[i, j] = land.matrices[0, i, j] + damping * land.matrices[1, i, j]
                matrix[i, i] += 1e-6 * damping**2 * land.matrices[1, i, i]
            if solve_in_place(matrix, step, SIZE):
                # Stop at the first bound: the parameters are too correlated to be clipped one by one.
                reach = 1.0
                for i in range(SIZE):
                    low, high = _bounds(land, i)
                    room = high - y[i] if step[i] > 0 else y[i] - low
                    if room <= 0 and abs(step[i]) > 1e-18:
                        land.matrices[0, i, i], reach = 1e40, -1.0  # hold it, and solve again
                    elif 0 < room < reach * abs(step[i]):
                        reach = room / abs(step[i]) * (1 + 1e-12)
                if reach < 0:
                    continue
                for i in range(SIZE):
                    low, high = _bounds(land, i)
                    trial[i] = min(max(y[i] + reach * step[i], low), high)
                reached = _height(land, trial, unwrapped)
                if reached >= height:
                    gain, height, damping = reached - height + tolerance * (reach < 1), reached, damping / 5
                    for i in range(SIZE):
                        y[i] = trial[i]
                    break
            damping = 4 * damping + 1e-3
        if gain < tolerance:
            break
    return height


@kernel
def _find_peaks(land: Landscape, signals: Array, weights: Array, powers: Array, centres: Array, peaks: Array) -> None:
    y = land.vectors[3]
    for row in range(len(peaks)):
        total = 0.0
        for n in range(len(land.signal)):
            land.signal[n], land.power[n] = signals[row, n], powers[row, n]
            land.weights[0, n], land.weights[1, n] = weights[row, n].real, weights[row, n].imag
            total += powers[row, n]
        for i in range(SIZE):
            land.centre[i] = centres[row, i]
        start, best = peaks[row], -np.inf
        first = (start[0], start[1], start[2], start[3], start[4], start[5], start[6])
        for attempt in range(len(_SCAN) + 1):
            if best > _GOOD_MATCH * total:
                break
            if attempt and abs(_SCAN[attempt - 1] - peaks[row, LAMBDA_TILDE]) > 800 + 10_000 * (1 - best / total):
                continue
            for i in range(SIZE):
                y[i] = first[i]
            y[LAMBDA_TILDE] = min(_SCAN[attempt - 1] if attempt else y[LAMBDA_TILDE], land.lambda_max)
            height = 0.0
            for stage in range(3):  # least squares, then the overlap with the tides held, then all of it
                if stage < 2 or height > best - 0.005 * total:
                    height = _climb(
                        land, y, stage == 0, stage < 2 and attempt > 0, total * (1e-5 if stage < 2 else 1e-11)
                    )
            if height > best:
                best = height
                for i in range(SIZE):
                    peaks[row, i] = y[i]
        peaks[row, SIZE] = best


def find_peaks(
    analysis: Analysis, band: Band, sources: Sources, weights: Array | None = None, spin_centre: float | None = None
) -> dict[str, Array]:
    """The best circular template for each source. `weights` may add noise."""
    truth, power = sources.truth, band.weights(sources)
    used = slice(np.flatnonzero(power.any(0))[-1] + 1)
    count, zeros = used.stop, np.zeros(len(sources))
    columns = [truth[name] for name in ("chirp_mass", "symmetric_mass_ratio", "lambda_tilde")]
    peaks = np.column_stack([*columns, zeros + 0.3, sources.chi_1, sources.chi_2, zeros, zeros])
    centres = peaks.copy()
    if spin_centre is not None:
        centres[:, [CHI_1, CHI_2]] = spin_centre
    spin_precision = float(analysis.spin_width**-2 if analysis.spin_width else np.inf)
    land = Landscape(
        model_of(analysis), float(analysis.lambda_max), spin_precision,
        np.vstack([band.basis, 2 * np.pi * band.frequencies])[:, used].copy(), np.empty(count), np.empty((2, count)),
        np.empty(count), np.empty(SIZE), np.zeros((2, TERMS)), np.empty((SIZE, count)), np.empty((3, count)),
        np.empty((3, SIZE, SIZE)), np.empty((4, SIZE)),
    )  # fmt: skip
    signals = sources.coefficients(model_of(analysis)) @ band.basis
    _find_peaks(land, signals, (power if weights is None else weights).astype(complex), power, centres, peaks)
    q = binary.mass_ratio(peaks[:, ETA])
    tides = np.vectorize(_tides)(peaks[:, LAMBDA_TILDE], peaks[:, SHARE], q, analysis.lambda_max)
    return {
        "chirp_mass": peaks[:, CHIRP_MASS],
        "symmetric_mass_ratio": peaks[:, ETA],
        "lambda_tilde": peaks[:, LAMBDA_TILDE],
        "delta_lambda_tilde": binary.tides_to_tilde(tides[0], tides[1], q)[1],
        "chi_1": peaks[:, CHI_1],
        "chi_2": peaks[:, CHI_2],
        "time": peaks[:, TIME],
        "match": peaks[:, SIZE] / sources.snr**2,
    }
