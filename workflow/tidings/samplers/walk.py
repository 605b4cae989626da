"""The one compiled Metropolis walk that nested sampling, tempered MCMC and annealing share.

It proposes x + γ (a − b) for two donors a and b (differential evolution; ter Braak 2006), in all coordinates, in a
block or in one. γ is 2.38 / √(2 d) for d coordinates, times a random factor, and now and then 1, which hops between
peaks. The coldest chains of an MCMC also jump to independent draws from a mixture that was fitted to them.
"""

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.jit import kernel
from tidings.samplers.coordinates import EXTRINSIC_SLOTS, PERIODIC_SLOTS, Target, ln_likelihood_at, ln_prior_at, slot
from tidings.samplers.mixture import UNUSED, Mixture, density_at, draw_into
from tidings.samplers.space import Space, Walkers

_JUMP_RATE = 0.6  # of the steps that may use a mixture; the others explore where it fits badly
_HOP_RATE = 0.1


@kernel
def _walk(
    target: Target,
    state: tuple[Array, Array, Array],
    donors: Array,
    moves: Array,
    mixtures: tuple[Mixture, Mixture],
    betas: Array,
    steps: Array,
    floor: float,
    prior_power: float,
    trial: Array,
    rng: np.random.Generator,
) -> int:
    x, ln_prior, ln_likelihood = state
    low, high, accepted = target.coordinates.low, target.coordinates.high, 0
    for i in range(len(x)):
        rung = i * len(betas) // len(x)
        for _ in range(steps[rung]):
            for k in range(len(trial)):
                trial[k] = x[i, k]
            threshold = -rng.standard_exponential()
            if rung == 0 and len(mixtures[0].slots) and rng.random() < _JUMP_RATE:
                mixture = mixtures[int(len(mixtures[1].slots) > 0 and rng.random() < 0.5)]
                draw_into(mixture, trial, rng)
                threshold -= np.log(density_at(mixture, x[i]) / density_at(mixture, trial))
            else:
                move, size = int(rng.random() * len(moves)), rng.random()
                a = int(rng.random() * donors.shape[1])
                b = (a + 1 + int(rng.random() * (donors.shape[1] - 1))) % donors.shape[1]
                hops, factor = size > 1 - _HOP_RATE, 0.1 + 1.4 * size * size  # small steps follow narrow ridges
                for k in range(len(trial)):
                    scale = 1.0 * (moves[move, k] > 0) if hops else moves[move, k] * factor
                    trial[k] += scale * (donors[rung, a, k] - donors[rung, b, k])
                for k in PERIODIC_SLOTS:
                    trial[k] += (high[k] - low[k]) * (1.0 * (trial[k] < low[k]) - 1.0 * (trial[k] > high[k]))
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
    intrinsic, extrinsic = np.setdiff1d(space.free, EXTRINSIC_SLOTS), np.intersect1d(space.free, EXTRINSIC_SLOTS)
    return (intrinsic, extrinsic) if len(intrinsic) else (extrinsic, intrinsic)


class Walk:
    """Moves walkers, in place, under prior^prior_power × likelihood^beta, with their heights above a floor."""

    def __init__(self, space: Space) -> None:
        self.space = space
        d = len(space.free)
        groups = [space.free] * (d // 2) + [block for block in blocks(space) if len(block)] * d
        groups += list(space.free[:, None])
        self._moves = np.zeros((len(groups), len(slot)))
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
        """Walkers are split evenly over `betas`, each with its donors and steps. Returns the accepted steps."""
        state, trial = (walkers.x, walkers.ln_prior, walkers.ln_likelihood), np.empty(len(slot))
        donors, betas, steps = donors if donors.ndim == 3 else donors[None], np.atleast_1d(betas), np.atleast_1d(steps)
        target, moves = self.space.target, self._moves
        return _walk(target, state, donors, moves, mixtures, betas, steps, floor, prior_power, trial, rng)
