"""An emulator of a model's departure from its guide, fitted to the model when it is needed.

A departure h_model / h_guide = a exp(−i δΨ) depends on the total mass M only through M f, and else on
θ = (q, χ1, χ2, Λ1, Λ2). With s(θ) the M f at which the signal ends, every merger lies near w = (M f / s)^(1/3) = 1. So

    δΨ = Σ_k c_k(θ) P_k(w),    a = Σ_k d_k(θ) Q_k(w),

where the modes P and Q are the leading singular vectors of a training set, and ln s, c and d are polynomials. This is a
reduced-order model, as in Pürrer 2014 (arXiv:1402.4146). δΨ leaves out a constant phase and a shift in time: a model's
origin of time can have poles in θ, and no likelihood with a free time depends on it.

The first fit spans all binaries, and is off by about 0.01 rad. `Fit.near` gives a cloud of points nearly all the
weight, and is then about ten times better there. `samplers.correction` removes what is left.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import spline_filter1d

from tidings.arrays import Array, Numeric
from tidings.constants import SOLAR_TIME
from tidings.jit import formula
from tidings.waveforms import binary
from tidings.waveforms.parameters import UNPLACED, at, to_points

Departure = Callable[[Array, Array], Array]  # h_model / h_guide at (frequencies, points), of shape (points, nodes)

_STEP, _FIRST, _COUNT = 1 / 87, 4, 92
_KNOTS = _STEP * (_FIRST - 0.5 + np.arange(_COUNT))  # in w; five of them lie within the taper of an NRTidal merger
_PHASE_MODES, _AMPLITUDE_MODES = 8, 4
# How a signal's SNR² is spread over the knots, roughly, in any detector on the ground.
_POWER = np.exp(-(np.log(_KNOTS / 0.35) ** 2) / (2 * 0.28**2)) * (_KNOTS < 0.95)
_POWER /= _POWER.sum()
_LINE = np.array([_KNOTS**0, _KNOTS**3])  # a constant phase, and a shift in time
_ONTO_LINE = np.linalg.lstsq((_LINE * _POWER**0.5).T, np.diag(_POWER**0.5))[0]
_ENDS = np.geomspace(0.003, 0.16, 96)  # the M f among which s is sought
_LN_ENDS = float(np.log(_ENDS[0])), float(np.log(_ENDS[-1]))
_ENDED = 0.1  # of the guide's amplitude: a signal that has fallen below this is ending
_SILENT = 1e-3  # and below this its phase means nothing
# Hz. Training binaries are scaled to end here. They then share their frequencies, and no model finds them too heavy.
_TRAINING_END = 20_000.0
_BROAD_POINTS, _NEAR_POINTS = 2000, 1000  # several for each term
# A cloud's points have the weight 1. Those of earlier clouds, and of the first fit, only keep the far field sane.
_EARLIER_WEIGHT, _BROAD_WEIGHT = 1e-3, 1e-5
_SMALL_TIDES, MOST_TIDES = 10.0, 20_000.0  # the root of Λ is taken of Λ plus the first, to keep its slope finite
_ROBUST_ROUNDS = 4

# Monomials up to degree 5 in the asymmetry (0), the tides (1, 2) and the spins (3, 4), and up to 3 in the spins.
# Those with spins come last, and each is an earlier one times a variable.
_ALL = [term for degree in range(6) for term in itertools.combinations_with_replacement(range(5), degree)]
_TERMS = sorted((term for term in _ALL if term.count(3) + term.count(4) <= 3), key=lambda term: 3 in term or 4 in term)
_PARENTS = np.array([_TERMS.index(term[:-1]) for term in _TERMS], np.uint32)
_FACTORS = np.array([_TERMS.index(term[-1:]) for term in _TERMS], np.uint32)
_SIZE, _SPINS = len(_TERMS), _TERMS.index((3,))


@formula
def _compressed(tides: Numeric) -> Numeric:
    """From −1 to 1. A root of Λ goes as the star's radius, in which mergers and spin quadrupoles are smooth."""
    least, most = _SMALL_TIDES**0.25, (MOST_TIDES + _SMALL_TIDES) ** 0.25
    return 2 * (np.sqrt(np.sqrt(np.abs(tides) + _SMALL_TIDES)) - least) / (most - least) - 1


