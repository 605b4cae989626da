"""A small matched-filter search, from a trigger time and a rough chirp mass to a template near the peak."""

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.likelihood.binning import Quadrature
from tidings.samplers.prior import Prior
from tidings.samplers.space import Peak
from tidings.waveforms import binary, taylorf2
from tidings.waveforms import parameters as at

_SPACING = 0.6  # between templates, as an r.m.s. phase in radians
_MAX_TEMPLATES = 4000
_MAX_SPREAD = 1.0  # seconds by which templates may differ at the start of the band
_LIGHT_CROSSING = 0.043  # of the Earth, in seconds


def _sum_bins(values: Array, size: int) -> Array:
    return np.add.reduceat(values, np.arange(0, values.shape[-1], size), axis=-1)


def _templates(prior: Prior, chirp_range: tuple[float, float], rng: np.random.Generator) -> Array:
    """Draws from the prior, moved to chirp masses within the range, and spread evenly over its spins."""
    points = prior.draw_unconstrained(20_000, rng)
    q = np.minimum(points[:, at.MASS_RATIO], 1 / points[:, at.MASS_RATIO])
    chirp_mass = rng.uniform(*chirp_range, len(q))
    masses = dict(zip(("mass_1", "mass_2"), binary.component_masses(chirp_mass, q), strict=True))
    values = dict(zip(at.NAMES, points.T, strict=True))
    # Under the usual prior, two large spins that point the same way are too rare to be drawn.
    for name in ("chi_1", "chi_2"):
        low, high = np.quantile(values[name], [0.002, 0.998])
        values[name] = rng.uniform(low, high, len(q))
    points = at.to_points(values | masses, 0)
    allowed = prior.allows(points)
    for name in prior.marginals.keys() & masses.keys():
        allowed &= (prior.bounds(name)[0] <= masses[name]) & (masses[name] <= prior.bounds(name)[1])
    return points[allowed] if allowed.sum() > 1000 else points


def _scan(band: Quadrature, points: Array, times: tuple[float, float], spread: float) -> tuple[Array, Array, Peak]:
    """Filter with a bank picked from `points`. Returns the bank, each template's network SNR², and the best."""
    coefficients = at.coefficients_of(band.model, points).T
    reference, middle, reach = np.median(coefficients, axis=0), np.mean(times), np.ptp(times) / 2 + _LIGHT_CROSSING
    band = band.heterodyne(reference, np.full(len(band.weights), middle))
    # Once heterodyned the signal lasts a second or so, and coarse bins hold it.
    step = band.frequencies[1] - band.frequencies[0]
    size = max(1, int(1 / (6 * (spread + reach) * step)))
    weights, power = _sum_bins(band.weights, size), _sum_bins(band.power, size)
    f = band.frequencies[0] + step * (size * np.arange(weights.shape[1]) + (size - 1) / 2)

    # Take out what a shift of time and phase absorbs; what is left measures the distance between templates.
    share, basis = np.sqrt(power.sum(0) / power.sum()), taylorf2.basis(f)
    line = np.array([np.ones_like(f), 2 * np.pi * f])
    absorbed = np.linalg.lstsq((line * share).T, (basis * share).T)[0]
    basis = basis - absorbed.T @ line
    change = coefficients - coefficients.mean(0)
    places = change @ np.linalg.qr((basis * share).T).R.T
    places = places @ np.linalg.eigh(places.T @ places)[1][:, -4:]
    for spacing in _SPACING * 1.2 ** np.arange(40):
        cells = np.rint(places / spacing).astype(np.int64) @ (2 ** np.array([0, 12, 24, 40]))
        bank = np.unique(cells, return_index=True)[1]
        if len(bank) <= _MAX_TEMPLATES:
            break

    merged = max(1, int(1 / (6 * reach * step * size)))
    length = scipy.fft.next_fast_len(4 * len(f) // merged + 4)
    lags = scipy.fft.fftfreq(length, step * size * merged)
    within = np.argsort(lags)[np.abs(np.sort(lags)) <= reach]
    coincidence = 2 * int(_LIGHT_CROSSING / lags[1]) + 1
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
        arrival = middle + lags[within][when[best]] - absorbed[1] @ (coefficients[rows[best]] - reference)
        found.append(Peak(points[rows[best]].copy(), np.sqrt(each[best], dtype=float), float(arrival), points[:200]))
    return points[bank], np.concatenate(scores), max(found, key=lambda peak: np.sum(peak.snr**2))


def search(grid: Quadrature, prior: Prior, chirp_mass: float, tolerance: float, rng: np.random.Generator) -> Peak:
    """The best template within `tolerance` (a fraction) of the rough chirp mass. Its extrinsic part is arbitrary."""
    least, most = prior.bounds("chirp_mass")
    if prior.has("mass_1"):
        ends = binary.chirp_mass(
            np.array(prior.bounds("mass_1")).clip(0.01), np.array(prior.bounds("mass_2")).clip(0.01)
        )
        least, most = max(least, ends[0]), min(most, ends[1])
    low, high = max(least, chirp_mass * (1 - tolerance)), min(most, chirp_mass * (1 + tolerance))
    if low > high:
        raise TidingsError(
            f"The prior's chirp masses ({least:.4g} to {most:.4g} M☉) leave out the signal's, "
            f"about {chirp_mass:.4g} M☉."
        )
    cumulative = np.cumsum(grid.power.sum(0))
    wanted, end = grid.frequencies[np.searchsorted(cumulative, np.array([0.05, 0.95]) * cumulative[-1])]
    # A long signal is first sought in its last part, and then from lower frequencies as the range shrinks.
    for _ in range(5):
        lead = binary.chirp_time(low, wanted)
        spread = lead * 5 / 3 * (high - low) / (high + low)
        start = min(wanted * max(1, spread / _MAX_SPREAD) ** (3 / 8), end / 2)
        spread = spread * (wanted / start) ** (8 / 3) + 0.02 * binary.chirp_time(low, start) ** 0.7
        bank, scores, peak = _scan(
            grid.between(start, end), _templates(prior, (low, high), rng), prior.bounds("time"), spread
        )
        if start < 1.2 * wanted:
            break
        near, margin = bank[scores > 0.8 * scores.max(), at.CHIRP_MASS], 0.03 * (high - low)
        low, high = max(low, near.min() - margin), min(high, near.max() + margin)
    peak.point[at.TIME] = peak.arrival
    return peak._replace(snr=np.maximum(peak.snr / np.sqrt(0.9), 0.1))
