"""The likelihood behind posterior samples, as a logistic Gaussian process.

The samples are counted in cells of the coordinates (q, x, u) of `ridge`, and fitted with

    p(y, u | q) = prior(y | q) · L(y, u | q),        ln L = Σ β_abc Q_a(q) X_b(x) U_c(u) − ln N(q),

where N normalizes each row. The prior is part of the model, so its edges and zeros do not bias the fit. Each β has a
Gaussian prior that falls with its orders, at a scale that the data choose for its group (MacKay's evidence
framework, 1992). The fit is convex, and Laplace's approximation gives errors that include what smoothing hides.
Riihimäki and Vehtari 2014 (arXiv:1211.0174) describe such a fit of a density on a grid. Arrays over the cells have the
shape (ROWS, COLUMNS, layers).
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.legendre import legvander
from scipy.linalg import lapack
from scipy.ndimage import map_coordinates

from tidings.arrays import Array
from tidings.evidence.ridge import DEGREE, ROWS, Ridge, Rows, clip, layer_of, regress, u_at

CumulativePrior = Callable[[Array, Array], Array]  # of y at q, up to a factor that is the same for all q
COLUMNS, LAYERS = 56, 12  # cells in x and u
_ORDERS = (7, 24, 6)  # of Q (Legendre's polynomials), X (1, x, x², then cosines) and U (cosines)
_CORE, _FARTHEST = 4.0, 9.0  # in x: columns widen beyond the first, and end at the second
# The prior of the β. These were chosen on simulated runs, and docs/accuracy.md tests them on others.
_DECAY = (0.5, 1.5, 0.5)  # a term's width falls as these powers of its orders
_BANDS = (1, 2, 3, 8, 15)  # the orders of X at which a new group starts
_USUAL_SCALE, _USUAL_WEIGHT = 0.03, 0.3  # what a group's scale is drawn towards, and by how many terms' worth
_DOUBTED_SCALE = 0.07  # errors allow for this scale, even where the data have not shown it
_FREE = 3.0  # the width of the terms that make a Gaussian ridge
_FIRST_SCALE, _SCALES = 0.2, (0.02, 30.0)  # where each group's scale starts, and its range
_MAX_STEPS = 40
_SETTLED_GAIN, _SETTLED_SCALE = 0.5, 0.05  # the fit ends when ln posterior, and each ln scale, would move by less
_NEGLIGIBLE = 1e-3  # of a mean share: such points add nothing to an error


def _cosines(places: Array, count: int) -> Array:
    """cos(π k place) for k below `count`, by Chebyshev's recurrence. Shape (places, count)."""
    return chebvander(np.cos(np.pi * places), count - 1)


def _inverse_root(matrix: Array, diagonal: Array) -> Array:
    """The lower triangular R with RᵀR = (matrix + diag(diagonal))⁻¹, for a symmetric matrix."""
    total = matrix.T.copy(order="F")  # which LAPACK can then work on in place
    np.fill_diagonal(total, matrix.diagonal() + diagonal)
    factor, failure = lapack.dpotrf(total, lower=1, overwrite_a=1)
    if failure or not np.isfinite(factor[-1, -1]):
        raise np.linalg.LinAlgError("The fit's curvature is not positive definite.")
    return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]


def _wave_widths(waves: Array) -> Array:
    return np.maximum(waves / 2, 1) ** -_DECAY[1]


class Columns(NamedTuple):
    """The map between x and its place among the columns, from 0 to 1."""

    low: float
    high: float

    def x_at(self, places: Array) -> Array:
        first, last = math.asinh(self.low / _CORE), math.asinh(self.high / _CORE)
        return _CORE * np.sinh(first + places * (last - first))

    def place_of(self, x: Array) -> Array:
        first, last = math.asinh(self.low / _CORE), math.asinh(self.high / _CORE)
        return (np.arcsinh(clip(x, self.low, self.high) / _CORE) - first) / (last - first)


class LikelihoodGrid(NamedTuple):
    """ln L at the cells' corners: all that is needed of a surface, but for its errors."""

    values: Array  # (ROWS + 1, COLUMNS + 1, layers + 1)
    columns: Columns

    def ln_likelihood(self, rows: Rows, x: Array, u: Array) -> Array:
        """Linear between the corners. Beyond the cells it falls as a Gaussian."""
        places = [rows.place, self.columns.place_of(x) * COLUMNS, layer_of(u) * (self.values.shape[2] - 1)]
        within = map_coordinates(self.values, places, float, order=1, mode="nearest")
        return within - (x * x - clip(x, *self.columns) ** 2) / 2


