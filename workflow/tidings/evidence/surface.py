"""A smooth likelihood in Λ̃ at each mass ratio, fitted to counts of posterior samples by maximum likelihood:

    counts(q, Λ̃) ∝ prior(Λ̃ | q) · L(Λ̃ | q),        ln L = ln Σ_k exp(quadratic_k(q, Λ̃)) + shared terms.

Terms enter one at a time, for as long as the data ask for them. The tidal prior is part of the model, so neither
its edges nor its zero at Λ̃ = 0 bias the fit, and there is no bandwidth to smooth peaks away.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array

# Powers of (q, Λ̃), both standardized.
_QUADRATIC = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0))
_SHARED = ((2, 1), (1, 2), (0, 3), (3, 1), (2, 2))
_RIDGE = np.array([1e-4, 1e-4, 1e-4, 1e-2, 1e-2, 1e-1])  # keeps the fit finite where the data say nothing
MAX_COMPONENTS = 6
PENALTY = 1.7  # in ln likelihood, for each parameter: between Akaike's 1 and Schwarz's 4 or so


class Shape(NamedTuple):
    components: int
    shared: tuple[tuple[int, int], ...]
    theta: Array

    def at(self, q: Array, x: Array) -> tuple[Array, Array]:
        """ln L on the grid q × x, and its gradient with the parameters first."""
        return _evaluate(self, _monomials(_QUADRATIC, q, x), _monomials(self.shared, q, x))


class Fit(NamedTuple):
    shape: Shape
    score: float  # the penalized ln likelihood
    information: Array  # Fisher's
    probability: Array  # of each cell, within its row
    gradient: Array  # of ln probability


def _monomials(powers: tuple[tuple[int, int], ...], q: Array, x: Array) -> Array:
    return np.array([np.outer(q**i, x**j) for i, j in powers]).reshape(len(powers), len(q), len(x))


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
        self.ln_prior, self.quadratic = np.log(prior + 1e-12 * prior.max()), _monomials(_QUADRATIC, q, x)

    def climb(self, shape: Shape, steps: int) -> Fit:
        """Fisher scoring, damped as by Levenberg and Marquardt."""
        shared = _monomials(shape.shared, self.q, self.x)
        ridge = np.concatenate([np.tile(_RIDGE, shape.components), np.ones(len(shape.shared))])

        def assess(theta: Array) -> tuple[float, Array, Array]:
            ln_likelihood, gradient = _evaluate(shape._replace(theta=theta), self.quadratic, shared)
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
                starts.append(Shape(shape.components + 1, shape.shared, np.concatenate([*rows, shape.theta[size:]])))
        return starts

    def with_shared(self, fit: Fit) -> list[Shape]:
        shape = fit.shape
        unused = [term for term in _SHARED if term not in shape.shared]
        return [Shape(shape.components, (*shape.shared, term), np.append(shape.theta, 0)) for term in unused]

    def without_shared(self, fit: Fit) -> list[Shape]:
        shape, size = fit.shape, fit.shape.components * len(_QUADRATIC)
        return [
            Shape(shape.components, shape.shared[:i] + shape.shared[i + 1 :], np.delete(shape.theta, size + i))
            for i in range(len(shape.shared))
        ]

    def best_of(self, starts: list[Shape], steps: int) -> Fit | None:
        tried = [self.climb(start, steps) for start in starts]
        return self.climb(max(tried, key=lambda fit: fit.score).shape, 40) if tried else None


def fit_surface(counts: Array, prior: Array, q: Array, x: Array) -> Fit:
    """`counts` and `prior` (its mass in each cell) have a row for each standardized q and a column for each x."""
    problem = _Problem(counts, prior, q, x)
    fit = problem.climb(Shape(1, (), np.array([0, 0, -0.5, 0, 0, 0])), 40)
    while True:
        starts = problem.with_component(fit) if fit.shape.components < MAX_COMPONENTS else []
        options = [
            problem.best_of(starts, 5),
            problem.best_of(problem.with_shared(fit), 1),
            problem.best_of(problem.without_shared(fit), 3),
        ]
        best = max((option for option in options if option), key=lambda option: option.score)
        if best.score <= fit.score:
            return fit
        fit = best
