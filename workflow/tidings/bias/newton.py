"""Damped Newton steps to the nearest peak of an overlap, within bounds (after Levenberg 1944 and Marquardt 1963).

    step = (H + λ Γ)⁻¹ gradient

H is the Hessian without the phase's second derivatives, as in the Gauss-Newton method, and Γ is Fisher's matrix. Both
are sums over nodes of the phase's slopes. λ falls after a step that climbs, and rises after one that does not.
A template's amplitude counts in its height, and where `amplitude_steers`, in the gradient and in H too.
"""

import numpy as np

from tidings.arrays import Array
from tidings.bias import overlap as ov
from tidings.bias.overlap import CHI_1, CHI_2, ETA, TIME, EosTables, Overlap
from tidings.jit import formula, subroutine
from tidings.waveforms.parameters import at

# Of each coordinate, for the slopes: small against its error, and downwards where a peak may lie on the upper bound.
_STEPS = {ov.CHIRP_MASS: 1e-8, CHI_1: 1e-6, CHI_2: 1e-6, TIME: 0.0, ETA: -1e-8, ov.LAMBDA_TILDE: 1e-2, ov.SHARE: -1e-3}
_DIFFERENCES = np.array([_STEPS[i] for i in range(ov.SIZE)])
_JUMP = 0.5  # in Λ̃ over such a difference, which no smooth curve gives
_HELD = 1e40  # a curvature that keeps a coordinate where it is
_LEAST_DAMPING = 1e-3  # λ at the start, and after any step that fails
_STEADY = 0.05  # λ below which a short step shows a peak
_FITTING_STEPS, _CLIMBING_STEPS, _TRIALS = 8, 200, 30


@formula
def _products(fit: Overlap, weights: Array, size: int, out: Array) -> None:
    """The lower triangle of Σ weights · slope · slope, with a common phase left free and the priors added."""
    slopes, means, total = fit.slopes, fit.vectors[ov.MEAN], 0.0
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
        out[i, i] += ov.spin_precision(fit, i) + 1e-3 * (i in (ov.SHARE, CHI_1, CHI_2))


@formula
def _ties_spins(eos: EosTables, y: Array) -> bool:
    """Unequal spins make the slope in η infinite at equal masses. So a model's climbs keep equal spins equal."""
    return len(eos.ln_prior) > 0 and abs(y[CHI_1] - y[CHI_2]) < 1e-6


@subroutine
def linearize(fit: Overlap, eos: EosTables, y: Array, size: int) -> None:
    """The phase's slopes at y, and Fisher's matrix."""
    here, moved, power = fit.work[ov.MISFIT], fit.vectors[ov.TRIAL], fit.data[ov.POWER]
    ln_prior, total = ov.template(fit, eos, y, here), ov.snr_squared(fit)
    lambda_tilde, amplitude = fit.point[at.lambda_tilde], fit.work[ov.AMPLITUDE]
    steered = len(here) * fit.amplitude_steers  # nodes
    for n in range(steered):
        amplitude[n] = fit.waveform.amplitude[n]
    for i in range(size):
        slope, ln_ratio, per_step, mean = fit.slopes[i], 0.0, 0.0, 0.0
        if i == TIME or (i in (CHI_1, CHI_2) and fit.spin_precision == np.inf):
            for n in range(len(slope)):
                slope[n] = 2 * np.pi * (i == TIME) * fit.waveform.frequencies[n]
        else:
            for side in (1, -1):
                ov.copy(y, moved)
                moved[i] += side * _DIFFERENCES[i]
                per_step, ln_ratio = 1 / (moved[i] - y[i]), ov.template(fit, eos, moved, slope) - ln_prior
                if not len(eos.ln_prior) or abs(fit.point[at.lambda_tilde] - lambda_tilde) < _JUMP:
                    break  # else the difference has crossed a jump in Λ, and the other side has none
            for n in range(len(slope)):
                slope[n] = (slope[n] - here[n]) * per_step
        for n in range(steered):
            change = fit.waveform.amplitude[n] / amplitude[n] - 1 if amplitude[n] else 0.0
            fit.slopes[ov.SIZE + i, n] = change * per_step
        fit.vectors[ov.MASS_PULL, i] = ln_ratio * per_step
        for n in range(len(slope)):
            mean += power[n] * slope[n]
        for n in range(len(slope)):
            slope[n] -= mean / total  # a change of the common phase only, which keeps the sums from cancelling
    if size > TIME and _ties_spins(eos, y):
        for n in range(len(power)):
            fit.slopes[CHI_1, n] = fit.slopes[CHI_2, n] = (fit.slopes[CHI_1, n] + fit.slopes[CHI_2, n]) / 2
    _products(fit, power, size, fit.matrices[ov.FISHER])


@subroutine
def differentiate(fit: Overlap, y: Array, size: int) -> None:
    """After `linearize` near y and `height_at` y: the gradient and the Hessian."""
    for i in range(size):
        pull = fit.vectors[ov.MASS_PULL, i] - ov.spin_precision(fit, i) * (y[i] - fit.vectors[ov.SPIN_CENTRE, i])
        for n in range(fit.work.shape[1]):
            pull += fit.work[ov.PULL, n] * fit.slopes[i, n]
        for n in range(fit.work.shape[1] * fit.amplitude_steers):
            pull += fit.work[ov.AMPLITUDE_PULL, n] * fit.slopes[ov.SIZE + i, n]
        fit.vectors[ov.GRADIENT, i] = pull
    _products(fit, fit.work[ov.CURVATURE], size, fit.matrices[ov.HESSIAN])
    for i in range(size * fit.amplitude_steers):
        for j in range(i + 1):
            product = 0.0
            for n in range(fit.work.shape[1]):
                a = fit.work[ov.AMPLITUDE, n] * fit.data[ov.PER_AMPLITUDE, n]
                product += fit.data[ov.WEIGHT, n] * a * a * fit.slopes[ov.SIZE + i, n] * fit.slopes[ov.SIZE + j, n]
            fit.matrices[ov.HESSIAN, i, j] += product


