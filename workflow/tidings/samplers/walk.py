"""The one compiled Metropolis walk that nested sampling, tempered MCMC and annealing share."""

import numpy as np
from scipy.optimize import brentq

from tidings.arrays import Array, Numeric
from tidings.jit import kernel
from tidings.samplers import coordinates as co
from tidings.samplers.coordinates import Target, ln_likelihood_at, ln_prior_at
from tidings.samplers.mixture import UNUSED, Mixture, density_at, draw_into
from tidings.samplers.space import Space, Walkers
from tidings.weights import resample

_REPEATS = 4


@kernel
def _walk(
    target: Target,
    state: tuple[Array, Array, Array],
    donors: Array,
    moves: Array,
    mixtures: tuple[Mixture, Mixture],
    jump_rate: float,
    betas: Array,
    steps: Array,
    floor: float,
    prior_power: float,
    trial: Array,
    rng: np.random.Generator,
) -> int:
    x, ln_prior, ln_likelihood = state
    chart, accepted = target.chart, 0
    for i in range(len(x)):
        rung = i * len(betas) // len(x)
        for _ in range(steps[rung]):
            for k in range(len(trial)):
                trial[k] = x[i, k]
            threshold = -rng.standard_exponential()
            if rung == 0 and rng.random() < jump_rate:
                mixture = mixtures[int(len(mixtures[1].slots) > 0 and rng.random() < 0.5)]
                draw_into(mixture, trial, rng)
                threshold -= np.log(density_at(mixture, x[i]) / density_at(mixture, trial))
            else:
                # Differential evolution. A whole difference hops between peaks; small ones follow narrow ridges.
                move, size = int(rng.random() * len(moves)), rng.random()
                a = int(rng.random() * donors.shape[1])
                b = (a + 1 + int(rng.random() * (donors.shape[1] - 1))) % donors.shape[1]
                for k in range(len(trial)):
                    scale = 1.0 * (moves[move, k] > 0) if size > 0.9 else moves[move, k] * (0.1 + 1.4 * size * size)
                    trial[k] += scale * (donors[rung, a, k] - donors[rung, b, k])
                for k in (co.POLARIZATION, co.AZIMUTH):
                    width = chart.high[k] - chart.low[k]
                    trial[k] += width * (1.0 * (trial[k] < chart.low[k]) - 1.0 * (trial[k] > chart.high[k]))
            new_prior = ln_prior_at(target, trial)
            threshold -= prior_power * (new_prior - ln_prior[i])
            if not threshold < (np.inf if betas[rung] else 0.0):
                continue
            new_likelihood = ln_likelihood_at(target)
            height = new_likelihood + (1 - prior_power) * new_prior
            if height > floor and betas[rung] * (new_likelihood - ln_likelihood[i]) > threshold:
                for k in range(len(trial)):
                    x[i, k] = trial[k]
                ln_prior[i], ln_likelihood[i] = new_prior, new_likelihood
                accepted += 1
    return accepted


def blocks(space: Space) -> tuple[Array, Array]:
    """The free intrinsic coordinates (with time) and the free extrinsic ones. The posterior nearly factorizes so."""
    intrinsic, extrinsic = space.free[space.free < co.SIZE], space.free[space.free >= co.SIZE]
    return (intrinsic, extrinsic) if len(intrinsic) else (extrinsic, intrinsic)


class Walk:
    """Moves walkers, in place, under prior^prior_power × likelihood^beta, with their heights above a floor."""

    def __init__(self, space: Space) -> None:
        self.space = space
        d = len(space.free)
        groups = [space.free] * (d // 2) + [block for block in blocks(space) if len(block)] * d
        groups += [np.array([slot]) for slot in space.free]
        self._moves = np.zeros((len(groups), len(co.LABELS)))
        for row, slots in zip(self._moves, groups, strict=True):
            row[slots] = 2.38 / np.sqrt(2 * len(slots))

    def __call__(
        self,
        walkers: Walkers,
        donors: Array,
        steps: Numeric,
        rng: np.random.Generator,
        betas: Numeric = 0.0,
        floor: float = -np.inf,
        mixtures: tuple[Mixture, Mixture] = (UNUSED, UNUSED),
        prior_power: float = 1.0,
    ) -> int:
        """Walkers are split evenly over `betas`, each with its donors and steps. Mixtures serve the first alone."""
        return _walk(
            self.space.target,
            (walkers.x, walkers.ln_prior, walkers.ln_likelihood),
            donors if donors.ndim == 3 else donors[None],
            self._moves,
            mixtures,
            0.6 if len(mixtures[0].slots) else 0.0,
            np.atleast_1d(betas),
            np.atleast_1d(steps),
            floor,
            prior_power,
            np.empty(len(co.LABELS)),
            rng,
        )


def _cool(space: Space, count: int, rng: np.random.Generator, stops: tuple[float, ...]) -> list[Walkers]:
    walk, steps = Walk(space), 4 * len(space.free)
    walkers, beta, populations = space.draw_prior(count, rng)[0], 0.0, []

    def weights(step: float) -> Array:
        heights = space.heights(walkers)
        return np.exp(step * (heights - heights.max()))

    def surplus(step: float) -> float:
        return weights(step).sum() ** 2 / np.sum(weights(step) ** 2) - 0.5 * count

    for stop in stops:
        while beta < stop:
            following = stop if surplus(stop - beta) >= 0 else beta + brentq(surplus, 0, stop - beta, rtol=0.01)
            walkers, beta = walkers[resample(weights(following - beta), count, rng)], following
            walk(walkers, walkers.x.copy(), steps, rng, beta, prior_power=beta if space.is_rugged else 1.0)
        populations.append(walkers)
    return populations


def anneal(space: Space, count: int, rng: np.random.Generator, stops: tuple[float, ...] = (1.0,)) -> list[Walkers]:
    """Cool walkers from the prior to each of the rising inverse temperatures `stops` (sequential Monte Carlo).

    In a rugged space one annealing may lose any peak, so several of `count` walkers each are pooled.
    """
    if not space.is_rugged:
        return _cool(space, count, rng, stops)
    repeats = zip(*(_cool(space, count, rng, stops) for _ in range(_REPEATS)), strict=True)
    return [space.evaluate(rng.permutation(np.vstack([walkers.x for walkers in pool]))) for pool in repeats]
