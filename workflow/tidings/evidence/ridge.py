"""Coordinates in which a posterior is easy to fit: rows in q, the distance x from its ridge, and layers in u.

A sample has a mass-like coordinate q, the value y that an equation of state predicts there (Λ̃, or a radius), and
perhaps a second such value u, whose prior is flat from 0 to 1. Then x = (y − centre(q, u)) / width. Any smooth centre
is valid; a good one leaves less for the fit to do.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander

from tidings.arrays import Array

ROWS = 24  # cells in q
DEGREE = 4  # of the centre in q; in u it is up to cubic
_CLEAR_TILT = 30.0  # the χ² by which the centre must improve, for it to take another power of u
# A centre that explains less of y's variance than this is followed only in part. It may be no ridge at all, but the
# mean of several peaks, and would bend each of them.
_CLEAR_RIDGE = 0.6

_OUTLIERS = 1e-5  # the share of the samples, at each end of q, that the rows need not cover


def clip(values: Array, low: float, high: float) -> Array:
    """As `numpy.clip`, whose checks take longer than its work on a few hundred values."""
    return np.minimum(np.maximum(values, low), high)


def regress(design: Array, values: Array, weights: Array) -> tuple[Array, float]:
    """Weighted least squares: the coefficients, and the mean square that is left."""
    coefficients = np.linalg.lstsq((weighted := design.T * weights) @ design, weighted @ values, rcond=1e-10)[0]
    return coefficients, float(np.average((values - design @ coefficients) ** 2, weights=weights))


def layer_of(u: Array) -> Array:
    """From 0 to 1, stretched at both ends. There one star's Λ goes to 0, and its spin quadrupole follows ln Λ."""
    return np.arcsin(np.sqrt(np.sqrt(clip(u, 0, 1)))) * (2 / np.pi)


def u_at(layers: Array) -> Array:
    return np.sin(np.pi / 2 * layers) ** 4


class Rows(NamedTuple):
    """The ridge at some values of q."""

    place: Array  # from 0 to ROWS
    coefficients: Array  # of the centre: (powers of 2u − 1, *q's shape)
    width: float

    def centre(self, u: Array) -> Array:
        """Beyond the prior's range of u, it goes on along its mean slope."""
        if len(self.coefficients) == 1:
            return self.coefficients[0]
        whole = 2 * u - 1
        v, within = clip(whole, -1, 1), self.coefficients[-1]
        for coefficient in self.coefficients[-2::-1]:
            within = within * v + coefficient
        return within + self.coefficients[1::2].sum(0) * (whole - v)

    def x(self, y: Array, u: Array) -> Array:
        return (y - self.centre(u)) / self.width


class Ridge(NamedTuple):
    """The centre of y, a polynomial in q and u that is fitted by least squares, and the width of y about it."""

    edges: Array  # of the rows, in q
    coefficients: Array  # of the centre at those edges
    width: float

    @classmethod
    def of(cls, q: Array, y: Array, u: Array | None, weights: Array, independent: float) -> Self:
        """`independent` is the samples' effective number."""
        # The rows lie halfway between equal widths and equal numbers of samples.
        shares = np.linspace(0, 1, 41)
        marks = np.quantile(q, shares.clip(_OUTLIERS, 1 - _OUTLIERS), weights=weights, method="inverted_cdf")
        marks += 1e-9 * (shares - (ROWS // 2 + 0.5) / ROWS)  # a fixed q lies in the middle of a row, where it is fitted
        edges = np.interp(np.linspace(0, 2, ROWS + 1), shares + (marks - marks[0]) / np.ptp(marks), marks)
        places = np.linspace(-1, 1, ROWS + 1)
        of_q = legvander(np.interp(q, edges, places), DEGREE)
        coefficients, left = regress(of_q, y, weights)
        by_power = [] if u is None else [of_q * (2 * u[:, None] - 1) ** power for power in range(4)]
        for count in range(2, len(by_power) + 1):
            tilted, less = regress(np.hstack(by_power[:count]), y, weights)
            if independent * np.log(left / less) > _CLEAR_TILT:
                coefficients, left = tilted, less
        mean, variance = regress(of_q[:, :1], y, weights)
        share = min(1.0, (1 - left / variance) / _CLEAR_RIDGE)
        centre = share * coefficients.reshape(-1, DEGREE + 1) @ legvander(places, DEGREE).T
        centre[0] += (1 - share) * mean
        return cls(edges, centre, float(np.sqrt(left + (1 - share) ** 2 * (variance - left) + 1e-8 * variance)))

    def at(self, q: Array) -> Rows:
        coefficients = np.array([np.interp(q, self.edges, values) for values in self.coefficients])
        return Rows(np.interp(q, self.edges, np.arange(ROWS + 1.0)), coefficients, self.width)