class Surface:
    """`copies` is the weight of each sample together with its duplicates. Without `u`, the surface has one layer."""

    def __init__(
        self, q: Array, y: Array, u: Array | None, weights: Array, copies: Array, prior: CumulativePrior
    ) -> None:
        self.ridge = Ridge.of(q, y, u, weights, weights.sum() ** 2 / (weights @ copies))
        self._shape = (ROWS, COLUMNS, 1 if u is None else LAYERS)
        self._orders = (*_ORDERS[:2], 1 if u is None else _ORDERS[2])
        rows, u = self.ridge.at(q), np.zeros(len(q)) if u is None else u
        x = rows.x(y, u)
        self._columns = Columns(max(x.min() - 1, -_FARTHEST), min(x.max() + 1, _FARTHEST))
        places = rows.place, self._columns.place_of(x) * COLUMNS, layer_of(u) * self._shape[2]
        cells = np.ravel_multi_index([place.astype(int) for place in places], self._shape, mode="clip")
        counts, squares = (
            np.bincount(cells, values * (np.abs(x) < _FARTHEST), np.prod(self._shape)).reshape(self._shape)
            for values in (weights, weights * copies)
        )
        middles = [(np.arange(count) + 0.5) / count for count in self._shape]
        corners = [np.linspace(0, 1, count + 1) for count in self._shape]
        self._choose_terms()
        self._in_cells, masses = self._bases(*middles), self._prior_masses(prior, middles[2])
        self._dispersion = self._fit_dispersion(counts.sum((0, 2)), squares.sum((0, 2)), middles[1])
        beta = self._fit(counts, (masses[1:] + masses[:-1]) / 2)

        unnormalized = self._expand(self._bases(corners[0], *middles[1:]), beta) + np.log(masses)
        top = unnormalized.max((1, 2), keepdims=True)
        ln_norms = top + np.log(np.exp(unnormalized - top).sum((1, 2), keepdims=True))
        at_corners = self._expand(self._bases(*corners), beta) - ln_norms
        self.grid = LikelihoodGrid(at_corners.astype(np.float32), self._columns)

    def _prior_masses(self, prior: CumulativePrior, layers: Array) -> Array:
        """In each cell of x and u, at each edge of the rows."""
        q = self.ridge.edges[:, None, None]
        x = self._columns.x_at(np.linspace(0, 1, COLUMNS + 1))[:, None]
        y = self.ridge.at(q).centre(u_at(layers)) + self.ridge.width * x
        masses = np.diff(prior(y, q), axis=1).clip(0) * np.diff(u_at(np.linspace(0, 1, len(layers) + 1)))
        return masses + 1e-12 * masses.max()

    def _fit_dispersion(self, sums: Array, squares: Array, columns: Array) -> Array:
        """The weight of one independent sample in each column. Weighted samples may know a tail better than a peak."""
        seen, x = squares > 1e-200, self._columns.x_at(columns)
        trend = regress(np.vander(x[seen], 3), np.log(squares[seen] / sums[seen]), sums[seen] ** 2 / squares[seen])[0]
        return np.exp(np.polyval(trend, x.clip(x[seen][0], x[seen][-1])))

    def _choose_terms(self) -> None:
        """Which products enter, the group of each, and its prior width at a scale of 1."""
        a, b, c = np.indices(self._orders).reshape(3, -1)
        wave = np.maximum(b - 2, 0)
        self._terms = np.flatnonzero((b + c > 0) & (a / _ORDERS[0] + wave / _ORDERS[1] + c / _ORDERS[2] < 1))
        a, b, c, wave = (values[self._terms] for values in (a, b, c, wave))
        self._groups = 4 * np.searchsorted(_BANDS, b, "right") + 2 * (a > 0) + (c > 0)
        self._widths = np.maximum(a, 1) ** -_DECAY[0] * _wave_widths(wave) * np.maximum(c, 1) ** -_DECAY[2]
        self._is_square = (a == 0) & (b == 2) & (c == 0)
        # The ridge was fitted to these same samples, so its own terms are left free, and its errors count.
        self._is_free = self._is_square | ((b == 1) & (a <= DEGREE) & (c < len(self.ridge.coefficients)))

    def _bases(self, rows: Array, columns: Array, layers: Array) -> list[Array]:
        """Q, X and U at places from 0 to 1."""
        x = self._columns.x_at(columns)
        of_x = np.column_stack([x**0, x, (x * x - 1) / 2, _cosines(columns, self._orders[1] - 2)[:, 1:]])
        return [legvander(2 * rows - 1, self._orders[0] - 1), of_x, _cosines(layers, self._orders[2])]

    def _expand(self, bases: list[Array], beta: Array) -> Array:
        whole = np.zeros(self._orders)
        whole.flat[self._terms] = beta
        return bases[1] @ np.tensordot(bases[0], whole, 1) @ bases[2].T

    def _sums(self, values: Array) -> Array:
        """Σ values × term over the cells of each row: shape (ROWS, terms)."""
        q, x, u = self._in_cells
        return (q[:, :, None] * (x.T @ values @ u).reshape(ROWS, 1, -1)).reshape(ROWS, -1)[:, self._terms]

    def _products(self, values: Array) -> Array:
        """Σ values × term × term over all cells."""
        (q, x, u), places = self._pairs
        over_q = (q.T @ values.reshape(ROWS, -1)).reshape(-1, *values.shape[1:])
        over_x = over_q.swapaxes(1, 2).reshape(-1, COLUMNS) @ x
        return (u.T @ over_x.reshape(len(over_q), len(u), -1)).take(places)

    @cached_property
    def _pairs(self) -> tuple[list[Array], Array]:
        """The products of two functions of each basis, each once, and which of them make each pair of terms."""
        products, places = [], []
        for basis, orders in zip(self._in_cells, np.unravel_index(self._terms, self._orders), strict=True):
            one, other = np.triu_indices(basis.shape[1])
            place = np.empty((basis.shape[1],) * 2, int)
            place[one, other] = place[other, one] = range(len(one))
            products.append(basis[:, one] * basis[:, other])
            places.append(place[orders][:, orders])
        return products, (places[0] * products[2].shape[1] + places[2]) * products[1].shape[1] + places[1]

    def _precision(self, scales: Array) -> Array:
        return np.where(self._is_free, _FREE, scales[self._groups] * self._widths) ** -2

    def _fit(self, counts: Array, masses: Array) -> Array:
        """The β, by Newton's method with an update of the scales at each step. It also sets what `noise` needs."""
        counts, ln_masses = counts / self._dispersion[:, None], np.log(masses / self._dispersion[:, None])
        totals, observed = counts.sum((1, 2), keepdims=True), self._sums(counts).sum(0)

        def assess(beta: Array) -> tuple[float, Array]:
            ln_density = self._expand(self._in_cells, beta) + ln_masses
            top = ln_density.max((1, 2), keepdims=True)
            density = np.exp(np.maximum(ln_density - top, -100))
            norms = density.sum((1, 2), keepdims=True)
            return observed @ beta - np.sum(totals * (top + np.log(norms))), density / norms

        beta, scales = -1.0 * self._is_square, np.full(4 * len(_BANDS) + 4, _FIRST_SCALE)
        ln_likelihood, shares = assess(beta)
        for _ in range(_MAX_STEPS):
            precision, means = self._precision(scales), self._sums(shares)
            # Correlated samples, as from a chain, scatter more than Poisson's law allows, and count for less.
            self.clumping = max(1.0, float(np.sum((counts - totals * shares) ** 2) / totals.sum()))
            expected = totals / self.clumping
            information = self._products(expected * shares)
            information -= means.T * expected.ravel() @ means
            root = _inverse_root(information, precision)
            slope = (observed - totals.ravel() @ means) / self.clumping - precision * beta
            step = root.T @ (root @ slope)
            gain, penalty = step @ slope / 2, self.clumping * precision / 2
            height = ln_likelihood - penalty @ beta**2
            while (outcome := assess(beta + step))[0] - penalty @ (beta + step) ** 2 < height - 1e-6:
                step /= 2
            beta, (ln_likelihood, shares) = beta + step, outcome
            measured, power = (
                np.bincount(self._groups, values * ~self._is_free, len(scales))
                for values in (1 - precision * np.einsum("ij,ij->j", root, root), (beta / self._widths) ** 2)
            )
            updated = np.sqrt((power + _USUAL_WEIGHT * _USUAL_SCALE**2) / (measured + _USUAL_WEIGHT)).clip(*_SCALES)
            if gain < _SETTLED_GAIN and np.abs(np.log(updated / scales)).max() < _SETTLED_SCALE:
                break
            scales = updated

        doubted = self._precision(np.maximum(scales, _DOUBTED_SCALE))
        self._root = _inverse_root(information, doubted)
        self._rougher = self._root @ ((precision - doubted) * beta)  # how the fit would move under that prior
        self._finest_scale = max(scales[4 * len(_BANDS)], _DOUBTED_SCALE)
        shares = shares * self._dispersion[:, None]
        self._row_means = self._sums(shares / shares.sum((1, 2), keepdims=True))
        return beta

    def sample_weight(self, x: Array) -> Array:
        """Of one independent sample at x."""
        return self.clumping * self._dispersion[(self._columns.place_of(x) * COLUMNS).astype(int).clip(0, COLUMNS - 1)]

    def noise(self, rows: Rows, x: Array, u: Array, shares: Array) -> Array:
        """Independent contributions to the error of Σ shares · ln L over these points."""
        kept = shares > _NEGLIGIBLE / len(shares)
        place, column, shares = rows.place[kept], self._columns.place_of(x[kept]), shares[kept]
        of_q, of_x, of_u = self._bases(place / ROWS, column, layer_of(u[kept]))
        direct = ((of_q * shares[:, None])[:, :, None] * of_u[:, None, :]).reshape(len(shares), -1).T @ of_x
        direct = direct.reshape(of_q.shape[1], of_u.shape[1], -1).swapaxes(1, 2).ravel()[self._terms]
        by_row = np.bincount(place.astype(int).clip(0, ROWS - 1), shares, ROWS)
        fitted = self._root @ (direct - by_row @ self._row_means)
        waves = np.arange(self._orders[1] - 2, COLUMNS)  # too fine to be fitted, they keep their prior
        unfitted = self._finest_scale * _wave_widths(waves) * (shares @ _cosines(column, COLUMNS))[waves]
        return np.r_[fitted, unfitted, fitted @ self._rougher / np.sqrt(2)]
