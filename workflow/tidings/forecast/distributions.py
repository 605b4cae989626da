"""Draws from a `Distribution`, its density, and the same as a Bilby prior."""

import numpy as np
from scipy.stats import truncnorm

from tidings.arrays import Array
from tidings.forecast.settings import Distribution


def draw(d: Distribution, shape: int | tuple[int, ...], rng: np.random.Generator) -> Array:
    share = rng.random(shape)
    if d.mean is not None and d.width is not None and d.low < d.high:
        return truncnorm.ppf(share, (d.low - d.mean) / d.width, (d.high - d.mean) / d.width, d.mean, d.width)
    return d.low * (d.high / d.low) ** share if d.shape == "log-uniform" else d.low + share * (d.high - d.low)


def ln_density(d: Distribution, values: Array) -> Array:
    """Within the range, and up to a constant."""
    if d.mean is not None and d.width is not None:
        return -0.5 * ((values - d.mean) / d.width) ** 2
    return -np.log(values) * (d.shape == "log-uniform")


def as_bilby_prior(d: Distribution, scale: float) -> str:
    bounds = f"minimum={d.low * scale}, maximum={d.high * scale}"
    if d.mean is not None and d.width is not None:
        return f"TruncatedGaussian(mu={d.mean * scale}, sigma={d.width * scale}, {bounds})"
    return f"{'LogUniform' if d.shape == 'log-uniform' else 'Uniform'}({bounds})"
