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


def _cool(space: Space, count: int, rng: np.random.Generator, betas: tuple[float, ...]) -> list[Walkers]:
    walk, steps = Walk(space), _STEPS_PER_DIMENSION * len(space.free)
    walkers, beta, populations = space.draw_prior(count, rng)[0], 0.0, []
    for stop in betas:
        while beta < stop:
            step = tempering_step(space.heights(walkers), count / 2, stop - beta)
            walkers = walkers[resample(normalized(step * space.heights(walkers)), count, rng)]
            beta = beta + step if step < stop - beta else stop
            walk(walkers, walkers.x.copy(), steps, rng, beta, prior_power=beta if space.is_rugged else 1.0)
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
