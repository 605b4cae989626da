"""A small matched-filter search, from a trigger time and a rough chirp mass to a template near the peak.

Each template's SNR at all times is one FFT (Allen et al. 2012, PRD 85, 122006). The bank is geometric (Roulet et al.
2019, arXiv:1904.01683): in the leading principal components of the guide's phase, distance is mismatch, and one
template is kept for each cell of a grid. The detectors' SNR² are added with no regard to their phases.
"""

from collections.abc import Callable

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d

from tidings.arrays import Array
from tidings.detectors.network import LIGHT_CROSSING
from tidings.likelihood.binning import Peak, SummaryData
from tidings.waveforms import binary, taylorf2
from tidings.waveforms.parameters import at

_SPACING = 0.6  # between templates, as an r.m.s. phase in radians; wider if the bank would be too large
_MAX_TEMPLATES = 4000
_MAX_SPREAD = 1.0  # seconds by which templates may differ at the start of the band
_BINS_PER_CYCLE = 6  # when frequency bins are merged; this loses under 5 % of the SNR
_POWER_USED = (0.05, 0.95)  # the band's ends hold little power, and cost the most
_NEARLY_BEST = 0.8  # of the best SNR²: chirp masses that reach this stay in the next round
_ROUNDS = 5


def _sum_bins(values: Array, size: int) -> Array:
    return np.add.reduceat(values, np.arange(0, values.shape[-1], size), axis=-1)


def _bank(coefficients: Array, weighted_basis: Array) -> Array:
    """The rows that make a bank, placed by the four leading components of their phase."""
    places = (coefficients - coefficients.mean(0)) @ np.linalg.qr(weighted_basis.T).R.T
    places = places @ np.linalg.eigh(places.T @ places)[1][:, -4:]
    for spacing in _SPACING * 1.2 ** np.arange(40):
        cells = np.rint(places / spacing).astype(np.int64) @ (2 ** np.array([0, 12, 24, 40]))
        bank = np.unique(cells, return_index=True)[1]
        if len(bank) <= _MAX_TEMPLATES:
            break
    return bank


def _scan(band: SummaryData, points: Array, times: tuple[float, float], spread: float) -> tuple[Array, Array, Peak]:
    """Filter with a bank picked from `points`. Returns the bank, each template's network SNR², and the best."""
    coefficients = taylorf2.coefficients(band.waveform.guide, points)
    reference, middle, reach = np.median(coefficients, axis=0), np.mean(times), np.ptp(times) / 2 + LIGHT_CROSSING
    f, everywhere = band.frequencies, np.ones(len(band.weights))
    weights, power = band.terms(taylorf2.envelope(f), taylorf2.phase(reference, f), middle * everywhere)
    # Over the reference the signal lasts only `spread` seconds, and coarse bins hold it.
    step = f[1] - f[0]
    size = max(1, int(1 / (_BINS_PER_CYCLE * (spread + reach) * step)))
    weights, power = _sum_bins(weights, size), _sum_bins(power, size)
    f = f[0] + step * (size * np.arange(weights.shape[1]) + (size - 1) / 2)

    # Take out what a shift of time and phase absorbs; what is left measures the distance between templates.
    share, basis = np.sqrt(power.sum(0) / power.sum()), taylorf2.basis(f)
    line = np.array([np.ones_like(f), 2 * np.pi * f])
    absorbed = np.linalg.lstsq((line * share).T, (basis * share).T)[0]
    basis = basis - absorbed.T @ line
    bank = _bank(coefficients, basis * share)

    merged = max(1, int(1 / (_BINS_PER_CYCLE * reach * step * size)))
    length = scipy.fft.next_fast_len(4 * len(f) // merged + 4)
    lags = scipy.fft.fftfreq(length, step * size * merged)
    within = np.argsort(lags)[np.abs(np.sort(lags)) <= reach]
    coincidence = 2 * int(LIGHT_CROSSING / lags[1]) + 1
    whitened = (weights / np.sqrt(power.sum(1))[:, None]).astype(np.complex64)
    scores, found = [], []
    for rows in np.array_split(bank, 1 + len(bank) // 64):
        turns = (coefficients[rows] - reference) @ basis / (2 * np.pi)
        angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
        templates = np.cos(angle) - 1j * np.sin(angle)
        series = scipy.fft.fft(_sum_bins(templates[:, None, :] * whitened, merged), length)[..., within]
        snr_squared = series.real**2 + series.imag**2
        # The loudest detector gives the time; the others count at their best within the light-crossing time.
        when = snr_squared.max(1).argmax(1)
        nearby = maximum_filter1d(snr_squared, coincidence, axis=-1) if len(weights) > 1 else snr_squared
        each = nearby[np.arange(len(rows)), :, when]
        scores.append(each.sum(1))
        best = int(np.argmax(scores[-1]))
        point = points[rows[best]].copy()
        point[at.time] = middle + lags[within][when[best]] - absorbed[1] @ (coefficients[rows[best]] - reference)
        snr = np.sqrt(each[best] / np.ptp(_POWER_USED), dtype=float).clip(0.1)
        found.append(Peak(point, snr, point[at.time] * everywhere, points[:200]))
    return points[bank], np.concatenate(scores), max(found, key=lambda peak: np.sum(peak.snr**2))


def search(
    grid: SummaryData,
    templates: Callable[[float, float], Array],
    chirp_masses: tuple[float, float],
    times: tuple[float, float],
) -> Peak:
    """The best template within these ranges. Its extrinsic parameters are arbitrary.

    A long signal is first sought in its last part, and then from lower frequencies as the range of chirp mass shrinks.
    `templates(low, high)` gives points with chirp masses in such a range.
    """
    (low, high), cumulative = chirp_masses, np.cumsum(grid.power.sum(0) * taylorf2.envelope(grid.frequencies) ** 2)
    wanted, end = grid.frequencies[np.searchsorted(cumulative, np.multiply(_POWER_USED, cumulative[-1]))]
    for _ in range(_ROUNDS):
        # Chirp times go as (Mc^5 f^8)^(-1/3). Mass ratio and spins add a little to their spread.
        spread = binary.chirp_time(low, wanted) * 5 / 3 * (high - low) / (high + low)
        start = min(wanted * max(1, spread / _MAX_SPREAD) ** (3 / 8), end / 2)
        spread = spread * (wanted / start) ** (8 / 3) + 0.02 * binary.chirp_time(low, start) ** 0.7
        bank, scores, peak = _scan(grid.between(start, end), templates(low, high), times, spread)
        if start < 1.2 * wanted:  # little power is left below
            break
        near, margin = bank[scores > _NEARLY_BEST * scores.max(), at.chirp_mass], 0.03 * (high - low)
        low, high = max(low, near.min() - margin), min(high, near.max() + margin)
    return peak
