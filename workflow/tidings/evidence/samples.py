"""Evidence from samples alone, by the Savage-Dickey ratio.

    Z(model) / Z(free tides) = mean over the samples' masses of  p(Λ̃, δΛ̃ | q, data) / prior(Λ̃, δΛ̃ | q)

at the model's Λ̃ and δΛ̃. The ratio is a fitted `Surface`. δΛ̃ counts for loud signals, and wherever spin quadrupoles
follow from each star's Λ.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import OpenQuestionError
from tidings.evidence.event import Estimate, Event, TidalPrior
from tidings.evidence.fitted import FittedSamples
from tidings.evidence.ridge import Rows
from tidings.evidence.surface import Table
from tidings.waveforms import binary

_MOSTLY = 0.5  # of a model's evidence: with more from beyond the end of the tidal prior, it is a limit


class Stars(NamedTuple):
    """Pairs of masses, and the range that the prior gives the tides at each."""

    masses: Array  # (2, pairs)
    picks: Array  # among twin stars
    factors: Array  # of Λ1 and Λ2 in Λ̃
    highest: Array  # Λ̃
    lower: Array  # (bounds; offset and slope; pairs): Λ1 is above each of offset + slope · Λ̃
    upper: Array

    def take(self, rows: Array) -> "Stars":
        return Stars(*(values[..., rows] for values in self))

    def position(self, lambda_tilde: Array, lambda_1: Array) -> Array:
        """The u of `ridge`: where Λ1, and with it δΛ̃, lies within its range at that Λ̃."""
        least = (self.lower[:, 0] + self.lower[:, 1] * lambda_tilde).max(0)
        span = (self.upper[:, 0] + self.upper[:, 1] * lambda_tilde).min(0) - least
        return ((lambda_1 - least + 1e-6) / (span.clip(0) + 2e-6)).clip(-1, 2)

    def predicted(self, family: Family) -> tuple[Array, Array]:
        """The model's Λ̃, and its u. Beyond the prior's end both are held there."""
        tides = family.deformability(self.masses, self.picks)
        lambda_tilde = (self.factors * tides).sum(0)
        held = np.minimum(lambda_tilde, self.highest)
        return held, self.position(held, tides[0] * held / (lambda_tilde + 1e-300))


def _stars(event: Event, prior: TidalPrior, rng: np.random.Generator) -> tuple[Stars, Array | None]:
    """With each sample's u, unless the samples have no spread in δΛ̃."""
    q, delta = event.mass_ratio, event.delta_lambda_tilde
    (a, b), zero = binary.tilde_weights(q), 0 * q
    lower, upper = [(zero, zero)], [(zero, 1 / a)]  # Λ1 ≥ 0 and Λ2 ≥ 0
    lambda_1 = None
    if delta is not None and np.ptp(delta) > 1e-3 and not event.has_black_hole:
        lambda_1, lambda_2 = binary.tides_from_tilde(event.lambda_tilde, delta, q)
        if prior.kind == "flat-components":
            lower, upper = [*lower, (-b / a * prior.most[1], 1 / a)], [*upper, (zero + prior.most[0], zero)]
        else:  # The samples show the bounds of δΛ̃, and whether a Λ could be negative.
            lower, upper = ([], []) if min(lambda_1.min(), lambda_2.min()) < -1e-3 else (lower, upper)
            slope, per_delta = binary.tides_from_tilde(1, 0, q)[0], binary.tides_from_tilde(0, 1, q)[0]
            least, most = np.sort([per_delta * delta.min(), per_delta * delta.max()], axis=0)
            lower, upper = [*lower, (least, slope)], [*upper, (most, slope)]
    masses, factors = np.array([event.mass_1, event.mass_2]), np.array([a * (not event.has_black_hole), b])
    stars = Stars(masses, rng.random(masses.shape), factors, prior.highest(q), np.array(lower), np.array(upper))
    return stars, None if lambda_1 is None else stars.position(event.lambda_tilde, lambda_1)


