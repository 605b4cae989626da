"""What a network recorded, in the frequency domain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import Network, response_to
from tidings.errors import TidingsError
from tidings.waveforms.binary import chirp_time

POST_MERGER = 2.0  # seconds of data kept after the trigger
MAX_BINS = 2**23  # for each detector; a run then takes some GB


@dataclass(frozen=True)
class Data:
    names: tuple[str, ...]
    network: Network
    frequencies: Array  # the multiples of 1 / duration within the band
    strain: Array  # (detectors, frequencies), with time counted from start_time
    psd: Array  # (detectors, frequencies), one-sided
    duration: float
    start_time: float
    epoch: float  # the trigger's GPS time

    @property
    def lead(self) -> float:
        """Seconds from the start of the data to the epoch."""
        return self.epoch - self.start_time

    def up_to(self, frequency: float) -> Self:
        end = np.searchsorted(self.frequencies, frequency, "right")
        return replace(self, frequencies=self.frequencies[:end], strain=self.strain[:, :end], psd=self.psd[:, :end])

    def template(self, emitted: Array, point: Array, orbital_phase: float) -> Self:
        """What the network records, in no noise, of the source at `point` with this amplitude and phase."""
        amplitude, phase = emitted
        response, arrivals = response_to(self.network, point)
        phases = phase - 2 * orbital_phase + 2 * np.pi * np.outer(arrivals + self.lead, self.frequencies)
        return replace(self, strain=np.outer(response, amplitude) * np.exp(-1j * phases))

    def ln_noise_likelihood(self) -> float:
        """−⟨d|d⟩ / 2."""
        return float(-2 / self.duration * np.sum(np.abs(self.strain) ** 2 / self.psd))


def segment_duration(chirp_mass: float, minimum_frequency: float) -> float:
    """The shortest power of two (in seconds) that holds the signal."""
    return float(2 ** np.ceil(np.log2(1.05 * chirp_time(chirp_mass, minimum_frequency) + POST_MERGER + 1)))


def band_bins(low: float, high: float, duration: float) -> Array:
    """The indices of the Fourier bins from `low` to `high` Hz, both included."""
    if high < 2 * low:
        raise TidingsError(f"The band from {low:g} to {high:g} Hz is less than an octave. Lower minimum_frequency.")
    if (high - low) * duration > MAX_BINS:
        raise TidingsError(
            f"{duration:g} s of data up to {high:g} Hz make more than {MAX_BINS:,} frequency bins. "
            "Raise minimum_frequency or lower maximum_frequency."
        )
    return np.arange(int(np.ceil(low * duration)), int(np.floor(high * duration)) + 1)
