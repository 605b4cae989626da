"""Newton's method on a landscape."""

import numpy as np

from tidings.arrays import Array
from tidings.bias import landscape as at
from tidings.bias.landscape import CHI_1, CHI_2, ETA, TIME, Landscape, Stars
from tidings.jit import formula, subroutine
from tidings.waveforms.taylorf2 import CIRCULAR_TERMS, TIDAL

_LEADING_TIDE = TIDAL.start
_DIFFERENCES = np.array([1e-8, 1e-6, 1e-6, 0.0, -1e-8, 1e-2, -1e-3])


@formula
def _products(land: Landscape, weights: Array, size: int, out: Array) -> None:
    """The lower triangle of Σ weights · slope · slope, with a common phase left free and the priors added."""
    slopes, means, total = land.slopes, land.vectors[at.MEAN], 0.0
    for n in range(len(weights)):
        total += weights[n]
    for i in range(size):
        mean = 0.0
        for n in range(len(weights)):
            mean += weights[n] * slopes[i, n]
        means[i] = mean
        for j in range(i + 1):
            product = 0.0
            for n in range(len(weights)):
                product += weights[n] * slopes[i, n] * slopes[j, n]
            out[i, j] = product - mean * means[j] / total
        # The share is barely measured, and its range is 1. A fixed spin needs any positive number.
        out[i, i] += at.spin_precision(land, i) + 1e-3 * (i in (at.SHARE, CHI_1, CHI_2))


@formula
def _ties_spins(stars: Stars, y: Array) -> bool:
    """Unequal spins make the slope in η infinite at equal masses. So a model's climbs keep equal spins equal."""
    return len(stars.ln_prior) > 0 and abs(y[CHI_1] - y[CHI_2]) < 1e-6


@subroutine
def linearize(land: Landscape, stars: Stars, y: Array, size: int) -> None:
    """The phase's slopes at y, and Fisher's matrix."""
    here, change, moved, power = land.coefficients[0], land.coefficients[1], land.vectors[at.TRIAL], land.data[at.POWER]
    ln_prior, total = at.template(land, stars, y, here), at.snr_squared(land)
    for i in range(size):
        varies = i != TIME and not (i in (CHI_1, CHI_2) and land.spin_precision == np.inf)
        per_step = ln_ratio = 0.0
        for attempt in range(2 * varies):
            at.copy(y, moved)
            moved[i] += (1 - 2 * attempt) * _DIFFERENCES[i]
            per_step, ln_ratio = 1 / (moved[i] - y[i]), at.template(land, stars, moved, change) - ln_prior
            if not len(stars.ln_prior) or abs(change[_LEADING_TIDE] - here[_LEADING_TIDE]) < 1e-4:
                break  # else the difference has crossed a jump in Λ, and the other side has none
        land.vectors[at.MASS_PULL, i] = ln_ratio * per_step
        for k in range(CIRCULAR_TERMS):
            change[k] = (change[k] - here[k]) * per_step
        slope, mean = land.slopes[i], 0.0
        at.set_phase(change, 1.0 * (i == TIME), land.basis, slope)
        for n in range(len(slope)):
            mean += power[n] * slope[n]
        for n in range(len(slope)):
            slope[n] -= mean / total  # a change of the common phase only, which keeps the sums from cancelling
    if size > TIME and _ties_spins(stars, y):
        for n in range(len(power)):
            land.slopes[CHI_1, n] = land.slopes[CHI_2, n] = (land.slopes[CHI_1, n] + land.slopes[CHI_2, n]) / 2
    _products(land, power, size, land.matrices[at.FISHER])


@subroutine
def differentiate(land: Landscape, y: Array, size: int) -> None:
    """After `linearize` near y and `height_at` y: the gradient and the Hessian."""
    for i in range(size):
        pull = land.vectors[at.MASS_PULL, i] - at.spin_precision(land, i) * (y[i] - land.vectors[at.SPIN_CENTRE, i])
        for n in range(land.work.shape[1]):
            pull += land.work[at.PULL, n] * land.slopes[i, n]
        land.vectors[at.GRADIENT, i] = pull
    _products(land, land.work[at.CURVATURE], size, land.matrices[at.HESSIAN])


@formula
def back_substitute(factor: Array, vector: Array, size: int) -> None:
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]


@formula
def solve(factor: Array, vector: Array, size: int) -> None:
    for i in range(size):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] /= factor[i, i]
    back_substitute(factor, vector, size)


