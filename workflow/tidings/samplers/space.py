"""What a sampler explores: the prior and the likelihood within a window about the peak."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import fill_antenna, fill_response
from tidings.errors import CheckError
from tidings.likelihood.binning import Peak, SummaryData
from tidings.samplers.coordinates import EXTRINSIC_SLOTS, Target, evaluate, slot
from tidings.samplers.prior import MOST_DRAWS, Marginal, Prior
from tidings.samplers.window import WINDOW, choose_coordinates
from tidings.waveforms.parameters import EXTRINSIC, NAMES, at, columns
from tidings.weights import effective_size, resample

_NO_POINTS = np.empty((0, len(NAMES)))
_BATCH = 2**14  # draws from the box at a time
_FEWEST_DRAWS = 30  # effective ones, from which the window's prior mass is known to 20 %
_MARGIN = 0.1  # of the window; a third of that in SNR, whose lower end lies near a faint signal's posterior
_SNR_MARGIN = 0.2  # of that lower end at most, or a wide window would hold no faint signal
_ORIGINS_APART = 0.05  # seconds, by which an emulator's origin of time may be off the model's


def _with_wider_time(prior: Prior) -> Prior:
    """`correction` applies the true prior on time, once it has the model's own origin."""
    low, high = prior.bounds("time")
    rest, wider = prior.without(("time",)), Marginal.flat(low - _ORIGINS_APART, high + _ORIGINS_APART)
    return replace(rest, marginals=rest.marginals | {"time": wider})


@dataclass(frozen=True)
class Walkers:
    x: Array  # (n, coordinates)
    ln_prior: Array
    ln_likelihood: Array

    def __getitem__(self, rows: Array | slice) -> Walkers:
        return Walkers(self.x[rows].copy(), self.ln_prior[rows].copy(), self.ln_likelihood[rows].copy())


class Space:
    """`window` scales the bounds that the program chooses; `railing` tells when they are too tight.

    Where no template follows the whole signal the likelihood `is_rugged`: it has a peak for each part that one can.
    Walkers that start from the prior would never reach a high peak in its far tail. So they start evenly spread, with
    a `prior_power` of 0, and the prior counts towards the `heights` that they climb.
    """

    def __init__(
        self, prior: Prior, summary: SummaryData, peak: Peak, window: float = WINDOW, is_rugged: bool = False
    ) -> None:
        if summary.waveform.is_emulated and "time" in prior.marginals:
            prior = _with_wider_time(prior)
        self.prior, self.peak, self.window, self.is_rugged = prior, peak, window, is_rugged
        self.prior_power = 0.0 if is_rugged else 1.0
        c, self._windowed = choose_coordinates(prior, summary, peak, window)
        self.low, self.high, self.free = c.low, c.high, np.flatnonzero(c.low < c.high)
        # Where the direction is fixed, the response is computed here and never again.
        nodes = summary.nodes._replace(antenna=summary.nodes.antenna.copy(), response=summary.nodes.response.copy())
        fill_antenna(nodes.antenna, summary.network, c.low[slot.sky_azimuth], c.low[slot.sky_height], c.centre[at.time])
        fill_response(nodes.response, nodes.antenna, c.low[slot.inclination], c.low[slot.polarization])
        self.target = Target(c, prior.tables(), nodes, np.zeros(len(NAMES)))

    def on(self, summary: SummaryData) -> Self:
        """The same coordinates, with other summary data for the likelihood."""
        other, ours = copy.copy(self), self.target.nodes
        nodes = summary.nodes._replace(antenna=ours.antenna.copy(), response=ours.response.copy())
        other.target = self.target._replace(nodes=nodes)
        return other

    def unpinned(self, wider: Prior) -> Self:
        """This space of fixed extrinsic parameters, but taking from x those that `wider` samples. They get no prior."""
        other, low, high, free = copy.copy(self), self.low.copy(), self.high.copy(), wider.marginals.keys()
        low[EXTRINSIC_SLOTS], high[EXTRINSIC_SLOTS] = -np.inf, np.inf
        sky, orientation = bool(free & {"ra", "sin_dec"}), bool(free & {"cos_theta_jn", "psi"})
        c = self.target.coordinates._replace(low=low, high=high, sky_varies=sky, orientation_varies=orientation)
        other.prior, other.target = self.prior.without(EXTRINSIC), self.target._replace(coordinates=c)
        return other

    def evaluate(self, x: Array) -> Walkers:
        ln_prior, ln_likelihood = np.empty((2, len(x)))
        evaluate(self.target, x, ln_prior, ln_likelihood, _NO_POINTS)
        return Walkers(x, ln_prior, ln_likelihood)

    def heights(self, walkers: Walkers) -> Array:
        return walkers.ln_likelihood + walkers.ln_prior if self.is_rugged else walkers.ln_likelihood

    def points(self, x: Array) -> Array:
        points = np.empty((len(x), len(NAMES)))
        evaluate(self.target, x, np.empty(len(x)), np.empty(0), points)
        points[:, columns(self.prior.fixed)] = list(self.prior.fixed.values())
        return points

    def draw_prior(self, count: int, rng: np.random.Generator) -> tuple[Walkers, float, float]:
        """Draws from prior^prior_power within the window, and the logarithm (with its error) of its mass there.

        They are resampled from three times as many effective draws, which are even over the window's box.
        """
        width, kept, weights, tried = (self.high - self.low)[self.free], [], np.empty(0), 0
        while effective_size(weights) < 3 * count and tried < MOST_DRAWS:
            x, ln_prior = np.tile(self.low, (_BATCH, 1)), np.empty(_BATCH)
            x[:, self.free] += rng.random((_BATCH, len(self.free))) * width
            evaluate(self.target, x, ln_prior, np.empty(0), _NO_POINTS)
            kept.append(x[ln_prior > -np.inf])
            weights, tried = np.append(weights, np.exp(self.prior_power * ln_prior[ln_prior > -np.inf])), tried + _BATCH
        if effective_size(weights) < _FEWEST_DRAWS:
            raise CheckError(
                f"The prior has next to no room near the signal (chirp mass {self.peak.point[at.chirp_mass]:.4f} M☉, "
                f"SNR {np.linalg.norm(self.peak.snr):.1f}). Check its masses, distance and time."
            )
        walkers = self.evaluate(np.concatenate(kept)[resample(weights, count, rng)])
        ln_mass = np.log(weights.sum() / tried) + np.log(width).sum()
        return walkers, float(ln_mass), float(np.sqrt(max(0, 1 / effective_size(weights) - 1 / tried)))

    def railing(self, x: Array) -> list[str]:
        """The coordinates in which samples come near a bound that the program chose."""
        margin = _MARGIN * (self.high - self.low)
        margin[slot.amplitude] /= 3
        lower = margin.copy()
        lower[slot.amplitude] = min(margin[slot.amplitude], _SNR_MARGIN * self.low[slot.amplitude])
        near = (x.min(0) < self.low + lower) | (x.max(0) > self.high - margin)
        return [slot._fields[index].replace("_", " ") for index in self._windowed if near[index]]
