"""Every high peak of a landscape.

Where no template follows the whole signal, each peak is a template that follows a part of the band. Eccentricity
spoils the low end, and wrong tides the high end. So the climbs start from least-squares fits to ever narrower windows.
"""

import numpy as np

from tidings.arrays import Array
from tidings.bias import landscape as at
from tidings.bias.landscape import CHI_1, CHI_2, ETA, SIZE, TIME, Landscape, Stars, copy, snr_squared
from tidings.bias.newton import back_substitute, climb, linearize, newton_step
from tidings.jit import formula, subroutine

HEIGHT = SIZE  # the last column of a table of peaks, which runs from the highest down
_IN_PHASE = 0.7  # radians, below which a narrower window would start the same climb
_LEAST_POWER = 40.0  # times the tolerance: with less than this out of phase, there are no other peaks
# Jumps in chirp mass and time, with an r.m.s. phase of about 0.1 to 0.5 radians.
_HOPS = np.random.default_rng(0).normal(0, 0.5, (64, SIZE)) * np.isin(range(SIZE), (at.CHIRP_MASS, TIME))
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
        if abs(peaks[row, HEIGHT] - height) < 0.15 and abs(peaks[row, TIME] - y[TIME]) < 1e-3:
            end = row
            break
    if height > peaks[end, HEIGHT]:
        while end and height > peaks[end - 1, HEIGHT]:
            copy(peaks[end - 1], peaks[end])
            peaks[end, HEIGHT], end = peaks[end - 1, HEIGHT], end - 1
        copy(y, peaks[end])
        peaks[end, HEIGHT] = height


@subroutine
def ascend(land: Landscape, stars: Stars, y: Array, size: int, tolerance: float, peaks: Array) -> float:
    """Climbs from y, and enters the peak in the table. Returns its height."""
    height = climb(land, stars, y, size, False, tolerance)
    is_high = height > peaks[0, HEIGHT] - 0.03 * snr_squared(land)
    if is_high and len(stars.ln_prior) and land.spin_precision < np.inf and y[ETA] < 0.2499:
        # Away from equal masses the spins may part, which a climb without η lets them do.
        tied, height = height, climb(land, stars, y, TIME, False, tolerance)
        height = climb(land, stars, y, size, False, tolerance) if height > tied + tolerance else height
    keep(peaks, y, height)
    return height


@subroutine
def fit_window(
    land: Landscape, stars: Stars, y: Array, size: int, cuts: tuple[float, float], trust: float
) -> tuple[float, float]:
    """Moves y to the least-squares fit of the phase, without the power `cuts` at the band's two ends.

    A `trust` below 1 gives the priors more say. Returns how far out of phase the fit is towards each end.
    """
    power, window, misfit = land.data[at.POWER], land.data[at.WINDOW], land.work[at.PHASE]
    total, below, first, last = snr_squared(land), 0.0, len(power) - 1, 0
    for n in range(len(power)):
        below += power[n]
        inside = cuts[0] <= below and below - power[n] <= total - cuts[1]
        window[n] = power[n] * trust * inside
        first, last = (min(first, n), n) if inside else (first, last)
    climb(land, stars, y, size, True, 1e-3 * trust * total)
    squares = 0.0
    for n in range(len(power)):
        squares += window[n] * misfit[n] ** 2
    throughout = 2 * np.sqrt(abs(squares) / (trust * total))
    return max(abs(misfit[first]), throughout), max(abs(misfit[last]), throughout)


@subroutine
def _narrow(
    land: Landscape, stars: Stars, start: Array, size: int, tolerance: float, trust: float, peaks: Array
) -> None:
    """Cuts ever more from the low end, then from the high end, and again while that finds a higher peak."""
    y, total = land.vectors[at.CLIMBER], snr_squared(land)
    least = min(_LEAST_POWER * tolerance, total / 50)
    best, record = (least, least), -np.inf
    for sweep in range(4):
        end, before, cut = sweep % 2, best, least
        while True:
            cuts = (before[0], cut) if end else (cut, before[1])
            copy(start, y)
            misfit = fit_window(land, stars, y, size, cuts, trust)[end]
            if sweep == 0 or cuts != before:
                height = ascend(land, stars, y, size, tolerance, peaks)
                if height > record + 2 * tolerance:
                    best, record = cuts, height
            cut += min(2 * cut, total / 25)
            lost = at.lost_overlap(land, stars, peaks[0])
            if lost < least:
                return
            # A window that drops far more than the highest peak loses will not beat it.
            if misfit < _IN_PHASE or not cut < min(0.7 * total, 0.1 * total + 1.2 * lost):
                break
        if sweep and best == before:
            break


@subroutine
def survey(land: Landscape, stars: Stars, start: Array, size: int, tolerance: float, peaks: Array) -> None:
    """Adds to the table of peaks, with heights good to about `tolerance`."""
    y, best = land.vectors[at.CLIMBER], peaks[0]
    _narrow(land, stars, start, size, tolerance, 1.0, peaks)
    if at.spin_penalty(land, best) > 1:  # a worse fit with less spin may be higher
        _narrow(land, stars, start, size, tolerance, 0.03, peaks)
    # What lies out of phase, and its noise, ripples the landscape. Try the ripples around the highest peak.
    for hop in range(
        min(len(_HOPS), int(np.sqrt(2 * at.lost_overlap(land, stars, best) / (_LEAST_POWER * tolerance))) - 2)
    ):
        linearize(land, stars, best, ETA)
        newton_step(land, ETA, 0.0, 1.0)
        for i in range(SIZE):
            y[i] = _HOPS[hop, i] * np.sqrt(snr_squared(land))
        back_substitute(land.matrices[at.FACTOR], y, ETA)
        y[CHI_1] = y[CHI_2] = (y[CHI_1] + y[CHI_2]) / 2
        for i in range(SIZE):
            y[i] = min(max(y[i] + best[i], land.vectors[at.LOW, i]), land.vectors[at.HIGH, i])
        ascend(land, stars, y, size, tolerance, peaks)