@formula
def _fill_terms(terms: Array, point: Array, count: int) -> None:
    """The first `count`. Each star's spin and tides are weighted by their effect on the signal."""
    q = point[at.mass_ratio]
    a, b = binary.tilde_weights(q)
    terms[0], terms[1] = 1.0, 2.4 * (1 - q) / (1 + q) - 1
    terms[2], terms[3] = _compressed(a * point[at.lambda_1]), _compressed(2 * b * point[at.lambda_2])
    terms[_SPINS], terms[_SPINS + 1] = 1.3 * point[at.chi_1] / (1 + q), 2 * point[at.chi_2] * q / (1 + q)
    for i in range(4, count):
        terms[i] = terms[_PARENTS[i]] * terms[_FACTORS[i]]


def _terms(points: Array) -> Array:
    terms = np.empty((_SIZE, len(points)))
    _fill_terms(terms, points.T, _SIZE)
    return terms.T


@formula
def _polynomial(coefficients: Array, terms: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += coefficients[i] * terms[i]
    return total


class Emulator(NamedTuple):
    """A departure as compiled code takes it."""

    roots: Array  # (nodes,): (f M☉)^(1/3), in units of the knots' spacing
    coefficients: Array  # (modes and then ln s, terms)
    modes: Array  # (modes, cells): quadratic B-splines in w, of which number j peaks at j − 1/2 spacings
    work: Array  # room for the terms, and for the splines of δΨ and a

    def apply(self, point: Array, amplitude: Array, phase: Array) -> None:
        terms, phases, amplitudes, cells = self.work[0], self.work[1], self.work[2], self.modes.shape[1]
        count = _SIZE if point[at.chi_1] != 0 or point[at.chi_2] != 0 else _SPINS
        _fill_terms(terms, point, count)
        for j in range(cells):
            phases[j] = amplitudes[j] = 0.0
        for k in range(len(self.modes)):
            size, spline = _polynomial(self.coefficients[k], terms, count), phases if k < _PHASE_MODES else amplitudes
            for j in range(cells):
                spline[j] += size * self.modes[k, j]
        ln_end = min(max(_polynomial(self.coefficients[-1], terms, count), _LN_ENDS[0]), _LN_ENDS[1])
        stretch, one, two = np.exp((np.log(point[at.total_mass]) - ln_end) / 3), np.uint64(1), np.uint64(2)
        for n in range(len(phase)):
            place = self.roots[n] * stretch
            place = place if place < cells - 3.0 else cells - 3.0  # NaN too: no index is checked
            cell = np.uint64(np.int64(place))  # unsigned, or each access would test for a negative one
            x = place - np.int64(place)
            left, right = (1 - x) * (1 - x) / 2, x * x / 2
            middle = 1 - left - right
            phase[n] += left * phases[cell] + middle * phases[cell + one] + right * phases[cell + two]
            amplitude[n] *= left * amplitudes[cell] + middle * amplitudes[cell + one] + right * amplitudes[cell + two]


def _with_total_mass(points: Array, total_mass: Numeric) -> Array:
    scaled = points.copy()
    scaled[:, [at.chirp_mass, at.mass_1, at.mass_2, at.total_mass]] *= (total_mass / points[:, at.total_mass])[:, None]
    return scaled


def broad_points(least_ratio: float, most_tides: tuple[float, float]) -> Array:
    """Binaries of all kinds, and more of them with small spins and tides: Roberts' evenly spread sequence."""
    u = (0.5 + np.outer(1.1347241384015194 ** -np.arange(1, 6), np.arange(_BROAD_POINTS))) % 1
    spins = 0.99 * (2 * u[1:3] - 1) * np.abs(2 * u[1:3] - 1) ** 0.5
    sources = {"mass_1": 1.0, "mass_2": 1 - (1 - least_ratio) * u[0], "chi_1": spins[0], "chi_2": spins[1]}
    tides = {"lambda_1": most_tides[0] * u[3] ** 4, "lambda_2": most_tides[1] * u[4] ** 4}
    return to_points(sources | tides | UNPLACED)


def _at_knots(ratio: Array) -> Array:
    """From departures at the knots: δΨ, then a, then the shift in time that δΨ leaves out. One row for each."""
    # A phase's second differences are small where its first are not. Past the end they stay 0, so it runs straight on.
    # They are taken modulo π, since some models' amplitudes change sign.
    bends = np.unwrap(np.angle(ratio[:, 2:] * ratio[:, :-2] * ratio[:, 1:-1].conj() ** 2), period=np.pi)
    first = np.angle(ratio[:, :2] * ratio[:, :1].conj())
    steps = np.cumsum(np.hstack([first, bends * (np.abs(ratio[:, 2:]) > _SILENT)]), axis=1)
    phase = -np.cumsum(steps, axis=1) - np.angle(ratio[:, :1])
    line = phase @ _ONTO_LINE.T
    return np.hstack([phase - line @ _LINE, (ratio * np.exp(1j * phase)).real, line[:, 1:]])


@dataclass(frozen=True, eq=False)
class Fit:
    """The polynomials of one model, by least squares."""

    departure: Departure
    ln_end: Array  # (terms,)
    earlier: Array  # the weighted normal equations of all points so far: (terms; terms, and columns of `_at_knots`)
    coefficients: Array  # of the modes, and then of the shift in time: (terms, modes + 1)
    modes: Array

    @classmethod
    def to(cls, departure: Departure, points: Array) -> Self:
        """The first fit."""
        amplitude = np.abs(np.nan_to_num(departure(_ENDS / SOLAR_TIME, _with_total_mass(points, 1.0))))
        ln_ends = np.interp((amplitude / _ENDED).clip(0, 1).sum(1) - 0.5, np.arange(len(_ENDS)), np.log(_ENDS))
        ln_end, nothing = np.linalg.lstsq(_terms(points), ln_ends, rcond=1e-9)[0], np.zeros(1)
        return cls(departure, ln_end, nothing, nothing, nothing)._with(points, _BROAD_WEIGHT)

    def near(self, points: Array) -> Self:
        """The fit that holds best among these points."""
        return self._with(points[:: 1 + (len(points) - 1) // _NEAR_POINTS], _EARLIER_WEIGHT)

    def end(self, points: Array) -> Array:
        """The M f at which each signal ends."""
        return np.exp((_terms(points) @ self.ln_end).clip(*_LN_ENDS))

    def _with(self, points: Array, later_weight: float) -> Self:
        """Fit again, with more points. Those that fit badly lose weight, or a model's poles would spoil the rest."""
        points = _with_total_mass(points, self.end(points) / (_TRAINING_END * SOLAR_TIME))
        ratio = self.departure(_TRAINING_END * _KNOTS**3, points)
        is_sound = np.isfinite(ratio).all(1) & (np.abs(ratio[:, 0]) > _ENDED)
        terms, values = _terms(points[is_sound]), _at_knots(ratio[is_sound])
        both, weights = np.hstack([terms, values]), np.ones(len(terms))
        for _ in range(_ROBUST_ROUNDS):
            equations = self.earlier + (own := terms.T * weights @ both)
            ridge = 1e-13 * equations[0, 0] * np.eye(_SIZE)  # a model may not depend on every variable
            solution = np.linalg.solve(equations[:, :_SIZE] + ridge, equations[:, _SIZE:])
            misfits = (terms @ solution - values)[:, :-1] ** 2 @ np.tile(_POWER, 2)
            weights = 1 / (1 + misfits / (4 * np.median(misfits)))  # Cauchy's loss
        scale, coefficients, modes = np.sqrt(_POWER + 1e-5 * (_KNOTS < 1) + 1e-12), [], []
        for part, count in ((solution[:, :_COUNT], _PHASE_MODES), (solution[:, _COUNT:-1], _AMPLITUDE_MODES)):
            vectors = np.linalg.eigh((part * scale).T @ equations[:, :_SIZE] @ (part * scale))[1][:, -count:]
            coefficients.append(part * scale @ vectors)
            modes.append(vectors.T / scale)
        earlier, coefficients = self.earlier + later_weight * own, [*coefficients, solution[:, -1:]]
        return replace(self, earlier=earlier, coefficients=np.hstack(coefficients), modes=np.vstack(modes))

    def at(self, frequencies: Array, keeps_time: bool) -> Emulator:
        """With `keeps_time`, the model's shift in time takes the place of the least of the phase's modes."""
        coefficients, modes = np.vstack([self.coefficients.T[:-1], self.ln_end]).copy("C"), self.modes.copy()
        if keeps_time:
            coefficients[0], modes[0] = self.coefficients[:, -1], _LINE[1]
        splines = spline_filter1d(np.pad(modes, [(0, 0), (_FIRST, 0)], "edge"), 2, mode="nearest")
        splines[_PHASE_MODES:, -3:] = 0  # so that every signal ends
        return Emulator(np.cbrt(frequencies * SOLAR_TIME) / _STEP, coefficients, splines, np.empty((3, _SIZE)))
