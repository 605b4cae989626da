"""The data as a quadrature rule: ⟨d|h⟩ is a weighted sum of h / h_reference over frequency nodes.

The full frequency grid is such a rule. Near the reference the ratio is smooth, so projecting the weights onto
piecewise polynomials gives a rule with a few hundred nodes in place of a million.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import legendre
from scipy.special import i0e

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.detectors.network import Network, project
from tidings.likelihood.kernel import Nodes, correlate
from tidings.waveforms import parameters, taylorf2
from tidings.waveforms.taylorf2 import TERMS, TaylorF2

ORDER = 8  # nodes in each band
_PIECE = 8192
_LAGS = np.linspace(-0.045, 0.045, 361)  # up to the Earth's light-crossing time, in seconds
# Gauss-Legendre nodes integrate the signal to twice the order, and keep the noise in the weights independent.
_ABSCISSAE, _WEIGHTS = legendre.leggauss(ORDER)
MOMENTS_TO_WEIGHTS = (legendre.legvander(_ABSCISSAE, ORDER - 1) * (np.arange(ORDER) + 0.5) * _WEIGHTS[:, None]).T


def band_edges(low: float, high: float, bands: int, eccentric_bands: int = 0) -> Array:
    """Bands that resolve a change of chirp mass (at low frequency) and of time or tides (at high) alike.

    `eccentric_bands` more follow an eccentric phase, and the shift in time with which a circular template answers it.
    """
    f = np.geomspace(low, high * (1 + 1e-12), 2000)
    *circular, eccentric = ((x - x[0]) / (x[-1] - x[0]) for x in (f ** (-5 / 3), np.log(f), f, f ** (-34 / 9)))
    extra = eccentric_bands / bands
    progress = sum(circular) + (eccentric + 2 * circular[2]) * extra
    return np.interp(np.linspace(0, 3 + 3 * extra, bands + eccentric_bands + 1), progress, f)


def legendre_bands(frequencies: Array, edges: Array) -> tuple[Array, Array, Array]:
    """The nodes (bands, ORDER), each frequency's band, and that band's polynomials there (frequencies, ORDER)."""
    band = (np.searchsorted(edges, frequencies, "right") - 1).clip(0, len(edges) - 2)
    centre, half = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    polynomials = legendre.legvander((frequencies - centre[band]) / half[band], ORDER - 1)
    return centre[:, None] + half[:, None] * _ABSCISSAE, band, polynomials


def aim(network: Network, point: Array) -> tuple[Array, Array]:
    """Each detector's response to the source at `point`, and the time at which it arrives."""
    angles = point[[parameters.RA, parameters.SIN_DEC, parameters.COS_THETA_JN, parameters.PSI, parameters.TIME]]
    response, delays = project(network, *angles)
    return response, point[parameters.TIME] + delays


