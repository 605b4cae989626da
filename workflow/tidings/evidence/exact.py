"""Evidence from a run's own likelihood, by importance sampling with the equation of state as the prior.

    Z = ∫ L(θ, e) π(θ | model) π(e) dθ de  ≈  mean over draws of  L(θ, e) π(θ | model) w(e) / q(θ)

Masses, spins, eccentricity and time, θ, are drawn afresh for each model, from a mixture q fitted to its own posterior.
Sky, orientation and distance (with its redshift) are taken from the run's samples e_i. With θ_i the rest of a sample,
its density is L(θ_i, e_i) π(θ_i) π(e_i). So the weights w = L(θ_i, e_best) / L(θ_i, e_i), at one mean time of arrival,
leave π(e_i) times a factor free of e_i: the e_i are a sample of their prior, up to a constant that all models share.
A model that matches a loud signal less well puts it farther away than any sample. Its distances are stretched to suit.
The error is the scatter of BATCHES batches, each with its own share of the e_i.
For one of LAL's waveforms, L is an emulator's that is fitted about each model's posterior. Z is then multiplied by the
mean weight of `samplers.correction` over that posterior.

Z is the evidence that Ghosh et al. 2021 (arXiv:2104.08681) approximate. This way to integrate it is from no paper.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tidings.arrays import Array
from tidings.detectors.network import project
from tidings.eos.family import Family
from tidings.errors import CheckError, TidingsError
from tidings.evidence.event import Estimate, Event
from tidings.inference.stored import StoredLikelihood
from tidings.likelihood.binning import SummaryData
from tidings.likelihood.consistency import incoherent_snr_squared
from tidings.samplers import mixture
from tidings.samplers.coordinates import EXTRINSIC_SLOTS
from tidings.samplers.correction import FEW, SLACK, Correction, exact_summary
from tidings.samplers.peak import find_peak
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space
from tidings.samplers.walk import Walk
from tidings.waveforms.parameters import EXTRINSIC, TIDES, at, columns
from tidings.weights import effective_size, normalized, resample

BATCHES = 64
TARGET_ERROR = 0.005  # in ln Z, from the draws of θ
MAX_ERROR = 0.2  # past this the scatter of batches is no error bar, and the model gets a bound
MAX_LN_LIKELIHOOD_ERROR = 0.01  # r.m.s. over the model's posterior
_ROUND, _MAX_ROUNDS = 2**14, 48  # draws at a time
_WALKERS, _SWEEPS, _BANDS = 384, 5, 32  # of the search for a model's posterior
_EMULATED_BANDS = 20  # fewer, since each costs three times as much. The integral places its own
_CLOUD, _TOLERANCE = 128, 2e-3  # the points at which nodes are placed, and the aim there in ln L
_ADAPTATIONS = 5
_EFFICIENT = 0.02  # effective draws per draw, at which a proposal needs only one more fit
_FIRST_FIT, _LATER_FITS = (5, 10), (11, 12)  # a mixture's components, and its rounds of fitting
_CORRECTED, _MAX_CORRECTED = 4 * BATCHES, 64 * BATCHES  # points at which LAL is called: at a time, and in all
_EXTRINSIC = columns(EXTRINSIC)


class _OutOfReachError(Exception):
    """The integral fails for a model whose best template found is `point`."""

    def __init__(self, point: Array) -> None:
        self.point = point


def _noise(ln_batches: Array) -> Array:
    """Each batch's part of the error in ln of a sum, from terms of shape (any, BATCHES)."""
    return (normalized(ln_batches).sum(0) * BATCHES - 1) / np.sqrt(BATCHES * (BATCHES - 1))


