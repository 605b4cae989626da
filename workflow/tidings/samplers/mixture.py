"""A mixture of Student-t densities fitted to samples: a proposal that follows curved and many-peaked posteriors.

    q(x) = Σ_k w_k c_k (1 + r_k² / ν)^(−(ν + d) / 2),    r_k the distance from component k's mean, in its own metric.

Means and metrics come from expectation-maximization for Gaussians (Dempster, Laird and Rubin 1977). The heavy tails
keep importance weights bounded. ν makes the power a multiple of 8, which costs a few multiplications.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from tidings.arrays import Array
from tidings.jit import formula, kernel

_LEAST_FREEDOM = 4  # ν; the variance is then well defined
_GUARD, _GUARD_VARIANCE = 0.05, 3.0  # the broad component's weight, and its variance over the samples'


class Mixture(NamedTuple):
    slots: Array  # the coordinates that it covers; none makes an unused mixture
    cumulative: Array  # (components,)
    heights: Array  # (components,)
    means: Array  # (dimensions, components)
    factors: Array  # (dimensions, dimensions, components): Cholesky factors of ν times the scale matrices
    inverses: Array
    work: Array  # (2, max(components, dimensions))


@formula
def _freedom(dimensions: int) -> int:
    """The least ν for which (ν + dimensions) / 2 is a multiple of 8."""
    return _LEAST_FREEDOM + (-dimensions - _LEAST_FREEDOM) % 16


def _assemble(slots: Array, weights: Array, means: Array, covariances: Array) -> Mixture:
    d = len(slots)
    freedom = _freedom(d)
    factors = np.linalg.cholesky(covariances * (freedom - 1))
    ln_norm = gammaln((freedom + d) / 2) - gammaln(freedom / 2) - d / 2 * np.log(np.pi)
    heights = weights * np.exp(ln_norm) / np.prod(np.diagonal(factors, axis1=1, axis2=2), axis=1)
    by_component = [np.moveaxis(array, 0, -1).copy() for array in (means, factors, np.linalg.inv(factors))]
    work = np.empty((2, max(len(weights), d)))
    return Mixture(slots, np.cumsum(weights), heights, by_component[0], by_component[1], by_component[2], work)


UNUSED = _assemble(np.empty(0, np.int64), np.ones(1), np.empty((1, 0)), np.empty((1, 0, 0)))


def fit_mixture(x: Array, slots: Array, components: int, rng: np.random.Generator, rounds: int = 20) -> Mixture:
    """Expectation-maximization on the columns `slots` of x. One more, broad component guards the tails."""
    if not len(slots):
        return UNUSED
    centre, d = x[:, slots].mean(0), len(slots)
    covariance = np.atleast_2d(np.cov(x[:, slots].T))
    root = np.linalg.cholesky(covariance + 1e-10 * np.diag(np.diag(covariance)))
    z = np.linalg.solve(root, (x[:, slots] - centre).T).T
    # In whitened coordinates, a Gaussian's moments and its ln density are both linear in these.
    features = np.column_stack([np.ones(len(z)), z, (z[:, :, None] * z[:, None, :]).reshape(len(z), -1)])
    seeds = z[rng.choice(len(z), components, replace=False)]
    scores = 3 * (seeds @ z.T - np.sum(seeds**2, axis=1)[:, None] / 2)
    for _ in range(rounds):
        shares = np.exp(np.maximum(scores - scores.max(0), -50))
        moments = (shares / shares.sum(0)) @ features
        moments = moments[moments[:, 0] > 2 * d + 4]  # fewer points cannot fix a covariance
        counts, means = moments[:, 0], moments[:, 1 : d + 1] / moments[:, :1]
        spreads = (moments[:, d + 1 :] / moments[:, :1]).reshape(-1, d, d) - means[:, :, None] * means[:, None, :]
        # A component with few points is widened, so that none collapses onto them.
        spreads += np.eye(d) * (0.3 / counts + 1e-5)[:, None, None]
        precisions = np.linalg.inv(spreads)
        pulls = np.einsum("kij,kj->ki", precisions, means)
        offsets = np.log(counts) - (np.linalg.slogdet(spreads)[1] + np.sum(pulls * means, axis=1)) / 2
        scores = np.column_stack([offsets, pulls, -precisions.reshape(len(counts), -1) / 2]) @ features.T
    return _assemble(
        slots,
        np.append((1 - _GUARD) * counts / counts.sum(), _GUARD),
        np.vstack([means @ root.T, np.zeros(d)]) + centre,
        root @ np.concatenate([spreads, _GUARD_VARIANCE * np.eye(d)[None]]) @ root.T,
    )


@formula
def density_at(mixture: Mixture, x: Array) -> float:
    count, work = len(mixture.heights), mixture.work
    for k in range(count):
        work[0, k] = 1.0
    for i in range(len(mixture.slots)):
        for k in range(count):
            work[1, k] = 0.0
        for j in range(i + 1):
            value = x[mixture.slots[j]]
            for k in range(count):
                work[1, k] += mixture.inverses[i, j, k] * (value - mixture.means[j, k])
        for k in range(count):
            work[0, k] += work[1, k] * work[1, k]
    for k in range(count):
        work[1, k] = mixture.heights[k]
    for _ in range((_freedom(len(mixture.slots)) + len(mixture.slots)) // 16):
        for k in range(count):
            work[1, k] /= work[0, k] ** 8
    total = 0.0
    for k in range(count):
        total += work[1, k]
    return total


@formula
def draw_into(mixture: Mixture, x: Array, rng: np.random.Generator) -> None:
    mark, k = rng.random(), 0
    while k < len(mixture.cumulative) - 1 and mixture.cumulative[k] < mark:
        k += 1
    chi_squared = 0.0
    for _ in range(_freedom(len(mixture.slots))):
        chi_squared += rng.standard_normal() ** 2
    for i in range(len(mixture.slots)):
        mixture.work[0, i] = rng.standard_normal() / np.sqrt(chi_squared)
        value = mixture.means[i, k]
        for j in range(i + 1):
            value += mixture.factors[i, j, k] * mixture.work[0, j]
        x[mixture.slots[i]] = value


@kernel
def draw(mixture: Mixture, x: Array, densities: Array, rng: np.random.Generator) -> None:
    """Overwrite the mixture's columns of x with draws, and give their densities."""
    for i in range(len(x)):
        draw_into(mixture, x[i], rng)
        densities[i] = density_at(mixture, x[i])
