"""Evidence from samples alone: the mean, over the samples' own masses, of the fitted likelihood at the model's Λ̃."""

import numpy as np
from scipy.special import gammaincinv

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.evidence.event import Estimate, Event, TidalPrior
from tidings.evidence.surface import fit_surface

ROWS, CELLS = 24, 64  # in q and in Λ̃
BLOCKS = 512  # of samples, over which errors are summed
FEWEST_SAMPLES = 5  # near the model's curve, for an estimate rather than a limit
_NEAR = 0.25  # in standard deviations of Λ̃ at fixed q
_TABLE_POINTS = 600
_MISFIT = 2.0  # in σ: a count near the curve further than this from the fit's corrects the fit


def _edges(values: Array, low: float, high: float, count: int) -> Array:
    """Halfway between equal widths and equal numbers of samples."""
    marks = np.concatenate([[low], np.quantile(values, np.linspace(0, 1, 41)[1:-1]), [high]])
    progress = np.linspace(0, 1, len(marks)) + (marks - low) / (high - low + 1e-300)
    return np.interp(np.linspace(0, 2, count + 1), progress, marks)


def _bin(values: Array, edges: Array) -> Array:
    return (np.searchsorted(edges, values, "right") - 1).clip(0, len(edges) - 2)


class SampleEstimator:
    def __init__(self, event: Event, prior: TidalPrior, seed: int = 0) -> None:
        self.event, self.prior, rng = event, prior, event.rng(seed)
        q, x, weights = event.mass_ratio, event.lambda_tilde, event.weights
        self.picks = rng.random((2, len(q)))
        # Copies of a sample share a block, so they do not pass for independent.
        distinct = np.unique(x, return_inverse=True)[1]
        self.block = rng.permutation(distinct.max() + 1)[distinct] % BLOCKS
        self.copies = np.bincount(distinct, weights)[distinct]
        self.block_shares = np.bincount(self.block, weights, BLOCKS) / weights.sum()
        independent = weights.sum() / (weights @ self.copies)

        self.q_edges = _edges(q, q.min(), q.max(), ROWS)
        self.row = np.unique(_bin(q, self.q_edges), return_inverse=True)[1]
        row_q = np.bincount(self.row, weights * q) / np.bincount(self.row, weights)
        centre = np.average(x, weights=weights)
        scale = np.sqrt(np.average((x - centre) ** 2, weights=weights))
        low, high = max(0, x.min() - scale), min(prior.highest(q).max(), x.max() + scale)
        edges = _edges(x, low, high, CELLS)
        self.centres, cell = (edges[1:] + edges[:-1]) / 2, self.row * CELLS + _bin(x, edges)
        counts = np.bincount(cell, weights, len(row_q) * CELLS).reshape(-1, CELLS)
        members = [np.quantile(q[self.row == row], [0.1, 0.3, 0.5, 0.7, 0.9]) for row in range(len(row_q))]
        cell_prior = np.diff(prior.cumulative(edges, np.array(members)[..., None])).mean(1)
        standard_q = (row_q - q.mean()) / (q.std() + 1e-9)
        fit = fit_surface(counts * independent, cell_prior, standard_q, (self.centres - centre) / scale)

        self.grid = np.linspace(low, high, _TABLE_POINTS)
        ln_in_cells, in_cells = fit.shape.at(standard_q, (self.centres - centre) / scale)
        ln_table, gradient = fit.shape.at(standard_q, (self.grid - centre) / scale)
        top = ln_in_cells.max(1, keepdims=True)
        norms = np.sum(np.exp(ln_in_cells - top) * cell_prior, axis=1, keepdims=True)
        self.table = np.exp(np.minimum(ln_table - top, 50)) / norms  # L(Λ̃ | q), with ∫ L · prior = 1 in each row
        self.gradient = gradient - np.einsum("pgj,gj->pg", in_cells, fit.probability)[..., None]
        scores = fit.gradient.reshape(len(fit.information), -1)
        by_block = np.array([np.bincount(self.block, weights * independent * score[cell], BLOCKS) for score in scores])
        self.shifts = np.linalg.solve(fit.information, by_block - np.outer(by_block.sum(1), self.block_shares))

        self.probability = fit.probability
        row_means = (fit.probability @ self.centres)[self.row]
        self.spread = np.sqrt(np.average((x - row_means) ** 2, weights=weights))
        self.expected = self.table * np.array([prior.density(self.grid, at) for at in row_q]) * (self.grid[1] - low)
        self.expected[:, [0, -1]] /= 2

    def _deposit(self, predicted: Array, rows: Array) -> tuple[Array, Array, Array]:
        """For linear interpolation in the table: each value's flat index, its fraction, and whether it is inside."""
        place = (predicted - self.grid[0]) / (self.grid[1] - self.grid[0])
        inside = (place >= 0) & (place < _TABLE_POINTS - 1)
        fraction, index = np.modf(np.where(inside, place, 0))
        return rows * _TABLE_POINTS + index.astype(int), fraction, inside

    def _limit(self, residuals: Array, predicted: Array) -> float:
        """If the likelihood keeps falling from the nearest samples to the curve, it is below their mean density."""
        nearest = np.argpartition(np.abs(residuals), FEWEST_SAMPLES)[:FEWEST_SAMPLES]
        q, start = self.event.mass_ratio[nearest], predicted[nearest]
        end = start + np.sign(residuals[nearest]) * np.abs(residuals[nearest]).max()
        room = np.abs(self.prior.cumulative(end, q) - self.prior.cumulative(start, q)).mean()
        most = gammaincinv(FEWEST_SAMPLES, 0.95) * max(1, self.copies[nearest].mean()) / len(residuals)
        return float(np.log(most / max(room, 1e-300)))

    def _require_prior_support(self, family: Family, predicted: Array) -> None:
        event, highest = self.event, self.prior.highest(self.event.mass_ratio)
        if np.mean(predicted > highest) > 0.05 and np.mean(event.lambda_tilde > 0.9 * highest) > 0.002:
            raise TidingsError(
                f"{family.name} predicts Λ̃ near {np.median(predicted):.0f}, beyond the tidal prior of {event.name}, "
                "whose samples reach that prior's end. They cannot weigh this model: rerun with a wider prior."
            )

    def __call__(self, family: Family) -> Estimate:
        event, weights = self.event, self.event.weights / len(self.event.weights)
        event.require_covered(family)
        predicted = event.predicted(family, event.mass_1, event.mass_2, self.picks)
        self._require_prior_support(family, predicted)
        residuals = event.lambda_tilde - predicted
        collapsed = (event.mass_1 > family.max_mass) | event.has_black_hole
        index, fraction, inside = self._deposit(predicted, self.row)
        lower, upper = weights * inside * (1 - fraction), weights * inside * fraction
        terms = lower * self.table.ravel()[index] + upper * self.table.ravel()[index + 1]

        width = _NEAR * self.spread
        near = weights * np.exp(-0.5 * np.minimum(np.abs(residuals) / width, 10) ** 2)
        if near.sum() ** 2 < FEWEST_SAMPLES * near @ (near * self.copies / event.weights) or near.max() < 0.1 * weights.mean() or not terms.any():
            closest = np.argpartition(np.abs(residuals), FEWEST_SAMPLES)[:FEWEST_SAMPLES]
            return Estimate(self._limit(residuals, predicted), np.zeros(BLOCKS), collapsed[closest].mean(), True)

        evidence = terms.sum()
        deposit = np.bincount(index, lower, self.table.size) + np.bincount(index + 1, upper, self.table.size)
        slope = self.gradient.reshape(len(self.gradient), -1) @ (deposit * self.table.ravel()) / evidence
        noise = np.bincount(self.block, terms, BLOCKS) / evidence - self.block_shares + slope @ self.shifts

        # A global fit can miss a local feature, above all in a tail. The samples near the curve would show it.
        window = np.exp(-0.5 * np.minimum(np.abs(self.grid[:, None] - self.grid) / width, 10) ** 2)
        foreseen = np.sum(deposit.reshape(self.table.shape) @ window * self.expected)
        misfit = np.log(near.sum() / foreseen)
        local_noise = np.bincount(self.block, near, BLOCKS) / near.sum() - self.block_shares
        trust = max(0.0, 1 - (_MISFIT * np.linalg.norm(local_noise) / misfit) ** 2)
        noise += np.sqrt(trust) * (local_noise - noise)
        return Estimate(float(np.log(evidence) + trust * misfit), noise, float(terms @ collapsed / evidence))
