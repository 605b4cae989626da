"""The EOS paper's estimator (Ghosh et al. 2021, arXiv:2104.08681): a KDE in (q, Λ̃), integrated along a model's curve.

    Z(model) ∝ ∫ K(q, Λ̃_model(q)) dq

K is a Gaussian kernel density of the samples, each weighted by one over the tidal prior, with Scott's bandwidth and
reflections at Λ̃ = 0 and q = 1. The chirp mass is held at its mean, and δΛ̃ is ignored. The error is the scatter of a
bootstrap that draws new samples from K.
"""

import itertools

import numpy as np
import scipy.sparse

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.evidence.event import Estimate, Event, TidalPrior
from tidings.waveforms import binary
from tidings.weights import effective_size

TRIALS = 10_000
ERROR_FACTOR = 2.0  # the paper's allowance for over-smoothing
_LINE_POINTS = 500  # in q, along a curve
_GRID_STEP, _MARGIN, _MAX_GRID = 0.15, 5, 1200  # in bandwidths, the grid's step and its reach past the samples; points
_REACH = 12  # bandwidths; a point of a curve that is further from the grid adds nothing
_DRAWN_BLOCKS, _POOL = 64, 100_000  # a trial is put together from so many blocks, of a pool of so many draws
_TAIL, _LIMIT = 0.05, 3  # in samples' worth of evidence: less is a kernel's tail; and Poisson's 95 % bound on none


