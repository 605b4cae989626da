"""A model's evidence from a fitted `Surface`: the mean of L at the model's prediction, over the samples' own masses."""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.evidence.surface import CumulativePrior, Surface

BLOCKS = 256  # of samples, over which errors are summed
_NEAR = 0.25  # in widths of the ridge
FEWEST_NEAR = 3.0  # samples that the fit expects near the model's curve, for an estimate rather than a limit
MAX_ERROR = 0.5  # in ln Z, for the same
_LIMIT_NEAR = 4.0  # no limit is below what would put this many samples near the curve, and so some in 98 % of cases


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
        self._q, self._weights, self._prior = q, weights, prior
        self.surface = Surface(q, y, u, weights, np.bincount(distinct, weights)[distinct], prior)
        self._rows = self.surface.ridge.at(q)

    def mean(self, y: Array, u: Array, allowed: Array | bool = True) -> Mean:
        """For a model that predicts y and u at each sample's masses, and has stars of those that are `allowed`."""
        rows, weights = self._rows, self._weights
        x = rows.x(y, u)
        ln_terms = self.surface.table.ln_likelihood(rows, x, u)
        terms = weights * allowed * np.exp(ln_terms - ln_terms.max()) + 1e-300
        ln_evidence, shares = float(np.log(terms.mean()) + ln_terms.max()), terms / terms.sum()
        by_block = np.bincount(self._block, shares, BLOCKS) - self._block_shares
        noise = np.r_[self.surface.noise(rows, x, u, shares), by_block]
        error = float(np.linalg.norm(noise))

        # Each sample stands for this many independent ones near the curve, for each unit of L.
        near = self._prior(y + _NEAR * rows.width, self._q) - self._prior(y - _NEAR * rows.width, self._q)
        near = weights * near / self.surface.sample_weight(x)
        if (near * allowed) @ np.exp(ln_terms) > FEWEST_NEAR and error < MAX_ERROR:
            return Mean(ln_evidence, noise, False, shares)
        bound = max(ln_evidence + min(2 * error, 3.0), np.log(_LIMIT_NEAR / near.sum()))
        return Mean(float(bound), 0 * noise, True, shares)
