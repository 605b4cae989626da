"""The overlap of circular templates with one signal, and its derivatives, in compiled code.

    z = Σ_n d_n a_n exp(−i (Ψ_n − Ψ_n^signal)) / √(Σ_n w_n a_n² / SNR²)

where w_n is a plain inspiral's SNR² at node n (see `band`), and a_n the template's amplitude over that inspiral's. d_n
is w_n times the signal's own a_n, with noise. This is the sum of `likelihood.kernel` for a known direction, in which a
network is one detector. It is written again because Newton's method needs each node's term. That kernel keeps none, and
takes a quarter less time for each node.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.bias.band import Band, Signals
from tidings.jit import formula, subroutine
from tidings.likelihood.kernel import cos_sin
from tidings.waveforms import binary
from tidings.waveforms.parameters import NAMES, at, set_masses, set_spins, set_tides
from tidings.waveforms.waveform import WaveformAtNodes, fill, set_guide

# The coordinates y of a template, in the order in which they are freed: a `size` frees that many. With Λ1's share of Λ̃
# for a coordinate, the bounds on Λ1 and Λ2 make a box.
CHIRP_MASS, CHI_1, CHI_2, TIME, ETA, LAMBDA_TILDE, SHARE = _COORDINATES = range(7)
SIZE = len(_COORDINATES)
# Rows of Overlap.data: the signal's phase, 1 / the inspiral's amplitude, w, the signal's SNR², d without noise, d, the
# weights of a least-squares fit, and zeros.
SIGNAL, PER_AMPLITUDE, WEIGHT, POWER, CLEAN, REAL, IMAGINARY, WINDOW, ZERO = _DATA = range(9)
# Rows of Overlap.work: the template's phase less the signal's, the height's derivatives in each node's phase and in its
# ln amplitude, and the amplitude at which slopes are taken.
MISFIT, CURVATURE, PULL, AMPLITUDE_PULL, AMPLITUDE = _WORK = range(5)
HESSIAN, FISHER, FACTOR = _MATRICES = range(3)
GRADIENT, STEP, CLIMBER, SPIN_CENTRE, LOW, HIGH, TRIAL, MASS_PULL, MEAN = _VECTORS = range(9)
# With amplitude, distance (in a Euclidean volume) and phase integrated out, L ∝ exp(z² / 2) / z⁵ at a matched SNR z.
_SNR_POWER = 5.0


class EosTables(NamedTuple):
    """An equation of state and a mass prior, on an even grid of detector-frame masses."""

    lightest: float
    heaviest: float
    ln_prior: Array
    lambda_1: Array
    lambda_2: Array


FREE_TIDES = EosTables(0.0, np.inf, np.empty(0), np.empty(0), np.empty(0))  # Λ̃ and the share are coordinates


class Overlap(NamedTuple):
    """One signal, and room to work. Arrays are stacked, since each call of a subroutine copies every field."""

    waveform: WaveformAtNodes
    lambda_max: float
    has_black_hole: bool
    spin_precision: float  # 1 / width² of the Gaussian prior; infinite for fixed spins
    distance_is_known: bool
    amplitude_steers: bool  # in Newton's steps, besides the phase
    point: Array  # the template in hand
    data: Array  # (rows, nodes)
    work: Array
    slopes: Array  # (2 SIZE, nodes), of the phase and then of ln amplitude
    matrices: Array  # (rows, SIZE, SIZE)
    vectors: Array  # (rows, SIZE)


def new_overlap(band: Band, count: int, spin_width: float, lambda_max: float, distance_is_known: bool) -> Overlap:
    """On the band's first `count` nodes, with no signal yet."""
    vectors, matrices = np.zeros((len(_VECTORS), SIZE)), np.empty((len(_MATRICES), SIZE, SIZE))
    bounds = {CHIRP_MASS: (0.1, np.inf), ETA: (0.02, 0.25), LAMBDA_TILDE: (0, lambda_max), SHARE: (0, 1)}
    vectors[[LOW, HIGH]] = np.transpose([bounds.get(i, (-1, 1)) for i in range(SIZE)])
    data, work, slopes = (np.zeros((rows, count)) for rows in (len(_DATA), len(_WORK), 2 * SIZE))
    priors = float(lambda_max), band.waveform.has_black_hole, float(spin_width**-2 if spin_width else np.inf)
    waveform = band.waveform.at(band.frequencies[:count])
    steers = distance_is_known and bool(waveform.departure)  # a forecast sums over η, and needs no exact peak
    return Overlap(
        waveform, *priors, distance_is_known, steers, np.zeros(len(NAMES)), data, work, slopes, matrices, vectors
    )