class PaperEstimator:
    """The line integral of a KDE is the mean, over samples, of the kernel's own line integral.

    That function is tabulated once for each model, and the bootstrap only averages it over other draws.
    """

    def __init__(self, event: Event, prior: TidalPrior, seed: int = 0, trials: int = TRIALS) -> None:
        self.event, rng = event, event.rng(seed)
        samples = np.column_stack([event.mass_ratio, event.lambda_tilde])
        weights = event.weights / prior.density(event.lambda_tilde, event.mass_ratio)
        self.weights = weights / weights.sum()
        effective = effective_size(event.weights)
        self.kernel = np.linalg.cholesky(np.cov(samples.T, aweights=self.weights)) * effective ** (-1 / 6)
        self.whiten = np.linalg.inv(self.kernel).T

        self.q = np.linspace(event.mass_ratio.min(), event.mass_ratio.max(), _LINE_POINTS)
        self.step = np.gradient(self.q) * np.r_[0.5, np.ones(_LINE_POINTS - 2), 0.5]
        chirp_mass = np.average(binary.chirp_mass(event.mass_1, event.mass_2), weights=event.weights)
        self.masses = binary.component_masses(chirp_mass, self.q)

        z = samples @ self.whiten
        sizes = np.minimum((np.ptp(z, axis=0) + 2 * _MARGIN) / _GRID_STEP, _MAX_GRID).astype(int)
        self.axes = [np.linspace(z[:, k].min() - _MARGIN, z[:, k].max() + _MARGIN, sizes[k]) for k in range(2)]
        self.mean = self._averager(z, self.weights, np.zeros(len(z), int))
        self.trials = trials
        if trials:
            self._prepare_bootstrap(samples, event.weights / event.weights.sum(), prior, rng)

    def _averager(self, z: Array, weights: Array, rows: Array) -> scipy.sparse.csr_array:
        """The matrix that takes a function on the grid to its weighted sums at the points z, one for each row."""
        place = [((x - a[0]) / (a[1] - a[0])).clip(0, len(a) - 1.001) for a, x in zip(self.axes, z.T, strict=True)]
        (i, u), (j, v) = (np.divmod(x, 1) for x in place)
        corners = [(i + a, j + b, np.abs(1 - a - u) * np.abs(1 - b - v)) for a in (0, 1) for b in (0, 1)]
        columns = np.concatenate([a * len(self.axes[1]) + b for a, b, _ in corners]).astype(int)
        values = np.concatenate([share * weights for _, _, share in corners])
        shape = (rows.max() + 1, len(self.axes[0]) * len(self.axes[1]))
        return scipy.sparse.csr_array((values, (np.tile(rows, 4), columns)), shape)

    def _prepare_bootstrap(self, samples: Array, shares: Array, prior: TidalPrior, rng: np.random.Generator) -> None:
        """A trial is as many draws from the KDE as there are samples, put together from blocks of a large pool."""
        size = max(1, round(effective_size(shares) / _DRAWN_BLOCKS))
        blocks = max(_POOL // size, 4 * _DRAWN_BLOCKS)
        chosen = rng.choice(len(samples), blocks * size, p=shares)
        draws = samples[chosen] + rng.standard_normal((len(chosen), 2)) @ self.kernel.T
        draws = np.column_stack([1 - np.abs(1 - draws[:, 0]), np.abs(draws[:, 1])])
        weights = 1 / prior.density(samples[chosen, 1], samples[chosen, 0])
        self.blocks = self._averager(draws @ self.whiten, weights, np.arange(len(draws)) // size)
        self.block_weights = weights.reshape(blocks, size).sum(1)
        self.picks = rng.integers(blocks, size=(self.trials, _DRAWN_BLOCKS))
        self.totals = self.block_weights[self.picks].sum(1)

    def _line_integral(self, curves: list[Array], part: Array) -> Array:
        """The kernel's integral along part of the curves and their mirror images, for a sample at each grid point."""
        total = np.zeros((len(self.axes[0]), len(self.axes[1])))
        for curve, q_side, sign in itertools.product(curves, (self.q, 2 - self.q), (1, -1)):
            line = np.column_stack([q_side, sign * curve])[part] @ self.whiten
            pairs = list(zip(self.axes, line.T, strict=True))
            near = np.all([(axis[0] - _REACH < x) & (x < axis[-1] + _REACH) for axis, x in pairs], axis=0)
            across, up = (np.exp(-0.5 * np.minimum((axis[:, None] - x[near]) ** 2, 600)) for axis, x in pairs)
            total += across * self.step[part][near] @ up.T
        return total.ravel() / (2 * np.pi * np.prod(np.diag(self.kernel)) * len(curves))

    def ln_evidence(self, family: Family) -> float:
        """With no limit in place of a kernel's tail, for weighing many models against each other."""
        return float(np.log((self.mean @ self._line_integral(self._curves(family), self.q > 0))[0] + 1e-300))

    def _curves(self, family: Family) -> list[Array]:
        self.event.require_covered(family)
        layers = len(family.layers.ln_deformability)
        picks = itertools.product((np.arange(layers) + 0.5) / layers, repeat=2)
        return [self.event.predicted(family, *self.masses, pick) for pick in picks]

    def __call__(self, family: Family) -> Estimate:
        curves = self._curves(family)
        collapsed = (self.masses[0] > family.max_mass) | self.event.has_black_hole
        of_black_holes = self._line_integral(curves, collapsed)
        integral = of_black_holes + self._line_integral(curves, ~collapsed)
        evidence = (self.mean @ integral)[0]
        fraction = (self.mean @ of_black_holes)[0] / evidence if evidence else float(collapsed.all())

        # Far less than one sample's worth is the tail of a kernel. It says only that no sample came near.
        one_sample = self.weights.mean() / (np.sqrt(2 * np.pi) * self.kernel[1, 1])
        if evidence < _TAIL * one_sample:
            return Estimate(float(np.log(evidence + _LIMIT * one_sample)), np.zeros(self.trials), fraction, True)
        noise = np.zeros(0)
        if self.trials:
            ln_trials = np.log((self.blocks @ integral)[self.picks].sum(1) / self.totals + 1e-3 * one_sample)
            noise = ERROR_FACTOR * (ln_trials - ln_trials.mean()) / np.sqrt(self.trials)
        return Estimate(float(np.log(evidence)), noise, fraction)
