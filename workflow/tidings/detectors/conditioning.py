"""Real strain: from a file to the tapered, cleaned spectrum of the segment around a trigger."""

from pathlib import Path

import numpy as np
import scipy.signal

from tidings.arrays import Array
from tidings.detectors.data import POST_MERGER, Data, band_bins, segment_duration
from tidings.detectors.glitches import inpaint
from tidings.detectors.observatory import NoiseCurve, build_network, interferometers, read_noise_curve
from tidings.errors import TidingsError
from tidings.formats.strain import Series, read_series
from tidings.settings import Run
from tidings.waveforms.binary import chirp_time

TAPER = 0.4  # seconds at each end
HIGHEST_FREQUENCY = 4096.0  # above any binary neutron star's ISCO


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


def _spectrum(segment: Series, start_time: float, duration: float, bins: Array) -> Array:
    count = duration * segment.rate
    if abs(count - round(count)) > 1e-6:
        raise TidingsError(f"{segment.path}: {duration:g} s is no whole number of samples at {segment.rate:g} Hz.")
    window = scipy.signal.windows.tukey(len(segment.values), 2 * TAPER / (segment.end - segment.start))
    values = segment.values - np.average(segment.values, weights=window)
    # Zeros fill the rest of the duration. They leave inner products with a signal inside the segment as they are.
    spectrum = np.fft.rfft(values * window, round(count))[bins] / segment.rate
    return spectrum * np.exp(-2j * np.pi * bins / duration * (segment.start - start_time))


def _segment(series: Series, run: Run, trigger: float, chirp_mass: float, start_time: float) -> Series:
    segment = series.between(start_time, trigger + POST_MERGER)
    if segment.end < trigger + run.time_window + TAPER:
        raise TidingsError(f"{series.path}: the data end, or have a gap, at GPS {segment.end:.2f}, during the merger.")
    lead = trigger - segment.start - TAPER
    if 1.01 * chirp_time(chirp_mass, run.minimum_frequency) > lead:
        lowest = (1.01 * chirp_time(chirp_mass, 1.0) / max(lead, 0.01)) ** (3 / 8)
        mend = "Raise duration" if series.start < start_time else "Give a longer stretch"
        raise TidingsError(
            f"{series.path}: from {run.minimum_frequency:g} Hz the signal is longer than the {lead:.1f} s of unbroken "
            f"data before the trigger. {mend}, or set minimum_frequency to {np.ceil(lowest):.0f}."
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
        if series.site not in (None, site):
            raise TidingsError(f"{series.path} holds {series.site}'s strain, but is given for {site}.")
        if not 1e-25 < np.std(series.values) < 1e-13:
            raise TidingsError(
                f"{series.path}: values near {np.std(series.values):.1g} are not strain. Are they whitened?"
            )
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
    names = tuple(instrument.name for instrument in instruments)
    data = Data(names, build_network(instruments, trigger), frequencies, strain, psd, duration, start_time, trigger)
    return inpaint(data, [detector.glitches for detector in run.detectors.values()])
