import numpy as np
import pytest
from scipy.stats import multivariate_normal

from tidings.samplers import mixture
from tidings.weights import effective_size


@pytest.mark.parametrize("dimensions", [1, 8, 13, 16, 30])
def test_a_fitted_mixture_integrates_a_gaussian(dimensions):
    rng = np.random.default_rng(dimensions)
    root = rng.normal(size=(dimensions, 3 * dimensions))
    target = multivariate_normal(rng.normal(size=dimensions), root @ root.T)
    proposal = mixture.fit_mixture(target.rvs(6000, rng).reshape(6000, -1), np.arange(dimensions), 2, rng)
    x, densities = np.empty((40_000, dimensions)), np.empty(40_000)
    mixture.draw(proposal, x, densities, rng)
    weights = target.pdf(x) / densities
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert effective_size(weights) > 0.25 * len(x)
