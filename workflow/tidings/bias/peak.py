"""The true peak of the overlap between a signal and circular templates, within the physical bounds."""

import numpy as np

from tidings.arrays import Array
from tidings.bias import landscape as at
from tidings.bias.landscape import ETA, FREE_TIDES, LAMBDA_TILDE, SIZE, Landscape, Stars, copy, free_tides
from tidings.bias.newton import climb
from tidings.bias.settings import Analysis
from tidings.bias.setup import Bands, Sources, model_of
from tidings.bias.survey import HEIGHT, ascend, clear, fit_window, survey
from tidings.jit import kernel, subroutine
from tidings.waveforms import binary

_GOOD_MATCH = 0.998  # no other peak can beat one that matches this well
# With spins, more peaks lie along Λ̃, about 400 apart, than the survey finds.
_SCAN = np.concatenate([np.arange(0.0, 3000, 150), np.arange(3000.0, 6001, 500)])
_RIDGE_STEPS = np.linspace(0.1, 1, 6)  # in ln η, from equal masses to the bound


def true_templates(sources: Sources) -> Array:
    """Shape (sources, SIZE)."""
    templates, truth = np.zeros((len(sources), SIZE)), sources.truth
    names = ("chirp_mass", "chi_1", "chi_2", "symmetric_mass_ratio", "lambda_tilde")
    templates[:, [at.CHIRP_MASS, at.CHI_1, at.CHI_2, at.ETA, LAMBDA_TILDE]] = np.transpose([truth[k] for k in names])
    templates[:, at.SHARE] = 0.3
    return templates


@subroutine
def _follow_ridge(land: Landscape, stars: Stars, truth: Array, peaks: Array) -> None:
    """Free spins make a long ridge towards unequal masses, with peaks of its own."""
    y, total = land.vectors[at.CLIMBER], at.snr_squared(land)
    for step in _RIDGE_STEPS:
        eta = 0.25 * (4 * land.vectors[at.LOW, ETA]) ** step
        lost = min(0.3 * total, total - peaks[0, HEIGHT])
        for start, cuts in ((truth, (lost, 0.0)), (peaks[0], (lost / 2, lost / 4))):
            copy(start, y)
            y[ETA], y[LAMBDA_TILDE] = eta, y[LAMBDA_TILDE] * (eta / y[ETA]) ** 2  # which keeps the tidal phase
            fit_window(land, stars, y, ETA, cuts, 1.0)
            ascend(land, stars, y, SIZE, 1e-8 * total, peaks)


@kernel
def _find_peaks(
    land: Landscape,
    stars: Stars,
    signals: Array,
    powers: Array,
    truths: Array,
    least_etas: Array,
    peaks: Array,
    out: Array,
) -> None:
    y = land.vectors[at.CLIMBER]
    for row in range(len(out)):
        for n in range(land.data.shape[1]):
            land.data[at.SIGNAL, n], land.data[at.IMAGINARY, n] = signals[row, n], 0.0
            land.data[at.POWER, n] = land.data[at.REAL, n] = powers[row, n]
        total, land.vectors[at.LOW, ETA] = at.snr_squared(land), least_etas[row]
        copy(truths[row], land.vectors[at.SPIN_CENTRE])
        spinning = land.spin_precision < np.inf or truths[row, at.CHI_1] != 0 or truths[row, at.CHI_2] != 0
        clear(peaks)
        survey(land, stars, truths[row], SIZE, 5e-5 * total, peaks)
        for lambda_tilde in _SCAN:
            match = peaks[0, HEIGHT] / total
            is_near = abs(lambda_tilde - peaks[0, LAMBDA_TILDE]) < 800 + 10_000 * (1 - match)
            if spinning and match < _GOOD_MATCH and is_near:
                copy(truths[row], y)
                y[LAMBDA_TILDE] = min(lambda_tilde, land.lambda_max)
                fit_window(land, stars, y, LAMBDA_TILDE, (0.0, 0.0), 1.0)
                if climb(land, stars, y, LAMBDA_TILDE, False, 1e-5 * total) > (match - 0.005) * total:
                    ascend(land, stars, y, SIZE, 1e-8 * total, peaks)
        if land.spin_precision < np.inf:
            _follow_ridge(land, stars, truths[row], peaks)
        out[row, HEIGHT] = -np.inf
        for peak in peaks:
            if peak[HEIGHT] > out[row, HEIGHT] - 0.001 * total and peak[HEIGHT] > -np.inf:
                height = climb(land, stars, peak, SIZE, False, 1e-11 * total)
                if height > out[row, HEIGHT]:
                    copy(peak, out[row])
                    out[row, HEIGHT] = height


def _least_etas(sources: Sources) -> Array:
    """At which a star meets its bound in mass, for the source's chirp mass. A bias barely moves that."""
    q, chirp_mass = np.geomspace(1e-3, 1, 4000), sources.truth["chirp_mass"]
    (heavier, lighter), (least, most) = binary.component_masses(1.0, q), sources.mass_bounds()
    ends = np.interp(least / chirp_mass, lighter, q), np.interp(-most / chirp_mass, -heavier, q)
    return binary.symmetric_mass_ratio(np.maximum(*ends))


def find_peaks(analysis: Analysis, bands: Bands, sources: Sources) -> dict[str, Array]:
    """The best circular template for each source, within the bounds of the sampled bias."""
    truths, coefficients = true_templates(sources), sources.coefficients(model_of(analysis))
    bounds, least_etas = sources.tidal_bounds(analysis.lambda_max), _least_etas(sources)
    levels, peaks = bands.levels(coefficients, sources.snr), np.empty((len(sources), SIZE + 1))
    for level, bound in set(zip(levels, bounds, strict=True)):
        rows, band = (levels == level) & (bounds == bound), bands.at(level)
        power, found = band.weights(sources[rows]), peaks[rows]
        land = at.landscape(analysis, band, np.flatnonzero(power.any(0))[-1] + 1, bound, distance_is_known=True)
        signals, room = coefficients[rows] @ band.basis, np.zeros((3, SIZE + 1))
        _find_peaks(land, FREE_TIDES, signals, power, truths[rows], least_etas[rows], room, found)
        peaks[rows] = found
    q = binary.mass_ratio(peaks[:, at.ETA])
    tides = np.vectorize(free_tides)(peaks[:, LAMBDA_TILDE], peaks[:, at.SHARE], q, bounds)
    return {
        "chirp_mass": peaks[:, at.CHIRP_MASS],
        "symmetric_mass_ratio": peaks[:, at.ETA],
        "lambda_tilde": peaks[:, LAMBDA_TILDE],
        "delta_lambda_tilde": binary.tides_to_tilde(tides[0], tides[1], q)[1],
        "chi_1": peaks[:, at.CHI_1],
        "chi_2": peaks[:, at.CHI_2],
        "time": peaks[:, at.TIME],
        "match": peaks[:, HEIGHT] / sources.snr**2,
    }
