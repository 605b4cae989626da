"""Whether the best template explains real data: in time and frequency along its track, and in each detector alone.

The whitened residual is filtered with sine-Gaussian tiles, as in a Q-transform (Chatterji et al. 2004).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.stats import chi2

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.detectors.glitches import LOUD, in_time
from tidings.errors import CheckError
from tidings.inference.locate import LocalLikelihood
from tidings.likelihood.consistency import incoherent_snr_squared
from tidings.waveforms.binary import chirp_time

FALSE_ALARM_RATE = 1e-3  # of each test, per run in Gaussian noise; at most, since its trials are not independent
HARMLESS_SHIFT = 0.5  # in σ of any parameter
CALIBRATION_ERROR = 0.05  # in amplitude and in radians, by which real detectors may disagree
_SHARPNESS = (3, 6, 12, 24, 48)  # of a tile: its frequency over its r.m.s. bandwidth
_SPACING = 1.2  # between tiles, in bandwidths; a glitch between two loses under a tenth of its power
_PEAKS_IN_NOISE = 30  # independent ones within the Earth's light-crossing time


class Tile(NamedTuple):
    snr: float
    detector: str
    time: float
    frequency: float
    width: float  # r.m.s., in seconds


def _leverage(template: Data) -> Array:
    """How strongly each frequency steers the parameters: Σ p(f)² over an orthonormal basis p of their phases."""
    power = np.sum(np.abs(template.strain) ** 2 / template.psd, axis=0)
    step = 1 + len(power) // 4096
    f, weights = template.frequencies[::step], np.add.reduceat(power, np.arange(0, len(power), step))
    slopes = (f[:, None] / 100) ** (np.array([-5, -3, 0, 3, 5]) / 3)  # chirp mass, η, phase, time and tides
    basis = slopes @ np.linalg.inv(np.linalg.qr(slopes * np.sqrt(weights / weights.sum())[:, None]).R)
    return np.interp(template.frequencies, f, np.sum(basis**2, axis=1))


def _scan(residual: Data, template: Data, chirp_mass: float) -> Iterator[tuple[Tile, int]]:
    """For each row of sine-Gaussian tiles: the loudest that would move the answer, and how many could.

    A glitch of SNR ρ and shape g moves the parameters by ρ |⟨g|ĥ √leverage⟩| σ, with ĥ the template at unit SNR.
    """
    low, high = residual.frequencies[[0, -1]]
    lever = template.strain * np.sqrt(_leverage(template) / template.psd)
    lever /= np.sqrt(4 / template.duration * np.sum(np.abs(template.strain) ** 2 / template.psd))
    for name, strain, psd, pull in zip(residual.names, residual.strain, residual.psd, lever, strict=True):
        series = np.array([in_time(residual, strain / np.sqrt(psd)), in_time(residual, pull)])
        rate = series.shape[1] / residual.duration
        for octave in low * 2.0 ** np.arange(np.ceil(np.log2(high / low))):
            # Only the time since the signal came near this octave is needed.
            count = scipy.fft.next_fast_len(int((chirp_time(chirp_mass, octave / 1.5) + 4) * rate), real=True)
            piece = series[:, -count:]
            span = piece.shape[1] / rate
            spectra, f = scipy.fft.rfft(piece), scipy.fft.rfftfreq(piece.shape[1], 1 / rate)
            for sharpness in _SHARPNESS:
                for centre in np.geomspace(octave, 2 * octave, round(np.log(2) * sharpness / _SPACING), endpoint=False):
                    width = centre / sharpness
                    part = slice(*np.searchsorted(f, [max(low, centre - 4 * width), min(high, centre + 4 * width)]))
                    if centre > high or part.stop - part.start < 4:
                        continue
                    tile = np.exp(-(((f[part] - centre) / (2 * width)) ** 2))
                    size = scipy.fft.next_fast_len(int(12 * width * span))  # times about a width apart
                    tile *= np.sqrt(4 / span / np.sum(tile**2)) * size
                    snr, shift = np.abs(scipy.fft.ifft(spectra[:, part] * tile, size))
                    matters = snr * (snr * shift > HARMLESS_SHIFT)
                    time = residual.start_time + residual.duration - span * (1 - matters.argmax() / size)
                    loudest = Tile(matters.max(), name, time, centre, 1 / (4 * np.pi * width))
                    yield loudest, int(np.sum(LOUD * shift > HARMLESS_SHIFT))


def require_clean_track(residual: Data, template: Data, chirp_mass: float) -> float:
    """Refuse a transient in the residual that noise does not give and that would move the answer.

    In Gaussian noise a tile's SNR passes ρ with probability exp(−ρ² / 2). Returns the loudest SNR over its threshold.
    """
    tiles, counts = zip(*_scan(residual, template, chirp_mass), strict=True)
    threshold, loudest = np.sqrt(2 * np.log(max(1, sum(counts)) / FALSE_ALARM_RATE)), max(tiles)
    if loudest.snr > threshold:
        start, end = loudest.time + np.array([-1, 1]) * (0.01 + 4 * loudest.width)
        raise CheckError(
            f"{loudest.detector} has a glitch on the signal's track, near GPS {loudest.time:.3f} and "
            f"{loudest.frequency:.0f} Hz: an SNR of {loudest.snr:.1f} is left there, where noise stays below "
            f"{threshold:.1f}. To inpaint it, add 'glitches: [[{start:.3f}, {end:.3f}]]' "
            "to that detector. If it is the merger of a loud signal, which TaylorF2 lacks, lower maximum_frequency."
        )
    return float(loudest.snr / threshold)


def require_coherence(local: LocalLikelihood, has_free_sky: bool) -> float:
    """Refuse a direction from which the detectors see less of the signal together than each does alone.

    Alone, each has its own amplitude, phase and time, which in noise gain a χ² with two degrees of freedom at the best
    of its peaks. Returns the gain in SNR² over its threshold.
    """
    (overlap,), (norm,) = local.fine.inner_products(local.peak.point[None])
    together, alone = abs(overlap) ** 2 / norm, incoherent_snr_squared(local.fine, local.peak.point)
    count = len(local.peak.snr)
    threshold = chi2.isf(FALSE_ALARM_RATE / _PEAKS_IN_NOISE ** (count - 1), 2 * count)
    threshold += 2 * CALIBRATION_ERROR**2 * alone
    if alone - together > threshold:
        mend = (
            "Check the files' times, signs and detectors, and any fixed theta_jn or psi."
            if has_free_sky
            else "Check the signs and units (radians) of ra and dec, and any fixed theta_jn or psi; or free them."
        )
        raise CheckError(
            f"The detectors do not agree on {'any' if has_free_sky else 'this'} direction: together they find an SNR "
            f"of {together**0.5:.1f}, but each alone finds what adds up to {alone**0.5:.1f}. {mend}"
        )
    return float((alone - together) / threshold)
