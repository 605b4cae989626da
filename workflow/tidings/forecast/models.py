"""One signal under many models, in compiled code.

Models with a like Λ̃ have like peaks. So they are taken in the order of Λ̃, a few are surveyed (`bias.survey`), and
each hands its peaks to its neighbours as starts.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias import overlap as ov
from tidings.bias.overlap import ETA, SIZE, EosTables, Overlap, copy
from tidings.bias.survey import CONTENDER, HEIGHT, ascend, clear, survey
from tidings.eos.family import Family
from tidings.forecast.distributions import ln_density
from tidings.forecast.laplace import DEPTH, Lattice, integrate, widest_asymmetry
from tidings.forecast.settings import Distribution
from tidings.jit import formula, kernel
from tidings.waveforms import binary

_MASSES = 4096  # in a table
_PEAKS = 6  # kept for each model
_TOLERANCE = 0.05  # of a peak's height
_ALIKE = 300.0  # in Λ̃; of models this close, one is surveyed
_LOUD = 30.0  # the SNR from which they must be ever closer
_FINER = 8.0  # times the lattice's rows, for a model whose Λ jumps
_STARTS = 8  # mass ratios from which a model is surveyed if its Λ jumps, since no climb crosses a jump


class Models(NamedTuple):
    """Tables on an even grid of masses. A family with twin stars has a model for each pair of its layers."""

    ln_prior: Array
    tides: Array  # (models, the two stars, masses)
    family: Array  # the index of each model's
    has_jumps: Array
    peaks: Array  # room to work


def tabulate(families: Sequence[Family], mass: Distribution, has_black_hole: bool) -> Models:
    masses, tides, owners = np.linspace(mass.low, mass.high, _MASSES), [], []
    for index, family in enumerate(families):
        family.require_tides(masses, "The mass distribution")
        layers = len(family.layers.ln_deformability)
        curves = [family.deformability(masses, (layer + 0.5) / layers) for layer in range(layers)]
        tides += list(itertools.product(curves, curves))
        owners += [index] * layers**2
    table = np.array(tides) * [[not has_black_hole], [1]]
    has_jumps = np.any(ov.is_jump(table[..., 1:], table[..., :-1]), axis=(1, 2))
    has_jumps |= [len(families[index].branches) > 1 for index in owners]
    peaks = np.zeros((len(tides), _PEAKS, SIZE + 1))
    return Models(ln_density(mass, masses), table, np.array(owners), has_jumps, peaks)


@formula
def _hand_over(fit: Overlap, eos: EosTables, theirs: Array, ours: Array) -> None:
    """Climbs from the peaks of a similar model."""
    y = fit.vectors[ov.CLIMBER]
    for peak in theirs:
        if peak[HEIGHT] > theirs[0, HEIGHT] - DEPTH - CONTENDER * abs(theirs[0, HEIGHT]):
            copy(peak, y)
            ascend(fit, eos, y, ETA + 1, _TOLERANCE, ours)


@kernel
def _ln_evidences(
    fit: Overlap,
    models: Models,
    grid: Lattice,
    start: Array,
    masses: Array,
    order: Array,
    surveyed: Array,
    out: Array,
) -> float:
    """Only some models are `surveyed`. Peaks are handed up their `order`, and down again."""
    low, high, true_eta, loudest = fit.vectors[ov.LOW], fit.vectors[ov.HIGH], start[ETA], 0.0
    real, imaginary = fit.data[ov.REAL], fit.data[ov.IMAGINARY]
    for turn in range(2 * len(order)):
        place, rising = min(turn, 2 * len(order) - 1 - turn), turn < len(order)
        model, neighbour = order[place], place - 1 if rising else place + 1
        eos = EosTables(masses[0], masses[1], models.ln_prior, models.tides[model, 0], models.tides[model, 1])
        peaks, has_jumps = models.peaks[model], models.has_jumps[model]
        if turn == 0:  # At equal masses the slope in η is infinite, unless the two stars are alike.
            low[ETA], high[ETA] = (1 - widest_asymmetry(eos, start[ov.CHIRP_MASS]) ** 2) / 4, 0.25 - 1e-6
        if rising:
            clear(peaks)
        if 0 <= neighbour < len(order):
            _hand_over(fit, eos, models.peaks[order[neighbour]], peaks)
        if rising:
            for attempt in range(1 + _STARTS if has_jumps else int(surveyed[place])):
                eta = 0.25 - (0.25 - low[ETA]) * ((attempt - 0.5) / _STARTS) ** 2 if attempt else true_eta
                start[ETA] = min(max(eta, low[ETA]), high[ETA])
                survey(fit, eos, start, ETA + 1, _TOLERANCE, peaks)
        else:
            out[model] = integrate(fit, eos, grid, peaks, _FINER if has_jumps else 1.0)
            loudest = max(loudest, ov.matched_snr_squared(fit, eos, peaks[0], real, imaginary))
    return loudest


def ln_evidences(fit: Overlap, models: Models, grid: Lattice, truth: Array, masses: Array) -> tuple[Array, float]:
    """Each family's ln Z, and the best template's matched SNR². The tables span the detector-frame `masses`."""
    q = binary.mass_ratio(truth[ETA])
    places = np.interp(binary.component_masses(truth[ov.CHIRP_MASS], q), masses, [0, _MASSES - 1]).astype(int)
    lambda_tilde = models.tides[:, [0, 1], places] @ binary.tilde_weights(q)
    order, out = np.argsort(lambda_tilde), np.empty(len(lambda_tilde))
    alike = _ALIKE * min(1.0, _LOUD / np.sqrt(fit.data[ov.POWER].sum()))
    surveyed = np.diff((lambda_tilde[order] - lambda_tilde.min()) // alike, prepend=-1) > 0
    start = truth.copy()
    start[[ov.CHI_1, ov.CHI_2]] = 0.0
    loudest = _ln_evidences(fit, models, grid, start, masses, order, surveyed, out)
    counts = np.bincount(models.family)
    return np.logaddexp.reduceat(out, counts.cumsum() - counts) - np.log(counts), loudest
