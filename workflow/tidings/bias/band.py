"""A network's sensitivity on frequency nodes, for signals that are simulated without a grid.

The nodes are those of relative binning (`likelihood.bands`). With the signal itself as the reference, and no noise,
both inner products have the weights 4 ∫ |h|² ℓ_n / S df: each node's share of the SNR². Running sums of that integral
give the weights up to any source's own last frequency.
"""

from functools import cache

import numpy as np

from tidings.arrays import Array
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.detectors.network import project
from tidings.detectors.observatory import observatory
from tidings.likelihood.bands import ORDER, band_edges, lagrange_bands
from tidings.settings import Injection
from tidings.waveforms.taylorf2 import envelope
from tidings.waveforms.waveform import emit, waveform_of

MOST_LEVELS = 10
TOO_ECCENTRIC = "the eccentric phase is too large to follow from so low a frequency: raise the minimum frequency"
_BANDS = 32  # for a circular signal
_PHASE_PER_BAND = 8.0  # radians of eccentric phase that the nodes of one band follow
_LOUD = 60.0  # the SNR from which they may follow less, down to half
_HIGHEST_FREQUENCY = 4400.0  # the ISCO of one solar mass in all


class Band:
    """Nodes from the analysis's minimum frequency up, with `eccentric_bands` more where an eccentric phase turns."""

    def __init__(self, analysis: Analysis, eccentric_bands: int = 0) -> None:
        _, self.network, curves = observatory(analysis.detectors, Injection.model_fields["geocent_time"].default)
        response = project(self.network, analysis.ra, np.sin(analysis.dec), np.cos(analysis.theta_jn), analysis.psi)[0]
        self.low, high = analysis.minimum_frequency, min(_HIGHEST_FREQUENCY, *(c.frequencies[-1] for c in curves))
        steps = np.geomspace(self.low, high, 30_001 + 300 * eccentric_bands)
        self._ends, f = steps[1:], (steps[1:] + steps[:-1]) / 2
        each = np.array([4 * np.diff(steps) * envelope(f) ** 2 / curve.at(f) for curve in curves])
        self._norms, self.edges = np.cumsum(each, axis=1), band_edges(self.low, high, _BANDS, eccentric_bands)
        nodes, self._band, lagrange = lagrange_bands(f, self.edges)
        self._cumulative = np.cumsum((np.abs(response) ** 2 @ each)[:, None] * lagrange, axis=0)
        ends = self._cumulative[np.diff(self._band, append=len(nodes)) > 0]
        self._whole_bands, self._at_band_starts = np.diff(ends, axis=0, prepend=0), np.vstack([np.zeros(ORDER), ends])
        self.frequencies, self.waveform = nodes.ravel(), waveform_of(analysis.waveform)
        self._at_nodes = self.waveform.at(self.frequencies)

    def _last_step(self, total_mass: Array) -> Array:
        return np.searchsorted(self._ends, self.waveform.end_frequency(total_mass)).clip(0, len(self._ends) - 1)

    def norms(self, total_mass: Array) -> Array:
        """4 ∫ envelope² / S df of each detector, up to each source's end: shape (sources, detectors)."""
        return self._norms[:, self._last_step(total_mass)].T

    def signals(self, sources: Sources) -> tuple[Array, Array, Array]:
        """Each source's amplitude, phase and SNR² at each node, of shape (sources, nodes)."""
        amplitude, phase = emit(self._at_nodes, sources.points)
        last = self._last_step(sources.mass_1 + sources.mass_2)
        band = self._band[last]
        power = self._whole_bands * (np.arange(len(self._whole_bands)) < band[:, None])[..., None]
        power[np.arange(len(last)), band] = self._cumulative[last] - self._at_band_starts[band]
        power = power.reshape(len(last), -1) * (amplitude / self._at_nodes.envelope) ** 2
        return amplitude, phase, power * (sources.snr**2 / power.sum(1))[:, None]


class Bands:
    """A `Band` for each level of eccentricity. Each level follows twice the eccentric phase of the one before."""

    def __init__(self, analysis: Analysis) -> None:
        self.at = cache(lambda level: Band(analysis, 3 * 2 ** int(level) if level else 0))
        self._at_start = self.at(0).waveform.at(self.at(0).frequencies[:1])

    def levels(self, sources: Sources) -> Array:
        """The level that each signal needs. What a coarser one gets wrong grows with the SNR."""
        phase = np.abs(emit(self._at_start, sources.points)[1] - emit(self._at_start, sources.circular_points)[1])[:, 0]
        return np.ceil(np.log2((phase / _PHASE_PER_BAND * (sources.snr / _LOUD).clip(1, 2)).clip(1))).astype(int)
