"""Real strain: from a file to the tapered, cleaned spectrum of the segment around a trigger."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import numpy as np
import scipy.linalg
import scipy.signal

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.settings import Detector, Run
from tidings.signal.binary import chirp_time
from tidings.signal.data import POST_MERGER, Data, band_bins, segment_duration
from tidings.signal.detectors import NoiseCurve, build_network, interferometers, read_noise_curve

TAPER = 0.4  # seconds at each end
HIGHEST_FREQUENCY = 4096.0  # above any binary neutron star's ISCO
MAX_INPAINTED_SAMPLES = 6000
log = logging.getLogger("tidings")


@dataclass(frozen=True)
class Series:
    path: Path
    start: float
    rate: float
    values: Array

    @property
    def end(self) -> float:
        return self.start + len(self.values) / self.rate

    def index(self, time: float) -> int:
        return int(np.clip(round((time - self.start) * self.rate), 0, len(self.values)))

    def between(self, start: float, end: float) -> Self:
        first = self.index(start)
        return type(self)(self.path, self.start + first / self.rate, self.rate, self.values[first : self.index(end)])

    def unbroken_around(self, time: float) -> Self:
        """The stretch without NaN that holds `time`."""
        if not self.start < time < self.end:
            raise TidingsError(f"{self.path} runs from GPS {self.start:.2f} to {self.end:.2f}, and lacks {time:.2f}.")
        gaps = self.start + np.flatnonzero(~np.isfinite(self.values)) / self.rate
        before, after = gaps[gaps <= time], gaps[gaps > time]
        return self.between(
            before.max(initial=-np.inf).clip(self.start - 1 / self.rate) + 1 / self.rate, after.min(initial=self.end)
        )


def read_series(path: Path, channel: str | None) -> Series:
    from gwpy.io.gwf import get_channel_names  # GWpy takes a second to import
    from gwpy.timeseries import TimeSeries

    if not path.is_file():
        hint = " Set the variable that it names." if "$" in str(path) else ""
        raise TidingsError(f"{path}: no such strain file.{hint}")
    try:
        if path.suffix.lower() == ".gwf":
            names = [name for name in get_channel_names(str(path)) if channel or "STRAIN" in name.upper()]
            if channel not in names and (channel or len(names) != 1):
                raise TidingsError(f"{path}: set 'channel' to one of {', '.join(get_channel_names(str(path)))}.")
            series = TimeSeries.read(str(path), channel or names[0])
        else:
            with h5py.File(path) as file:
                from_gwosc = "strain/Strain" in file
            series = (
                TimeSeries.read(path, format="hdf5.gwosc")
                if from_gwosc
                else TimeSeries.read(path, channel, format="hdf5")
            )
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise TidingsError(f"{path}: GWpy cannot read this as strain ({error}).") from error
    return Series(path, series.t0.value, series.sample_rate.value, np.asarray(series.value, float))


def _estimate_noise(series: Series, segment: Series) -> NoiseCurve:
    """Welch's median, from the data before the segment if there are enough, else from all."""
    before = series.between(segment.start - 1024, segment.start)
    source = before if before.end - before.start >= 256 else series.between(segment.start - 512, segment.end + 512)
    length = source.end - source.start
    if length < 16:
        raise TidingsError(f"{series.path}: {length:.0f} s are too few to estimate the noise. Give psd or asd.")
    samples = int(2 ** np.clip(np.floor(np.log2(length / 32)), 0, 4) * series.rate)
    frequencies, psd = scipy.signal.welch(source.values, series.rate, nperseg=samples, average="median")
    return NoiseCurve(f"The noise estimated from {series.path}", frequencies, psd)


