"""The choice of coordinates for a prior and a peak, and of the window in them that samplers explore.

Relative binning holds only near its reference, and most of a prior is far from any signal. So chirp mass, effective
spin, time and SNR keep to a window about the peak. Its width is a phase shift, turned into each parameter by a Fisher
matrix. The other coordinates span their whole prior.
"""

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import Network
from tidings.likelihood.binning import Peak, SummaryData
from tidings.samplers import coordinates as co
from tidings.samplers.coordinates import Coordinates, slot
from tidings.samplers.prior import Prior
from tidings.waveforms import binary, parameters, taylorf2
from tidings.waveforms.cosmology import hubble_diagram
from tidings.waveforms.parameters import at, columns

WINDOW = 1.5  # half-width of the window, as an r.m.s. phase shift in radians
RUGGED_WINDOW = 4 * WINDOW
_FAINT = 10.0  # below this SNR the posterior is wider than a radian, and the window grows as 1 / SNR
_UNSHEARED = 4  # with no shear to follow the ridge, the window must be this much wider to hold all of it
_LARGE_SPINS = 0.3  # a range of spins that bends the ridge so far that the shear is applied three times
_LOOSE_TIDES = 4.0  # radians by which the cloud's tides differ where the signal no longer constrains the phase
# At the usual window the SNR runs from 0.3 of the peak's, since a prior in volume has nearly all its mass at faint
# amplitudes, where walkers would lose the signal. It reaches at most 7.5 plus 15 % from the peak's.
_LEAST_SNR, _SNR_MARGIN, _SNR_SHARE = 0.45, 5.0, 0.1
_ONE_SITE = 1e-3  # light seconds


def _shears(prior: Prior, summary: SummaryData, peak: Peak, weight: Array, mixed_spins: bool) -> tuple[Array, Array]:
    """The changes of chirp mass, χ_eff and time that best cancel a change of the guide's coefficients.

    That is a least-squares fit of the phase, weighted by each node's SNR². Returns its matrix (3, coefficients), and
    the three parameters' widths for one radian.
    """
    guide, basis = summary.waveform.guide, taylorf2.basis(summary.frequencies)
    tides = taylorf2.coefficients(guide, peak.cloud)[:, taylorf2.TIDAL] @ basis[taylorf2.TIDAL]
    weight = weight / (1 + tides.var(0) / _LOOSE_TIDES**2) ** 2
    moved = np.tile(peak.point.astype(complex), (2, 1))
    moved[0, [at.mass_1, at.mass_2]] *= 1 + taylorf2.STEP / peak.point[at.chirp_mass]
    moved[1, [at.chi_1, at.chi_2]] += taylorf2.STEP * mixed_spins
    design = np.vstack([taylorf2.slopes(guide, moved) @ basis, 2 * np.pi * summary.frequencies, np.ones_like(weight)])
    fisher = design * weight @ design.T
    spins = prior.marginals["chi_1"].quantiles.var() + prior.marginals["chi_2"].quantiles.var() if mixed_spins else 1
    fisher[1, 1] += 4 / spins  # the prior on χ_eff
    covariance, time_covariance = np.linalg.inv(fisher), np.linalg.inv(fisher[2:, 2:])
    projection = design * weight @ basis.T
    shear = np.vstack([(covariance @ projection)[:2], (time_covariance @ projection[2:])[0]])
    return shear, np.sqrt(weight.sum() * np.array([covariance[0, 0], covariance[1, 1], time_covariance[0, 0]]))


def _baseline_frame(network: Network, peak: Peak) -> Array:
    """The rotation from a sky whose pole is the line between the two loudest sites, so that height is their delay."""
    vertices = network.vertices[np.argsort(-peak.snr)]
    lines = [vertex - vertices[0] for vertex in vertices if np.linalg.norm(vertex - vertices[0]) > _ONE_SITE]
    pole, hint = (lines[0], vertices[0]) if lines else (vertices[0], np.array([0.0, 0.0, 1.0]))
    pole = pole / np.linalg.norm(pole)
    side = np.cross(pole, hint) / np.linalg.norm(np.cross(pole, hint))
    c, s = np.cos(network.sidereal_angle), np.sin(network.sidereal_angle)
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]) @ np.column_stack([side, np.cross(pole, side), pole])


def _mass_form(prior: Prior) -> tuple[int, tuple[float, float], tuple[float, float]]:
    """How the masses follow from their coordinates, and the ranges of those."""
    chirp, ratio, one, two = map(prior.bounds, ("chirp_mass", "mass_ratio", "mass_1", "mass_2"))
    fixed = [name in prior.fixed for name in ("mass_1", "mass_2")]
    if not prior.has("mass_1"):
        return co.CHIRP_AND_RATIO, chirp, ratio
    if all(fixed):
        return co.CHIRP_AND_RATIO, (binary.chirp_mass(one[0], two[0]),) * 2, (two[0] / one[0],) * 2
    if any(fixed):
        return co.FIXED_MASS_1 if fixed[0] else co.FIXED_MASS_2, chirp, (1, 1)
    return co.BOTH_MASSES, chirp, (max(ratio[0], two[0] / one[1], 1e-3), ratio[1])


