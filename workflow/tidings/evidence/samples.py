"""Evidence from samples alone, by the Savage-Dickey density ratio (Dickey 1971).

A model is the analysis with free tides, held to the curve Λ(m). Both have the same prior on all else, so

    Z(model) / Z(free tides) = mean over the samples' masses of  p(Λ̃, δΛ̃ | q, data) / prior(Λ̃, δΛ̃ | q)

at the model's Λ̃ and δΛ̃. The ratio is the likelihood of the tides, and is fitted as a `Surface` in y = Λ̃ and in u, the
place of δΛ̃ within its prior's range. The approximation is that it depends on the masses through q alone, which holds
since the chirp mass is measured so well. δΛ̃ counts for loud signals, and wherever spin quadrupoles follow from each Λ.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import OpenQuestionError
from tidings.evidence.event import Estimate, Event, TidalPrior
from tidings.evidence.fitted import FittedSamples
from tidings.evidence.ridge import Rows, clip
from tidings.evidence.surface import LikelihoodGrid
from tidings.waveforms import binary

QUICK_BINARIES = 256  # enough to follow a smooth function of q, and few enough to cost less than solving a model
_MOSTLY = 0.5  # of a model's evidence: with more from beyond the end of the tidal prior, it is a limit
_STILL_HIGH = 1.0  # a ln L within this of the samples' own has not begun to fall
_ROUNDING = 1e-3  # a Λ or a range of δΛ̃ that is smaller is 0


class Binaries(NamedTuple):
    """Pairs of masses, and the range that the prior gives the tides of each. The last axis runs over the pairs."""

    masses: Array  # (2, pairs)
    picks: Array  # (2, pairs): among twin stars
    factors: Array  # (2, pairs): of Λ1 and Λ2 in Λ̃
    highest: Array  # Λ̃
    lower: Array  # (bounds; offset and slope; pairs): Λ1 is above each of offset + slope · Λ̃
    upper: Array

    def position(self, lambda_tilde: Array, lambda_1: Array) -> Array:
        """The u of `ridge`: where Λ1, and with it δΛ̃, lies within its range at that Λ̃."""
        least = (self.lower[:, 0] + self.lower[:, 1] * lambda_tilde).max(0)
        span = (self.upper[:, 0] + self.upper[:, 1] * lambda_tilde).min(0) - least
        return clip((lambda_1 - least + 1e-6) / (np.maximum(span, 0) + 2e-6), -1, 2)

    def coordinates(self, tides: Array) -> tuple[Array, Array]:
        """Λ̃ and u, from Λ1 and Λ2. Beyond the prior's end both are held there."""
        lambda_tilde = self.factors[0] * tides[0] + self.factors[1] * tides[1]
        held = np.minimum(lambda_tilde, self.highest)
        return held, self.position(held, tides[0] * held / (lambda_tilde + 1e-300))


def _binaries(event: Event, prior: TidalPrior, rng: np.random.Generator) -> tuple[Binaries, Array | None]:
    """With each sample's u, unless the samples have no spread in δΛ̃."""
    q, delta = event.mass_ratio, event.delta_lambda_tilde
    (a, b), zero = binary.tilde_weights(q), 0 * q
    lower, upper = [(zero, zero)], [(zero, 1 / a)]  # Λ1 ≥ 0 and Λ2 ≥ 0
    lambda_1 = None
    if delta is not None and np.ptp(delta) > _ROUNDING and not event.has_black_hole:
        lambda_1, lambda_2 = binary.tides_from_tilde(event.lambda_tilde, delta, q)
        if prior.kind == "flat-components":
            lower, upper = [*lower, (-b / a * prior.most[1], 1 / a)], [*upper, (zero + prior.most[0], zero)]
        else:  # The samples show the bounds of δΛ̃, and whether a Λ could be negative.
            lower, upper = ([], []) if min(lambda_1.min(), lambda_2.min()) < -_ROUNDING else (lower, upper)
            slope, per_delta = binary.tides_from_tilde(1, 0, q)[0], binary.tides_from_tilde(0, 1, q)[0]
            least, most = np.sort([per_delta * delta.min(), per_delta * delta.max()], axis=0)
            lower, upper = [*lower, (least, slope)], [*upper, (most, slope)]
    masses, factors = np.array([event.mass_1, event.mass_2]), np.array([a * (not event.has_black_hole), b])
    binaries = Binaries(masses, rng.random(masses.shape), factors, prior.highest(q), np.array(lower), np.array(upper))
    return binaries, None if lambda_1 is None else binaries.position(event.lambda_tilde, lambda_1)


