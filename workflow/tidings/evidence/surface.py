"""A smooth likelihood in Λ̃ at each mass ratio, fitted to counts of posterior samples by maximum likelihood:

    counts(q, Λ̃) ∝ prior(Λ̃ | q) · L(Λ̃ | q),        ln L = ln Σ_k exp(quadratic_k(q, Λ̃)) + shared terms.

Terms enter one at a time, for as long as the data ask for them. The tidal prior is part of the model, so neither
its edges nor its zero at Λ̃ = 0 bias the fit, and there is no bandwidth to smooth peaks away.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array

# Each term is a power of q times one of these functions of Λ̃, both standardized. `zero` is where Λ̃ = 0.
_FUNCTIONS: tuple[Callable[[Array, float], Array], ...] = (
    lambda x, zero: np.ones_like(x),
    lambda x, zero: x,
    lambda x, zero: x * x,
    lambda x, zero: x**3,  # skew
    lambda x, zero: np.log1p(x * x / 3),  # heavy tails
    lambda x, zero: np.log(x - zero + 0.1),  # a power law from zero
)
_QUADRATIC = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0))
_SHARED = ((2, 1), (1, 2), (3, 1), (0, 3), (0, 4), (0, 5))
_RIDGE = np.array([1e-4, 1e-4, 1e-4, 1e-2, 1e-2, 1e-1])  # keeps the fit finite where the data say nothing
MAX_COMPONENTS = 6
MAX_FITS = 6
SOFTNESS = 2.0  # divides the scores that weigh the fits, so that the average moves smoothly with the data
PENALTY = 1.7  # in ln likelihood, for each parameter: between Akaike's 1 and Schwarz's 4 or so


class Shape(NamedTuple):
    components: int
    shared: tuple[tuple[int, int], ...]
    theta: Array
    zero: float

    def terms(self, which: tuple[tuple[int, int], ...], q: Array, x: Array) -> Array:
        return np.array([np.outer(q**i, _FUNCTIONS[j](x, self.zero)) for i, j in which]).reshape(-1, len(q), len(x))

    def at(self, q: Array, x: Array) -> tuple[Array, Array]:
        """ln L on the grid q × x, and its gradient with the parameters first."""
        return _evaluate(self, self.terms(_QUADRATIC, q, x), self.terms(self.shared, q, x))


class Fit(NamedTuple):
    shape: Shape
    score: float  # the penalized ln likelihood
    information: Array  # Fisher's
    probability: Array  # of each cell, within its row
    gradient: Array  # of ln probability


def _evaluate(shape: Shape, quadratic: Array, shared: Array) -> tuple[Array, Array]:
    size, grid = shape.components * len(_QUADRATIC), quadratic.shape[1:]
    terms = shape.theta[:size].reshape(shape.components, -1) @ quadratic.reshape(len(_QUADRATIC), -1)
    top = terms.max(0)
    shares = np.exp(np.maximum(terms - top, -60))
    total = shares.sum(0)
    gradient = ((shares / total).reshape(-1, 1, *grid) * quadratic).reshape(size, *grid)
    ln_likelihood = (top + np.log(total)).reshape(grid) + np.tensordot(shape.theta[size:], shared, 1)
    return ln_likelihood, np.concatenate([gradient, shared])


class _Problem:
    def __init__(self, counts: Array, prior: Array, q: Array, x: Array) -> None:
        self.counts, self.rows, self.q, self.x = counts, counts.sum(1, keepdims=True), q, x
        self.ln_prior = np.log(prior + 1e-12 * prior.max())

    def climb(self, shape: Shape, steps: int) -> Fit:
        """Fisher scoring, damped as by Levenberg and Marquardt."""
        quadratic, shared = (shape.terms(which, self.q, self.x) for which in (_QUADRATIC, shape.shared))
        ridge = np.concatenate([np.tile(_RIDGE, shape.components), np.full(len(shape.shared), 0.05)])

        def assess(theta: Array) -> tuple[float, Array, Array]:
            ln_likelihood, gradient = _evaluate(shape._replace(theta=theta), quadratic, shared)
            ln_density = ln_likelihood + self.ln_prior
            ln_density -= ln_density.max(1, keepdims=True)
            density = np.exp(np.maximum(ln_density, -60))
            norms = density.sum(1, keepdims=True)
            value = np.sum(self.counts * ln_density) - np.sum(self.rows * np.log(norms)) - ridge @ theta**2 / 2
            return value - PENALTY * len(theta), density / norms, gradient

        theta, damping, gain = shape.theta, 1e-3, np.inf
        score, probability, gradient = assess(theta)
        for step in range(steps + 1):
            gradient = gradient - np.einsum("pgj,gj->pg", gradient, probability)[..., None]
            flat = gradient.reshape(len(theta), -1)
            information = flat * (self.rows * probability).ravel() @ flat.T + np.diag(ridge)
            if step == steps or gain < 0.01:
                break
            slope = flat @ self.counts.ravel() - ridge * theta
            for _ in range(12):
                trial = theta + np.linalg.solve(information + damping * np.diag(np.diag(information)), slope)
                outcome = assess(trial)
                if outcome[0] >= score:
                    theta, gain, damping = trial, outcome[0] - score, damping / 10
                    score, probability, gradient = outcome
                    break
                damping = max(damping * 10, 1e-5)
            else:
                break
        return Fit(shape._replace(theta=theta), score, information, probability, gradient)

    def with_component(self, fit: Fit) -> list[Shape]:
        """Starts with one more component: each present one split along Λ̃, or joined by a wider twin."""
        shape, size = fit.shape, fit.shape.components * len(_QUADRATIC)
        present, starts = shape.theta[:size].reshape(shape.components, -1), []
        shares = shape.at(self.q, self.x)[1][: size : len(_QUADRATIC)]
        for k, share in enumerate(shares):
            weights = (self.counts * share).sum(0) + 1e-9
            mean = np.average(self.x, weights=weights)
            width = np.sqrt(np.average((self.x - mean) ** 2, weights=weights)) + 0.01

            def bent(offset: float, slope: float, curve: float, mean: float = mean, width: float = width) -> Array:
                a, b = slope / width, curve / width**2
                return np.array([offset - a * mean + b * mean**2, a - 2 * b * mean, b, 0, 0, 0])

            for one, two in ((bent(-0.7, 1.2, -0.4), bent(-0.7, -1.2, -0.4)), (bent(0, 0, -0.1), bent(-2.5, 0.2, 0.2))):
                rows = [*present[:k], present[k] + one, *present[k + 1 :], present[k] + two]
                starts.append(shape._replace(components=len(rows), theta=np.concatenate([*rows, shape.theta[size:]])))
        return starts

    def with_shared(self, fit: Fit) -> list[Shape]:
        shape = fit.shape
        unused = [term for term in _SHARED if term not in shape.shared]
        return [shape._replace(shared=(*shape.shared, term), theta=np.append(shape.theta, 0)) for term in unused]

    def without_shared(self, fit: Fit) -> list[Shape]:
        shape, size = fit.shape, fit.shape.components * len(_QUADRATIC)
        return [
            shape._replace(shared=shape.shared[:i] + shape.shared[i + 1 :], theta=np.delete(shape.theta, size + i))
            for i in range(len(shape.shared))
        ]

    def neighbours(self, fit: Fit) -> list[Fit]:
        """The fits one step away, the most promising of them to convergence."""
        starts = self.with_component(fit) if fit.shape.components < MAX_COMPONENTS else []
        larger = sorted((self.climb(start, 5) for start in starts), key=lambda fit: -fit.score)[:1]
        others = [self.climb(start, 2) for start in self.with_shared(fit) + self.without_shared(fit)]
        return [self.climb(one.shape, 40) for one in larger + sorted(others, key=lambda fit: -fit.score)[:3]]


def fit_surfaces(counts: Array, prior: Array, q: Array, x: Array, zero: float) -> list[tuple[float, Fit]]:
    """The fits that the data support, with weights that add up to 1.

    `counts` and `prior` (its mass in each cell) have a row for each standardized q and a column for each x.
    """
    problem = _Problem(counts, prior, q, x)
    fit = problem.climb(Shape(1, (), np.array([0, 0, -0.5, 0, 0, 0]), zero), 40)
    found = [fit]
    while True:
        found += problem.neighbours(fit)
        best = max(found, key=lambda fit: fit.score)
        if best.score < fit.score + 0.1:
            break
        fit = best
    distinct = {
        (fit.shape.components, frozenset(fit.shape.shared)): fit for fit in sorted(found, key=lambda f: f.score)
    }
    fits = sorted(distinct.values(), key=lambda fit: -fit.score)[:MAX_FITS]
    weights = np.exp((np.array([fit.score for fit in fits]) - best.score) / SOFTNESS)
    return [(weight / weights.sum(), fit) for weight, fit in zip(weights, fits, strict=True)]
