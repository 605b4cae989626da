"""Run a compiled sampler, check what it returns, and mend what can be mended.

A sampler works in a window and on few nodes, and either may prove too small. Its samples show that: they come near the
window's edge, or their ln L differs from the full grid's. It then runs again, with what was too small doubled.
Samples under an emulator are weighted to the model itself. If the weights are uneven, it is fitted again to them.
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
from tidings.samplers.checkpoints import Checkpoint, Sampler, run_in_chunks
from tidings.samplers.correction import Correction, Weighted, exact_summary
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space

MAX_LN_LIKELIHOOD_ERROR = 0.01  # moves no probability by more than 1 %
MAX_SHORTFALL = 5.0  # in ln L, of the best sample below the peak; thousands of samples come nearer
ATTEMPTS = 4
# The effective share of an emulator's samples below which it is fitted again, and below which the second fit fails too.
GOOD_EFFICIENCY, LEAST_EFFICIENCY = 0.5, 0.05
# Samples for `_likelihood_error`: the lowest, the others screened, and those of each kind tested. LAL is much slower.
_TESTS, _TESTS_OF_LAL = (100, 4000, 24), (50, 150, 4)
_WORST = 2  # times the tolerance, for the worst screened sample under LAL's own waveform


@dataclass(frozen=True)
class Exploration:
    points: Array
    ln_evidence: float  # as in `Draws`
    ln_evidence_error: float
    local: LocalLikelihood  # as mended
    checks: dict[str, float]


def _screened(ln_likelihood: Array, lowest: int, many: int, first: int = 0) -> Array:
    """The rows of the lowest samples, and of many others from the `first` on."""
    others = np.linspace(first, len(ln_likelihood) - 1, many).astype(int)
    return np.union1d(np.argsort(ln_likelihood)[:lowest], others)


def _likelihood_error(grid: SummaryData, fine: SummaryData, points: Array, used: Array) -> tuple[float, float, Array]:
    """The worst error of the samples' ln L, and of the fine bins', against the full grid; and the tested samples.

    The full grid is slow. So the fine bins screen many samples, the lowest among them, and the grid tests the worst
    of those and as many others.
    """
    lowest, many, few = _TESTS_OF_LAL if grid.waveform.is_emulated else _TESTS
    rows = _screened(used, lowest, many)
    screened = fine.exact.ln_likelihood(points[rows])
    worst = np.argsort(-np.abs(screened - used[rows]))[:few]
    tested = np.concatenate([worst, np.linspace(0, len(rows) - 1, few).astype(int)])
    exact = grid.exact.ln_likelihood(points[rows[tested]])
    return np.abs(exact - used[rows[tested]]).max(), np.abs(exact - screened[tested]).max(), rows[tested]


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
        space, fine, window, tolerance = local.space(prior), local.fine, local.window, local.tolerance
        stored = checkpoint and replace(checkpoint, path=checkpoint.path.with_suffix(f".{attempt}.npz"))
        draws = run_in_chunks(make_sampler(space), (seed, attempt), stored)
        points, ln_likelihood = space.points(draws.walkers.x), draws.walkers.ln_likelihood
        shortfall = local.coarse.ln_likelihood(local.peak.point[None])[0] - ln_likelihood.max()
        best = points[np.argmax(ln_likelihood)] if shortfall < 0 else local.peak.point

        faults, checks = [], {"nodes": len(local.coarse.frequencies), "attempts": attempt} | draws.diagnostics
        if railing := space.railing(draws.walkers.x):
            faults.append(f"the posterior reaches the edge of its window in {' and '.join(railing)}")
            window *= 2
        if shortfall > MAX_SHORTFALL:
            faults.append(f"the sampler missed the peak by {shortfall:.1f} in ln L")
        weighted = Weighted(points, ln_likelihood, 0 * ln_likelihood)
        if fine.waveform.is_emulated:
            some = points[_screened(ln_likelihood, *_TESTS_OF_LAL[:2], first=1)]
            local = replace(local, exact=exact_summary(fine, local.peak, some, _WORST * tolerance))
            correction = Correction(space, local.exact, prior)
            weighted = correction.weigh(draws.walkers.x, ln_likelihood)
            checks["emulator_efficiency"] = weighted.efficiency
            if weighted.efficiency < (GOOD_EFFICIENCY if attempt == 1 else LEAST_EFFICIENCY):
                faults.append(f"the emulator leaves only {weighted.efficiency:.1%} of the samples effective")
                fine = fine.with_waveform(fine.waveform.near(points))
        error, fine_error, hardest = _likelihood_error(grid, local.fine, weighted.points, weighted.ln_likelihood)
        peak = fine.peak_at(best, np.vstack([points[hardest], local.peak.cloud]))
        if error > MAX_LN_LIKELIHOOD_ERROR:
            faults.append(f"ln L is off the full grid's by {error:.3g}")
            tolerance /= 2
            if fine_error > MAX_LN_LIKELIHOOD_ERROR / 5:
                fine = grid.with_waveform(fine.waveform).rebin(2 * len(fine.frequencies) // ORDER, peak)
        if not faults:
            ln_evidence, its_error = draws.ln_evidence, draws.ln_evidence_error
            if fine.waveform.is_emulated:
                rng = np.random.default_rng([seed, 0, attempt])
                weighted, change, noise = correction.resampled(draws.walkers, weighted, rng)
                ln_evidence, its_error = ln_evidence + change, float(np.hypot(its_error, noise))
            checks = {"ln_likelihood_error": float(error)} | checks
            return Exploration(weighted.points, ln_evidence, its_error, replace(local, peak=peak), checks)
        log.info("Sampling again, because %s", " and ".join(faults))
        local = LocalLikelihood.about(fine, peak, window, tolerance, local.is_rugged)
    raise CheckError(f"After {ATTEMPTS} attempts, {' and '.join(faults)}. Narrow the prior, or try the other sampler.")
