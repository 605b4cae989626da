"""Run a compiled sampler, check what it returns, and mend what can be mended."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tidings.arrays import Array
from tidings.errors import CheckError
from tidings.inference.locate import Focus
from tidings.likelihood.binning import ORDER, Quadrature
from tidings.samplers.checkpoints import Checkpoint, Draws, Sampler, run_in_chunks
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space

MAX_LN_LIKELIHOOD_ERROR = 0.01
ATTEMPTS = 4
log = logging.getLogger("tidings")


@dataclass(frozen=True)
class Exploration:
    points: Array
    draws: Draws
    focus: Focus
    checks: dict[str, float]


def _likelihood_error(grid: Quadrature, fine: Quadrature, points: Array, used: Array) -> tuple[float, float, Array]:
    """The worst error of the sampler's ln L, and of the fine rule's, against the full grid; and the worst points.

    The full grid is slow, so the fine rule first picks out the samples most likely to be off.
    """
    rows = np.unique(np.concatenate([np.argsort(used)[:100], np.linspace(0, len(used) - 1, 4000).astype(int)]))
    screened = fine.ln_likelihood(points[rows])
    worst = np.argsort(-np.abs(screened - used[rows]))[:24]
    tested = np.concatenate([worst, np.linspace(0, len(rows) - 1, 24).astype(int)])
    exact = grid.ln_likelihood(points[rows[tested]])
    return np.abs(exact - used[rows[tested]]).max(), np.abs(exact - screened[tested]).max(), points[rows[tested]]


def explore(
    grid: Quadrature,
    focus: Focus,
    prior: Prior,
    make_sampler: Callable[[Space], Sampler],
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> Exploration:
    for attempt in range(1, ATTEMPTS + 1):
        space = focus.space(prior)
        stored = checkpoint and replace(checkpoint, path=checkpoint.path.with_suffix(f".{attempt}.npz"))
        draws = run_in_chunks(make_sampler(space), (seed, attempt), stored)
        points, ln_likelihood = space.points(draws.walkers.x), draws.walkers.ln_likelihood
        error, fine_error, hardest = _likelihood_error(grid, focus.fine, points, ln_likelihood)
        shortfall = focus.rule.ln_likelihood(focus.peak.point[None])[0] - ln_likelihood.max()

        fine, window, tolerance, faults = focus.fine, focus.window, focus.tolerance, []
        best = points[np.argmax(ln_likelihood)] if shortfall < 0 else focus.peak.point
        if railing := space.railing(draws.walkers.x):
            faults.append(f"the posterior reaches the edge of its window in {' and '.join(railing)}")
            window *= 2
        if error > MAX_LN_LIKELIHOOD_ERROR:
            faults.append(f"ln L is off the full grid's by {error:.3g}")
            tolerance /= 2
            if fine_error > MAX_LN_LIKELIHOOD_ERROR / 5:
                fine = grid.about(best).compress(grid.edges(2 * len(fine.frequencies) // ORDER))
        if shortfall > 5:
            faults.append(f"the sampler missed the peak by {shortfall:.1f} in ln L")
        if not faults:
            checks = {"ln_likelihood_error": float(error), "nodes": len(focus.rule.frequencies), "attempts": attempt}
            return Exploration(points, draws, focus, checks | draws.diagnostics)
        log.info("Sampling again, because %s", " and ".join(faults))
        focus = Focus.on(fine, best, np.vstack([hardest, focus.peak.cloud]), window, tolerance, focus.is_rugged)
    raise CheckError(f"After {ATTEMPTS} attempts, {' and '.join(faults)}. Narrow the prior, or try the other sampler.")