@dataclass(frozen=True)
class Quadrature:
    model: TaylorF2
    network: Network
    frequencies: Array  # (nodes,)
    weights: Array  # (detectors, nodes), complex: 4 Δf d* h_reference / S, at unit amplitude
    power: Array  # (detectors, nodes): 4 Δf f^(-7/3) / S
    reference: Array  # phase coefficients
    arrivals: Array  # the reference's time in each detector, from the epoch

    @classmethod
    def full_grid(cls, data: Data, model: TaylorF2) -> Self:
        f = data.frequencies
        filters = 4 / data.duration * f ** (-7 / 6) / data.psd
        weights = data.strain.conj() * filters * np.exp(-2j * np.pi * f * data.lead)
        return cls(model, data.network, f, weights, filters * f ** (-7 / 6), np.zeros(TERMS), np.zeros(len(weights)))

    def heterodyne(self, reference: Array, arrivals: Array) -> Self:
        """The same rule, about another reference waveform."""
        phase = taylorf2.phase(reference - self.reference, self.frequencies)
        lags = arrivals - self.arrivals
        lags = lags[:1] if np.ptp(lags) == 0 else lags
        weights = self.weights * np.exp(-1j * (phase + 2 * np.pi * np.outer(lags, self.frequencies)))
        return replace(self, weights=weights, reference=reference, arrivals=arrivals)

    def about(self, point: Array) -> Self:
        return self.heterodyne(parameters.coefficients_of(self.model, point), aim(self.network, point)[1])

    def _take(self, part: slice) -> Self:
        return replace(
            self, frequencies=self.frequencies[part], weights=self.weights[:, part], power=self.power[:, part]
        )

    def between(self, low: float, high: float) -> Self:
        return self._take(slice(*np.searchsorted(self.frequencies, [low, high])))

    def edges(self, bands: int) -> Array:
        return band_edges(self.frequencies[0], self.frequencies[-1], bands)

    def compress(self, edges: Array) -> Self:
        """The rule with ORDER nodes in each band; `edges` must enclose all present nodes."""
        nodes, band, polynomials = legendre_bands(self.frequencies, edges)
        starts = np.flatnonzero(np.diff(band, prepend=-1))

        def project_onto_nodes(values: Array) -> Array:
            moments = np.stack([np.add.reduceat(values * p, starts, axis=1) for p in polynomials.T], axis=-1)
            return (moments @ MOMENTS_TO_WEIGHTS).reshape(len(values), -1)

        weights, power = project_onto_nodes(self.weights), project_onto_nodes(self.power)
        return replace(self, frequencies=nodes[band[starts]].ravel(), weights=weights, power=power)

    def economize(self, points: Array, tolerance: float, most_bands: int = 400) -> Self:
        """A small rule whose ⟨d|h⟩ is within `tolerance` of this one's at the points: split the worst band first."""

        def error(low: float, high: float) -> float:
            part = self.between(low, high)
            if len(part.frequencies) <= ORDER:
                return 0.0
            small = part.compress(np.array([low, high]))
            return float(np.abs(small.inner_products(points)[0] - part.inner_products(points)[0]).max())

        edges = list(self.edges(6))
        errors = [error(edges[i], edges[i + 1]) for i in range(6)]
        while np.linalg.norm(errors) > tolerance and len(errors) < most_bands:
            i = int(np.argmax(errors))
            edges.insert(i + 1, np.sqrt(edges[i] * edges[i + 1]))
            errors[i : i + 1] = error(edges[i], edges[i + 1]), error(edges[i + 1], edges[i + 2])
        return self.compress(np.array(edges))

    @cached_property
    def nodes(self) -> Nodes:
        detectors, count = self.weights.shape
        return Nodes(
            self.model,
            self.network,
            np.vstack([taylorf2.basis(self.frequencies) / (2 * np.pi), self.frequencies]),
            np.ascontiguousarray(np.stack([self.weights.real, self.weights.imag], axis=1)),
            self.power.sum(1),
            np.array(self.reference),
            np.array(self.arrivals),
            np.empty(TERMS),
            np.empty((detectors, 3)),
            np.empty(detectors, complex),
            np.empty((3, count)),
        )

    def inner_products(self, points: Array) -> tuple[Array, Array]:
        """⟨d|h⟩ at zero phase and ⟨h|h⟩, for each point."""
        if len(self.frequencies) > _PIECE:
            starts = range(0, len(self.frequencies), _PIECE)
            parts = [self._take(slice(start, start + _PIECE)).inner_products(points) for start in starts]
            return np.sum([part[0] for part in parts], axis=0), np.sum([part[1] for part in parts], axis=0)
        overlaps, norms = np.empty(len(points), complex), np.empty(len(points))
        correlate(self.nodes, np.require(points, float, ["C", "W"]), overlaps, norms)
        return overlaps, norms

    def incoherent_snr_squared(self, point: Array) -> float:
        """The matched SNR² of a template that has its own amplitude, phase and time in each detector."""
        series = self.about(point).weights @ np.exp(-2j * np.pi * np.outer(self.frequencies, _LAGS))
        return float(np.sum(np.max(np.abs(series) ** 2, axis=1) / self.power.sum(1)))

    def ln_likelihood(self, points: Array) -> Array:
        """The likelihood ratio to noise, marginalized over phase."""
        overlaps, norms = self.inner_products(points)
        return np.log(i0e(np.abs(overlaps))) + np.abs(overlaps) - norms / 2
