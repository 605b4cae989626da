"""The coordinates in which samplers move, and the compiled map from them to a point with its prior and likelihood.

In physical parameters the posterior is a thin, curved ridge. The coordinates straighten it:
- chirp mass and effective spin are counted from the values that best make up for the other parameters' phase;
- time is the arrival in the loudest detector, freed of its correlation with the phase;
- distance is replaced by the amplitude in the network, and the sky is turned to the main baseline.
The first two are shears, with a Jacobian of 1. A fixed parameter's coordinate holds the parameter itself.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import SIDEREAL_RATE, fill_antenna, fill_response
from tidings.jit import formula, kernel
from tidings.likelihood.kernel import Nodes, inner_products, ln_bessel_i0, set_coefficients
from tidings.waveforms import binary
from tidings.waveforms import parameters as at
from tidings.waveforms.taylorf2 import TERMS

LABELS = (
    "chirp mass", "mass ratio", "effective spin", "spin difference", "tides", "tidal share", "eccentricity", "time",
    "amplitude", "inclination", "polarization", "sky azimuth", "sky height",
)  # fmt: skip
CHIRP, RATIO, SPIN_A, SPIN_B, TIDE_A, TIDE_B, ECCENTRIC, ARRIVAL, SIZE, TILT, POLARIZATION, AZIMUTH, HEIGHT = range(13)
# How masses and tides follow from their two coordinates.
CHIRP_AND_RATIO, BOTH_MASSES, FIXED_MASS_1, FIXED_MASS_2 = range(4)
COMPONENT_TIDES, SHARED_TIDES, TILDE_TIDES, EOS_TIDES, EOS_TIDES_OF_STAR_2 = range(5)


class Chart(NamedTuple):
    low: Array  # the box in coordinates
    high: Array
    masses: int
    tides: int
    mixed_spins: bool  # the coordinates are χ_eff and χ1 − χ2
    shear_passes: int  # none where the chirp mass is not free
    time_varies: bool
    sky_varies: bool
    sky_turned: bool
    orientation_varies: bool
    size_is_amplitude: bool
    loudest: int
    centre: Array  # the point about which the shears are taken
    anchor: Array  # its phase coefficients
    shear: Array  # (chirp mass, χ_eff and time; TERMS)
    rotation: Array  # (3, 3)
    eccentricities: Array  # the prior's quantiles
    eos: Array  # (mass, then ln Λ of each layer; masses)
    hubble: Array  # (distance and redshift; n)


class PriorTables(NamedTuple):
    low: Array  # of each parameter of a point
    high: Array
    flat_density: float  # the product over flat priors
    shaped: Array  # the parameters whose priors are not flat
    cells: Array  # (shaped; first cell's centre, cells per unit, and whether those are in ln(1 + x))
    densities: Array  # (shaped, CELLS)


class Target(NamedTuple):
    chart: Chart
    prior: PriorTables
    nodes: Nodes
    point: Array  # room for the point in hand


@formula
def _at_index(table: Array, index: float) -> float:
    index = min(max(index, 0.0), len(table) - 1.000001)
    i = int(index)
    return table[i] + (index - i) * (table[i + 1] - table[i])


@formula
def _interpolate(table: Array, row: int, x: float) -> float:
    """table[row] at the place where table[0] is x."""
    low, high = 0, table.shape[1] - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if table[0, middle] <= x else (low, middle)
    return _at_index(table[row], low + max(0.0, (x - table[0, low]) / (table[0, high] - table[0, low])))


@formula
def _deformability(eos: Array, mass: float, pick: float) -> float:
    return 0.0 if mass > eos[0, -1] else np.exp(_interpolate(eos, 1 + int(pick * 0.999999 * (len(eos) - 1)), mass))


@formula
def _set_extrinsic(target: Target, x: Array) -> float:
    """Fill in sky, orientation and distance, and return their Jacobian."""
    chart, nodes, point = target.chart, target.nodes, target.point
    ra, sin_dec = x[AZIMUTH], x[HEIGHT]
    if chart.sky_turned:
        r, across = chart.rotation, np.sqrt(1 - sin_dec * sin_dec)
        a, b, c = across * np.cos(ra), across * np.sin(ra), sin_dec
        sin_dec = r[2, 0] * a + r[2, 1] * b + r[2, 2] * c
        ra = np.arctan2(r[1, 0] * a + r[1, 1] * b + r[1, 2] * c, r[0, 0] * a + r[0, 1] * b + r[0, 2] * c)
    point[at.RA], point[at.SIN_DEC] = ra, sin_dec
    point[at.COS_THETA_JN], point[at.PSI] = x[TILT], x[POLARIZATION]
    # The Earth is held at the peak's time. Under a free sky the direction then turns with it (see `ln_prior_at`).
    if chart.sky_varies:
        fill_antenna(nodes.antenna, nodes.network, ra, sin_dec, chart.centre[at.TIME])
    if chart.sky_varies or chart.orientation_varies:
        fill_response(nodes.response, nodes.antenna, x[TILT], x[POLARIZATION])
    if not chart.size_is_amplitude:
        point[at.DISTANCE] = x[SIZE]
        return 1.0
    power = 0.0
    for k in range(len(nodes.norms)):
        power += (nodes.response[k].real ** 2 + nodes.response[k].imag ** 2) * nodes.norms[k]
    point[at.DISTANCE] = np.sqrt(power) / x[SIZE]
    return point[at.DISTANCE] / x[SIZE]


@formula
def _set_masses(chart: Chart, point: Array, chirp_mass: float, q: float) -> float:
    jacobian = 1.0
    if chart.masses < FIXED_MASS_1:
        mass_1, mass_2 = binary.component_masses(chirp_mass, q)
        if chart.masses == BOTH_MASSES:
            jacobian = mass_1 * mass_1 / chirp_mass
    else:
        known = other = chart.centre[at.MASS_1 if chart.masses == FIXED_MASS_1 else at.MASS_2]
        for _ in range(25):
            other = (chirp_mass**5 * (known + other)) ** (1 / 3) / known
        jacobian = 1 / (chirp_mass * (0.6 / other - 0.2 / (known + other)))
        mass_1, mass_2 = (known, other) if chart.masses == FIXED_MASS_1 else (other, known)
        q = mass_2 / mass_1
    point[at.CHIRP_MASS], point[at.MASS_RATIO] = chirp_mass, q
    point[at.MASS_1], point[at.MASS_2], point[at.TOTAL_MASS] = mass_1, mass_2, mass_1 + mass_2
    return jacobian


@formula
def _set_tides(target: Target, a: float, b: float) -> float:
    chart, point = target.chart, target.point
    q, jacobian = point[at.MASS_RATIO], 1.0
    if chart.tides == SHARED_TIDES:
        a, b, jacobian = binary.split_tides(a, b, q, target.prior.high[at.LAMBDA_1], target.prior.high[at.LAMBDA_2])
    elif chart.tides == TILDE_TIDES:
        a, b = binary.tides_from_tilde(a, b, q)
    elif chart.tides >= EOS_TIDES:
        stretch = 1 + _interpolate(chart.hubble, 1, point[at.DISTANCE])
        a = _deformability(chart.eos, point[at.MASS_1] / stretch, a) * (chart.tides == EOS_TIDES)
        b = _deformability(chart.eos, point[at.MASS_2] / stretch, b)
    point[at.LAMBDA_1], point[at.LAMBDA_2] = a, b
    point[at.LAMBDA_TILDE], point[at.DELTA_LAMBDA_TILDE] = binary.tides_to_tilde(a, b, q)
    return jacobian


@formula
def _shift(target: Target, row: int) -> float:
    total = 0.0
    for k in range(TERMS):
        total -= target.chart.shear[row, k] * (target.nodes.coefficients[k] - target.chart.anchor[k])
    return total


@formula
def ln_prior_at(target: Target, x: Array) -> float:
    """Set the point with these coordinates, and return the prior density in coordinates (before constraints)."""
    chart, prior, point = target.chart, target.prior, target.point
    for i in range(len(x)):
        if not chart.low[i] <= x[i] <= chart.high[i]:
            return -np.inf
    density = prior.flat_density * _set_extrinsic(target, x)
    point[at.ECCENTRICITY] = _at_index(chart.eccentricities, x[ECCENTRIC] * (len(chart.eccentricities) - 1))

    # All passes but the last start from the centre's chirp mass and χ_eff, and find how far the shear moves them.
    chirp_mass, spin, jacobian = x[CHIRP], x[SPIN_A], 1.0
    if chart.shear_passes:
        chirp_mass, spin = chart.centre[at.CHIRP_MASS], chart.centre[at.CHI_EFF] if chart.mixed_spins else spin
    for remaining in range(chart.shear_passes, -1, -1):
        jacobian = _set_masses(chart, point, chirp_mass, x[RATIO]) * _set_tides(target, x[TIDE_A], x[TIDE_B])
        q = point[at.MASS_RATIO]
        if chart.mixed_spins:
            point[at.CHI_1], point[at.CHI_2] = spin + q * x[SPIN_B] / (1 + q), spin - x[SPIN_B] / (1 + q)
        else:
            point[at.CHI_1], point[at.CHI_2] = spin, x[SPIN_B]
        set_coefficients(target.nodes, point)
        if remaining:
            # At a fixed chirp mass, the phase's slope in χ_eff grows as the total mass.
            spin += _shift(target, 1) * chart.centre[at.TOTAL_MASS] / point[at.TOTAL_MASS]
            chirp_mass += _shift(target, 0)
        if remaining == 1:
            chirp_mass += x[CHIRP] - chart.centre[at.CHIRP_MASS]
            spin += x[SPIN_A] - chart.centre[at.CHI_EFF] if chart.mixed_spins else 0.0
    point[at.CHI_EFF] = (point[at.CHI_1] + point[at.MASS_RATIO] * point[at.CHI_2]) / (1 + point[at.MASS_RATIO])
    point[at.TIME] = x[ARRIVAL]
    if chart.time_varies:
        point[at.TIME] += _shift(target, 2) - target.nodes.antenna[chart.loudest, 2]
    if chart.sky_turned:
        turned = point[at.RA] + SIDEREAL_RATE * (point[at.TIME] - chart.centre[at.TIME])
        point[at.RA] = prior.low[at.RA] + (turned - prior.low[at.RA]) % (2 * np.pi)

    for i in range(len(point)):
        if not prior.low[i] <= point[i] <= prior.high[i]:
            return -np.inf
    for i in range(len(prior.shaped)):
        value = np.log(1 + point[prior.shaped[i]]) if prior.cells[i, 2] else point[prior.shaped[i]]
        density *= _at_index(prior.densities[i], (value - prior.cells[i, 0]) * prior.cells[i, 1])
    return np.log(density * jacobian)


@formula
def ln_likelihood_at(target: Target) -> float:
    """The likelihood of the point that `ln_prior_at` has just set."""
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