def _ln_mean_weight(correction: Correction, x: Array, ln_likelihood: Array) -> tuple[float, Array]:
    """Over as many of an emulator's posterior samples as it takes; with its noise."""
    ln_weights = np.empty(0)
    for rows in np.split(np.arange(len(x)), len(x) // _CORRECTED):
        ln_weights = np.append(ln_weights, correction.weigh(x[rows], ln_likelihood[rows]).ln_weights)
        if ln_weights.max() == -np.inf:
            raise _OutOfReachError(correction.space.points(x[:1])[0])
        if 1 / effective_size(normalized(ln_weights)) - 1 / len(ln_weights) < TARGET_ERROR**2:
            break
    return logsumexp(ln_weights) - np.log(len(ln_weights)), _noise(ln_weights.reshape(-1, BATCHES))


class Extrinsics(NamedTuple):
    """Distance, sky and orientation, as a weighted sample of their prior."""

    points: Array
    ln_weights: Array

    def fill(self, x: Array, first: int) -> Array:
        """Write them into rows of coordinates, starting from the `first`. Returns their ln weights."""
        rows = (first + np.arange(len(x))) % len(self.points)
        x[:, EXTRINSIC_SLOTS] = self.points[rows[:, None], _EXTRINSIC]
        return self.ln_weights[rows]


class ExactEstimator:
    """Call it with a `Family` for that model's `Estimate`."""

    def __init__(self, event: Event, likelihood: StoredLikelihood, points: Array, seed: int = 0) -> None:
        self.event, self.seed, self.run_prior, self.fine = event, seed, likelihood.prior, likelihood.fine
        count = min(_ROUND, BATCHES * max(1, len(points) // BATCHES))
        points = points[event.rng(seed).permutation(max(count, len(points)))[:count] % len(points)]
        self.peak = likelihood.peak(points)
        ln_weights = np.zeros(len(points))
        if self.run_prior.marginals.keys() & set(EXTRINSIC):
            moved = points.copy()
            moved[:, _EXTRINSIC] = likelihood.best[_EXTRINSIC]
            if "time" in self.run_prior.marginals:
                # The data fix the mean arrival. Keeping that of one detector would give the weights a heavy tail.
                lags = self._delays(points) - self._delays(moved)
                moved[:, at.time] += np.average(lags, axis=0, weights=self.peak.snr**2)
            exact = self.fine
            if exact.waveform.is_emulated:
                exact = exact_summary(exact, self.peak, self.peak.cloud[:FEW], MAX_LN_LIKELIHOOD_ERROR)
            ln_weights = exact.ln_likelihood(moved) - exact.ln_likelihood(points)
        self.extrinsics = Extrinsics(points, ln_weights)

    def __call__(self, family: Family) -> Estimate:
        self.event.require_covered(family)
        return self.under(self.run_prior.with_family(family, self.event.has_black_hole))

    def under(self, prior: Prior) -> Estimate:
        """The evidence under another prior on the intrinsic parameters.

        A model far behind on a loud signal may need a direction that no sample has. It then gets a bound: Z is below
        the greatest likelihood, and that is below what the detectors find each alone.
        """
        rng = self.event.rng(self.seed)
        try:
            fine, space, chain, extrinsics = self._locate(prior, rng)
            return self._integrate(fine, *self._adapt(fine, space, chain, extrinsics, rng), extrinsics, rng)
        except _OutOfReachError as failure:
            bound = incoherent_snr_squared(self.fine, failure.point) / 2
            return Estimate(bound, np.zeros(BATCHES), self._black_hole_share(prior, failure.point[None]), True)

    def eccentric_over_circular(self) -> tuple[float, float | None]:
        """For a run that sampled the eccentricity: ln of the Bayes factor against a circular orbit, and its error.

        Without an error it is a lower limit: no circular template comes near the signal.
        """
        if self.run_prior.family is None and not any(map(self.run_prior.has, TIDES)):
            raise TidingsError(f"{self.event.name} does not record the equation of state of its run. Run it again.")
        eccentric, circular = self.under(self.run_prior), self.under(self.run_prior.holding({"eccentricity": 0.0}))
        if eccentric.upper_limit:
            raise CheckError(f"{self.event.name}: the evidence under its own prior does not converge.")
        error = None if circular.upper_limit else float(np.linalg.norm(eccentric.noise - circular.noise))
        return eccentric.ln_evidence - circular.ln_evidence, error

    def _delays(self, points: Array) -> Array:
        return project(self.fine.network, points[:, at.ra], points[:, at.sin_dec], 0.0, 0.0)[1]

    def _posterior(self, prior: Prior, stretch: float, rng: np.random.Generator) -> tuple[SummaryData, Space, Array]:
        """The model's own posterior, at the best extrinsic parameters. It may lie far from the run's."""
        best = dict(zip(EXTRINSIC, self.peak.point[_EXTRINSIC], strict=True))
        best["luminosity_distance"] *= stretch
        bands = _EMULATED_BANDS if self.fine.waveform.is_emulated else _BANDS
        found = find_peak(self.fine, prior.holding(best), self.peak, _WALKERS, rng, first_bands=bands)
        space, (walkers,) = found.space, found.populations
        if found.railing:
            raise _OutOfReachError(found.best)
        if space.is_rugged:  # its pooled annealings have enough points
            return found.fine, space, walkers.x
        walk, chain = Walk(space), []
        for _ in range(_SWEEPS):
            walk(walkers, walkers.x.copy(), 2 * len(space.free), rng, 1.0)
            chain.append(walkers.x.copy())
        return found.fine, space, np.concatenate(chain)

    def _stretch(self, space: Space, chain: Array) -> float:
        """By how much a model's chain asks for a greater distance than the run's best point; 1 if within the noise."""
        points = np.vstack([self.peak.point, space.points(chain[:: len(chain) // 16])])
        points[:, at.luminosity_distance] = self.peak.point[at.luminosity_distance]
        overlaps, norms = self.fine.inner_products(points)
        amplitudes = np.abs(overlaps) / norms
        stretch = amplitudes[0] / np.median(amplitudes[1:])
        distances = self.extrinsics.points[:, at.luminosity_distance]
        near, far = self.run_prior.bounds("luminosity_distance")
        has_room = near * stretch < distances.min() and distances.max() * stretch < far
        return float(stretch) if has_room and (1 - 1 / stretch) * np.sqrt(norms[0]) > 1 else 1.0

    def _locate(self, prior: Prior, rng: np.random.Generator) -> tuple[SummaryData, Space, Array, Extrinsics]:
        """The model's likelihood and space, points of its posterior, and the extrinsic samples at its distance."""
        fine, space, chain = self._posterior(prior, 1.0, rng)
        extrinsics, stretch = self.extrinsics, self._stretch(space, chain)
        if stretch > 1:  # a fainter template gives the prior more say
            fine, space, chain = self._posterior(prior, stretch, rng)
            stretch, density = self._stretch(space, chain), self.run_prior.marginals["luminosity_distance"].at
            points, distances = extrinsics.points.copy(), extrinsics.points[:, at.luminosity_distance]
            points[:, at.luminosity_distance] *= stretch
            ratio = stretch * density(stretch * distances) / density(distances)
            extrinsics = Extrinsics(points, extrinsics.ln_weights + np.log(ratio + 1e-300))
        return fine, space.unpinned(self.run_prior), chain, extrinsics

    def _round(
        self, space: Space, proposal: mixture.Mixture, extrinsics: Extrinsics, index: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Draws, their ln L and their ln weights. Row i falls into batch i mod BATCHES, as its extrinsics do."""
        x, densities = np.tile(space.low, (_ROUND, 1)), np.empty(_ROUND)
        ln_weights = extrinsics.fill(x, index * _ROUND)
        mixture.draw(proposal, x, densities, rng)
        walkers = space.evaluate(x)
        return x, walkers.ln_likelihood, ln_weights + walkers.ln_prior + walkers.ln_likelihood - np.log(densities)

    def _adapt(
        self, fine: SummaryData, space: Space, chain: Array, extrinsics: Extrinsics, rng: np.random.Generator
    ) -> tuple[Space, mixture.Mixture]:
        """Place the nodes and fit the proposal, until both suit the weighted draws."""

        def fit(x: Array, components: int, rounds: int) -> mixture.Mixture:
            return mixture.fit_mixture(x, space.free, components, rng, rounds)

        extrinsics.fill(some := chain[rng.permutation(len(chain))[:_CLOUD]], 0)
        slack = SLACK if fine.waveform.is_emulated else 1
        cloud, tolerance, proposal = space.points(some), slack * _TOLERANCE, fit(chain, *_FIRST_FIT)
        middle = fine.peak_at(np.median(cloud, axis=0), cloud)
        for _ in range(_ADAPTATIONS):
            space = space.on(fine.fewest_nodes(middle._replace(cloud=cloud), tolerance))
            x, ln_likelihood, ln_weights = self._round(space, proposal, extrinsics, 0, rng)
            weights = normalized(ln_weights)
            typical = resample(weights, _ROUND // 4, rng)
            points, used = space.points(x[typical[: 2 * _CLOUD]]), ln_likelihood[typical[: 2 * _CLOUD]]
            error = np.sqrt(np.mean((fine.ln_likelihood(points) - used) ** 2)) / slack
            if error > MAX_LN_LIKELIHOOD_ERROR:
                cloud, tolerance = np.vstack([cloud, points[:_CLOUD]]), tolerance / 2
            elif effective_size(weights) > _EFFICIENT * _ROUND:
                return space, fit(x[typical], *_LATER_FITS)
            else:  # A few draws hold the weight. Its square root shows where, and the first fit's points stay in play.
                pooled = np.vstack([x[resample(np.sqrt(weights), 3072, rng)], chain[:: len(chain) // 1024]])
                proposal = fit(pooled, *_LATER_FITS)
        if error > MAX_LN_LIKELIHOOD_ERROR:
            raise _OutOfReachError(points[np.argmax(used)])
        return space, proposal

    def _black_hole_share(self, prior: Prior, points: Array) -> float:
        if prior.family is None:
            return 0.0
        masses = points[:, [at.mass_1, at.mass_2]] / (1 + prior.redshift_at(points[:, [at.luminosity_distance]]))
        prior.family.require_tides(masses[:, int(self.event.has_black_hole) :], self.event.name)
        return float(np.mean((masses[:, 0] > prior.family.max_mass) | self.event.has_black_hole))

    def _integrate(
        self,
        fine: SummaryData,
        space: Space,
        proposal: mixture.Mixture,
        extrinsics: Extrinsics,
        rng: np.random.Generator,
    ) -> Estimate:
        ln_batches, shares, typical = [], [], []
        for index in range(_MAX_ROUNDS):
            x, _, ln_weights = self._round(space, proposal, extrinsics, index, rng)
            weights = normalized(ln_weights)
            ln_batches.append(logsumexp(ln_weights.reshape(-1, BATCHES), axis=0))
            typical.append(x[resample(weights, 1024, rng)])
            shares.append(self._black_hole_share(space.prior, space.points(typical[-1])))
            # More draws cannot average out what comes from the finite set of extrinsic samples.
            if index >= 1 and effective_size(weights) * (index + 1) > TARGET_ERROR**-2:
                break
        of_rounds, noise = normalized(np.array(ln_batches)).sum(1), _noise(np.array(ln_batches))
        ln_evidence = logsumexp(ln_batches) - np.log(len(ln_batches) * _ROUND)
        if fine.waveform.is_emulated:
            walkers = space.evaluate(np.vstack(typical)[resample(of_rounds.repeat(1024), _MAX_CORRECTED, rng)])
            cloud = space.points(walkers.x[: FEW // 2])
            exact = exact_summary(fine, fine.peak_at(cloud[0], cloud), cloud, MAX_LN_LIKELIHOOD_ERROR)
            change, more = _ln_mean_weight(Correction(space, exact, self.run_prior), walkers.x, walkers.ln_likelihood)
            ln_evidence, noise = ln_evidence + change, noise + more
        if np.linalg.norm(noise) > MAX_ERROR:
            raise _OutOfReachError(space.points(x[[np.argmax(ln_weights)]])[0])
        return Estimate(float(ln_evidence), noise, round(float(of_rounds @ shares), 6))


def exact_estimator(event: Event, seed: int = 0) -> ExactEstimator:
    if event.likelihood is None or event.points is None:
        raise TidingsError(
            f"{event.name} holds samples but no likelihood. Exact evidence needs a result of `tidings sample` with "
            "a compiled waveform and no calibration; use --method auto."
        )
    return ExactEstimator(event, event.likelihood, event.points, seed)
