"""The coordinates in which samplers move, and the compiled map from them to a point with its prior and likelihood.

In physical parameters the posterior is a thin, curved ridge. The coordinates straighten it, in the spirit of Roulet et
al. 2022 (arXiv:2207.03508):
- chirp mass and effective spin are counted from the values that best make up for the other parameters' phase;
- time is the arrival in the loudest detector, freed of its correlation with the phase;
- distance is replaced by the SNR in the network, and the sky is turned to the main baseline.
The first two are shears, with a Jacobian of 1, and follow the phase of the waveform's guide. A fixed parameter's
coordinate holds the parameter itself. `window` chooses the coordinates for a prior and a peak.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import SIDEREAL_RATE, fill_antenna, fill_response
from tidings.jit import formula, kernel
from tidings.likelihood.kernel import Nodes, inner_products, ln_bessel_i0
from tidings.samplers.prior import PriorTables, at_index, density_at
from tidings.waveforms import binary
from tidings.waveforms.parameters import at, set_masses, set_spins, set_tides
from tidings.waveforms.waveform import fill, set_guide


class Slots(NamedTuple):
    """Where each coordinate lies in a row x."""

    chirp_mass: int
    mass_ratio: int
    effective_spin: int  # or χ1, unless the spins are mixed
    spin_difference: int  # or χ2
    tides: int  # these two are read as the form of the tides says
    tidal_share: int
    eccentricity: int  # as a quantile of its prior
    time: int
    amplitude: int  # the SNR; or a distance that is fixed
    inclination: int
    polarization: int
    sky_azimuth: int
    sky_height: int


slot = Slots(*range(len(Slots._fields)))
# In the order of `parameters.EXTRINSIC`.
EXTRINSIC_SLOTS = [slot.amplitude, slot.inclination, slot.polarization, slot.sky_azimuth, slot.sky_height]
PERIODIC_SLOTS = (slot.polarization, slot.sky_azimuth)
# The prior is a density in (Mc, q), in (m1, m2), or in the one mass that is not fixed.
CHIRP_AND_RATIO, BOTH_MASSES, FIXED_MASS_1, FIXED_MASS_2 = range(4)
# The two coordinates are (Λ1, Λ2), (Λ̃, Λ1's share of it), (Λ̃, δΛ̃), (Λ̃, the place of δΛ̃ within its physical range), or
# each star's pick among a model's twins.
COMPONENT_TIDES, SHARED_TIDES, TILDE_TIDES, PHYSICAL_TIDES, EOS_TIDES, EOS_TIDES_OF_STAR_2 = range(6)


class Coordinates(NamedTuple):
    """How a row x becomes a point."""

    low: Array  # the box in coordinates
    high: Array
    masses: int  # one of the forms above
    tides: int
    mixed_spins: bool  # the coordinates are χ_eff and χ1 − χ2
    shear_passes: int  # none where the chirp mass is not free
    time_varies: bool
    sky_varies: bool
    sky_turned: bool
    orientation_varies: bool
    amplitude_is_snr: bool
    loudest: int  # detector
    norms: Array  # each detector's SNR² for the centre, overhead and face-on at 1 Mpc
    centre: Array  # the point about which the shears are taken
    anchor: Array  # its guide's coefficients
    shear: Array  # (chirp mass, χ_eff and time; coefficients)
    rotation: Array  # (3, 3)
    eccentricities: Array  # the prior's quantiles
    deltas: Array  # (δΛ̃ and its prior's cumulative probability; n)
    eos: Array  # (mass, then ln Λ of each layer; masses)
    hubble: Array  # (distance and redshift; n)


class Target(NamedTuple):
    """The density that is sampled."""

    coordinates: Coordinates
    prior: PriorTables
    nodes: Nodes
    point: Array  # room for the point in hand


@formula
def _interpolate(table: Array, row: int, x: float) -> float:
    """table[row] at the place where table[0] is x."""
    low, high = 0, table.shape[1] - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if table[0, middle] <= x else (low, middle)
    return at_index(table[row], low + max(0.0, (x - table[0, low]) / (table[0, high] - table[0, low])))


@formula
def _deformability(eos: Array, mass: float, pick: float) -> float:
    return 0.0 if mass > eos[0, -1] else np.exp(_interpolate(eos, 1 + int(pick * 0.999999 * (len(eos) - 1)), mass))


@formula
def _place_extrinsic(target: Target, x: Array) -> float:
    """Fill in sky, orientation and distance, and return their Jacobian."""
    c, nodes, point = target.coordinates, target.nodes, target.point
    ra, sin_dec = x[slot.sky_azimuth], x[slot.sky_height]
    if c.sky_turned:
        r, across = c.rotation, np.sqrt(1 - sin_dec * sin_dec)
        u, v, w = across * np.cos(ra), across * np.sin(ra), sin_dec
        sin_dec = r[2, 0] * u + r[2, 1] * v + r[2, 2] * w
        ra = np.arctan2(r[1, 0] * u + r[1, 1] * v + r[1, 2] * w, r[0, 0] * u + r[0, 1] * v + r[0, 2] * w)
    point[at.ra], point[at.sin_dec] = ra, sin_dec
    point[at.cos_theta_jn], point[at.psi] = x[slot.inclination], x[slot.polarization]
    # The Earth is held at the peak's time. Under a free sky the direction then turns with it (see `ln_prior_at`).
    if c.sky_varies:
        fill_antenna(nodes.antenna, nodes.network, ra, sin_dec, c.centre[at.time])
    if c.sky_varies or c.orientation_varies:
        fill_response(nodes.response, nodes.antenna, point[at.cos_theta_jn], point[at.psi])
    if not c.amplitude_is_snr:
        point[at.luminosity_distance] = x[slot.amplitude]
        return 1.0
    power = 0.0
    for k in range(len(c.norms)):
        power += (nodes.response[k].real ** 2 + nodes.response[k].imag ** 2) * c.norms[k]
    point[at.luminosity_distance] = np.sqrt(power) / x[slot.amplitude]
    return point[at.luminosity_distance] / x[slot.amplitude]


@formula
def _place_masses(c: Coordinates, point: Array, chirp_mass: float, q: float) -> float:
    if c.masses < FIXED_MASS_1:
        set_masses(point, chirp_mass, q)
        return point[at.mass_1] ** 2 / chirp_mass if c.masses == BOTH_MASSES else 1.0
    known = other = c.centre[at.mass_1 if c.masses == FIXED_MASS_1 else at.mass_2]
    for _ in range(25):  # each round shrinks the error threefold or more
        other = (chirp_mass**5 * (known + other)) ** (1 / 3) / known
    set_masses(point, chirp_mass, other / known if c.masses == FIXED_MASS_1 else known / other)
    return 1 / (chirp_mass * (0.6 / other - 0.2 / (known + other)))


@formula
def _place_tides(target: Target, a: float, b: float) -> float:
    c, point = target.coordinates, target.point
    q, jacobian = point[at.mass_ratio], 1.0
    if c.tides == SHARED_TIDES:
        a, b, jacobian = binary.split_tides(a, b, q, target.prior.high[at.lambda_1], target.prior.high[at.lambda_2])
    elif c.tides == TILDE_TIDES:
        a, b = binary.tides_from_tilde(a, b, q)
    elif c.tides == PHYSICAL_TIDES:  # the prior on δΛ̃ is normalized within the range
        least, most = binary.physical_deltas(a, q)
        least, most = max(least, c.deltas[0, 0]), min(most, c.deltas[0, -1])
        share = _interpolate(c.deltas, 1, most) - _interpolate(c.deltas, 1, least)
        jacobian = (most - least) / share if share > 0 else 0.0
        a, b = binary.tides_from_tilde(a, least + b * (most - least), q)
    elif c.tides >= EOS_TIDES:
        stretch = 1 + _interpolate(c.hubble, 1, point[at.luminosity_distance])
        a = _deformability(c.eos, point[at.mass_1] / stretch, a) * (c.tides == EOS_TIDES)
        b = _deformability(c.eos, point[at.mass_2] / stretch, b)
    set_tides(point, a, b)
    return jacobian


@formula
def _shift(target: Target, row: int) -> float:
    """The change of chirp mass, χ_eff or time that makes up for the guide's change of phase since the centre."""
    c, total = target.coordinates, 0.0
    for k in range(len(c.anchor)):
        total -= c.shear[row, k] * (target.nodes.waveform.coefficients[k] - c.anchor[k])
    return total


