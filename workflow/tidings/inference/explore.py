"""Run a compiled sampler, check what it returns, and mend what can be mended.

A sampler works in a window and on few nodes, and either may prove too small. Its samples show that: they come near the
window's edge, or their ln L differs from the full grid's. It then runs again, with what was too small doubled.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tidings.arrays import Array
from tidings.errors import CheckError
from tidings.inference.locate import LocalLikelihood
from tidings.likelihood.bands import ORDER
from tidings.likelihood.binning import SummaryData
from tidings.progress import log
from tidings.samplers.checkpoints import Checkpoint, Draws, Sampler, run_in_chunks
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space

MAX_LN_LIKELIHOOD_ERROR = 0.01  # moves no probability by more than 1 %
MAX_SHORTFALL = 5.0  # in ln L, of the best sample below the peak; thousands of samples come nearer
ATTEMPTS = 4
_LOWEST, _SCREENED, _TESTED = 100, 4000, 24  # samples; see `_likelihood_error`


@dataclass(frozen=True)
class Exploration:
    points: Array
    draws: Draws
    local: LocalLikelihood  # as mended
    checks: dict[str, float]


def _likelihood_error(grid: SummaryData, fine: SummaryData, points: Array, used: Array) -> tuple[float, float, Array]:
    """The worst error of the sampler's ln L, and of the fine bins', against the full grid; and the tested points.

    The full grid is slow. So the fine bins screen many samples, the lowest among them, and the grid tests the worst
    of those and as many others.
    """
    rows = np.unique(np.concatenate([np.argsort(used)[:_LOWEST], np.linspace(0, len(used) - 1, _SCREENED).astype(int)]))
    screened = fine.ln_likelihood(points[rows])
    worst = np.argsort(-np.abs(screened - used[rows]))[:_TESTED]
    tested = np.concatenate([worst, np.linspace(0, len(rows) - 1, _TESTED).astype(int)])
    exact = grid.ln_likelihood(points[rows[tested]])
    return np.abs(exact - used[rows[tested]]).max(), np.abs(exact - screened[tested]).max(), points[rows[tested]]


def explore(
    grid: SummaryData,
    local: LocalLikelihood,
    prior: Prior,
    make_sampler: Callable[[Space], Sampler],
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> Exploration:
    """Posterior samples that pass the checks, or a `CheckError` that says which they keep failing."""
    for attempt in range(1, ATTEMPTS + 1):
        space = local.space(prior)
        stored = checkpoint and replace(checkpoint, path=checkpoint.path.with_suffix(f".{attempt}.npz"))
        draws = run_in_chunks(make_sampler(space), (seed, attempt), stored)
        points, ln_likelihood = space.points(draws.walkers.x), draws.walkers.ln_likelihood
        error, fine_error, hardest = _likelihood_error(grid, local.fine, points, ln_likelihood)
        shortfall = local.coarse.ln_likelihood(local.peak.point[None])[0] - ln_likelihood.max()

        best = points[np.argmax(ln_likelihood)] if shortfall < 0 else local.peak.point
        peak, faults = local.fine.peak_at(best, np.vstack([hardest, local.peak.cloud])), []
        if railing := space.railing(draws.walkers.x):
            faults.append(f"the posterior reaches the edge of its window in {' and '.join(railing)}")
            local = replace(local, window=2 * local.window)
        if error > MAX_LN_LIKELIHOOD_ERROR:
            faults.append(f"ln L is off the full grid's by {error:.3g}")
            local = replace(local, tolerance=local.tolerance / 2)
            if fine_error > MAX_LN_LIKELIHOOD_ERROR / 5:
                local = replace(local, fine=grid.rebin(2 * len(local.fine.frequencies) // ORDER, peak))
        if shortfall > MAX_SHORTFALL:
            faults.append(f"the sampler missed the peak by {shortfall:.1f} in ln L")
        if not faults:
            checks = {"ln_likelihood_error": float(error), "nodes": len(local.coarse.frequencies), "attempts": attempt}
            return Exploration(points, draws, replace(local, peak=peak), checks | draws.diagnostics)
        log.info("Sampling again, because %s", " and ".join(faults))
        local = replace(local, coarse=local.fine.fewest_nodes(peak, local.tolerance), peak=peak)
    raise CheckError(f"After {ATTEMPTS} attempts, {' and '.join(faults)}. Narrow the prior, or try the other sampler.")
