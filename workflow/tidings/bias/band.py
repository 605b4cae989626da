"""A network's sensitivity on frequency nodes, for signals that are simulated without a grid.

The nodes are those of relative binning (`likelihood.bands`). With the signal's phase and a plain inspiral's amplitude A
as the reference, both inner products have the weights 4 ∫ A² ℓ_n / S df. Running sums of that integral give the weights
up to any source's own last frequency.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.detectors.network import project
from tidings.detectors.observatory import observatory
from tidings.likelihood.bands import ORDER, band_edges, lagrange_bands
from tidings.settings import Injection
from tidings.waveforms import binary, taylorf2
from tidings.waveforms.models import waveform_of
from tidings.waveforms.parameters import at
from tidings.waveforms.waveform import Waveform, emit, unwrapped

MOST_LEVELS = 10
TOO_ECCENTRIC = "the eccentric phase is too large to follow from so low a frequency: raise the minimum frequency"
_BANDS = 32  # for a circular signal
_PHASE_PER_BAND = 8.0  # radians of eccentric phase that the nodes of one band follow
_LOUD = 60.0  # the SNR from which they may follow less, down to half
_HIGHEST_FREQUENCY = 4400.0  # the ISCO of one solar mass in all


class Signals(NamedTuple):
    """Sources on the nodes. Each array has the shape (sources, nodes)."""

    phase: Array
    inspiral: Array  # the amplitude A of a plain inspiral, which never vanishes
    weights: Array  # the SNR² of that inspiral
    amplitude: Array  # over A

    @property
    def power(self) -> Array:
        """The signal's own SNR²."""
        return self.weights * self.amplitude**2


class Band:
    """Nodes from the analysis's minimum frequency up, with `eccentric_bands` more where an eccentric phase turns.

    `waveform` is the templates', and `injected` the signals'.
    """

    def __init__(self, analysis: Analysis, eccentric_bands: int = 0, waveform: Waveform | None = None) -> None:
        waveform = waveform or waveform_of(analysis.waveform)
        is_same = analysis.injected_approximant == waveform.name
        self.waveform = waveform
        self.injected = waveform if is_same else waveform_of(analysis.waveform, name=analysis.injected_approximant)
        self._ending = self.injected if waveform.is_emulated else waveform  # as in `detectors.injection`
        _, self.network, curves = observatory(analysis.detectors, Injection.model_fields["geocent_time"].default)
        response = project(self.network, analysis.ra, np.sin(analysis.dec), np.cos(analysis.theta_jn), analysis.psi)[0]
        self.low, high = analysis.minimum_frequency, min(_HIGHEST_FREQUENCY, *(c.frequencies[-1] for c in curves))
        steps = np.geomspace(self.low, high, 30_001 + 300 * eccentric_bands)
        self._ends, f = steps[1:], (steps[1:] + steps[:-1]) / 2
        each = np.array([4 * np.diff(steps) * taylorf2.envelope(f) ** 2 / curve.at(f) for curve in curves])
        self._norms, self.edges = np.cumsum(each, axis=1), band_edges(self.low, high, _BANDS, eccentric_bands)
        nodes, self._band, lagrange = lagrange_bands(f, self.edges)
        self._cumulative = np.cumsum((np.abs(response) ** 2 @ each)[:, None] * lagrange, axis=0)
        ends = self._cumulative[np.diff(self._band, append=len(nodes)) > 0]
        self._whole_bands, self._at_band_starts = np.diff(ends, axis=0, prepend=0), np.vstack([np.zeros(ORDER), ends])
        self.frequencies = nodes.ravel()
        self._at_nodes = {one.name: one.at(self.frequencies) for one in (self.injected, waveform)}

    def _step_at(self, frequency: Array) -> Array:
        return np.searchsorted(self._ends, frequency).clip(0, len(self._ends) - 1)

    def end_frequency(self, points: Array) -> Array:
        return self._ending.end_frequency(points)

    def faults(self, points: Array) -> dict[str, Array]:
        """Each reason why a waveform cannot make a source, and the points to which it applies."""
        return self.injected.faults(points) | self.waveform.faults(points)

    def norms(self, total_mass: Array) -> Array:
        """4 ∫ envelope² / S df of each detector, up to each source's ISCO: shape (sources, detectors)."""
        return self._norms[:, self._step_at(binary.isco_frequency(total_mass))].T

    def weights(self, points: Array) -> Array:
        """Each node's part of 4 ∫ envelope² / S df in the network, up to each source's end: shape (sources, nodes)."""
        last = self._step_at(self.end_frequency(points))
        band = self._band[last]
        weights = self._whole_bands * (np.arange(len(self._whole_bands)) < band[:, None])[..., None]
        weights[np.arange(len(last)), band] = self._cumulative[last] - self._at_band_starts[band]
        return weights.reshape(len(last), -1)

    def inspiral(self, points: Array) -> Array:
        return np.outer(taylorf2.amplitude(points[:, at.chirp_mass]), self._at_nodes[self.waveform.name].envelope)

    def snr_over_inspiral(self, points: Array) -> Array:
        """The injected waveform's SNR, over that of a plain inspiral to the ISCO."""
        amplitude = emit(self._at_nodes[self.injected.name], points)[0] / self.inspiral(points)
        whole = self._cumulative[self._step_at(binary.isco_frequency(points[:, at.total_mass]))].sum(1)
        return np.sqrt(np.sum(self.weights(points) * amplitude**2, axis=1) / whole)

    def exact(self, waveform: Waveform, points: Array) -> Array:
        """The amplitude and the unwrapped phase of either of the two waveforms."""
        emitted = emit(self._at_nodes[waveform.name], points)
        if waveform.is_emulated:
            exact = waveform.exact(self.frequencies, points)
            emitted = np.array([exact[0], emitted[1] + unwrapped(self.frequencies, exact, emitted[1])])
        return emitted

    def signals(self, sources: Sources, anchors: Array | None = None) -> Signals:
        """For compiled templates. If those are emulated, each signal takes on the emulator's error at its anchor.

        The error then cancels there, and nearly so around it. An anchor is the circular source itself by default.
        """
        emitted, inspiral = self.exact(self.injected, sources.points), self.inspiral(sources.points)
        if self.waveform.is_emulated:
            anchors = sources.circular_points if anchors is None else anchors
            emitted += emit(self._at_nodes[self.waveform.name], anchors) - self.exact(self.waveform, anchors)
        weights, amplitude = self.weights(sources.points), emitted[0] / inspiral
        weights *= (sources.snr**2 / np.sum(weights * amplitude**2, axis=1))[:, None]
        return Signals(emitted[1], inspiral, weights, amplitude)


class Bands:
    """A `Band` for each level of eccentricity. Each level follows twice the eccentric phase of the one before."""

    def __init__(self, analysis: Analysis, cloud: Array | None = None) -> None:
        """An emulator is fitted to the points of the `cloud`."""
        waveform = waveform_of(analysis.waveform)
        waveform = waveform if cloud is None else waveform.near(cloud)
        self.at = cache(lambda level: Band(analysis, 3 * 2 ** int(level) if level else 0, waveform))
        self._at_start = Waveform(waveform.guide).at(self.at(0).frequencies[:1])

    def levels(self, sources: Sources) -> Array:
        """The level that each signal needs. What a coarser one gets wrong grows with the SNR."""
        phase = np.abs(emit(self._at_start, sources.points)[1] - emit(self._at_start, sources.circular_points)[1])[:, 0]
        return np.ceil(np.log2((phase / _PHASE_PER_BAND * (sources.snr / _LOUD).clip(1, 2)).clip(1))).astype(int)
