"""The likelihood by relative binning (Cornish 2010; Zackay, Dai and Venumadhav 2018, arXiv:1806.08792).

In Gaussian noise of one-sided spectrum S, and with the orbital phase marginalized (Veitch and Del Pozzo 2013),

    ln L = ln I₀(|⟨d|h⟩|) − ⟨h|h⟩ / 2,    ⟨a|b⟩ = 4 Δf Σ_detectors Σ_f a*(f) b(f) / S(f),

as a ratio to noise alone. In detector k the signal is a product of factors at each frequency:

    h_k(f) = A(f) exp(−i Ψ(f))  ×  F_k / D  ×  exp(−2πi f t_k)  ×  exp(2i φ)

The source's amplitude and phase are in `waveforms.waveform`. The complex response F_k, with the inclination, and the
time of arrival t_k are in `detectors.network`. `kernel` multiplies and sums them, at the orbital phase φ = 0. Only φ
is marginalized; distance D and time are sampled. Calibration errors are left to `inference.stock_likelihood`.

The ratio of h to a nearby reference waveform is smooth, though both oscillate. So the sums over a million frequencies
become sums over a few hundred nodes, with weights that hold the data. The papers take the ratio to be linear within
each bin. We take a polynomial (see `bands`), which needs fewer nodes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import i0e

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.detectors.network import Network, response_to
from tidings.likelihood.bands import ORDER, band_edges, lagrange_bands
from tidings.likelihood.kernel import Nodes, correlate
from tidings.waveforms.parameters import at
from tidings.waveforms.taylorf2 import PIECE, envelope
from tidings.waveforms.waveform import Waveform, unwrapped

_FIRST_BANDS, _MOST_BANDS = 6, 400  # of `fewest_nodes`
_EXACT_VALUES = 2**21  # of an exact waveform, held at a time
_NOT_EMITTED = np.empty((0, 0, 0))


class Peak(NamedTuple):
    """A source near the top of the likelihood."""

    point: Array
    snr: Array  # in each detector
    arrivals: Array  # in each detector, from the epoch
    cloud: Array  # points that span the peak, or the prior before it is known


@dataclass(frozen=True)
class SummaryData:
    """The data as weights at frequency nodes, which may be the full grid. With h_k shifted to start at `origins`,

    ⟨d|h⟩ = Σ_k Σ_n weights[k, n] h_k(f_n)    and    ⟨h|h⟩ = Σ_k Σ_n power[k, n] |h_k(f_n)|².
    """

    waveform: Waveform
    network: Network
    frequencies: Array  # (nodes,)
    weights: Array  # (detectors, nodes), complex
    power: Array  # (detectors, nodes)
    origins: Array  # (detectors,), in seconds from the epoch
    is_exact: bool = False  # the inner products are the model's own, at its own origin of time, and not its emulator's

    @classmethod
    def full_grid(cls, data: Data, waveform: Waveform) -> Self:
        """The exact sums."""
        power = 4 / data.duration / data.psd
        weights = data.strain.conj() * power * np.exp(-2j * np.pi * data.frequencies * data.lead)
        return cls(waveform, data.network, data.frequencies, weights, power, np.zeros(len(weights)))

    @property
    def exact(self) -> Self:
        return replace(self, is_exact=True) if self.waveform.is_emulated else self

    def with_waveform(self, waveform: Waveform) -> Self:
        """The weights hold the data alone, and serve any waveform that is near their reference."""
        return replace(self, waveform=waveform)

    def terms(self, amplitude: Array, phase: Array, arrivals: Array) -> tuple[Array, Array]:
        """Each node's part of ⟨d|h⟩ and of ⟨h|h⟩, for a signal with this amplitude and phase in every detector."""
        lags = arrivals - self.origins
        lags = lags[:1] if np.ptp(lags) == 0 else lags
        signal = amplitude * np.exp(-1j * (phase + 2 * np.pi * np.outer(lags, self.frequencies)))
        return self.weights * signal, self.power * amplitude**2

    def snr_density(self, point: Array) -> Array:
        """Each node's part of the SNR² of a source overhead and face-on at 1 Mpc: (detectors, nodes)."""
        return self.power * self.waveform.emit(self.frequencies, point)[0] ** 2

    def delays(self, points: Array, emitted: Array) -> Array:
        """By how much the exact waveforms, `emitted`, come later than the emulator's, by least squares."""
        f, (amplitude, phase) = self.frequencies, self.waveform.emit(self.frequencies, points)
        power = np.abs(self.power).sum(0) * amplitude**2
        spread = f - (power @ f / power.sum(1))[:, None]
        return np.sum(power * spread * unwrapped(f, emitted, phase), 1) / np.sum(power * spread**2, 1) / (2 * np.pi)

    def to_model_time(self, points: Array, emitted: Array | None = None, back: bool = False) -> Array:
        """An emulator's points at the model's own origin of time; or `back`."""
        points, waveform = points.copy(), self.waveform
        if waveform.is_emulated and not waveform.keeps_time:
            delays = self.delays(points, waveform.exact(self.frequencies, points) if emitted is None else emitted)
            points[:, at.time] += delays if back else -delays
        return points

    def peak_at(self, point: Array, cloud: Array) -> Peak:
        response, arrivals = response_to(self.network, point)
        return Peak(point, np.abs(response) * np.sqrt(self.snr_density(point).sum(1)), arrivals, cloud)

    def between(self, low: float, high: float) -> Self:
        return self._take(slice(*np.searchsorted(self.frequencies, [low, high])))

    def _take(self, part: slice) -> Self:
        f, weights, power = self.frequencies[part], self.weights[:, part], self.power[:, part]
        return replace(self, frequencies=f, weights=weights, power=power)

    def rebin(self, edges: Array | int, reference: Peak) -> Self:
        """Relative binning: summary data with ORDER nodes in each band, which hold for sources near the reference.

        With h₀ the reference waveform, the new weights are Σ_f weights(f) h₀(f) ℓ_n(f) / h₀(f_n), and those of ⟨h|h⟩
        have |h₀|² in its place. h₀ has the amplitude of a plain inspiral, which never vanishes.

        Args:
            edges: of the bands, which must enclose all present nodes; or their number.
        """
        f = self.frequencies
        nodes, band, lagrange = lagrange_bands(f, band_edges(f[0], f[-1], edges) if isinstance(edges, int) else edges)
        starts = np.flatnonzero(np.diff(band, prepend=-1))
        nodes = nodes[band[starts]].ravel()  # a band may hold no frequency
        phase, at_nodes = np.split(self.waveform.emit(np.concatenate([f, nodes]), reference.point)[1], [len(f)])

        def onto_nodes(terms: Array) -> Array:
            sums = [np.add.reduceat(terms * one, starts, axis=1) for one in lagrange.T]
            return np.stack(sums, axis=-1).reshape(len(terms), -1)

        overlap, norm = map(onto_nodes, self.terms(envelope(f), phase, reference.arrivals))
        weights, power = overlap * np.exp(1j * at_nodes) / envelope(nodes), norm / envelope(nodes) ** 2
        return replace(self, frequencies=nodes, weights=weights, power=power, origins=reference.arrivals)

    def fewest_nodes(self, reference: Peak, tolerance: float) -> Self:
        """`rebin` with few bands, yet with ln L within `tolerance` at the reference's cloud: split the worst first."""

        def error(low: float, high: float) -> float:
            part = self.between(low, high)
            if len(part.frequencies) <= ORDER:
                return 0.0
            exact = part.inner_products(reference.cloud)
            binned = part.rebin(np.array([low, high]), reference).inner_products(reference.cloud)
            return float(np.max(np.abs(binned[0] - exact[0]) + np.abs(binned[1] - exact[1]) / 2))

        edges = list(band_edges(self.frequencies[0], self.frequencies[-1], _FIRST_BANDS))
        errors = [error(edges[i], edges[i + 1]) for i in range(_FIRST_BANDS)]
        while np.linalg.norm(errors) > tolerance and len(errors) < _MOST_BANDS:
            i = int(np.argmax(errors))
            edges.insert(i + 1, np.sqrt(edges[i] * edges[i + 1]))
            errors[i : i + 1] = error(edges[i], edges[i + 1]), error(edges[i + 1], edges[i + 2])
        return self.rebin(np.array(edges), reference)

    @cached_property
    def nodes(self) -> Nodes:
        """The same, laid out for compiled code."""
        detectors, count = self.weights.shape
        weights = np.ascontiguousarray(np.stack([self.weights.real, self.weights.imag, self.power], axis=1))
        room = np.empty((detectors, 3)), np.empty(detectors, complex), np.empty((2, count))
        return Nodes(self.waveform.at(self.frequencies), self.network, weights, np.array(self.origins), *room)

    def inner_products(self, points: Array, emitted: Array = _NOT_EMITTED) -> tuple[Array, Array]:
        """⟨d|h⟩ at zero orbital phase and ⟨h|h⟩, for each point. `emitted` is their waveforms, if those are at hand."""
        f = self.frequencies
        if self.is_exact and not len(emitted):
            batches = np.array_split(points, min(len(points), 1 + len(points) * len(f) // _EXACT_VALUES))
            parts = [self.inner_products(batch, self.waveform.exact(f, batch)) for batch in batches]
            return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        if len(f) > PIECE:
            pieces = (slice(start, start + PIECE) for start in range(0, len(f), PIECE))
            parts = [self._take(piece).inner_products(points, emitted[..., piece]) for piece in pieces]
            return np.sum([part[0] for part in parts], axis=0), np.sum([part[1] for part in parts], axis=0)
        overlaps, norms = np.empty(len(points), complex), np.empty(len(points))
        correlate(self.nodes, np.require(points, float, ["C", "W"]), np.ascontiguousarray(emitted), overlaps, norms)
        return overlaps, norms

    def ln_likelihood(self, points: Array, emitted: Array = _NOT_EMITTED) -> Array:
        """The likelihood ratio to noise, marginalized over phase, for each point.

        Compiled walks call `samplers.coordinates.ln_likelihood_at` for the same, one point at a time.
        """
        return marginalized(*self.inner_products(points, emitted))


def marginalized(overlaps: Array, norms: Array) -> Array:
    """ln L from ⟨d|h⟩ and ⟨h|h⟩."""
    return np.log(i0e(np.abs(overlaps))) + np.abs(overlaps) - norms / 2