def data_rows(signals: Signals) -> Array:
    """The rows of Overlap.data up to REAL, for signals in no noise: shape (sources, rows, nodes)."""
    clean = signals.weights * signals.amplitude
    return np.stack([signals.phase, 1 / signals.inspiral, signals.weights, signals.power, clean, clean], axis=1)


@formula
def copy(source: Array, target: Array) -> None:
    for i in range(SIZE):
        target[i] = source[i]


@formula
def snr_squared(fit: Overlap) -> float:
    total = 0.0
    for n in range(fit.data.shape[1]):
        total += fit.data[POWER, n]
    return total


@formula
def free_tides(
    lambda_tilde: float, share: float, q: float, lambda_max: float, has_black_hole: bool
) -> tuple[float, float]:
    if has_black_hole:
        return 0.0, min(lambda_tilde / binary.tilde_weights(q)[1], lambda_max)
    # Near equal masses the share moves Λ̃'s peak by under 1, yet as √(1 − 4η), on which Newton's method stalls.
    share = 0.5 + (share - 0.5) * min(1.0, 10 * (1 - q))
    return binary.split_tides(lambda_tilde, share, q, lambda_max, lambda_max)[:2]


@formula
def is_jump(one: Numeric, other: Numeric) -> Numeric:
    """Whether Λ at neighbouring masses of a table differs by more than a smooth curve or a natural collapse gives."""
    return np.abs(one - other) > 20 + 0.05 * np.abs(one + other)


@formula
def _look_up(eos: EosTables, table: Array, mass: float) -> float:
    place = min(max((mass - eos.lightest) / (eos.heaviest - eos.lightest), 0.0), 1.0) * (len(table) - 1)
    cell = min(max(int(place), 0), len(table) - 2)
    share = np.rint(place - cell) if is_jump(table[cell], table[cell + 1]) else place - cell  # no stars lie in between
    return table[cell] + share * (table[cell + 1] - table[cell])


@subroutine
def template(fit: Overlap, eos: EosTables, y: Array, misfit: Array) -> float:
    """Fills in the waveform at y, and its phase less the signal's.

    Returns ln of the mass prior, as a density in chirp mass and (m1 − m2) / M.
    """
    point, waveform, q, ln_prior = fit.point, fit.waveform, binary.mass_ratio(y[ETA]), 0.0
    set_masses(point, y[CHIRP_MASS], q)
    set_spins(point, y[CHI_1], y[CHI_2])
    if len(eos.ln_prior):
        mass_1, mass_2 = point[at.mass_1], point[at.mass_2]
        tides = _look_up(eos, eos.lambda_1, mass_1), _look_up(eos, eos.lambda_2, mass_2)
        ln_prior = _look_up(eos, eos.ln_prior, mass_1) + _look_up(eos, eos.ln_prior, mass_2)
        ln_prior += np.log(point[at.total_mass] ** 2 / y[CHIRP_MASS])
    else:
        tides = free_tides(y[LAMBDA_TILDE], y[SHARE], q, fit.lambda_max, fit.has_black_hole)
    set_tides(point, tides[0], tides[1])
    set_guide(waveform, point)
    fill(waveform, point)
    delay = 2 * np.pi * y[TIME]
    for n in range(len(misfit)):
        misfit[n] = waveform.phase[n] - fit.data[SIGNAL, n] + delay * waveform.frequencies[n]
    return ln_prior


