"""From samples under an emulator to samples under the model itself, by importance weights and sequential Monte Carlo.

An emulator has its own origin of time. So each sample's time is shifted by the delay τ(θ) that best aligns the two
waveforms, which is a shear with a Jacobian of 1. Its weight is then

    w = L_model(θ, t − τ) π(t − τ) / (L_sampled(θ, t) π_sampled(t)),

which also makes up for the sampler's few nodes. The mean weight corrects the evidence. Nearly even weights are simply
resampled. Others are applied in steps (Del Moral, Doucet and Jasra 2006), and between those each sample walks under
the emulator, and keeps its new place with the probability min(1, w′ / w) (Christen and Fox 2005).
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.errors import CheckError
from tidings.likelihood.bands import ORDER
from tidings.likelihood.binning import Peak, SummaryData
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space, Walkers
from tidings.samplers.walk import Walk
from tidings.waveforms.parameters import at
from tidings.weights import effective_size, normalized, resample, tempering_step

KEPT = 0.85  # of the samples. Resampling then repeats only those whose weight is a fifth above the mean
SLACK = 100  # how much coarser a sampler's nodes may be, since the weights make up for them
FEW = 32  # points that show roughly how many nodes the model needs
_FIRST_BANDS, _GROWTH = 16, 1.4
_BATCH = 512  # points at a time
_DISTINCT = 0.98  # the share of the samples that must be
_STEPS_PER_DIMENSION = (8, 2, 1)  # in turn. A sample of great weight is seldom let go far
_MOST_SWEEPS = 40
_FEWEST = 30  # samples that the prior on time must leave


class Weighted(NamedTuple):
    """Points under the model itself, at its own origin of time."""

    points: Array
    ln_likelihood: Array
    ln_weights: Array

    @property
    def efficiency(self) -> float:
        """The effective share of the samples that the prior on time allows."""
        allowed = self.ln_weights[self.ln_weights > -np.inf]
        return effective_size(normalized(allowed)) / len(allowed) if len(allowed) else 1.0


def exact_summary(fine: SummaryData, peak: Peak, points: Array, tolerance: float) -> SummaryData:
    """The likelihood of the model itself, on nodes that hold within `tolerance` at an emulator's `points`."""
    bands, emitted = _FIRST_BANDS, fine.waveform.exact(fine.frequencies, points)
    tested = fine.to_model_time(points, emitted)
    wanted = fine.ln_likelihood(tested, emitted)
    while bands * ORDER < len(fine.frequencies):
        summary, bands = fine.rebin(bands, peak).exact, int(_GROWTH * bands)
        if np.abs(summary.ln_likelihood(tested) - wanted).max() < tolerance:
            return summary
    return fine.exact


class Correction(NamedTuple):
    """For the samples of one space."""

    space: Space
    summary: SummaryData  # from `exact_summary`
    prior: Prior  # the true one; the space's is wider in time

    def weigh(self, x: Array, ln_likelihood: Array) -> Weighted:
        """The weights of samples to which the space gave this ln L."""
        summary, points, exact = self.summary, self.space.points(x), np.empty(len(x))
        for rows in (slice(start, start + _BATCH) for start in range(0, len(x), _BATCH)):
            emitted = summary.waveform.exact(summary.frequencies, points[rows])
            points[rows] = summary.to_model_time(points[rows], emitted)
            exact[rows] = summary.ln_likelihood(points[rows], emitted)
        ln_weights = exact - ln_likelihood
        if "time" in self.prior.marginals:
            (low, high), times = self.prior.bounds("time"), points[:, at.time]
            ratio = self.prior.marginals["time"].at(times) / self.space.prior.marginals["time"].at(times)
            with np.errstate(divide="ignore"):
                ln_weights += np.log(ratio * (low <= times) * (times <= high))
        return Weighted(points, exact, ln_weights)

    def _move(self, walkers: Walkers, weighted: Weighted, power: float, rng: np.random.Generator) -> None:
        """Until nearly all samples are distinct again. The arrays change in place."""
        walk = Walk(self.space)
        for steps in np.resize(_STEPS_PER_DIMENSION, _MOST_SWEEPS) * len(self.space.free):
            if len(np.unique(walkers.x, axis=0)) >= _DISTINCT * len(walkers.x):
                return
            walk(trials := walkers[:], walkers.x.copy(), steps, rng, 1.0)
            tried = self.weigh(trials.x, trials.ln_likelihood)
            taken = power * (tried.ln_weights - weighted.ln_weights) > -rng.standard_exponential(len(trials.x))
            ours, theirs = (*vars(walkers).values(), *weighted), (*vars(trials).values(), *tried)
            for old, new in zip(ours, theirs, strict=True):
                old[taken] = new[taken]
        raise CheckError(
            "The samples cannot be moved to the waveform's own posterior. Widen the prior on geocent_time, if it is "
            "narrow or fixed. Else use engine: bilby."
        )

    def resampled(
        self, walkers: Walkers, weighted: Weighted, rng: np.random.Generator
    ) -> tuple[Weighted, float, float]:
        """Equal samples of the model's posterior; and what the weights add to ln Z, with its error."""
        if np.sum(weighted.ln_weights > -np.inf) < _FEWEST:
            raise CheckError(
                f"The signal lies {np.median(weighted.points[:, at.time]):+.4f} s from trigger_time, outside "
                "time_window or the prior on geocent_time. Move the trigger or widen the window."
            )
        count, power, ln_mean, variance = int(KEPT * len(walkers.x)), 0.0, 0.0, 0.0
        while power < 1:
            allowed = weighted.ln_weights[weighted.ln_weights > -np.inf]
            step = tempering_step(allowed, len(allowed) / 2, 1 - power)
            weights = np.exp(step * (weighted.ln_weights - allowed.max()))
            ln_mean += np.log(weights.mean()) + step * allowed.max()
            variance += 1 / effective_size(weights) - 1 / len(weights)
            rows, power = resample(weights, count, rng), power + step if step < 1 - power else 1.0
            walkers, weighted = walkers[rows], Weighted(*(column[rows] for column in weighted))
            self._move(walkers, weighted, power, rng)
        return weighted, float(ln_mean), float(np.sqrt(max(variance, 0)))
