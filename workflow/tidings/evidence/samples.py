"""Evidence from samples alone: the mean, over the samples' own masses, of the fitted likelihood at the model's Λ̃."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import gammaincinv

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.evidence.event import Estimate, Event, TidalPrior
from tidings.evidence.surface import SOFTNESS, fit_surfaces
from tidings.signal.binary import tilde_weights

ROWS, CELLS = 24, 64  # in q and in Λ̃
BLOCKS = 512  # of samples, over which errors are summed
FEWEST_SAMPLES = 5  # near the model's curve, for an estimate rather than a limit
_NEAR = 0.25  # in standard deviations of Λ̃ at fixed q
_TABLE_POINTS = 400
_MISFIT = 2.0  # in σ: a count near the curve further than this from the fit's corrects the fit


class _Model(NamedTuple):
    share: float
    table: Array  # L(Λ̃ | q) by row and grid point, flattened, with ∫ L · prior = 1 in each row
    gradient: Array  # of the table, by parameter
    shifts: Array  # of the parameters, by block of samples
    favour: Array  # the change of ln share, by block of samples


def _locate(grid: Array, predicted: Array, rows: Array) -> tuple[Array, Array, Array]:
    """For linear interpolation in the table: each value's flat index, its fraction, and whether it is inside."""
    place = (predicted - grid[0]) / (grid[1] - grid[0])
    inside = (place >= 0) & (place < len(grid) - 1)
    fraction, index = np.modf(np.where(inside, place, 0))
    return rows * len(grid) + index.astype(int), fraction, inside


class QuickEvidence(NamedTuple):
    event: Event
    masses: Array  # (2, stars)
    factors: Array  # of Λ1 and Λ2 in Λ̃
    picks: Array
    rows: Array
    grid: Array
    table: Array

    def terms(self, family: Family) -> Array:
        """The likelihood of each pair of masses under the model."""
        predicted = (self.factors * family.deformability(self.masses, self.picks)).sum(0)
        index, fraction, inside = _locate(self.grid, predicted, self.rows)
        return inside * ((1 - fraction) * self.table.flat[index] + fraction * self.table.flat[index + 1]) + 1e-300

    def ln_evidence(self, family: Family) -> float:
        self.event.require_covered(family)
        return float(np.log(self.terms(family).mean()))


def _window(residuals: Array, spread: float) -> Array:
    return np.exp(-0.5 * np.minimum(np.abs(residuals) / (_NEAR * spread), 10) ** 2)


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
        standard_x, self.grid = (self.centres - centre) / scale, np.linspace(low, high, _TABLE_POINTS)
        fits = fit_surfaces(counts * independent, cell_prior, standard_q, standard_x, -centre / scale)

        self.models = []
        tally = scipy.sparse.csr_array((weights * independent, (self.block, cell)), (BLOCKS, counts.size))
        for share, fit in fits:
            ln_in_cells, in_cells = fit.shape.at(standard_q, standard_x)
            ln_table, gradient = fit.shape.at(standard_q, (self.grid - centre) / scale)
            top = ln_in_cells.max(1, keepdims=True)
            norms = np.sum(np.exp(ln_in_cells - top) * cell_prior, axis=1, keepdims=True)
            table = np.exp(np.minimum(ln_table - top, 50)) / norms
            gradient = (gradient - np.einsum("pgj,gj->pg", in_cells, fit.probability)[..., None]) * table
            scores = (tally @ fit.gradient.reshape(len(gradient), -1).T).T
            shifts = np.linalg.solve(fit.information, scores - np.outer(scores.sum(1), self.block_shares))
            favour = tally @ np.log(fit.probability.ravel() / fits[0][1].probability.ravel()) / SOFTNESS
            favour -= favour.sum() * self.block_shares
            self.models.append(_Model(share, table.ravel(), gradient.reshape(len(gradient), -1), shifts, favour))
        self.table = np.sum([model.share * model.table for model in self.models], axis=0).reshape(len(row_q), -1)

        self.spread = np.sqrt(np.average((x - (fits[0][1].probability @ self.centres)[self.row]) ** 2, weights=weights))
        expected = self.table * np.array([prior.density(self.grid, at) for at in row_q]) * (self.grid[1] - low)
        expected[:, [0, -1]] /= 2
        self.foreseen = expected @ _window(self.grid[:, None] - self.grid, self.spread)

    def quick(self, stars: int = 256) -> "QuickEvidence":
        """The same evidence, with no error or limit, from masses at evenly spaced ranks in q."""
        event, order = self.event, np.argsort(self.event.mass_ratio, kind="stable")
        marks = (np.arange(stars) + 0.5) / stars * event.weights.sum()
        rows = order[np.searchsorted(np.cumsum(event.weights[order]), marks)]
        masses = np.array([event.mass_1[rows], event.mass_2[rows]])
        factors = np.array(tilde_weights(event.mass_ratio[rows])) * [[not event.has_black_hole], [1]]
        return QuickEvidence(event, masses, factors, self.picks[:, rows], self.row[rows], self.grid, self.table)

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
        index, fraction, inside = _locate(self.grid, predicted, self.row)
        lower, upper = weights * inside * (1 - fraction), weights * inside * fraction
        terms = lower * self.table.ravel()[index] + upper * self.table.ravel()[index + 1]

        near = weights * _window(residuals, self.spread)
        if near.sum() * len(near) < FEWEST_SAMPLES / 2 * np.average(self.copies, weights=near) or not terms.any():
            closest = np.argpartition(np.abs(residuals), FEWEST_SAMPLES)[:FEWEST_SAMPLES]
            return Estimate(
                self._limit(residuals, predicted), np.zeros(BLOCKS + len(self.models)), collapsed[closest].mean(), True
            )

        evidence = terms.sum()
        deposit = np.bincount(index, lower, self.table.size) + np.bincount(index + 1, upper, self.table.size)
        noise = np.bincount(self.block, terms, BLOCKS) / evidence - self.block_shares
        doubt = []
        for model in self.models:
            departure = model.table @ deposit / evidence - 1
            noise += model.share * (model.gradient @ deposit @ model.shifts / evidence + departure * model.favour)
            doubt.append(np.sqrt(model.share) * departure)  # which fit is right is uncertain too (Buckland et al. 1997)

        # A global fit can miss a local feature, above all in a tail. The samples near the curve would show it.
        misfit = np.log(near.sum() / (self.foreseen.ravel() @ deposit))
        local_noise = np.bincount(self.block, near, BLOCKS) / near.sum() - self.block_shares
        trust = max(0.0, 1 - (_MISFIT * np.linalg.norm(local_noise) / misfit) ** 2)
        noise = np.concatenate([noise + np.sqrt(trust) * (local_noise - noise), doubt])
        return Estimate(float(np.log(evidence) + trust * misfit), noise, float(terms @ collapsed / evidence))