def _tidal_form(prior: Prior) -> tuple[int, Array]:
    """The same for the tides."""
    if prior.family is not None:
        has_twins = len(prior.family.layers.ln_deformability) > 1
        return co.EOS_TIDES_OF_STAR_2 if prior.black_hole else co.EOS_TIDES, np.array([0, has_twins])
    if prior.has_conditional_delta:
        return co.PHYSICAL_TIDES, np.array([prior.bounds("lambda_tilde"), (0, 1)])
    if prior.has("lambda_tilde"):
        return co.TILDE_TIDES, np.array([prior.bounds(name) for name in parameters.TILDE_TIDES])
    bounds = np.array([prior.bounds(name) for name in parameters.COMPONENT_TIDES])
    if bounds.min() < 0 or not np.ptp(bounds, axis=1).all():
        return co.COMPONENT_TIDES, bounds
    most = 1.001 * np.max(bounds[:, 1] @ np.array(binary.tilde_weights(np.linspace(0, 1, 200))))
    return co.SHARED_TIDES, np.array([(0, most), (0, 1)])


def choose_coordinates(prior: Prior, summary: SummaryData, peak: Peak, window: float) -> tuple[Coordinates, list[int]]:
    """The coordinates about a peak, and the slots whose bounds are the window's and not the prior's."""
    free, centre, snr = prior.marginals.keys(), peak.point.copy(), float(np.linalg.norm(peak.snr))
    for name in prior.fixed.keys() & {"mass_1", "mass_2"}:
        centre[columns([name])] = prior.fixed[name]

    box, spin_1, spin_2 = np.zeros((len(slot), 2)), prior.bounds("chi_1"), prior.bounds("chi_2")
    masses, box[slot.chirp_mass], box[slot.mass_ratio] = _mass_form(prior)
    tides, box[[slot.tides, slot.tidal_share]] = _tidal_form(prior)
    sheared = masses < co.FIXED_MASS_1 and not prior.fixed.keys() & {"chirp_mass", "mass_1"}
    mixed_spins = sheared and free >= {"chi_1", "chi_2"}
    box[slot.effective_spin] = spin_1
    box[slot.spin_difference] = (spin_1[0] - spin_2[1], spin_1[1] - spin_2[0]) if mixed_spins else spin_2
    box[slot.eccentricity] = 0, "eccentricity" in free
    box[slot.time] = prior.bounds("time")
    box[co.EXTRINSIC_SLOTS] = [prior.bounds(name) for name in parameters.EXTRINSIC]
    if prior.has_free_sky:
        box[slot.sky_azimuth], box[slot.sky_height] = (0, 2 * np.pi), (-1, 1)

    density, loudest = summary.snr_density(peak.point), int(np.argmax(peak.snr))
    shear, widths = _shears(prior, summary, peak, peak.snr**2 / density.sum(1) @ density, mixed_spins)
    widths *= window * max(1, _FAINT / snr)
    spans = {}  # middle and half-width
    if np.diff(box[slot.chirp_mass]) > 0:
        spans[slot.chirp_mass] = centre[at.chirp_mass], widths[0] * (1 if sheared else _UNSHEARED)
    if mixed_spins:
        spans[slot.effective_spin] = centre[at.chi_eff], min(widths[1], np.ptp([spin_1, spin_2]) * window)
    if "time" in free:
        spans[slot.time] = peak.arrivals[loudest], widths[2]
    if "luminosity_distance" in free:
        spans[slot.amplitude] = snr, (_SNR_MARGIN + _SNR_SHARE * snr) * window
    for index, (middle, half_width) in spans.items():
        box[index] = middle - half_width, middle + half_width
    if slot.amplitude in spans:
        box[slot.amplitude, 0] = max(box[slot.amplitude, 0], _LEAST_SNR / window * snr)

    eos, hubble = np.zeros((2, 2)), np.array([[0.0, 1.0], [prior.redshift or 0.0] * 2])
    if prior.family is not None:
        eos = np.vstack([prior.family.layers.mass, prior.family.layers.ln_deformability])
        hubble = np.array(hubble_diagram()) if prior.redshift is None else hubble
    deltas = prior.marginals["delta_lambda_tilde"].cumulative if prior.has_conditional_delta else np.zeros((2, 2))
    e0 = prior.marginals["eccentricity"].quantiles if "eccentricity" in free else prior.bounds("eccentricity")
    return Coordinates(
        low=box[:, 0].copy(),
        high=box[:, 1].copy(),
        masses=masses,
        tides=tides,
        mixed_spins=mixed_spins,
        shear_passes=3 if mixed_spins and np.ptp(spin_1) > _LARGE_SPINS else int(sheared),
        time_varies="time" in free,
        sky_varies=bool(free & {"ra", "sin_dec"}),
        sky_turned=prior.has_free_sky,
        orientation_varies=bool(free & {"cos_theta_jn", "psi"}),
        amplitude_is_snr="luminosity_distance" in free,
        loudest=loudest,
        norms=density.sum(1),
        centre=centre,
        anchor=taylorf2.coefficients(summary.waveform.guide, peak.point),
        shear=shear,
        rotation=_baseline_frame(summary.network, peak),
        eccentricities=np.array(e0, float),
        deltas=deltas,
        eos=eos,
        hubble=hubble,
    ), list(spans)