class QuickEvidence(NamedTuple):
    """The same evidence, with no error or limit, from a few pairs of masses."""

    event: Event
    stars: Stars
    rows: Rows
    table: Table

    def ln_terms(self, family: Family) -> Array:
        """The likelihood of each pair of masses under the model."""
        lambda_tilde, u = self.stars.predicted(family)
        return self.table.ln_likelihood(self.rows, self.rows.x(lambda_tilde, u), u)

    def ln_evidence(self, family: Family) -> float:
        self.event.require_covered(family)
        ln_terms = self.ln_terms(family)
        return float(ln_terms.max() + np.log(np.exp(ln_terms - ln_terms.max()).mean()))


class SampleEstimator:
    def __init__(self, event: Event, prior: TidalPrior, seed: int = 0) -> None:
        self.event, rng = event, event.rng(seed)
        self.stars, u = _stars(event, prior, rng)
        self.fitted = FittedSamples(event.mass_ratio, event.lambda_tilde, u, event.weights, prior.cumulative, rng)
        self._u = 0 * event.lambda_tilde if u is None else u
        self._most = prior.most[1] if prior.kind == "flat-components" else np.inf  # of Λ2

    def quick(self, count: int = 256) -> QuickEvidence:
        """From masses at evenly spaced ranks in q."""
        event, order, surface = self.event, np.argsort(self.event.mass_ratio, kind="stable"), self.fitted.surface
        marks = (np.arange(count) + 0.5) / count * event.weights.sum()
        rows = order[np.searchsorted(np.cumsum(event.weights[order]), marks)]
        return QuickEvidence(event, self.stars.take(rows), surface.ridge.at(event.mass_ratio[rows]), surface.table)

    def __call__(self, family: Family) -> Estimate:
        event = self.event
        event.require_covered(family)
        lambda_tilde, u = self.stars.predicted(family)
        mean = self.fitted.mean(lambda_tilde, u)
        fraction = float(mean.shares @ ((event.mass_1 > family.max_mass) | event.has_black_hole))
        # No sample lies beyond the prior's end, so the share of the evidence that comes from there is in doubt.
        tides, past_end = family.deformability(self.stars.masses, self.stars.picks), lambda_tilde >= self.stars.highest
        doubt = float(mean.shares @ (past_end | (tides[1] > self._most)))
        if tides[1].max() > self._most and len(self.fitted.surface.ridge.coefficients) > 1:
            # Each star's own Λ counts here, so the likelihood may stay as high beyond the bound of Λ2 as it is at it.
            held = (self.stars.factors * np.minimum(tides, self._most)).sum(0)
            at_bound = self.fitted.mean(held, self.stars.position(held, tides[0]))
            doubt = max(doubt, (at_bound.ln_evidence - mean.ln_evidence) * (not at_bound.is_limit))
        noise = np.append(mean.noise, doubt * (not mean.is_limit))
        # The likelihood at the end of Λ̃ bounds what lies beyond, provided that it is falling there.
        if mean.shares @ past_end > _MOSTLY and mean.ln_evidence > self._typical() - 1:
            raise OpenQuestionError(
                f"{family.name} predicts Λ̃ beyond the tidal prior of {event.name}, whose likelihood is still high at "
                "that prior's end. Its samples cannot weigh this model: rerun with a wider prior."
            )
        if mean.is_limit or doubt < _MOSTLY:
            return Estimate(mean.ln_evidence, noise, fraction, mean.is_limit)
        return Estimate(mean.ln_evidence + 2 * float(np.linalg.norm(mean.noise)) + doubt, 0 * noise, fraction, True)

    def _typical(self) -> float:
        """ln L at the samples themselves."""
        rows, event = self.fitted.surface.ridge.at(self.event.mass_ratio), self.event
        ln_likelihood = self.fitted.surface.table.ln_likelihood(rows, rows.x(event.lambda_tilde, self._u), self._u)
        return float(np.average(ln_likelihood, weights=event.weights))
