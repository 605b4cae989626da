"""Glitches: inpainting those that the user names, and finding loud ones that they did not."""

from dataclasses import replace

import numpy as np
import scipy.fft
import scipy.linalg
from scipy.ndimage import uniform_filter1d

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.errors import TidingsError

MAX_INPAINTED_SAMPLES = 6000
LOUD = 30.0  # an SNR within _GLITCH_SECONDS; the everyday unsteadiness of real noise reaches 20
_GLITCH_SECONDS = 0.125


def in_time(data: Data, spectrum: Array) -> Array:
    """The band-limited series with this spectrum, at the lowest convenient rate."""
    bins = np.rint(data.frequencies * data.duration).astype(int)
    padded = np.zeros(scipy.fft.next_fast_len(int(1.05 * bins[-1]), real=True) + 1, complex)
    padded[bins] = spectrum
    return np.fft.irfft(padded)


def inpaint(data: Data, glitches: list[list[tuple[float, float]]]) -> Data:
    """Add the signal within each detector's GPS intervals that makes its noise-weighted data vanish there.

    The likelihood then does not depend on what they held, and nothing rings as after a gate (Zackay et al. 2021).
    Unlike theirs, our ⟨h|h⟩ ignores the hole, so the distance grows by the share of the signal's power that lay in it.
    """
    strain = data.strain.copy()
    for k, intervals in enumerate(glitches):
        for start, end in intervals:
            if not data.start_time - 3600 < start < end < data.epoch + 3600:
                raise TidingsError(
                    f"{data.names[k]}: the glitch [{start}, {end}] is not a GPS interval near the trigger."
                )
        if not intervals:
            continue
        weighted = in_time(data, strain[k] / data.psd[k])
        times = data.start_time + np.arange(len(weighted)) * data.duration / len(weighted)
        hole = np.flatnonzero(np.any([(start <= times) & (times <= end) for start, end in intervals], axis=0))
        if len(hole) > MAX_INPAINTED_SAMPLES:
            most = MAX_INPAINTED_SAMPLES * (times[1] - times[0])
            raise TidingsError(
                f"{data.names[k]}: the glitches add up to more than the {most:.1f} s that can be inpainted."
            )
        inverse_covariance = in_time(data, 1 / data.psd[k])[np.abs(hole[:, None] - hole)]
        patch = np.zeros(len(weighted))
        patch[hole] = scipy.linalg.pinvh(inverse_covariance, rtol=1e-8) @ weighted[hole] if len(hole) else 0
        strain[k] -= np.fft.rfft(patch)[np.rint(data.frequencies * data.duration).astype(int)]
    return replace(data, strain=strain)


def require_no_glitch(data: Data) -> None:
    """Refuse data whose whitened energy, over any short stretch, stands far above the noise."""
    for name, strain, psd in zip(data.names, data.strain, data.psd, strict=True):
        white = in_time(data, strain / np.sqrt(psd))
        size = int(_GLITCH_SECONDS * len(white) / data.duration)
        energy = uniform_filter1d(white**2, size, mode="wrap") * size * 2 * len(white) / data.duration
        expected = 2 * np.ptp(data.frequencies) * _GLITCH_SECONDS
        typical = np.quantile(energy, 0.75)
        # Zeros may fill much of the duration, and a glitch may ring. A two-sided PSD, which is half, must fail.
        middle, high, ringing = np.quantile(energy, [0.5, 0.9, 1]) / expected * [1, 1, 1e-3]
        if not (middle < 1.7 + ringing and 0.6 < high < 4 + ringing):
            raise TidingsError(
                f"{name}: the data hold {typical / expected:.2g} times the power that the noise curve gives. "
                "Is it the right curve, one-sided, and for the right band?"
            )
        excess = energy - max(expected, typical) - 5 * np.sqrt(2 * expected)
        if excess.max() > LOUD**2:
            peak = int(np.argmax(excess))
            quiet = np.r_[0, np.flatnonzero(excess < max(LOUD**2, 0.02 * excess.max()) / 2), len(excess)]
            ends = np.array([quiet[quiet <= peak].max(), quiet[quiet > peak].min()])
            start, end = data.start_time + ends * data.duration / len(white)
            raise TidingsError(
                f"{name} has a loud glitch (SNR {np.sqrt(excess.max()):.0f}) near GPS {(start + end) / 2:.2f}. To "
                f"inpaint it, add 'glitches: [[{start - 0.02:.2f}, {end + 0.02:.2f}]]' to that detector."
            )
