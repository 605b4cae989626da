"""The part of the prior that a sampler explores: a window around the peak, in straightened coordinates."""

import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import fill_antenna, fill_response
from tidings.errors import CheckError
from tidings.likelihood.binning import Quadrature, aim
from tidings.samplers import coordinates as co
from tidings.samplers.coordinates import Chart, PriorTables, Target
from tidings.samplers.prior import CELLS, Prior
from tidings.waveforms import binary, taylorf2
from tidings.waveforms import parameters as at
from tidings.waveforms.cosmology import hubble_diagram
from tidings.weights import resample

WINDOW = 1.5  # half-width of the window, as an r.m.s. phase shift in radians
RUGGED_WINDOW = 4 * WINDOW
_NO_POINTS = np.empty((0, len(at.NAMES)))


class Peak(NamedTuple):
    point: Array
    snr: Array  # in each detector
    arrival: float  # in the loudest detector
    cloud: Array  # points that span the peak, or the prior before it is known

    @classmethod
    def at(cls, point: Array, cloud: Array, rule: Quadrature) -> Self:
        response, arrivals = aim(rule.network, point)
        snr = np.abs(response * taylorf2.amplitude(point[at.CHIRP_MASS], point[at.DISTANCE])) * rule.nodes.norms**0.5
        return cls(point, snr, arrivals[np.argmax(snr)], cloud)


@dataclass(frozen=True)
class Walkers:
    x: Array  # (n, coordinates)
    ln_prior: Array
    ln_likelihood: Array

    def __getitem__(self, rows: Array | slice) -> "Walkers":
        return Walkers(self.x[rows].copy(), self.ln_prior[rows].copy(), self.ln_likelihood[rows].copy())


def _prior_tables(prior: Prior) -> PriorTables:
    # Fixed values are exact by construction; rounding must not reject them.
    low, high = np.array([prior.without(tuple(prior.fixed)).bounds(name) for name in at.NAMES]).T.copy()
    marginals = {name: prior.marginals[name] for name in sorted(prior.marginals) if name != "eccentricity"}
    shaped = {name: marginal for name, marginal in marginals.items() if not marginal.is_flat}
    starts, ends = (np.array([m.scaled(m.quantiles[end]) for m in shaped.values()]) for end in (0, -1))
    widths = (ends - starts) / CELLS
    return PriorTables(
        low,
        high,
        float(np.prod([1 / (m.high - m.low) for m in marginals.values() if m.is_flat])),
        np.array([at.NAMES.index(name) for name in shaped], np.int64),
        np.column_stack([starts + widths / 2, 1 / widths, [m.is_logarithmic for m in shaped.values()]]),
        np.array([marginal.density for marginal in shaped.values()]).reshape(-1, CELLS),
    )


def _shears(prior: Prior, rule: Quadrature, peak: Peak, mixed_spins: bool) -> tuple[Array, Array]:
    """The changes of chirp mass, χ_eff and time that best cancel a change of phase, and their widths per radian."""
    weight = (peak.snr**2 / rule.nodes.norms) @ rule.power
    basis = taylorf2.basis(rule.frequencies)
    # Where the cloud's tides differ by radians the signal no longer constrains the phase, and must not steer the shear.
    tides = at.coefficients_of(rule.model, peak.cloud)[taylorf2.TIDAL].T @ basis[taylorf2.TIDAL]
    weight = weight / (1 + tides.var(0) / 16) ** 2
    steps = np.tile(peak.point.astype(complex), (2, 1))
    steps[0, [at.MASS_1, at.MASS_2]] *= 1 + 1e-30j / peak.point[at.CHIRP_MASS]
    steps[1, [at.CHI_1, at.CHI_2]] += 1e-30j * mixed_spins
    slopes = at.coefficients_of(rule.model, steps).imag.T @ basis * 1e30
    design = np.vstack([slopes, 2 * np.pi * rule.frequencies, np.ones_like(weight)])
    fisher = design * weight @ design.T
    spins = prior.marginals["chi_1"].quantiles.var() + prior.marginals["chi_2"].quantiles.var() if mixed_spins else 1
    fisher[1, 1] += 4 / spins
    covariance, time_covariance = np.linalg.inv(fisher), np.linalg.inv(fisher[2:, 2:])
    projection = design * weight @ basis.T
    shear = np.vstack([(covariance @ projection)[:2], (time_covariance @ projection[2:])[0]])
    return shear, np.sqrt(weight.sum() * np.array([covariance[0, 0], covariance[1, 1], time_covariance[0, 0]]))


