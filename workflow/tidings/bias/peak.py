"""The nonlinear bias: the true peak of the overlap between a signal and circular templates, within physical bounds.

It is the maximum of the likelihood in zero noise, with the spins' prior, and so what a loud signal's posterior tends
to. An emulated waveform is climbed twice more, with its emulator fitted about the first peaks, and with its error at
the latest taken out.
"""

import numpy as np

from tidings.arrays import Array
from tidings.bias import overlap as ov
from tidings.bias.band import Bands
from tidings.bias.newton import climb
from tidings.bias.overlap import ETA, FREE_TIDES, LAMBDA_TILDE, SIZE, EosTables, Overlap, copy, free_tides
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.bias.survey import HEIGHT, ascend, clear, fit_window, survey
from tidings.jit import kernel, subroutine
from tidings.waveforms import binary
from tidings.waveforms.parameters import NAMES, UNPLACED, to_points

_GOOD_MATCH = 0.998  # no other peak can beat one that matches this well
# With spins, more peaks lie along Λ̃, about 400 apart, than the survey finds.
_SCAN = np.concatenate([np.arange(0.0, 3000, 150), np.arange(3000.0, 6001, 500)])
_REACH, _REACH_PER_MISMATCH = 800, 10_000  # in Λ̃ from the highest peak, within which those may be higher
_PROMISING = 0.005  # in match below the highest peak, at fixed tides
# Shares of SNR², to which heights are known: in the survey, in the scan, on each peak, and on the highest ones.
_SURVEYED, _SCANNED, _CLIMBED, _POLISHED = 5e-5, 1e-5, 1e-8, 1e-11
_PEAKS = 3
_SHARES = np.array([0.1, 0.5, 0.9])  # of Λ̃. A merger makes several shallow peaks along them
_CLOUD = 1000  # points
_RIDGE_STEPS = np.linspace(0.1, 1, 6)  # in ln η, from equal masses to the bound


def true_templates(sources: Sources) -> Array:
    """Shape (sources, SIZE)."""
    templates, truth = np.zeros((len(sources), SIZE)), sources.truth
    names = ("chirp_mass", "chi_1", "chi_2", "symmetric_mass_ratio", "lambda_tilde")
    templates[:, [ov.CHIRP_MASS, ov.CHI_1, ov.CHI_2, ov.ETA, LAMBDA_TILDE]] = np.transpose([truth[k] for k in names])
    templates[:, ov.SHARE] = 0.3
    return templates


@subroutine
def _follow_ridge(fit: Overlap, eos: EosTables, truth: Array, peaks: Array) -> None:
    """Free spins make a long ridge towards unequal masses, with peaks of its own."""
    y, total = fit.vectors[ov.CLIMBER], ov.snr_squared(fit)
    for step in _RIDGE_STEPS:
        eta = 0.25 * (4 * fit.vectors[ov.LOW, ETA]) ** step
        lost = min(0.3 * total, total - peaks[0, HEIGHT])
        for start, cuts in ((truth, (lost, 0.0)), (peaks[0], (lost / 2, lost / 4))):
            copy(start, y)
            y[ETA], y[LAMBDA_TILDE] = eta, y[LAMBDA_TILDE] * (eta / y[ETA]) ** 2  # which keeps the tidal phase
            fit_window(fit, eos, y, ETA, cuts, 1.0)
            ascend(fit, eos, y, SIZE, _CLIMBED * total, peaks)


@kernel
def _find_peaks(
    fit: Overlap, eos: EosTables, signals: Array, truths: Array, least_etas: Array, peaks: Array, out: Array
) -> None:
    y = fit.vectors[ov.CLIMBER]
    for row in range(len(out)):
        for k in range(signals.shape[1]):
            for n in range(fit.data.shape[1]):
                fit.data[k, n] = signals[row, k, n]
        total, fit.vectors[ov.LOW, ETA] = ov.snr_squared(fit), least_etas[row]
        copy(truths[row], fit.vectors[ov.SPIN_CENTRE])
        spinning = fit.spin_precision < np.inf or truths[row, ov.CHI_1] != 0 or truths[row, ov.CHI_2] != 0
        clear(peaks)
        survey(fit, eos, truths[row], SIZE, _SURVEYED * total, peaks)
        for lambda_tilde in _SCAN:
            match = peaks[0, HEIGHT] / total
            is_near = abs(lambda_tilde - peaks[0, LAMBDA_TILDE]) < _REACH + _REACH_PER_MISMATCH * (1 - match)
            if spinning and match < _GOOD_MATCH and is_near:
                copy(truths[row], y)
                y[LAMBDA_TILDE] = min(lambda_tilde, fit.lambda_max)
                fit_window(fit, eos, y, LAMBDA_TILDE, (0.0, 0.0), 1.0)
                if climb(fit, eos, y, LAMBDA_TILDE, False, _SCANNED * total) > (match - _PROMISING) * total:
                    ascend(fit, eos, y, SIZE, _CLIMBED * total, peaks)
        if fit.spin_precision < np.inf:
            _follow_ridge(fit, eos, truths[row], peaks)
        for share in _SHARES[: len(_SHARES) * fit.amplitude_steers]:
            copy(peaks[0], y)
            y[ov.SHARE] = share
            ascend(fit, eos, y, SIZE, _CLIMBED * total, peaks)
        out[row, HEIGHT] = -np.inf
        for peak in peaks:
            if peak[HEIGHT] > out[row, HEIGHT] - 0.001 * total and peak[HEIGHT] > -np.inf:
                height = climb(fit, eos, peak, SIZE, False, _POLISHED * total)
                if height > out[row, HEIGHT]:
                    copy(peak, out[row])
                    out[row, HEIGHT] = height


