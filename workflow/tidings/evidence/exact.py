"""Evidence from a run's own likelihood, by importance sampling with the equation of state as the prior.

Masses, spins, eccentricity and time are drawn afresh for each model, from a mixture fitted to its own posterior.
Sky, orientation and distance (with its redshift) are taken from the run's samples e_i. With θ_i the rest of a sample,
the weights L(θ_i, e_best) / L(θ_i, e_i) make the e_i an unbiased sample of their prior, up to a constant.
A model that matches a loud signal less well puts it farther away than any sample. Its distances are stretched to suit.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tidings.arrays import Array
from tidings.detectors.network import project
from tidings.eos.family import Family
from tidings.errors import CheckError, TidingsError
from tidings.evidence.event import Estimate, Event
from tidings.inference.locate import excess_chi_squared
from tidings.inference.stored import StoredLikelihood
from tidings.likelihood.binning import Quadrature
from tidings.samplers import coordinates as co
from tidings.samplers import mixture
from tidings.samplers.prior import Prior
from tidings.samplers.space import RUGGED_WINDOW, WINDOW, Peak, Space
from tidings.samplers.walk import Walk, anneal
from tidings.waveforms import parameters as at
from tidings.weights import resample

BATCHES = 64
TARGET_ERROR = 0.005
MAX_ERROR = 0.2
MAX_LN_LIKELIHOOD_ERROR = 0.01  # r.m.s. over the model's posterior
_ROUND = 2**14
_MAX_ROUNDS = 48
_WALKERS = 384
_EXTRINSIC = slice(at.DISTANCE, at.TIME)


def _delays(rule: Quadrature, points: Array) -> Array:
    return project(rule.network, points[:, at.RA], points[:, at.SIN_DEC], 0.0, 0.0)[1]


class _OutOfReachError(Exception):
    """The integral fails for a model whose best template found is `point`."""

    def __init__(self, point: Array) -> None:
        self.point = point


class Extrinsics(NamedTuple):
    """Distance, sky and orientation, as a weighted sample of their prior."""

    values: Array
    ln_weights: Array

    def fill(self, x: Array, first: int) -> tuple[Array, Array]:
        rows = (first + np.arange(len(x))) % len(self.values)
        x[:, co.SIZE :] = self.values[rows]
        return x, self.ln_weights[rows]


class ExactEstimator:
    def __init__(self, event: Event, likelihood: StoredLikelihood, points: Array, seed: int = 0) -> None:
        self.event, self.seed, self.run_prior = event, seed, likelihood.prior
        count = min(_ROUND, BATCHES * max(1, len(points) // BATCHES))
        points = points[event.rng(seed).permutation(max(count, len(points)))[:count] % len(points)]
        self.fine = likelihood.fine.about(likelihood.best)
        self.coarse = self.fine.compress(self.fine.edges(32))
        self.peak = Peak.at(likelihood.best, points[:200], self.fine)
        ln_weights = np.zeros(len(points))
        if self.run_prior.marginals.keys() & set(at.EXTRINSIC):
            moved = points.copy()
            moved[:, _EXTRINSIC] = likelihood.best[_EXTRINSIC]
            if "time" in self.run_prior.marginals:
                # The data fix the mean arrival. Keeping that of one detector would give the weights a heavy tail.
                lags = _delays(self.fine, points) - _delays(self.fine, moved)
                moved[:, at.TIME] += np.average(lags, axis=0, weights=self.peak.snr**2)
            ln_weights = self.fine.ln_likelihood(moved) - self.fine.ln_likelihood(points)
        self.extrinsics = Extrinsics(points[:, _EXTRINSIC], ln_weights)

    def _find(self, prior: Prior, rng: np.random.Generator) -> tuple[Space, Array]:
        """The model's own posterior, at the best extrinsic parameters. It may lie far from the run's."""
        peak, rule, window, is_rugged = self.peak, self.coarse, 2 * WINDOW, False
        for _ in range(6):
            space = Space(prior, rule, peak, window, is_rugged)
            (walkers,) = anneal(space, _WALKERS, rng)
            best = space.points(walkers.x[[np.argmax(walkers.ln_likelihood)]])[0]
            if space.railing(walkers.x):
                window *= 2
            elif is_rugged:
                return space, walkers.x
            elif is_rugged := excess_chi_squared(self.fine, best)[0] > 0:
                window = max(window, RUGGED_WINDOW)
            else:
                walk, chain = Walk(space), []
                for _ in range(5):
                    walk(walkers, walkers.x.copy(), 2 * len(space.free), rng, 1.0)
                    chain.append(walkers.x.copy())
                return space, np.concatenate(chain)
            rule = self.fine.about(best).compress(self.fine.edges(64))
            peak = Peak.at(best, peak.cloud, rule)
        raise _OutOfReachError(best)

    def _stretch(self, points: Array) -> float:
        """By how much a model's points ask for a greater distance than the run's best point; 1 if within the noise."""
        points = np.vstack([self.peak.point, points])
        points[:, at.DISTANCE] = points[0, at.DISTANCE]
        overlaps, norms = self.fine.inner_products(points)
        amplitudes = np.abs(overlaps) / norms
        stretch = amplitudes[0] / np.median(amplitudes[1:])
        distances, (near, far) = self.extrinsics.values[:, 0], self.run_prior.bounds("luminosity_distance")
        has_room = near * stretch < distances.min() and distances.max() * stretch < far
        return float(stretch) if has_room and (1 - 1 / stretch) * np.sqrt(norms[0]) > 1 else 1.0

    def _stretched(self, stretch: float) -> Extrinsics:
        if stretch == 1:
            return self.extrinsics
        values, density = self.extrinsics.values.copy(), self.run_prior.marginals["luminosity_distance"].at
        values[:, 0] *= stretch
        ratio = stretch * density(values[:, 0]) / density(self.extrinsics.values[:, 0])
        return Extrinsics(values, self.extrinsics.ln_weights + np.log(ratio + 1e-300))

    def _round(
        self, space: Space, proposal: mixture.Mixture, extrinsics: Extrinsics, index: int, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        """Draws, their ln L and their ln weights. Row i falls into batch i mod BATCHES, as its extrinsics do."""
        x, ln_weights = extrinsics.fill(np.zeros((_ROUND, len(co.LABELS))), index * _ROUND)
        x[:, : co.SIZE] = space.target.chart.low[: co.SIZE]
        densities = np.empty(_ROUND)
        mixture.draw(proposal, x, densities, rng)
        walkers = space.evaluate(x)
        return x, walkers.ln_likelihood, ln_weights + walkers.ln_prior + walkers.ln_likelihood - np.log(densities)

    def __call__(self, family: Family) -> Estimate:
        self.event.require_covered(family)
        return self.under(self.run_prior.with_family(family, self.event.has_black_hole))

    def eccentric_over_circular(self) -> tuple[float, float | None]:
        """For a run that sampled the eccentricity: ln of the Bayes factor against a circular orbit, and its error.

        Without an error it is a lower limit: no circular template comes near the signal.
        """
        if self.run_prior.family is None and not any(map(self.run_prior.has, at.TIDES)):
            raise TidingsError(f"{self.event.name} does not record the equation of state of its run. Run it again.")
        eccentric, circular = self.under(self.run_prior), self.under(self.run_prior.holding({"eccentricity": 0.0}))
        if eccentric.upper_limit:
            raise CheckError(f"{self.event.name}: the evidence under its own prior does not converge.")
        error = None if circular.upper_limit else float(np.linalg.norm(eccentric.noise - circular.noise))
        return eccentric.ln_evidence - circular.ln_evidence, error

    def under(self, prior: Prior) -> Estimate:
        """The evidence under another prior on the intrinsic parameters.

        A model far behind on a loud signal may need a direction that no sample has. It then gets a bound: Z is below
        the greatest likelihood, and that is below what the detectors find each alone.
        """
        try:
            return self._converged(prior)
        except _OutOfReachError as failure:
            bound = self.fine.incoherent_snr_squared(failure.point) / 2
            return Estimate(bound, np.zeros(BATCHES), self._black_hole_share(prior, failure.point[None]), True)

    def _converged(self, prior: Prior) -> Estimate:
        rng = self.event.rng(self.seed)
        best = dict(zip(at.EXTRINSIC, self.peak.point[_EXTRINSIC], strict=True))
        found, chain = self._find(prior.holding(best), rng)
        stretch = self._stretch(found.points(chain[:: len(chain) // 16]))
        if stretch > 1:  # a fainter template gives the prior more say
            found, chain = self._find(
                prior.holding(best | {"luminosity_distance": best["luminosity_distance"] * stretch}), rng
            )
            stretch = self._stretch(found.points(chain[:: len(chain) // 16]))
        extrinsics = self._stretched(stretch)
        found = found.unpinned(self.run_prior)
        cloud = found.points(extrinsics.fill(chain[rng.permutation(len(chain))[:128]], 0)[0])
        proposal = mixture.fit_mixture(chain, found.free, 5, rng, 10)

        fine, tolerance = self.fine.about(np.median(cloud, axis=0)), 2e-3
        for _ in range(5):
            space = found.on(fine.economize(cloud, tolerance))
            x, ln_likelihood, ln_weights = self._round(space, proposal, extrinsics, 0, rng)
            weights = np.exp(ln_weights - ln_weights.max())
            typical = resample(weights, 4096, rng)
            effective = weights.sum() ** 2 / np.sum(weights**2)
            points = space.points(x[typical[:256]])
            error = np.sqrt(np.mean((fine.ln_likelihood(points) - ln_likelihood[typical[:256]]) ** 2))
            if error > MAX_LN_LIKELIHOOD_ERROR:
                cloud, tolerance = np.vstack([cloud, points[:128]]), tolerance / 2
            elif effective > 0.02 * _ROUND:
                proposal = mixture.fit_mixture(x[typical], space.free, 11, rng, 12)
                break
            else:  # A few draws hold the weight. Its square root shows where, and the first fit's points stay in play.
                pooled = np.vstack([x[resample(np.sqrt(weights), 3072, rng)], chain[:: len(chain) // 1024]])
                proposal = mixture.fit_mixture(pooled, space.free, 11, rng, 12)
        if error > MAX_LN_LIKELIHOOD_ERROR:
            raise _OutOfReachError(points[np.argmax(ln_likelihood[typical[:256]])])
        return self._integrate(space, proposal, extrinsics, rng)

    def _black_hole_share(self, prior: Prior, points: Array) -> float:
        family = prior.family
        if family is None:
            return 0.0
        masses = points[:, [at.MASS_1, at.MASS_2]] / (1 + prior.redshift_at(points[:, [at.DISTANCE]]))
        family.require_tides(masses[:, int(self.event.has_black_hole) :], self.event.name)
        return float(np.mean((masses[:, 0] > family.max_mass) | self.event.has_black_hole))

    def _integrate(
        self, space: Space, proposal: mixture.Mixture, extrinsics: Extrinsics, rng: np.random.Generator
    ) -> Estimate:
        ln_batches, ln_collapsed = np.full(BATCHES, -np.inf), -np.inf
        for index in range(_MAX_ROUNDS):
            x, _, ln_weights = self._round(space, proposal, extrinsics, index, rng)
            weights = np.exp(ln_weights - ln_weights.max())
            ln_batches = np.logaddexp(
                ln_batches, ln_weights.max() + np.log(weights.reshape(-1, BATCHES).sum(0) + 1e-300)
            )
            share = self._black_hole_share(space.prior, space.points(x[resample(weights, 1024, rng)]))
            ln_collapsed = np.logaddexp(ln_collapsed, ln_weights.max() + np.log(weights.sum() * share + 1e-300))
            ln_total = logsumexp(ln_batches)
            noise = (np.exp(ln_batches - ln_total) * BATCHES - 1) / np.sqrt(BATCHES * (BATCHES - 1))
            # More draws cannot average out what comes from the finite set of extrinsic samples.
            from_draws = np.sqrt(np.sum(weights**2) / weights.sum() ** 2 / (index + 1))
            if index >= 1 and from_draws < TARGET_ERROR:
                break
        if np.linalg.norm(noise) > MAX_ERROR:
            raise _OutOfReachError(space.points(x[[np.argmax(ln_weights)]])[0])
        ln_evidence = ln_total - np.log((index + 1) * _ROUND)
        return Estimate(float(ln_evidence), noise, round(float(np.exp(ln_collapsed - ln_total)), 6))


def exact_estimator(event: Event, seed: int = 0) -> ExactEstimator:
    if event.likelihood is None or event.points is None:
        raise TidingsError(
            f"{event.name} holds samples but no likelihood. Exact evidence needs a result of `tidings sample` with "
            "TaylorF2 and no calibration; use --method auto."
        )
    return ExactEstimator(event, event.likelihood, event.points, seed)
