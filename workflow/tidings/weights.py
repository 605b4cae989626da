"""Weighted samples: their normalization, their effective number, and draws from them."""

import numpy as np

from tidings.arrays import Array, Numeric


def normalized(ln_weights: Array) -> Array:
    """Weights that add up to 1, from their logarithms."""
    weights = np.exp(ln_weights - ln_weights.max())
    return weights / weights.sum()


def effective_size(weights: Array) -> float:
    """The number of equal samples that would give a mean the same variance: (Σ w)² / Σ w² (Kish 1965)."""
    return float(weights.sum() ** 2 / np.sum(weights**2)) if weights.any() else 0.0


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows drawn in proportion to their weights by systematic resampling (Kitagawa 1996), in random order."""
    marks = (rng.random() + np.arange(count)) / count * weights.sum()
    return rng.permutation(np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1))


def tempering_step(ln_likelihood: Array, wanted: float, longest: float = 1.0, ln_weights: Numeric = 0.0) -> float:
    """The greatest power of the likelihood, up to `longest`, whose weights leave `wanted` samples effective."""
    from scipy.optimize import brentq  # slow to import, and not needed by those who only read samples

    def surplus(power: float) -> float:
        return effective_size(normalized(ln_weights + power * ln_likelihood)) - wanted

    return longest if surplus(longest) >= 0 else brentq(surplus, 0, longest, rtol=0.01)