def _inpaint(spectrum: Array, f: Array, psd: Array, duration: float, holes: list[tuple[float, float]]) -> Array:
    """Add the signal within the holes that makes the noise-weighted data vanish there (Zackay et al. 2021).

    The likelihood then does not depend on what the holes held, and nothing rings as it would after a gate.
    """
    bins = np.rint(f * duration).astype(int)
    count = 2 * scipy.fft.next_fast_len(int(1.05 * bins[-1]), real=True)
    times = np.arange(count) * duration / count
    hole = np.flatnonzero(np.any([(start <= times) & (times <= end) for start, end in holes], axis=0))
    if len(hole) > MAX_INPAINTED_SAMPLES:
        most = MAX_INPAINTED_SAMPLES * duration / count
        raise TidingsError(f"The glitches add up to more than the {most:.1f} s that can be inpainted in this band.")

    def in_time(values: Array) -> Array:
        padded = np.zeros(count // 2 + 1, complex)
        padded[bins] = values
        return np.fft.irfft(padded, count)

    inverse_covariance = in_time(1 / psd)[np.abs(hole[:, None] - hole)]
    patch = np.zeros(count)
    patch[hole] = scipy.linalg.pinvh(inverse_covariance, rtol=1e-8) @ in_time(spectrum / psd)[hole]
    return spectrum - np.fft.rfft(patch)[bins]


def _spectrum(segment: Series, start_time: float, duration: float, bins: Array) -> Array:
    count = duration * segment.rate
    if abs(count - round(count)) > 1e-6:
        raise TidingsError(f"{segment.path}: {duration:g} s is no whole number of samples at {segment.rate:g} Hz.")
    window = scipy.signal.windows.tukey(len(segment.values), 2 * TAPER / (segment.end - segment.start))
    # Zeros fill the rest of the duration. They leave inner products with a signal inside the segment as they are.
    spectrum = np.fft.rfft(segment.values * window, round(count))[bins] / segment.rate
    return spectrum * np.exp(-2j * np.pi * bins / duration * (segment.start - start_time))


def _segment(series: Series, run: Run, trigger: float, chirp_mass: float, start_time: float) -> Series:
    segment = series.between(start_time, trigger + POST_MERGER)
    if segment.end < trigger + run.time_window + TAPER:
        raise TidingsError(f"{series.path}: the data end, or have a gap, at GPS {segment.end:.2f}, during the merger.")
    lead = trigger - segment.start - TAPER
    if 1.01 * chirp_time(chirp_mass, run.minimum_frequency) > lead:
        lowest = (1.01 * chirp_time(chirp_mass, 1.0) / max(lead, 0.01)) ** (3 / 8)
        raise TidingsError(
            f"{series.path}: from {run.minimum_frequency:g} Hz the signal is longer than the {lead:.1f} s of unbroken "
            f"data before the trigger. Give a longer stretch, or set minimum_frequency to {np.ceil(lowest):.0f}."
        )
    return segment


def read_data(run: Run) -> Data:
    trigger, chirp_mass = run.trigger_time, run.chirp_mass
    assert trigger is not None and chirp_mass is not None  # the settings' model sees to it
    duration = run.duration or segment_duration(chirp_mass, run.minimum_frequency)
    start_time = trigger + POST_MERGER - duration
    instruments, segments, curves = [], [], []
    for site, detector in run.detectors.items():
        instruments += interferometers(site)[:1]
        series = read_series(Path(detector.strain or ""), detector.channel).unbroken_around(trigger)
        segments.append(_segment(series, run, trigger, chirp_mass, start_time))
        curves.append(read_noise_curve(detector, site) or _estimate_noise(series, segments[-1]))

    nyquist = min(segment.rate for segment in segments) / 2
    end = run.maximum_frequency or min(HIGHEST_FREQUENCY, nyquist, *(curve.frequencies[-1] for curve in curves))
    if end > nyquist:
        raise TidingsError(f"maximum_frequency is {end:g} Hz, but the strain holds nothing above {nyquist:g} Hz.")
    bins = band_bins(run.minimum_frequency, end, duration)
    frequencies = bins / duration
    psd = np.array([curve.at(frequencies) for curve in curves])
    strain = np.array([_spectrum(segment, start_time, duration, bins) for segment in segments])
    for k, detector in enumerate(run.detectors.values()):
        strain[k] = _clean(strain[k], frequencies, psd[k], duration, start_time, segments[k], detector)
    names = tuple(instrument.name for instrument in instruments)
    return Data(names, build_network(instruments, trigger), frequencies, strain, psd, duration, start_time, trigger)


def _clean(
    spectrum: Array, f: Array, psd: Array, duration: float, start_time: float, segment: Series, detector: Detector
) -> Array:
    for start, end in detector.glitches:
        if not segment.start - 3600 < start < end < segment.end + 3600:
            raise TidingsError(f"{segment.path}: the glitch [{start}, {end}] is not a GPS interval near the trigger.")
    holes = [(start - start_time, end - start_time) for start, end in detector.glitches]
    holes = [hole for hole in holes if hole[1] > 0 and hole[0] < duration]
    return _inpaint(spectrum, f, psd, duration, holes) if holes else spectrum