def _baseline_frame(rule: Quadrature, peak: Peak) -> Array:
    """The rotation from a sky whose pole is the line between the two loudest sites, so that height is their delay."""
    vertices = rule.network.vertices[np.argsort(-peak.snr)]
    lines = [vertex - vertices[0] for vertex in vertices if np.linalg.norm(vertex - vertices[0]) > 1e-3]
    pole, hint = (lines[0], vertices[0]) if lines else (vertices[0], np.array([0.0, 0.0, 1.0]))
    pole = pole / np.linalg.norm(pole)
    side = np.cross(pole, hint) / np.linalg.norm(np.cross(pole, hint))
    c, s = np.cos(rule.network.sidereal_angle), np.sin(rule.network.sidereal_angle)
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]) @ np.column_stack([side, np.cross(pole, side), pole])


class Space:
    """`window` scales the bounds that the program chooses; `railing` tells when they are too tight.

    Where no template follows the whole signal the likelihood `is_rugged`: it has a peak for each part that one can.
    Walkers that start from the prior would never reach a high peak in its far tail. So they start evenly spread, with
    a `prior_power` of 0, and the prior counts towards the `heights` that they climb.
    """

    def __init__(
        self, prior: Prior, rule: Quadrature, peak: Peak, window: float = WINDOW, is_rugged: bool = False
    ) -> None:
        self.prior, self.rule, self.peak, self.window, self.is_rugged = prior, rule, peak, window, is_rugged
        self.prior_power = 0.0 if is_rugged else 1.0
        self._box = np.zeros((len(co.LABELS), 2))
        self._chosen = np.zeros(self._box.shape, bool)
        free, centre = prior.marginals, peak.point.copy()
        for name, value in prior.fixed.items():
            if name in ("mass_1", "mass_2"):
                centre[at.NAMES.index(name)] = value

        masses = self._mass_form()
        sheared = masses < co.FIXED_MASS_1 and not prior.fixed.keys() & {"chirp_mass", "mass_1"}
        mixed_spins = sheared and "chi_1" in free and "chi_2" in free
        shear, widths = _shears(prior, rule, peak, mixed_spins)
        widths *= max(window, 10 * window / np.linalg.norm(peak.snr))
        self._bound_intrinsic(masses, sheared, mixed_spins, widths)
        self._box[co.ARRIVAL] = prior.bounds("time")
        if "time" in free:
            self._choose(co.ARRIVAL, peak.arrival, widths[2])
        sky_turned = self._bound_extrinsic()
        tides = self._bound_tides()

        eos, hubble = np.zeros((2, 2)), np.array([[0.0, 1.0], [prior.redshift or 0.0] * 2])
        if prior.family is not None:
            eos = np.vstack([prior.family.layers.mass, prior.family.layers.ln_deformability])
            hubble = np.array(hubble_diagram()) if prior.redshift is None else hubble
        eccentricities = free["eccentricity"].quantiles if "eccentricity" in free else prior.bounds("eccentricity")
        low, high = self._box.T.copy()
        large_spins = mixed_spins and np.ptp(prior.bounds("chi_1")) > 0.3  # they bend the ridge further
        passes = 3 if large_spins else int(sheared)
        chart = Chart(
            low, high, masses, tides, mixed_spins, passes, "time" in free, "ra" in free or "sin_dec" in free,
            sky_turned, "cos_theta_jn" in free or "psi" in free, "luminosity_distance" in free,
            int(np.argmax(peak.snr)), centre, at.coefficients_of(rule.model, peak.point), shear,
            _baseline_frame(rule, peak), np.array(eccentricities, float), eos, hubble,
        )  # fmt: skip
        nodes = rule.nodes._replace(antenna=rule.nodes.antenna.copy(), response=rule.nodes.response.copy())
        fill_antenna(nodes.antenna, rule.network, low[co.AZIMUTH], low[co.HEIGHT], centre[at.TIME])
        fill_response(nodes.response, nodes.antenna, low[co.TILT], low[co.POLARIZATION])
        self.target = Target(chart, _prior_tables(prior), nodes, np.zeros(len(at.NAMES)))
        self.free = np.flatnonzero(low < high)

    def on(self, rule: Quadrature) -> Self:
        """The same coordinates, with another rule for the likelihood."""
        other, ours = copy.copy(self), self.target.nodes
        nodes = rule.nodes._replace(antenna=ours.antenna.copy(), response=ours.response.copy())
        other.rule, other.target = rule, self.target._replace(nodes=nodes)
        return other

    def unpinned(self, wider: Prior) -> Self:
        """This space of fixed extrinsic parameters, but taking from x those that `wider` samples. They get no prior."""
        other, chart, free = copy.copy(self), self.target.chart, wider.marginals.keys()
        low, high = chart.low.copy(), chart.high.copy()
        low[co.SIZE :], high[co.SIZE :] = -np.inf, np.inf
        sky, orientation = bool(free & {"ra", "sin_dec"}), bool(free & {"cos_theta_jn", "psi"})
        chart = chart._replace(low=low, high=high, sky_varies=sky, orientation_varies=orientation)
        other.prior, other.target = self.prior.without(at.EXTRINSIC), self.target._replace(chart=chart)
        return other

    def _choose(self, slot: int, centre: float, half_width: float) -> None:
        self._box[slot] = centre - half_width, centre + half_width
        self._chosen[slot] = True

    def _mass_form(self) -> int:
        fixed = [name in self.prior.fixed for name in ("mass_1", "mass_2")]
        if not self.prior.has("mass_1") or all(fixed):
            return co.CHIRP_AND_RATIO
        return co.FIXED_MASS_1 if fixed[0] else co.FIXED_MASS_2 if fixed[1] else co.BOTH_MASSES

    def _bound_intrinsic(self, masses: int, sheared: bool, mixed_spins: bool, widths: Array) -> None:
        prior, box, point = self.prior, self._box, self.peak.point
        box[co.CHIRP], box[co.RATIO] = prior.bounds("chirp_mass"), prior.bounds("mass_ratio")
        one, two = prior.bounds("mass_1"), prior.bounds("mass_2")
        if masses == co.BOTH_MASSES:
            box[co.RATIO, 0] = max(box[co.RATIO, 0], two[0] / one[1], 1e-3)
        elif masses != co.CHIRP_AND_RATIO:
            box[co.RATIO] = 1.0
        elif prior.has("mass_1"):
            box[co.CHIRP], box[co.RATIO] = binary.chirp_mass(one[0], two[0]), two[0] / one[0]
        if box[co.CHIRP, 0] < box[co.CHIRP, 1]:
            # With no shear to follow the ridge, the window must hold all of it.
            self._choose(co.CHIRP, point[at.CHIRP_MASS], widths[0] * (1 if sheared else 4))
        one, two = prior.bounds("chi_1"), prior.bounds("chi_2")
        box[co.SPIN_A], box[co.SPIN_B] = one, (one[0] - two[1], one[1] - two[0]) if mixed_spins else two
        if mixed_spins:
            self._choose(co.SPIN_A, point[at.CHI_EFF], min(widths[1], np.ptp([one, two]) * self.window))
        box[co.ECCENTRIC] = 0, "eccentricity" in prior.marginals

    def _bound_tides(self) -> int:
        prior, box = self.prior, self._box
        if prior.family is not None:
            box[[co.TIDE_A, co.TIDE_B]] = 0, len(prior.family.layers.ln_deformability) > 1
            return co.EOS_TIDES_OF_STAR_2 if prior.black_hole else co.EOS_TIDES
        names = at.TIDES[2:] if prior.has("lambda_tilde") else at.TIDES[:2]
        box[[co.TIDE_A, co.TIDE_B]] = bounds = np.array([prior.bounds(name) for name in names])
        if prior.has("lambda_tilde"):
            return co.TILDE_TIDES
        if bounds.min() < 0 or not np.ptp(bounds, axis=1).all():
            return co.COMPONENT_TIDES
        q = np.linspace(0, 1, 200)
        most = 1.001 * np.max(bounds[:, 1] @ np.array(binary.tilde_weights(q)))
        box[co.TIDE_A], box[co.TIDE_B] = (0, most), (0, 1)
        return co.SHARED_TIDES

    def _bound_extrinsic(self) -> bool:
        prior, box = self.prior, self._box
        box[co.SIZE :] = [prior.bounds(name) for name in at.EXTRINSIC]
        if "luminosity_distance" in prior.marginals:
            snr, per_snr = np.linalg.norm(self.peak.snr), -1 / taylorf2.amplitude(self.peak.point[at.CHIRP_MASS], 1.0)
            self._choose(co.SIZE, snr * per_snr, (5 + 0.1 * snr) * self.window * per_snr)
            # A prior in volume puts nearly all its mass at faint amplitudes, where walkers would lose the signal.
            box[co.SIZE, 0] = max(box[co.SIZE, 0], 0.45 / self.window * snr * per_snr)
        if prior.has_free_sky:
            box[co.AZIMUTH], box[co.HEIGHT] = (0, 2 * np.pi), (-1, 1)
        return prior.has_free_sky

    def evaluate(self, x: Array) -> Walkers:
        ln_prior, ln_likelihood = np.empty((2, len(x)))
        co.evaluate(self.target, x, ln_prior, ln_likelihood, _NO_POINTS)
        return Walkers(x, ln_prior, ln_likelihood)

    def heights(self, walkers: Walkers) -> Array:
        return walkers.ln_likelihood + walkers.ln_prior if self.is_rugged else walkers.ln_likelihood

    def points(self, x: Array) -> Array:
        points = np.empty((len(x), len(at.NAMES)))
        co.evaluate(self.target, x, np.empty(len(x)), np.empty(0), points)
        for name, value in self.prior.fixed.items():
            points[:, at.NAMES.index(name)] = value
        return points

    def draw_prior(self, count: int, rng: np.random.Generator) -> tuple[Walkers, float, float]:
        """Draws from prior^prior_power within the window, and the logarithm (with its error) of its mass there."""
        low, width = self._box[:, 0], np.ptp(self._box, axis=1)
        kept, ln_weights, tried, effective = [], [], 0, 0.0
        while effective < 3 * count and tried < 2**23:
            x, ln_prior = np.tile(low, (2**14, 1)), np.empty(2**14)
            x[:, self.free] += rng.random((len(x), len(self.free))) * width[self.free]
            co.evaluate(self.target, x, ln_prior, np.empty(0), _NO_POINTS)
            kept.append(x[ln_prior > -np.inf])
            ln_weights.append(self.prior_power * ln_prior[ln_prior > -np.inf])
            tried += len(x)
            weights = np.exp(np.concatenate(ln_weights))
            effective = weights.sum() ** 2 / np.sum(weights**2) if weights.any() else 0.0
        if effective < 30:
            raise CheckError(
                f"The prior has next to no room near the signal (chirp mass {self.peak.point[at.CHIRP_MASS]:.4f} M☉, "
                f"SNR {np.linalg.norm(self.peak.snr):.1f}). Check its masses, distance and time."
            )
        walkers = self.evaluate(np.concatenate(kept)[resample(weights, count, rng)])
        ln_mass = np.log(weights.sum() / tried) + np.log(width[self.free]).sum()
        return walkers, float(ln_mass), float(np.sqrt(max(0, 1 / effective - 1 / tried)))

    def railing(self, x: Array) -> list[str]:
        """The coordinates in which samples come near a bound that the program chose."""
        margin = 0.1 * np.ptp(self._box, axis=1)
        margin[co.SIZE] /= 3
        near = np.column_stack([x.min(0) < self._box[:, 0] + margin, x.max(0) > self._box[:, 1] - margin])
        return [co.LABELS[slot] for slot in np.flatnonzero((near & self._chosen).any(1))]