def _least_etas(sources: Sources) -> Array:
    """At which a star meets its bound in mass, for the source's chirp mass. A bias barely moves that."""
    q, chirp_mass = np.geomspace(1e-3, 1, 4000), sources.truth["chirp_mass"]
    (heavier, lighter), (least, most) = binary.component_masses(1.0, q), sources.mass_bounds()
    ends = np.interp(least / chirp_mass, lighter, q), np.interp(-most / chirp_mass, -heavier, q)
    return binary.symmetric_mass_ratio(np.maximum(*ends))


def _climb(analysis: Analysis, bands: Bands, sources: Sources, anchors: Array) -> dict[str, Array]:
    truths, bounds = true_templates(sources), sources.tidal_bounds(analysis.lambda_max)
    levels, least_etas, peaks = bands.levels(sources), _least_etas(sources), np.empty((len(sources), SIZE + 1))
    for level, bound in set(zip(levels, bounds, strict=True)):
        rows, band = (levels == level) & (bounds == bound), bands.at(level)
        signals, found = band.signals(sources[rows], anchors[rows]), peaks[rows]
        count = np.flatnonzero(signals.weights.any(0))[-1] + 1
        fit = ov.new_overlap(band, count, analysis.spin_width, bound, distance_is_known=True)
        room = np.zeros((_PEAKS, SIZE + 1))
        _find_peaks(fit, FREE_TIDES, ov.data_rows(signals), truths[rows], least_etas[rows], room, found)
        peaks[rows] = found
    q, has_black_hole = binary.mass_ratio(peaks[:, ov.ETA]), bands.at(0).waveform.has_black_hole
    tides = np.vectorize(free_tides)(peaks[:, LAMBDA_TILDE], peaks[:, ov.SHARE], q, bounds, has_black_hole)
    lambda_tilde, delta_lambda_tilde = binary.tides_to_tilde(tides[0], tides[1], q)
    return {
        "chirp_mass": peaks[:, ov.CHIRP_MASS],
        "symmetric_mass_ratio": peaks[:, ov.ETA],
        "lambda_1": tides[0],
        "lambda_2": tides[1],
        "lambda_tilde": lambda_tilde,
        "delta_lambda_tilde": delta_lambda_tilde,
        "chi_1": peaks[:, ov.CHI_1],
        "chi_2": peaks[:, ov.CHI_2],
        "time": peaks[:, ov.TIME],
        "match": peaks[:, HEIGHT] / sources.snr**2,
    }


def _about(points: Array, spin_width: float) -> Array:
    """A cloud about these points, with every share of their tides."""
    rng = np.random.default_rng(0)
    p = dict(zip(NAMES, points[np.arange(_CLOUD) % len(points)].T, strict=True))
    q = (p["mass_ratio"] * rng.lognormal(0, 0.07, _CLOUD)).clip(max=1)
    tides = np.abs(p["lambda_tilde"] * rng.lognormal(0, 0.2, _CLOUD) + rng.normal(0, 30, _CLOUD))
    share = rng.beta(0.3, 0.3, _CLOUD)  # a peak often lies at an end
    a, b = binary.tilde_weights(q)
    spins = [(p[name] + rng.normal(0, min(spin_width, 0.1), _CLOUD)).clip(-0.99, 0.99) for name in ("chi_1", "chi_2")]
    return Sources.of((1.0, q), (share * tides / a, (1 - share) * tides / b), 0.0, 1.0, tuple(spins)).points


def find_peaks(analysis: Analysis, bands: Bands, sources: Sources) -> dict[str, Array]:
    """The best circular template for each source, within the bounds of the sampled bias."""
    peaks = _climb(analysis, bands, sources, sources.circular_points)
    if not bands.at(0).waveform.is_emulated:
        return peaks
    bands = Bands(analysis, _about(to_points(peaks | UNPLACED), analysis.spin_width))
    for _ in range(2):
        peaks = _climb(analysis, bands, sources, to_points(peaks | UNPLACED))
    return peaks
