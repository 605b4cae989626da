"""From the data to a small likelihood that holds around the peak."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.errors import CheckError
from tidings.likelihood.binning import Quadrature
from tidings.likelihood.search import search
from tidings.samplers.prior import Prior
from tidings.samplers.space import RUGGED_WINDOW, WINDOW, Peak, Space
from tidings.samplers.walk import anneal
from tidings.waveforms import parameters as at
from tidings.waveforms.binary import isco_frequency
from tidings.waveforms.taylorf2 import TaylorF2

FINE_BANDS = 512
PILOT_BANDS = 64
TOLERANCE = 1e-3  # in ln L, aimed at when nodes are placed
MIN_LN_LIKELIHOOD = 25.0  # below this, noise peaks outside the window would matter
_WARM = 0.3  # inverse temperature of the points at which nodes are placed: wider than the posterior
_COLD = 32  # points of the posterior itself, which end the cloud
_MEND = "Check trigger_time and chirp_mass, or raise chirp_mass_tolerance."
log = logging.getLogger("tidings")


@dataclass(frozen=True)
class Focus:
    """The likelihood near its peak."""

    fine: Quadrature  # stands in for the data: it holds far beyond the posterior
    rule: Quadrature  # what the sampler uses
    peak: Peak
    window: float = WINDOW
    tolerance: float = TOLERANCE
    is_rugged: bool = False

    @property
    def posterior(self) -> Array:
        """A few points of the posterior, as first located."""
        return self.peak.cloud[-_COLD:]

    @classmethod
    def on(cls, fine: Quadrature, best: Array, cloud: Array, window: float, tolerance: float, is_rugged: bool) -> Self:
        rule = fine.about(best).economize(cloud, tolerance)
        return cls(fine, rule, Peak.at(best, cloud, rule), window, tolerance, is_rugged)

    def space(self, prior: Prior) -> Space:
        return Space(prior, self.rule, self.peak, self.window, self.is_rugged)


def _pilot(
    fine: Quadrature, prior: Prior, peak: Peak, rng: np.random.Generator, is_rugged: bool = False
) -> tuple[Array, Array]:
    """Anneal in a generous window, and move it until it holds the peak. Returns the best point and a warm cloud."""
    rule, window = fine.compress(fine.edges(PILOT_BANDS)), RUGGED_WINDOW if is_rugged else 2 * WINDOW
    for _ in range(4):
        space = Space(prior, rule, peak, window, is_rugged)
        warm, cold = anneal(space, 200 + 40 * len(space.free), rng, (_WARM, 1.0))
        # A sampler must reach the best point, so of several peaks only one that carries weight may give it.
        heights = space.heights(cold)
        weighty = cold[heights > heights.max() - 3] if is_rugged else cold
        best = space.points(weighty.x[[np.argmax(weighty.ln_likelihood)]])[0]
        if cold.ln_likelihood.max() < MIN_LN_LIKELIHOOD:
            raise CheckError(
                f"Found no signal: the best template has ln L = {cold.ln_likelihood.max():.1f}, and "
                f"{MIN_LN_LIKELIHOOD:g} (an SNR near 7.5) is needed. {_MEND}"
            )
        if not space.railing(cold.x):
            # At a low SNR the warm walkers have left the peak; those would only waste nodes.
            near = warm.x[warm.ln_likelihood > max(cold.ln_likelihood.max() - 30, 0.5 * cold.ln_likelihood.max())]
            return best, space.points(np.vstack([near[:128], cold.x[:_COLD]]))
        peak, window = Peak.at(best, peak.cloud, rule), 1.5 * window
        rule = fine.about(best).compress(fine.edges(PILOT_BANDS))
    raise CheckError(f"The peak of the likelihood keeps leaving the window, in {space.railing(cold.x)[0]}. {_MEND}")


def excess_chi_squared(fine: Quadrature, best: Array, bands: int = 12) -> tuple[float, float]:
    """By how much a template's χ² (Allen's) passes what noise can give, and its matched SNR²."""
    cumulative = np.maximum.accumulate(
        np.cumsum(Peak.at(best, best[None], fine).snr ** 2 / fine.nodes.norms @ fine.power)
    )
    inner = np.interp(np.arange(1, bands) / bands, cumulative / cumulative[-1], fine.frequencies)
    edges = [0.0, *inner, np.inf]
    overlaps, norms = np.array([fine.between(*edges[i : i + 2]).inner_products(best[None]) for i in range(bands)]).T[0]
    snr_squared = abs(overlaps.sum()) ** 2 / norms.real.sum()
    chi_squared = np.sum(np.abs(overlaps) ** 2 / norms.real) - snr_squared
    return chi_squared - 2 * bands - 5 * np.sqrt(4 * bands), snr_squared


def _is_rugged(fine: Quadrature, best: Array, is_eccentric: bool) -> bool:
    """Whether the best template follows only a share p of the signal's power, which makes χ² / SNR² = (1 − p) / p.

    Below 80 % it may be a side lobe or a glitch, and is refused. A signal known to be eccentric may go down to half.
    """
    excess, snr_squared = excess_chi_squared(fine, best)
    if excess > (1.0 if is_eccentric else 0.25) * snr_squared:
        raise CheckError(
            f"The best template (chirp mass {best[at.CHIRP_MASS]:.4f} M☉, SNR {snr_squared**0.5:.1f}) matches "
            f"only part of the band (χ² too high by {excess:.0f}): it is a side lobe or a glitch, "
            f"the prior excludes the source, or the signal is too eccentric for a circular template. {_MEND}"
        )
    return bool(excess > 0)


def locate(
    data: Data,
    model: TaylorF2,
    prior: Prior,
    chirp_mass: float,
    tolerance: float,
    truth: Mapping[str, float],
    seed: int,
) -> tuple[Data, Quadrature, Focus]:
    """Find the peak. Returns the data within the final band, their full-grid rule, and the focus.

    Real data have no `truth`, and their band ends at the ISCO of what is found.
    """
    rng = np.random.default_rng([seed, 0])
    grid = Quadrature.full_grid(data, model)
    peak = search(grid, prior, chirp_mass, tolerance, rng)
    grid = grid.heterodyne(at.coefficients_of(model, peak.point), np.full(len(peak.snr), peak.arrival))
    fine = grid.compress(grid.edges(FINE_BANDS))
    is_eccentric, is_rugged = truth.get("eccentricity", 0) > 0, False
    try:
        best, cloud = _pilot(fine, prior, peak, rng)
    except CheckError:
        if not is_eccentric:
            raise
        (best, cloud), is_rugged = _pilot(fine, prior, peak, rng, True), True  # too faint for χ² to show it

    isco = isco_frequency(np.median(cloud[:, at.TOTAL_MASS]))
    if not truth and isco < data.frequencies[-1]:
        data = data.up_to(isco)
        grid = grid.between(0, data.frequencies[-1] + 0.5 / data.duration)
        fine = grid.compress(grid.edges(FINE_BANDS))
    if _is_rugged(fine, best, is_eccentric) and not is_rugged:
        (best, cloud), is_rugged = _pilot(fine.about(best), prior, Peak.at(best, cloud, fine), rng, True), True
    focus = Focus.on(fine, best, cloud, RUGGED_WINDOW if is_rugged else WINDOW, TOLERANCE, is_rugged)
    log.info(
        "Found the signal: chirp mass %.5f M☉, SNR %.1f, band %g to %.0f Hz, %d nodes",
        best[at.CHIRP_MASS], np.linalg.norm(focus.peak.snr), data.frequencies[0], data.frequencies[-1],
        len(focus.rule.frequencies),
    )  # fmt: skip
    return data, grid, focus
