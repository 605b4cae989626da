"""Whether one template explains a signal throughout the band, and in all detectors together."""

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import LIGHT_CROSSING, response_to
from tidings.likelihood.binning import SummaryData

_BANDS = 12  # of the χ² test
_SIGMAS = 5  # by which χ² must pass its mean in noise
_LAGS = np.linspace(-1.05, 1.05, 361) * LIGHT_CROSSING  # a quarter of a millisecond apart


def excess_chi_squared(summary: SummaryData, point: Array) -> tuple[float, float]:
    """By how much the template's χ² passes what noise can give, and its matched SNR².

    χ² = Σ |z_j|² − |z|² compares the matched SNRs z_j in bands of equal power with that of the whole band (Allen 2005,
    PRD 71, 062001). A template that follows only a share p of the signal's power has χ² / |z|² = (1 − p) / p.
    """
    power = np.abs(response_to(summary.network, point)[0]) ** 2 @ summary.snr_density(point)
    cumulative = np.maximum.accumulate(np.cumsum(power))
    edges = [0.0, *np.interp(np.arange(1, _BANDS) / _BANDS, cumulative / cumulative[-1], summary.frequencies), np.inf]
    parts = [summary.between(*edges[i : i + 2]).inner_products(point[None]) for i in range(_BANDS)]
    overlaps, norms = np.array(parts).T[0]
    snr_squared = abs(overlaps.sum()) ** 2 / norms.real.sum()
    chi_squared = np.sum(np.abs(overlaps) ** 2 / norms.real) - snr_squared
    return chi_squared - 2 * _BANDS - _SIGMAS * np.sqrt(4 * _BANDS), snr_squared


def incoherent_snr_squared(summary: SummaryData, point: Array) -> float:
    """The matched SNR² of a template that has its own amplitude, phase and time in each detector."""
    (point,) = summary.to_model_time(point[None])
    amplitude, phase = summary.waveform.exact(summary.frequencies, point)
    overlap, norm = summary.terms(amplitude, phase, response_to(summary.network, point)[1])
    series = overlap @ np.exp(-2j * np.pi * np.outer(summary.frequencies, _LAGS))
    return float(np.sum(np.max(np.abs(series) ** 2, axis=1) / norm.sum(1)))