@formula
def spin_precision(fit: Overlap, i: int) -> float:
    return fit.spin_precision if i in (CHI_1, CHI_2) and fit.spin_precision < np.inf else 0.0


@formula
def spin_penalty(fit: Overlap, y: Array) -> float:
    centre = fit.vectors[SPIN_CENTRE]
    return spin_precision(fit, CHI_1) * ((y[CHI_1] - centre[CHI_1]) ** 2 + (y[CHI_2] - centre[CHI_2]) ** 2) / 2


@formula
def _correlate(fit: Overlap, real: Array, imaginary: Array) -> tuple[float, float, float]:
    """For the template in hand: the sum in z, whose terms are left in `work`, and the template's own SNR²."""
    data, work, x, y, norm = fit.data, fit.work, 0.0, 0.0, 0.0
    for n in range(data.shape[1]):
        c, s = cos_sin(work[MISFIT, n] / (2 * np.pi))
        a = fit.waveform.amplitude[n] * data[PER_AMPLITUDE, n]
        along, across = a * (real[n] * c + imaginary[n] * s), a * (imaginary[n] * c - real[n] * s)
        work[CURVATURE, n], work[PULL, n] = along, across
        x, y, norm = x + along, y + across, norm + data[WEIGHT, n] * a * a
    return x, y, norm


@subroutine
def height_at(fit: Overlap, eos: EosTables, y: Array, unwrapped: bool) -> float:
    """ln of likelihood times prior. Leaves each node's misfit, curvature and pull in `work`.

    `unwrapped` takes the squared misfit within the window in place of its cosine. That has one peak, to start from.
    """
    data, work, count = fit.data, fit.work, fit.data.shape[1]
    height = template(fit, eos, y, work[MISFIT]) - spin_penalty(fit, y)
    if unwrapped:
        mean = total = 0.0
        for n in range(count):
            mean, total = mean + data[WINDOW, n] * work[MISFIT, n], total + data[WINDOW, n]
        for n in range(count):
            misfit = work[MISFIT, n] - mean / total
            work[MISFIT, n], work[CURVATURE, n], work[PULL, n] = misfit, data[WINDOW, n], -data[WINDOW, n] * misfit
            height, work[AMPLITUDE_PULL, n] = height - data[WINDOW, n] * misfit * misfit / 2, 0.0
        return height
    real, imaginary, norm = _correlate(fit, data[REAL], data[IMAGINARY])
    squared = (real * real + imaginary * imaginary) / norm  # the matched SNR²
    if fit.distance_is_known:
        overlap = np.sqrt(squared * snr_squared(fit))
        height, scale = height + overlap, overlap / (squared * norm)
    else:
        squared = max(squared, 2 * _SNR_POWER)
        height, scale = height + (squared - _SNR_POWER * np.log(squared)) / 2, (1 - _SNR_POWER / squared) / norm
    c, s = scale * real, scale * imaginary
    for n in range(count):
        along, across = work[CURVATURE, n], work[PULL, n]
        work[CURVATURE, n], work[PULL, n] = along * c + across * s, across * c - along * s
    for n in range(count * fit.amplitude_steers):
        a = fit.waveform.amplitude[n] * data[PER_AMPLITUDE, n]
        work[AMPLITUDE_PULL, n] = work[CURVATURE, n] - scale * squared * data[WEIGHT, n] * a * a
    return height


@subroutine
def matched_snr_squared(fit: Overlap, eos: EosTables, y: Array, real: Array, imaginary: Array) -> float:
    """Of the template y, in the data with these parts."""
    template(fit, eos, y, fit.work[MISFIT])
    along, across, norm = _correlate(fit, real, imaginary)
    return (along * along + across * across) / norm


@formula
def lost_overlap(fit: Overlap, eos: EosTables, y: Array) -> float:
    """By how much the template's overlap with the signal alone falls short of SNR²."""
    total = snr_squared(fit)
    return max(0.0, total - np.sqrt(total * matched_snr_squared(fit, eos, y, fit.data[CLEAN], fit.data[ZERO])))
