"""A model's likelihood, integrated about its peaks.

Mass ratio meets the prior's bounds, and noise gives the likelihood several peaks in time. So those two are summed on a
lattice, which is explored outwards from each peak. Each cell takes Laplace's approximation in chirp mass and spins,

    ∫ exp(height) dy ≈ exp(height + gradient · H⁻¹ gradient / 2) / √det H,

up to a constant (Tierney and Kadane 1986). Distance and phase are integrated in closed form (see `bias.overlap`).
"""

import math
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias import newton
from tidings.bias import overlap as ov
from tidings.bias.overlap import CHI_1, CHI_2, ETA, SIZE, TIME, EosTables, Overlap, copy
from tidings.bias.survey import HEIGHT
from tidings.jit import formula, subroutine
from tidings.waveforms import binary

DEPTH = 6.0  # below the highest cell in ln L, where the sum stops
_TIME_STEP = 1.3  # in σ
_QUADRATIC = 0.5  # a gain in ln L up to which a Newton step's own forecast is trusted
_SAME_CELL = 0.3  # in ln L: two visits that differ by less have found the same peak in chirp mass
_LEAST_ROWS, _ROWS_PER_PEAK = 6.0, 3.0
_SIDE = 256  # of the table of cells, whose indices wrap around
_POINT, _BEFORE, _ROW_START, _ROW_BEST, _ALONG_TIME, _ALONG_ETA = range(6)  # rows of Lattice.points
_ASYMMETRY_STEP, _TIME_SPACING, _TOP = range(3)  # entries of Lattice.scales


class Lattice(NamedTuple):
    """Room to work. Its rows lie evenly in the asymmetry (m1 − m2) / M, in which the integrand is smooth at q = 1."""

    points: Array
    scales: Array
    cells: Array  # ln of each one's integral over chirp mass and spins; -inf if it has not been visited
    visited: Array  # how many cells have been, and then which


def lattice() -> Lattice:
    cells = np.full(_SIDE**2, -np.inf)
    return Lattice(np.zeros((6, SIZE)), np.empty(3), cells, np.zeros(len(cells) + 1, int))


@formula
def widest_asymmetry(eos: EosTables, chirp_mass: float) -> float:
    """At which the prior's bounds end. A chirp mass that was biased past them keeps a sliver."""
    low, high = 0.005, 0.9
    for _ in range(24):
        middle = (low + high) / 2
        heavier, lighter = binary.component_masses(chirp_mass, (1 - middle) / (1 + middle))
        low, high = (middle, high) if eos.lightest <= lighter and heavier <= eos.heaviest else (low, middle)
    return low


@formula
def _bound_spins(fit: Overlap, y: Array) -> tuple[float, float]:
    """Cuts Newton's step where a spin passes ±1. Returns the height lost, and ln of the bound's effect on the width."""
    step, factor, response = fit.vectors[ov.STEP], fit.matrices[ov.FACTOR], fit.vectors[ov.MEAN]
    spin = CHI_1 if abs(y[CHI_1] + step[CHI_1]) > abs(y[CHI_2] + step[CHI_2]) else CHI_2
    beyond = abs(y[spin] + step[spin]) - 1
    if beyond < -0.3:
        return 0.0, 0.0
    for i in range(TIME):
        response[i] = i == spin
    newton.solve(factor, response, TIME)
    sigmas = beyond / np.sqrt(2 * response[spin])
    if beyond <= 0:
        return 0.0, np.log(math.erfc(sigmas) / 2)
    retreat = np.copysign(beyond, y[spin] + step[spin]) / response[spin]
    for i in range(TIME):
        step[i] -= retreat * response[i]
    return sigmas**2, -np.log(np.sqrt(np.pi) * (sigmas + np.sqrt(sigmas**2 + 4 / np.pi)))  # erfc's tail, within 6 %


@subroutine
def _laplace(fit: Overlap, eos: EosTables, y: Array, before: Array) -> float:
    """ln ∫ likelihood × prior over chirp mass and spins. Moves y to their peak.

    It takes its own Newton steps: a cell starts so near its peak that one mostly does, on the slopes of its whole row.
    With `newton.climb` in their place, a forecast takes 1.4 to 1.8 times as long.
    """
    step, last, value = fit.vectors[ov.STEP], -np.inf, -np.inf
    for _ in range(20):
        height = ov.height_at(fit, eos, y, False)
        if not height >= last:
            for i in range(TIME):
                y[i] = (y[i] + before[i]) / 2
            continue
        newton.differentiate(fit, y, TIME)
        damping = 4 / ov.snr_squared(fit)  # however flat its top, no peak is wider than half a radian
        while not newton.newton_step(fit, TIME, 1.0, damping) and damping < 1e3:
            damping *= 4
        copy(y, before)
        gain, determinant = 0.0, 1.0
        for i in range(TIME):
            gain += fit.vectors[ov.GRADIENT, i] * step[i] / 2
            determinant *= fit.matrices[ov.FACTOR, i, i]
        lost, ln_share = _bound_spins(fit, y)
        for i in range(TIME):
            y[i] += step[i]
        last = height if gain >= lost else -np.inf  # a start beyond a bound has to come down
        value = height + min(gain - lost, _QUADRATIC) + ln_share - np.log(determinant)
        if abs(gain - lost) < _QUADRATIC:
            break
    return value


@formula
def _move(y: Array, direction: Array, axis: int, target: float) -> None:
    distance = target - y[axis]
    for i in range(axis + 1):
        y[i] += distance * direction[i]
    y[axis] = target


