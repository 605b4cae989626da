"""One signal under many models, in compiled code."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias import landscape as at
from tidings.bias.landscape import ETA, SIZE, Landscape, Stars, copy
from tidings.bias.survey import HEIGHT, ascend, clear, survey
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
_STARTS = 8  # mass ratios from which a model is surveyed if its Λ jumps, since no climb crosses a jump


class Models(NamedTuple):
    """Tables on an even grid of masses. A family with twin stars has a model for each pair of its layers."""

    ln_prior: Array
    tides: Array  # (models, the two stars, masses)
    family: Array  # the index of each model's
    has_jumps: Array
    peaks: Array  # room to work


def tabulate(families: Sequence[Family], mass: Distribution) -> Models:
    masses, tides, owners = np.linspace(mass.low, mass.high, _MASSES), [], []
    for index, family in enumerate(families):
        family.require_tides(masses, "The mass distribution")
        layers = len(family.layers.ln_deformability)
        curves = [family.deformability(masses, (layer + 0.5) / layers) for layer in range(layers)]
        tides += list(itertools.product(curves, curves))
        owners += [index] * layers**2
    table = np.array(tides)
    has_jumps = np.any(at.is_jump(table[..., 1:], table[..., :-1]), axis=(1, 2))
    has_jumps |= [len(families[index].branches) > 1 for index in owners]
    peaks = np.zeros((len(tides), _PEAKS, SIZE + 1))
    return Models(ln_density(mass, masses), table, np.array(owners), has_jumps, peaks)


@formula
def _hand_over(land: Landscape, stars: Stars, theirs: Array, ours: Array) -> None:
    """Climbs from the peaks of a similar model."""
    y = land.vectors[at.CLIMBER]
    for peak in theirs:
        if peak[HEIGHT] > theirs[0, HEIGHT] - DEPTH - 0.03 * abs(theirs[0, HEIGHT]):
            copy(peak, y)
            ascend(land, stars, y, ETA + 1, _TOLERANCE, ours)


@kernel
def _ln_evidences(
    land: Landscape,
    models: Models,
    grid: Lattice,
    start: Array,
    masses: Array,
    order: Array,
    surveyed: Array,
    out: Array,
) -> float:
    """Only some models are `surveyed`. Peaks are handed up their `order`, and down again."""
    low, high, true_eta, loudest = land.vectors[at.LOW], land.vectors[at.HIGH], start[ETA], 0.0
    for turn in range(2 * len(order)):
        place, rising = min(turn, 2 * len(order) - 1 - turn), turn < len(order)
        model, neighbour = order[place], place - 1 if rising else place + 1
        stars = Stars(masses[0], masses[1], models.ln_prior, models.tides[model, 0], models.tides[model, 1])
        peaks, has_jumps = models.peaks[model], models.has_jumps[model]
        if turn == 0:  # At equal masses the slope in η is infinite, unless the two stars are alike.
            low[ETA], high[ETA] = (1 - widest_asymmetry(stars, start[at.CHIRP_MASS]) ** 2) / 4, 0.25 - 1e-6
        if rising:
            clear(peaks)
        if 0 <= neighbour < len(order):
            _hand_over(land, stars, models.peaks[order[neighbour]], peaks)
        if rising:
            for attempt in range(1 + _STARTS if has_jumps else int(surveyed[place])):
                eta = 0.25 - (0.25 - low[ETA]) * ((attempt - 0.5) / _STARTS) ** 2 if attempt else true_eta
                start[ETA] = min(max(eta, low[ETA]), high[ETA])
                survey(land, stars, start, ETA + 1, _TOLERANCE, peaks)
        else:
            out[model] = integrate(land, stars, grid, peaks, 8.0 if has_jumps else 1.0)
            loudest = max(loudest, at.matched_snr_squared(land, stars, peaks[0]))
    return loudest


def ln_evidences(land: Landscape, models: Models, grid: Lattice, truth: Array, masses: Array) -> tuple[Array, float]:
    """Each family's ln Z, and the best template's matched SNR². The tables span the detector-frame `masses`."""
    q = binary.mass_ratio(truth[ETA])
    places = np.interp(binary.component_masses(truth[at.CHIRP_MASS], q), masses, [0, _MASSES - 1]).astype(int)
    lambda_tilde = models.tides[:, [0, 1], places] @ binary.tilde_weights(q)
    order, out = np.argsort(lambda_tilde), np.empty(len(lambda_tilde))
    alike = _ALIKE * min(1.0, _LOUD / np.sqrt(land.data[at.POWER].sum()))
    surveyed = np.diff((lambda_tilde[order] - lambda_tilde.min()) // alike, prepend=-1) > 0
    start = truth.copy()
    start[[at.CHI_1, at.CHI_2]] = 0.0
    loudest = _ln_evidences(land, models, grid, start, masses, order, surveyed, out)
    counts = np.bincount(models.family)
    return np.logaddexp.reduceat(out, counts.cumsum() - counts) - np.log(counts), loudest
