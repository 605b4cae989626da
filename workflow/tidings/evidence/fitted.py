"""A model's evidence from a fitted `Surface`: the mean of L at the model's prediction, over the samples' own masses.

    Z = Σ_i w_i L(y_model(i), u_model(i) | q_i) / Σ_i w_i

Its error has four parts: the fit's own, the scatter of that mean over blocks of samples, any misfit that a count of the
samples near the model's curve shows, and an allowance for a ridge that is steep in u. A model that too few samples come
near gets a limit. docs/accuracy.md tests both on simulated runs.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.evidence.surface import CumulativePrior, Surface

BLOCKS = 256  # of samples, over which errors are summed
_NEAR = 0.25  # in widths of the ridge
_CLEAR_MISFIT = 2.0  # in σ: a count near the curve that is further than this from the fit's corrects the fit
_PER_STEEPNESS, _U_STEP = 0.3, 0.1  # the error in ln Z, for each width that the ridge moves over this step in u
FEWEST_NEAR = 3.0  # samples near the model's curve, for an estimate rather than a limit
MAX_ERROR = 0.5  # in ln Z, for the same
_LIMIT_NEAR = 4.0  # no limit is below what would put this many samples near the curve, and so some in 98 % of cases
_MAX_MARGIN = 3.0  # in ln Z: a limit lies 2 σ above the estimate, but no further than this


class Mean(NamedTuple):
    ln_evidence: float
    noise: Array  # as in `Estimate`
    is_limit: bool
    shares: Array  # of each sample in the evidence


class FittedSamples:
    """Samples of (q, y, u) as in `ridge`, with weights whose mean is 1."""

    def __init__(
        self, q: Array, y: Array, u: Array | None, weights: Array, prior: CumulativePrior, rng: np.random.Generator
    ) -> None:
        # Copies of a sample share a block and a weight, so they do not pass for independent.
        distinct = np.unique(y + q / np.pi, return_inverse=True)[1]
        self._block = rng.permutation(distinct.max() + 1)[distinct] % BLOCKS
        self._block_shares = np.bincount(self._block, weights, BLOCKS) / weights.sum()
        self._q, self._y, self._weights, self._prior, self._random = q, y, weights, prior, rng.random((2, len(q)))
        self.surface = Surface(q, y, u, weights, np.bincount(distinct, weights)[distinct], prior)
        self._rows, self._u = self.surface.ridge.at(q), 0 * y if u is None else u

    def typical(self) -> float:
        """The mean ln L at the samples themselves."""
        ln_likelihood = self.surface.grid.ln_likelihood(self._rows, self._rows.x(self._y, self._u), self._u)
        return float(np.average(ln_likelihood, weights=self._weights))

    def mean(self, y: Array, u: Array, allowed: Array | bool = True) -> Mean:
        """For a model that predicts y and u at each sample's masses, and has stars of those that are `allowed`."""
        rows, weights = self._rows, self._weights
        x = rows.x(y, u)
        ln_terms = self.surface.grid.ln_likelihood(rows, x, u)
        terms = weights * allowed * np.exp(ln_terms - ln_terms.max()) + 1e-300
        ln_evidence, shares = float(np.log(terms.mean()) + ln_terms.max()), terms / terms.sum()
        by_block = np.bincount(self._block, shares, BLOCKS) - self._block_shares
        noise = np.r_[self.surface.noise(rows, x, u, shares), by_block * np.sqrt(self.surface.clumping)]

        # The fit is global, and can miss a local feature, above all in a tail. Samples near the curve would show it.
        seen, foreseen, per_likelihood = self._near(y, x, allowed)
        misfit = np.log((seen + 0.5) / (foreseen + 0.5))
        misfit *= max(0.0, 1 - _CLEAR_MISFIT**2 / (misfit**2 * (min(seen, foreseen) + 0.5) + 1e-300))
        # Where the ridge is steep in u, it also fans out faster than the fit can follow.
        steepness = shares @ np.abs(rows.x(y, u + _U_STEP) - x)
        ln_evidence, noise = ln_evidence + misfit, np.r_[noise, misfit, _PER_STEEPNESS * steepness]
        error = float(np.linalg.norm(noise))
        if min(seen, np.exp(ln_evidence) * per_likelihood) > FEWEST_NEAR and error < MAX_ERROR:
            return Mean(ln_evidence, noise, False, shares)
        bound = max(ln_evidence + min(2 * error, _MAX_MARGIN), np.log(_LIMIT_NEAR / per_likelihood))
        return Mean(float(bound), 0 * noise, True, shares)

    def _near(self, y: Array, x: Array, allowed: Array | bool) -> tuple[float, float, float]:
        """Independent samples within _NEAR of the curve: as seen, as the fit foresees, and for an evidence of 1."""
        rows, reach, step = self._rows, _NEAR * self._rows.width, 1e-3 * self._rows.width
        counts = self._weights / self.surface.sample_weight(x)
        trial, u = y + reach * (2 * self._random[0] - 1), self._random[1]
        room = (self._prior(trial + step, self._q) - self._prior(trial - step, self._q)) * reach / step
        likelihood = np.exp(self.surface.grid.ln_likelihood(rows, rows.x(trial, u), u))
        seen = (counts * allowed) @ (np.abs(self._y - y) < reach)
        return float(seen), float((counts * allowed * room) @ likelihood), float(counts @ room + 1e-300)