@subroutine
def _sum_row(fit: Overlap, eos: EosTables, grid: Lattice, row: int) -> float:
    """Visits the times of one row, from near the last row's best point. Returns the highest new cell."""
    y, start, best, scales = grid.points[_POINT], grid.points[_ROW_START], grid.points[_ROW_BEST], grid.scales
    copy(best, start)
    _move(start, grid.points[_ALONG_ETA], ETA, (1 - ((row + 0.5) * scales[_ASYMMETRY_STEP]) ** 2) / 4)
    newton.linearize(fit, eos, start, TIME)
    middle, highest, in_middle = int(np.rint(start[TIME] / scales[_TIME_SPACING])), -np.inf, -np.inf
    for side in (1, -1):
        copy(start, y)
        last = in_middle
        for steps in range(side < 0, _SIDE // 2):
            column = middle + side * steps
            _move(y, grid.points[_ALONG_TIME], TIME, column * scales[_TIME_SPACING])
            value, cell = _laplace(fit, eos, y, grid.points[_BEFORE]), row % _SIDE * _SIDE + column % _SIDE
            if not value > grid.cells[cell] + _SAME_CELL:  # reached already, from another peak
                break
            if grid.cells[cell] == -np.inf:
                grid.visited[0] += 1
                grid.visited[grid.visited[0]] = cell
            grid.cells[cell], scales[_TOP] = value, max(scales[_TOP], value)
            if value > highest:
                highest = value
                copy(y, best)
            if steps == 0:
                in_middle = value
                copy(y, start)
            if value < min(last, scales[_TOP] - DEPTH):
                break
            last = value
    return highest


@subroutine
def _orient(fit: Overlap, eos: EosTables, grid: Lattice, peak: Array) -> tuple[float, float]:
    """Finds how the other parameters follow a change of time and of η. Returns σ of time, and the peak's reach in η.

    Fisher's matrix counts the whole band, so no peak is much narrower than it says.
    """
    newton.linearize(fit, eos, peak, ETA + 1)
    ov.height_at(fit, eos, peak, False)
    newton.differentiate(fit, peak, ETA + 1)
    newton.newton_step(fit, ETA + 1, 0.0, 1.0)
    factor, pull = fit.matrices[ov.FACTOR], 0.0
    for axis, direction in ((TIME, grid.points[_ALONG_TIME]), (ETA, grid.points[_ALONG_ETA])):
        for i in range(SIZE):
            direction[i] = factor[axis, axis] * (i == axis)
        newton.back_substitute(factor, direction, axis + 1)
    for i in range(ETA + 1):
        pull += fit.vectors[ov.GRADIENT, i] * grid.points[_ALONG_ETA, i]
    # A peak that is pressed against a bound falls off exponentially. The lower bound is a sharp edge, and needs more.
    steepness = pull / DEPTH if pull > 0 else -pull / 1.5
    return 1 / factor[TIME, TIME], 1 / max(factor[ETA, ETA] / np.sqrt(2 * DEPTH), steepness)


@subroutine
def _explore(fit: Overlap, eos: EosTables, grid: Lattice, peaks: Array, rows: int) -> bool:
    """Visits the rows on both sides of each peak. False if they are so many that they wrap around and meet."""
    scales, best, taken, met = grid.scales, grid.points[_ROW_BEST], 0, False
    for peak in peaks:
        if len(peaks) > 1:
            _orient(fit, eos, grid, peak)
        middle = min(int(np.sqrt(1 - 4 * peak[ETA]) / scales[_ASYMMETRY_STEP]), rows - 1)
        copy(peak, best)
        in_middle = _sum_row(fit, eos, grid, middle)
        for side in (1, -1):
            copy(peak, best)
            row, last = middle + side, in_middle
            while last > -np.inf and 0 <= row < rows:
                value, taken = _sum_row(fit, eos, grid, row), taken + 1
                met = met or (value == -np.inf and taken >= _SIDE - 2)
                row, last = row + side, value if value > min(last, scales[_TOP] - DEPTH) else -np.inf
    return not met


@subroutine
def integrate(fit: Overlap, eos: EosTables, grid: Lattice, peaks: Array, fineness: float) -> float:
    """ln Z. A `fineness` above 1 multiplies the number of rows."""
    widest, narrowest, needed, high = widest_asymmetry(eos, peaks[0, ov.CHIRP_MASS]), np.inf, _LEAST_ROWS, 0
    while high < len(peaks) and peaks[high, HEIGHT] > peaks[0, HEIGHT] - DEPTH:  # the lattice must resolve each
        sigma, reach = _orient(fit, eos, grid, peaks[high])
        asymmetry, narrowest, high = np.sqrt(1 - 4 * peaks[high, ETA]), min(narrowest, sigma), high + 1
        needed = max(needed, _ROWS_PER_PEAK * widest / (np.sqrt(asymmetry**2 + 4 * reach) - asymmetry))
    rows, scales = int(np.ceil(fineness * needed)), grid.scales
    while True:
        scales[_ASYMMETRY_STEP], scales[_TIME_SPACING], scales[_TOP] = widest / rows, _TIME_STEP * narrowest, -np.inf
        fits, total = _explore(fit, eos, grid, peaks[:high], rows), 0.0
        for cell in grid.visited[1 : grid.visited[0] + 1]:
            total += np.exp(grid.cells[cell] - scales[_TOP])
            grid.cells[cell] = -np.inf
        grid.visited[0] = 0
        if fits or rows < _SIDE:
            return scales[_TOP] + np.log(total * scales[_ASYMMETRY_STEP] * scales[_TIME_SPACING])
        rows //= 3