@formula
def ln_prior_at(target: Target, x: Array) -> float:
    """Set the point with these coordinates, and return the prior density in coordinates (before constraints)."""
    c, point = target.coordinates, target.point
    for i in range(len(x)):
        if not c.low[i] <= x[i] <= c.high[i]:
            return -np.inf
    extrinsic = _place_extrinsic(target, x)
    point[at.eccentricity] = at_index(c.eccentricities, x[slot.eccentricity] * (len(c.eccentricities) - 1))

    # All passes but the last start from the centre's chirp mass and χ_eff, and find how far the shear moves them.
    chirp_mass, spin, difference, jacobian = x[slot.chirp_mass], x[slot.effective_spin], x[slot.spin_difference], 1.0
    if c.shear_passes:
        chirp_mass, spin = c.centre[at.chirp_mass], c.centre[at.chi_eff] if c.mixed_spins else spin
    for remaining in range(c.shear_passes, -1, -1):
        jacobian = _place_masses(c, point, chirp_mass, x[slot.mass_ratio])
        jacobian *= _place_tides(target, x[slot.tides], x[slot.tidal_share])
        q = point[at.mass_ratio]
        spins = (spin + q * difference / (1 + q), spin - difference / (1 + q)) if c.mixed_spins else (spin, difference)
        set_spins(point, spins[0], spins[1])
        set_guide(target.nodes.waveform, point)
        if remaining:
            # At a fixed chirp mass, the phase's slope in χ_eff grows as the total mass.
            spin += _shift(target, 1) * c.centre[at.total_mass] / point[at.total_mass]
            chirp_mass += _shift(target, 0)
        if remaining == 1:
            chirp_mass += x[slot.chirp_mass] - c.centre[at.chirp_mass]
            spin += x[slot.effective_spin] - c.centre[at.chi_eff] if c.mixed_spins else 0.0
    point[at.time] = x[slot.time]
    if c.time_varies:
        point[at.time] += _shift(target, 2) - target.nodes.antenna[c.loudest, 2]
    if c.sky_turned:
        turned, least = point[at.ra] + SIDEREAL_RATE * (point[at.time] - c.centre[at.time]), target.prior.low[at.ra]
        point[at.ra] = least + (turned - least) % (2 * np.pi)
    density = density_at(target.prior, point)
    return np.log(density * extrinsic * jacobian) if density * jacobian > 0 else -np.inf


@formula
def ln_likelihood_at(target: Target) -> float:
    """The likelihood of the point that `ln_prior_at` has just set."""
    fill(target.nodes.waveform, target.point)
    overlap, norm = inner_products(target.nodes, target.point)
    return ln_bessel_i0(np.sqrt(overlap.real**2 + overlap.imag**2)) - norm / 2


@kernel
def evaluate(target: Target, x: Array, ln_prior: Array, ln_likelihood: Array, points: Array) -> None:
    """Fill in the outputs for each row of x. Pass an empty `ln_likelihood` or `points` to skip it."""
    for i in range(len(x)):
        ln_prior[i] = ln_prior_at(target, x[i])
        if len(ln_likelihood):
            ln_likelihood[i] = ln_likelihood_at(target) if ln_prior[i] > -np.inf else -np.inf
        if len(points):
            for k in range(len(target.point)):
                points[i, k] = target.point[k]
