"""The peak of the likelihood under any prior, for runs, for each model's exact evidence and for the studies.

Walkers are annealed in a generous window about a starting template. The window moves and grows until it holds them.
If it never does, or χ² shows part of the signal out of phase, the likelihood is rugged, and is searched again as such.
An emulator is fitted to the prior in the window, and then to the walkers. If it was far off, they are annealed again.
Only the data decide. Annealing takes any prior, and noise; `bias.survey` says why biases and forecasts do without it.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.errors import CheckError
from tidings.likelihood.binning import Peak, SummaryData
from tidings.likelihood.consistency import excess_chi_squared
from tidings.samplers.annealing import anneal, gather
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space, Walkers
from tidings.samplers.window import RUGGED_WINDOW, WINDOW

PILOT_BANDS = 64  # enough for a window that has grown
_ATTEMPTS = 4
_WEIGHTY = 3.0  # in ln of the posterior, below the highest walker
# The scatter of an emulator's ln L about the model's, below which it needs no new fit, and the peak no new search.
_FITTED, _SETTLED = 0.05, 1.0
_COMPARED = 48  # walkers
_FEW_BANDS = 8  # where only the prior is needed


class Annealed(NamedTuple):
    fine: SummaryData  # with its emulator, if any, fitted to the walkers
    space: Space
    populations: list[Walkers]  # one for each inverse temperature
    best: Array  # the point of greatest likelihood among the coldest
    railing: list[str]  # the coordinates in which those are still at the window's edge
    is_faint: bool


def _anneal_in_windows(
    fine: SummaryData,
    prior: Prior,
    start: Peak,
    walkers: int,
    rng: np.random.Generator,
    betas: tuple[float, ...],
    first_bands: int,
    floor: float,
) -> Annealed:
    def follow(peak: Peak, window: float, is_rugged: bool, bands: int = PILOT_BANDS) -> Annealed:
        for _ in range(_ATTEMPTS):
            space = Space(prior, fine.rebin(bands, peak), peak, window, is_rugged)
            *_, cold = populations = anneal(space, walkers, rng, betas)
            if space.railing(cold.x):
                populations[-1] = cold = gather(space, cold, rng, betas[-1])
            # A sampler must reach the best point, so of several peaks only one that carries weight may give it.
            heights = space.heights(cold)
            weighty = cold[heights > heights.max() - _WEIGHTY]
            best = space.points(weighty.x[[np.argmax(weighty.ln_likelihood)]])[0]
            found = Annealed(fine, space, populations, best, space.railing(cold.x), cold.ln_likelihood.max() < floor)
            if found.is_faint or not found.railing:
                break
            peak, window, bands = fine.peak_at(best, peak.cloud), 2 * window, PILOT_BANDS
        return found

    try:
        found = follow(start, 2 * WINDOW, False, first_bands)
    except CheckError:  # the window has grown so far that too few draws fall within the prior
        found = None
    if found is None or found.is_faint or found.railing:
        return follow(start, RUGGED_WINDOW, True)
    if excess_chi_squared(fine, found.best)[0] > 0:
        return follow(fine.peak_at(found.best, start.cloud), max(found.space.window, RUGGED_WINDOW), True)
    return found


def find_peak(
    fine: SummaryData,
    prior: Prior,
    start: Peak,
    walkers: int,
    rng: np.random.Generator,
    betas: tuple[float, ...] = (1.0,),
    first_bands: int = PILOT_BANDS,
    floor: float = -np.inf,
) -> Annealed:
    """Anneal to the inverse temperatures `betas`. A peak whose ln L is below `floor` is faint, and is not followed."""
    if not fine.waveform.is_emulated:
        return _anneal_in_windows(fine, prior, start, walkers, rng, betas, first_bands, floor)
    waveform = fine.waveform.timed() if "time" in prior.fixed else fine.waveform
    with suppress(CheckError):  # the annealing says so, if the prior has no room
        evenly = Space(prior, fine.rebin(_FEW_BANDS, start), start, 2 * WINDOW, is_rugged=True)
        waveform = waveform.near(evenly.points(evenly.draw_prior(walkers, rng)[0].x))
    for _ in range(_ATTEMPTS):
        found = _anneal_in_windows(fine.with_waveform(waveform), prior, start, walkers, rng, betas, first_bands, floor)
        if found.is_faint:
            break
        points = found.space.points(np.vstack([population.x for population in found.populations]))
        start, cold = fine.peak_at(found.best, start.cloud), points[-_COMPARED:]
        pilot = found.fine.rebin(PILOT_BANDS, start)
        scatter = np.std(pilot.exact.ln_likelihood(pilot.to_model_time(cold)) - pilot.ln_likelihood(cold))
        if scatter > _FITTED:
            found = found._replace(fine=fine.with_waveform(waveform := waveform.near(points)))
        if scatter < _SETTLED:
            break
    return found
