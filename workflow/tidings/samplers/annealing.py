"""Annealing by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

Walkers drawn from the prior are taken to prior × likelihood^β by steps in β. Each step weights them by likelihood^Δβ,
resamples them and moves them. It is as long as leaves half of them effective.
"""

import numpy as np

from tidings.samplers.space import Space, Walkers
from tidings.samplers.walk import Walk
from tidings.weights import normalized, resample, tempering_step

_STEPS_PER_DIMENSION = 4
_REPEATS = 4
_ASTRAY = 20.0  # in ln L below the top. A Gaussian peak in 12 dimensions has under 1 walker in 10,000 there
_GATHERINGS = 4


def _prior_power(space: Space, beta: float) -> float:
    return beta if space.is_rugged else 1.0


def _cool(space: Space, count: int, rng: np.random.Generator, betas: tuple[float, ...]) -> list[Walkers]:
    walk, steps = Walk(space), _STEPS_PER_DIMENSION * len(space.free)
    walkers, beta, populations = space.draw_prior(count, rng)[0], 0.0, []
    for stop in betas:
        while beta < stop:
            step = tempering_step(space.heights(walkers), count / 2, stop - beta)
            walkers = walkers[resample(normalized(step * space.heights(walkers)), count, rng)]
            beta = beta + step if step < stop - beta else stop
            walk(walkers, walkers.x.copy(), steps, rng, beta, prior_power=_prior_power(space, beta))
        populations.append(walkers)
    return populations


def anneal(space: Space, count: int, rng: np.random.Generator, betas: tuple[float, ...] = (1.0,)) -> list[Walkers]:
    """`count` walkers at each of the rising inverse temperatures `betas`.

    In a rugged space one annealing may lose any peak, so several of `count` walkers each are pooled.
    """
    if not space.is_rugged:
        return _cool(space, count, rng, betas)
    repeats = zip(*(_cool(space, count, rng, betas) for _ in range(_REPEATS)), strict=True)
    return [space.evaluate(rng.permutation(np.vstack([walkers.x for walkers in pool]))) for pool in repeats]


def gather(space: Space, walkers: Walkers, rng: np.random.Generator, beta: float) -> Walkers:
    """Restart the walkers that are far below the top from the others.

    Annealing can find a faint signal's narrow peak so late that many walkers are left in the noise around it.
    """
    walk = Walk(space)
    for _ in range(_GATHERINGS):
        heights = beta * space.heights(walkers)
        if heights.min() > heights.max() - _ASTRAY:
            break
        donors = walkers.x[np.argsort(-heights)[: len(heights) // 4]]  # the survivors alone may be too few
        walkers = walkers[resample(1.0 * (heights > heights.max() - _ASTRAY), len(heights), rng)]
        walk(walkers, donors, _STEPS_PER_DIMENSION * len(space.free), rng, beta, prior_power=_prior_power(space, beta))
    return walkers
