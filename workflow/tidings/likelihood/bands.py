"""Frequency bands, and the nodes within them on which the likelihood, Fisher matrices and forecasts are summed.

A function r(f) that is smooth within each band is its polynomial through that band's ORDER Gauss-Legendre nodes f_n. So

    Σ_f w(f) r(f) = Σ_n W_n r(f_n),    W_n = Σ_f w(f) ℓ_n(f),

for weights w(f) of any shape, with ℓ_n the Lagrange polynomial that is 1 at node n and 0 at the band's others.
These nodes integrate a signal to twice the order, and leave the noise in their weights independent.
"""

import numpy as np
from numpy.polynomial import legendre

from tidings.arrays import Array

ORDER = 8  # nodes in each band
_ABSCISSAE, _WEIGHTS = legendre.leggauss(ORDER)
# ℓ_n in Legendre's polynomials: (degree, node).
_LAGRANGE = (legendre.legvander(_ABSCISSAE, ORDER - 1) * (np.arange(ORDER) + 0.5) * _WEIGHTS[:, None]).T


def band_edges(low: float, high: float, bands: int, eccentric_bands: int = 0) -> Array:
    """Bands that resolve a change of chirp mass (at low frequency) and of time or tides (at high) alike.

    `eccentric_bands` more follow an eccentric phase, and the shift in time with which a circular template answers it.
    """
    f = np.geomspace(low, high * (1 + 1e-12), 2000)
    *circular, eccentric = ((x - x[0]) / (x[-1] - x[0]) for x in (f ** (-5 / 3), np.log(f), f, f ** (-34 / 9)))
    extra = eccentric_bands / bands
    progress = sum(circular) + (eccentric + 2 * circular[2]) * extra
    return np.interp(np.linspace(0, 3 + 3 * extra, bands + eccentric_bands + 1), progress, f)


def lagrange_bands(frequencies: Array, edges: Array) -> tuple[Array, Array, Array]:
    """The nodes (bands, ORDER), each frequency's band, and that band's ℓ_n there (frequencies, ORDER)."""
    band = (np.searchsorted(edges, frequencies, "right") - 1).clip(0, len(edges) - 2)
    centre, half = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    polynomials = legendre.legvander((frequencies - centre[band]) / half[band], ORDER - 1)
    return centre[:, None] + half[:, None] * _ABSCISSAE, band, (_LAGRANGE.T @ polynomials.T).T
