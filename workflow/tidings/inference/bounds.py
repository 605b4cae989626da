"""Whether the prior can hold the source: an injection's truth, and the likelihood beyond the user's bounds."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.errors import CheckError, TidingsError
from tidings.inference.locate import LocalLikelihood
from tidings.likelihood.binning import SummaryData
from tidings.samplers.annealing import anneal
from tidings.samplers.prior import Marginal, Prior
from tidings.samplers.space import Space
from tidings.waveforms.parameters import COMPONENT_TIDES, MASSES, NAMES, SPINS, as_in_bilby, to_points
from tidings.waveforms.waveform import Waveform

# A gain in ln L of 4σ. If the source is within one bound, noise gives that much beyond it in under 1 of 30,000 runs.
CLEAR_GAIN = 8.0
UNMEASURABLE = 0.5  # in ln L: 1σ. A fixed value that costs less is the truth, rounded
_NEAR = 4.0  # in σ of the posterior; a bound that is farther from its median cuts nothing off
_WALKERS, _BANDS = 96, 32  # few, since this check may add only a tenth to a run's time
_STUDY = "To study a wrong prior, set 'allow_wrong_prior: true'."
# Where each parameter ends by nature, or (for spins, q and e0) by the waveform's validity.
_NATURAL = {
    "mass_ratio": (0.05, 1.0),
    "eccentricity": (0.0, 0.2),
    "delta_lambda_tilde": (-np.inf, np.inf),
    "time": (-np.inf, np.inf),
    **dict.fromkeys(SPINS, (-0.99, 0.99)),
    **dict.fromkeys(("cos_theta_jn", "sin_dec"), (-1.0, 1.0)),
}
_PERIODS = {"ra": 2 * np.pi, "psi": np.pi / 2}  # the phase makes up for a quarter turn of ψ


def require_truth_within(prior: Prior, truth: Mapping[str, float], data: Data, waveform: Waveform) -> None:
    """Refuse an injection that the prior excludes. A circular template for an eccentric signal is the one exception."""
    epoch, varying = data.epoch, prior.without(tuple(prior.fixed))
    true = dict(zip(NAMES, to_points(truth, epoch)[0], strict=True))
    for name in sorted(prior.marginals.keys() | prior.constraints.keys(), key=NAMES.index):
        (low, high), value = varying.bounds(name), true[name]
        if name in _PERIODS:
            value = low + (value - low + 1e-9) % _PERIODS[name] - 1e-9
        if not low - 1e-6 <= value <= high + 1e-6:
            theirs, (value, *ends) = as_in_bilby(name, [true[name], low, high], epoch)
            raise TidingsError(
                f"The injection's {theirs} is {value:.10g}, outside its prior ({min(ends):.10g} to {max(ends):.10g}). "
                f"Widen that under 'priors', or take a wider prior file (broad, distant). {_STUDY}"
            )
    # In the prior's own form of the masses and tides, so that a fixed one takes effect.
    given = {name: value for name, value in true.items() if prior.has(name) or name == "eccentricity"}
    given |= {name: true[name] for name in COMPONENT_TIDES if prior.family is not None}
    wrong = {name: value for name, value in prior.fixed.items() if not np.isclose(value, true[name], 1e-9, 1e-9)}
    for name, value in wrong.items():
        if name == "eccentricity" and value == 0:
            continue
        points = to_points(given | {name: np.array([true[name], value])}, epoch)
        if np.ptp(SummaryData.full_grid(data, waveform).exact.ln_likelihood(points)) > UNMEASURABLE:
            theirs, values = as_in_bilby(name, [true[name], value], epoch)
            raise TidingsError(
                f"The injection's {theirs} is {values[0]:.10g}, but the prior fixes it at {values[1]:.10g}. Give it a "
                f"range under 'priors', or list it under 'fix'. {_STUDY}"
            )


def _beyond(prior: Prior, posterior: Array) -> dict[str, tuple[float, float]]:
    """Wider bounds for each parameter whose posterior comes near a bound that is not natural."""
    wider = {}
    for name in sorted(prior.marginals.keys() | prior.constraints.keys()):
        (low, high), values = prior.bounds(name), posterior[:, NAMES.index(name)]
        if low == high or high - low > 0.99 * _PERIODS.get(name, np.inf):
            continue
        least, most = _NATURAL.get(name, (0.0, np.inf))
        reach = 0.1 if name == "time" else 2 * (high - low)
        if name in _PERIODS:
            least, most = (low + high + np.array([-1, 1]) * _PERIODS[name]) / 2
        elif name in (*MASSES, "luminosity_distance") and name != "mass_ratio":
            least, most = low / 3, high * 3
        elif name in SPINS:
            reach = 2.0
        near = np.abs(np.median(values) - np.array([low, high])) < _NEAR * values.std()
        ends = np.where(near, [min(low, max(least, low - reach)), max(high, min(most, high + reach))], [low, high])
        if tuple(ends) != (low, high):
            wider[name] = tuple(ends)
    return wider


def _require_time_within(prior: Prior, local: LocalLikelihood) -> None:
    """An emulator's peak is found under a wider prior on time, so no gain would show that the true one misses it."""
    times = local.exact.to_model_time(local.posterior)[:, NAMES.index("time")]
    middle = float(np.median(times))
    if abs(middle - np.clip(middle, *prior.bounds("time"))) > _NEAR * times.std():
        raise CheckError(
            f"The signal lies {middle:+.4f} s from trigger_time, outside time_window or the prior on geocent_time. "
            "Move the trigger or widen the window."
        )


def require_room(prior: Prior, local: LocalLikelihood, epoch: float, seed: int) -> float:
    """Refuse a prior that cuts the posterior off while the data clearly prefer the far side of the cut.

    Walkers are annealed with the bounds that the posterior touches moved out. Along a ridge that a bound merely trims
    they gain nothing in ln L, however far they go. Returns the gain over its threshold.
    """
    if local.fine.waveform.is_emulated and "time" in prior.marginals:
        _require_time_within(prior, local)
    wider = _beyond(prior, local.posterior)
    if not wider:
        return 0.0
    freed = replace(
        prior,
        marginals=prior.marginals | {name: Marginal.flat(*wider[name]) for name in wider.keys() & prior.marginals},
        constraints=prior.constraints | {name: wider[name] for name in wider.keys() & prior.constraints},
    )
    space = Space(freed, local.fine.rebin(_BANDS, local.peak), local.peak, local.window, local.is_rugged)
    points = space.points(anneal(space, _WALKERS, np.random.default_rng([seed, 1]))[0].x)
    gain = local.fine.ln_likelihood(points).max() - local.fine.ln_likelihood(local.peak.point[None])[0]
    cuts = {}  # by how many of the walkers' σ they went past each bound
    for name in wider:
        values = points[:, NAMES.index(name)]
        preferred = float(np.median(values))
        if excess := abs(preferred - (bound := np.clip(preferred, *prior.bounds(name)))):
            theirs, (bound, preferred) = as_in_bilby(name, [bound, preferred], epoch)
            cuts[excess / values.std()] = (
                f"the {'minimum' if preferred < bound else 'maximum'} of {theirs}, {bound:.10g}"
            )
    if gain > CLEAR_GAIN and cuts:
        names = [cuts[distance] for distance in sorted(cuts, reverse=True) if distance > max(cuts) / 3]
        raise CheckError(
            f"The prior cuts the posterior off at {' and '.join(names)}: beyond it, ln L is higher by {gain:.0f} or "
            f"more. Widen that under 'priors'. {_STUDY}"
        )
    return max(0.0, float(gain) / CLEAR_GAIN) if cuts else 0.0
