"""Every high peak of an overlap: the one search of nonlinear biases and of forecasts.

Where no template follows the whole signal, each peak is a template that follows a part of the band. Eccentricity
spoils the low end, and wrong tides the high end. So the climbs start from least-squares fits to ever narrower windows.

Such fits need the signal's unwrapped phase, which only a simulation has. That is what makes this a second finder beside
`samplers.peak`, kept for speed: for the eccentricity paper's source it takes 0.1 to 0.2 ms, and annealing 0.2 s.
"""

import numpy as np

from tidings.arrays import Array
from tidings.bias import overlap as ov
from tidings.bias.newton import back_substitute, climb, linearize, newton_step
from tidings.bias.overlap import CHI_1, CHI_2, ETA, SIZE, TIME, EosTables, Overlap, copy, snr_squared
from tidings.jit import formula, subroutine

HEIGHT = SIZE  # the last column of a table of peaks, which runs from the highest down
_IN_PHASE = 0.7  # radians, below which a narrower window would start the same climb
_LEAST_POWER = 40.0  # times the tolerance: with less than this out of phase, there are no other peaks
_SAME_HEIGHT, _SAME_TIME = 0.15, 1e-3  # within which two climbs have reached one peak
CONTENDER = 0.03  # of SNR²: a peak this far below the highest may yet pass it, with other spins or another model
_MOST_CUT, _CUT_STEP = 0.7, 0.04  # shares of SNR² that a window may drop in all, and in one step
_DISTRUST = 0.03  # of the data against the spins' prior, in a second round of fits
# Jumps in chirp mass and time, with an r.m.s. phase of about 0.1 to 0.5 radians.
_HOPS = np.random.default_rng(0).normal(0, 0.5, (64, SIZE)) * np.isin(range(SIZE), (ov.CHIRP_MASS, TIME))
_HOPS *= 0.1 + 0.7 * (0.618034 * np.arange(len(_HOPS))[:, None] % 1)


@formula
def clear(peaks: Array) -> None:
    for row in range(len(peaks)):
        peaks[row, HEIGHT] = -np.inf


@subroutine
def keep(peaks: Array, y: Array, height: float) -> None:
    """Enters a peak in the table, unless it is there already or lower than all that are."""
    end = len(peaks) - 1
    for row in range(len(peaks)):
        if abs(peaks[row, HEIGHT] - height) < _SAME_HEIGHT and abs(peaks[row, TIME] - y[TIME]) < _SAME_TIME:
            end = row
            break
    if height > peaks[end, HEIGHT]:
        while end and height > peaks[end - 1, HEIGHT]:
            copy(peaks[end - 1], peaks[end])
            peaks[end, HEIGHT], end = peaks[end - 1, HEIGHT], end - 1
        copy(y, peaks[end])
        peaks[end, HEIGHT] = height


@subroutine
def ascend(fit: Overlap, eos: EosTables, y: Array, size: int, tolerance: float, peaks: Array) -> float:
    """Climbs from y, and enters the peak in the table. Returns its height."""
    height = climb(fit, eos, y, size, False, tolerance)
    is_high = height > peaks[0, HEIGHT] - CONTENDER * snr_squared(fit)
    if is_high and len(eos.ln_prior) and fit.spin_precision < np.inf and y[ETA] < 0.2499:
        # Away from equal masses the spins may part, which a climb without η lets them do.
        tied, height = height, climb(fit, eos, y, TIME, False, tolerance)
        height = climb(fit, eos, y, size, False, tolerance) if height > tied + tolerance else height
    keep(peaks, y, height)
    return height


@subroutine
def fit_window(
    fit: Overlap, eos: EosTables, y: Array, size: int, cuts: tuple[float, float], trust: float
) -> tuple[float, float]:
    """Moves y to the least-squares fit of the phase, without the power `cuts` at the band's two ends.

    A `trust` below 1 gives the priors more say. Returns how far out of phase the fit is towards each end.
    """
    power, window, misfit = fit.data[ov.POWER], fit.data[ov.WINDOW], fit.work[ov.MISFIT]
    total, below, first, last = snr_squared(fit), 0.0, len(power) - 1, 0
    for n in range(len(power)):
        below += power[n]
        inside = cuts[0] <= below and below - power[n] <= total - cuts[1]
        window[n] = power[n] * trust * inside
        first, last = (min(first, n), n) if inside else (first, last)
    climb(fit, eos, y, size, True, 1e-3 * trust * total)
    squares = 0.0
    for n in range(len(power)):
        squares += window[n] * misfit[n] ** 2
    throughout = 2 * np.sqrt(abs(squares) / (trust * total))
    return max(abs(misfit[first]), throughout), max(abs(misfit[last]), throughout)


@subroutine
def _narrow(
    fit: Overlap, eos: EosTables, start: Array, size: int, tolerance: float, trust: float, peaks: Array
) -> None:
    """Cuts ever more from the low end, then from the high end, and again while that finds a higher peak."""
    y, total = fit.vectors[ov.CLIMBER], snr_squared(fit)
    least = min(_LEAST_POWER * tolerance, total / 50)
    best, record = (least, least), -np.inf
    for sweep in range(4):
        end, before, cut = sweep % 2, best, least
        while True:
            cuts = (before[0], cut) if end else (cut, before[1])
            copy(start, y)
            misfit = fit_window(fit, eos, y, size, cuts, trust)[end]
            if sweep == 0 or cuts != before:
                height = ascend(fit, eos, y, size, tolerance, peaks)
                if height > record + 2 * tolerance:
                    best, record = cuts, height
            cut += min(2 * cut, _CUT_STEP * total)
            lost = ov.lost_overlap(fit, eos, peaks[0])
            if lost < least:
                return
            # A window that drops far more than the highest peak loses will not beat it.
            if misfit < _IN_PHASE or not cut < min(_MOST_CUT * total, 0.1 * total + 1.2 * lost):
                break
        if sweep and best == before:
            break


@subroutine
def survey(fit: Overlap, eos: EosTables, start: Array, size: int, tolerance: float, peaks: Array) -> None:
    """Adds to the table of peaks, with heights good to about `tolerance`."""
    y, best = fit.vectors[ov.CLIMBER], peaks[0]
    _narrow(fit, eos, start, size, tolerance, 1.0, peaks)
    if ov.spin_penalty(fit, best) > 1:  # a worse fit with less spin may be higher
        _narrow(fit, eos, start, size, tolerance, _DISTRUST, peaks)
    # What lies out of phase, and its noise, ripples the overlap. Try the ripples around the highest peak.
    hops = int(np.sqrt(2 * ov.lost_overlap(fit, eos, best) / (_LEAST_POWER * tolerance))) - 2
    for hop in range(min(len(_HOPS), hops)):
        linearize(fit, eos, best, ETA)
        newton_step(fit, ETA, 0.0, 1.0)
        for i in range(SIZE):
            y[i] = _HOPS[hop, i] * np.sqrt(snr_squared(fit))
        back_substitute(fit.matrices[ov.FACTOR], y, ETA)
        y[CHI_1] = y[CHI_2] = (y[CHI_1] + y[CHI_2]) / 2
        for i in range(SIZE):
            y[i] = min(max(y[i] + best[i], fit.vectors[ov.LOW, i]), fit.vectors[ov.HIGH, i])
        ascend(fit, eos, y, size, tolerance, peaks)