@subroutine
def newton_step(land: Landscape, size: int, hessians: float, fishers: float) -> bool:
    """The step, and Cholesky's factor, for a blend of the two matrices. False if that is not positive definite."""
    factor, step, fisher = land.matrices[at.FACTOR], land.vectors[at.STEP], land.matrices[at.FISHER]
    for i in range(size):
        step[i] = land.vectors[at.GRADIENT, i]
        for j in range(i + 1):
            total = hessians * land.matrices[at.HESSIAN, i, j] + fishers * fisher[i, j]
            if i == j and (hessians or i in (CHI_1, CHI_2)):  # tames a nearly singular matrix
                total += 1e-6 * fishers**2 * fisher[i, i]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if i == j and not total > 0:
                return False
            factor[i, j] = np.sqrt(total) if i == j else total / factor[j, j]
    solve(factor, step, size)
    return True


@subroutine
def _straighten(land: Landscape, stars: Stars, y: Array, trial: Array) -> None:
    """Spins bend the ridge of the likelihood. Brings a straight step back onto it, at the same η and tides."""
    here, change, defect = land.coefficients[0], land.coefficients[1], land.work[at.PHASE]
    at.template(land, stars, y, here)
    at.template(land, stars, trial, change)
    for k in range(CIRCULAR_TERMS):
        change[k] -= here[k]
    at.set_phase(change, trial[TIME] - y[TIME], land.basis, defect)
    for i in range(at.SIZE):
        if trial[i] != y[i]:
            for n in range(len(defect)):
                defect[n] -= (trial[i] - y[i]) * land.slopes[i, n]
    gradient, kept = land.vectors[at.GRADIENT], land.vectors[at.MEAN]  # which is free for now
    at.copy(gradient, kept)
    for i in range(ETA):
        pull = 0.0
        for n in range(len(defect)):
            pull -= land.data[at.POWER, n] * land.slopes[i, n] * defect[n]
        gradient[i] = pull
    if newton_step(land, ETA, 0.0, 1.0):
        for i in range(ETA):
            trial[i] = min(max(trial[i] + land.vectors[at.STEP, i], land.vectors[at.LOW, i]), land.vectors[at.HIGH, i])
    at.copy(kept, gradient)


@subroutine
def climb(land: Landscape, stars: Stars, y: Array, size: int, unwrapped: bool, tolerance: float) -> float:
    """Damped Newton steps within the bounds. Moves y to the nearest peak and returns its height."""
    step, trial, low, high = land.vectors[at.STEP], land.vectors[at.TRIAL], land.vectors[at.LOW], land.vectors[at.HIGH]
    height, damping, hold_eta = at.height_at(land, stars, y, unwrapped), 1e-3, False
    for _ in range(8 if unwrapped else 200):
        linearize(land, stars, y, size)
        differentiate(land, y, size)
        for i in range(size):
            pull = land.vectors[at.GRADIENT, i]
            if (y[i] <= low[i] and pull < 0) or (y[i] >= high[i] and pull > 0) or (i == ETA and hold_eta):
                land.matrices[at.HESSIAN, i, i] = 1e40  # which holds it
        gain = 0.0
        for _ in range(30):
            if newton_step(land, size, 1.0, damping):
                # Stop at the first bound: the parameters are too correlated to be clipped one by one.
                reach = 1.0
                for i in range(size):
                    room = high[i] - y[i] if step[i] > 0 else y[i] - low[i]
                    if room <= 0 and abs(step[i]) > 1e-18:
                        land.matrices[at.HESSIAN, i, i], reach = 1e40, -1.0  # hold it too, and solve again
                    elif 0 < room < reach * abs(step[i]):
                        reach = room / abs(step[i]) * (1 + 1e-12)
                if reach < 0:
                    continue
                at.copy(y, trial)
                for i in range(size):
                    trial[i] = min(max(y[i] + reach * step[i], low[i]), high[i])
                reached = at.height_at(land, stars, trial, unwrapped)
                if reached < height and (y[CHI_1] != 0 or y[CHI_2] != 0) and not _ties_spins(stars, y):
                    _straighten(land, stars, y, trial)
                    reached = at.height_at(land, stars, trial, unwrapped)
                if reached >= height:
                    gain, height, damping = reached - height + tolerance * (reach < 1), reached, damping / 5
                    at.copy(trial, y)
                    break
            damping = 4 * damping + 1e-3
        # Where the phase is not smooth in η, short steps do not show that the others have reached their peak.
        if gain < tolerance and (hold_eta or damping < 0.05):
            break
        hold_eta = gain < tolerance
        damping = 1e-3 if hold_eta else damping
    return height