@formula
def back_substitute(factor: Array, vector: Array, size: int) -> None:
    """Solves Lᵀ x = vector in place. LAPACK would allocate, and its call would cost more than this."""
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]


@formula
def solve(factor: Array, vector: Array, size: int) -> None:
    """Solves L Lᵀ x = vector in place."""
    for i in range(size):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] /= factor[i, i]
    back_substitute(factor, vector, size)


@subroutine
def newton_step(fit: Overlap, size: int, hessians: float, fishers: float) -> bool:
    """The step, and Cholesky's factor, for a blend of the two matrices. False if that is not positive definite."""
    factor, step, fisher = fit.matrices[ov.FACTOR], fit.vectors[ov.STEP], fit.matrices[ov.FISHER]
    for i in range(size):
        step[i] = fit.vectors[ov.GRADIENT, i]
        for j in range(i + 1):
            total = hessians * fit.matrices[ov.HESSIAN, i, j] + fishers * fisher[i, j]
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
def _straighten(fit: Overlap, eos: EosTables, y: Array, trial: Array) -> None:
    """Spins bend the ridge of the likelihood. Brings a straight step back onto it, at the same η and tides."""
    here, defect = fit.work[ov.PULL], fit.work[ov.MISFIT]  # the next `height_at` fills both again
    ov.template(fit, eos, y, here)
    ov.template(fit, eos, trial, defect)
    for n in range(len(defect)):
        defect[n] -= here[n]
    for i in range(ov.SIZE):
        if trial[i] != y[i]:
            for n in range(len(defect)):
                defect[n] -= (trial[i] - y[i]) * fit.slopes[i, n]
    gradient, kept = fit.vectors[ov.GRADIENT], fit.vectors[ov.MEAN]  # which is free for now
    ov.copy(gradient, kept)
    for i in range(ETA):
        pull = 0.0
        for n in range(len(defect)):
            pull -= fit.data[ov.POWER, n] * fit.slopes[i, n] * defect[n]
        gradient[i] = pull
    if newton_step(fit, ETA, 0.0, 1.0):
        for i in range(ETA):
            trial[i] = min(max(trial[i] + fit.vectors[ov.STEP, i], fit.vectors[ov.LOW, i]), fit.vectors[ov.HIGH, i])
    ov.copy(kept, gradient)


@subroutine
def climb(fit: Overlap, eos: EosTables, y: Array, size: int, unwrapped: bool, tolerance: float) -> float:
    """Damped Newton steps within the bounds. Moves y to the nearest peak and returns its height."""
    step, trial, low, high = fit.vectors[ov.STEP], fit.vectors[ov.TRIAL], fit.vectors[ov.LOW], fit.vectors[ov.HIGH]
    height, damping, hold_eta = ov.height_at(fit, eos, y, unwrapped), _LEAST_DAMPING, False
    for _ in range(_FITTING_STEPS if unwrapped else _CLIMBING_STEPS):
        linearize(fit, eos, y, size)
        differentiate(fit, y, size)
        for i in range(size):
            pull = fit.vectors[ov.GRADIENT, i]
            if (y[i] <= low[i] and pull < 0) or (y[i] >= high[i] and pull > 0) or (i == ETA and hold_eta):
                fit.matrices[ov.HESSIAN, i, i] = _HELD
        gain = 0.0
        for _ in range(_TRIALS):
            if newton_step(fit, size, 1.0, damping):
                # Stop at the first bound: the parameters are too correlated to be clipped one by one.
                reach = 1.0
                for i in range(size):
                    room = high[i] - y[i] if step[i] > 0 else y[i] - low[i]
                    if room <= 0 and abs(step[i]) > 1e-18:
                        fit.matrices[ov.HESSIAN, i, i], reach = _HELD, -1.0  # hold it too, and solve again
                    elif 0 < room < reach * abs(step[i]):
                        reach = room / abs(step[i]) * (1 + 1e-12)
                if reach < 0:
                    continue
                ov.copy(y, trial)
                for i in range(size):
                    trial[i] = min(max(y[i] + reach * step[i], low[i]), high[i])
                reached = ov.height_at(fit, eos, trial, unwrapped)
                if reached < height and (y[CHI_1] != 0 or y[CHI_2] != 0) and not _ties_spins(eos, y):
                    _straighten(fit, eos, y, trial)
                    reached = ov.height_at(fit, eos, trial, unwrapped)
                if reached >= height:
                    gain, height, damping = reached - height + tolerance * (reach < 1), reached, damping / 5
                    ov.copy(trial, y)
                    break
            damping = 4 * damping + _LEAST_DAMPING
        # Where the phase is not smooth in η, short steps do not show that the others have reached their peak.
        if gain < tolerance and (hold_eta or damping < _STEADY):
            break
        hold_eta = gain < tolerance
        damping = _LEAST_DAMPING if hold_eta else damping
    return height