class QuickEvidence(NamedTuple):
    """The same evidence, with no error or limit, from a few binaries: the inner loop of `infer` and `weigh`."""

    event: Event
    binaries: Binaries
    rows: Rows
    grid: LikelihoodGrid

    def ln_terms(self, family: Family) -> Array:
        """The ln L of each binary under the model."""
        self.event.require_covered(family)
        lambda_tilde, u = self.binaries.coordinates(family.deformability(self.binaries.masses, self.binaries.picks))
        return self.grid.ln_likelihood(self.rows, self.rows.x(lambda_tilde, u), u)

    def ln_evidence(self, family: Family) -> float:
        return ln_mean(self.ln_terms(family))


def ln_mean(ln_terms: Array) -> float:
    """ln of the mean of the terms. SciPy's `logsumexp` would take as long as all the rest of an event's evidence."""
    top = ln_terms.max()
    return float(top + np.log(np.exp(ln_terms - top).sum() / len(ln_terms)))


class SampleEstimator:
    """Fits an event once. Called with a model, it gives that model's `Estimate`."""

    def __init__(self, event: Event, prior: TidalPrior, seed: int = 0) -> None:
        self.event, rng = event, event.rng(seed)
        self.binaries, u = _binaries(event, prior, rng)
        self.fitted = FittedSamples(event.mass_ratio, event.lambda_tilde, u, event.weights, prior.cumulative, rng)
        self._most = prior.most[1] if prior.kind == "flat-components" else np.inf  # of Λ2
        # Spin quadrupoles that follow from each star's own Λ tilt the ridge. They can where Λ1 ≥ 0 is among its bounds.
        is_physical = prior.kind == "flat-components" or len(self.binaries.lower) > 1
        self._each_star_counts = is_physical and len(self.fitted.surface.ridge.coefficients) > 1

    def quick(self, count: int = QUICK_BINARIES) -> QuickEvidence:
        """From masses at evenly spaced ranks in q."""
        event, order, surface = self.event, np.argsort(self.event.mass_ratio, kind="stable"), self.fitted.surface
        marks = (np.arange(count) + 0.5) / count * event.weights.sum()
        rows = order[np.searchsorted(np.cumsum(event.weights[order]), marks)]
        binaries = Binaries(*(values.take(rows, axis=-1) for values in self.binaries))
        return QuickEvidence(event, binaries, surface.ridge.at(event.mass_ratio[rows]), surface.grid)

    def __call__(self, family: Family) -> Estimate:
        event, binaries = self.event, self.binaries
        event.require_covered(family)
        tides = family.deformability(binaries.masses, binaries.picks)
        lambda_tilde, u = binaries.coordinates(tides)
        mean, past_end = self.fitted.mean(lambda_tilde, u), lambda_tilde >= binaries.highest
        fraction = float(mean.shares @ ((event.mass_1 > family.max_mass) | event.has_black_hole))
        # No sample lies beyond the prior's end, so the share of the evidence that comes from there is in doubt.
        doubt = float(mean.shares @ (past_end | (tides[1] > self._most)))
        if tides[1].max() > self._most and self._each_star_counts:
            # The likelihood may stay as high beyond the bound of Λ2 as it is at it.
            held = (binaries.factors * np.minimum(tides, self._most)).sum(0)
            at_bound = self.fitted.mean(held, binaries.position(held, tides[0]))
            doubt = max(doubt, (at_bound.ln_evidence - mean.ln_evidence) * (not at_bound.is_limit))
        # Nor does any lie at a collapsed star's Λ = 0, near which the quadrupole falls steeply to a black hole's.
        collapsed = fraction * (self._each_star_counts and not event.has_black_hole)
        noise = np.append(mean.noise, np.array([doubt, collapsed]) * (not mean.is_limit))
        # The likelihood at the end of Λ̃ bounds what lies beyond, provided that it is falling there.
        if mean.shares @ past_end > _MOSTLY and mean.ln_evidence > self.fitted.typical() - _STILL_HIGH:
            raise OpenQuestionError(
                f"{family.name} predicts Λ̃ beyond the tidal prior of {event.name}, whose likelihood is still high at "
                "that prior's end. Its samples cannot weigh this model: rerun with a wider prior."
            )
        if mean.is_limit or doubt < _MOSTLY:
            return Estimate(mean.ln_evidence, noise, fraction, mean.is_limit)
        return Estimate(mean.ln_evidence + 2 * float(np.linalg.norm(mean.noise)) + doubt, 0 * noise, fraction, True)
