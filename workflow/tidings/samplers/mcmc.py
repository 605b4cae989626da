"""Parallel-tempered MCMC (Swendsen and Wang 1986; Earl and Deem 2005), on independent ladders of chains.

Each rung samples prior × likelihood^β, and neighbours swap with the probability min(1, exp(Δβ Δln L)), the even and the
odd pairs in turn. Burn-in fits the proposals to the chains. They are then frozen, and only what follows is kept,
thinned by its autocorrelation time. A chain has the shape (records, ladders, coordinates and ln L).
"""

import numpy as np

from tidings.arrays import Array
from tidings.errors import CheckError
from tidings.samplers.annealing import anneal
from tidings.samplers.checkpoints import Draws, State
from tidings.samplers.mixture import UNUSED, Mixture, fit_mixture
from tidings.samplers.space import Space, Walkers
from tidings.samplers.walk import Walk, blocks

LADDERS = 48
RECORDS = 128  # of each ladder, in a chunk
COLD_STEPS, HOT_STEPS = 10, 2  # between swaps
BURN_IN_CHUNKS = 2
MAX_STRIDE = 256  # swaps between records
MAX_R_HAT = 1.01  # Vehtari et al. 2021
SOKAL_WINDOW = 5  # autocorrelation times, over which the autocorrelation is summed (Sokal 1997)
LEAST_LENGTH = 50  # autocorrelation times, from which their estimate can be trusted (as in emcee)
# In records. Burn-in spaces them out until they are nearly independent, and starts again if they prove not to be.
AIMED_TAU, MAX_TAU = 4, 6
_DONORS = 768  # for each rung
_FIRST_COMPONENTS, _COMPONENTS = 7, 23  # of a mixture fitted to annealed walkers, and to a chunk's many more records


def autocorrelation_time(chain: Array) -> float:
    """The longest integrated time among the columns of a chain of shape (records, ladders, columns).

    Deviations are from the mean of all ladders, so one that is stuck apart from the others counts as correlated.
    """
    deviations = chain - chain.mean((0, 1))
    spectrum = np.abs(np.fft.rfft(deviations, 2 * len(chain), axis=0)) ** 2
    covariance = np.fft.irfft(spectrum.mean(1), axis=0)[: len(chain)]
    times = 2 * np.cumsum(covariance / covariance[0], axis=0) - 1
    enough = np.arange(len(chain))[:, None] >= SOKAL_WINDOW * times
    enough[-1] = True
    return max(1.0, float(times[enough.argmax(0), np.arange(chain.shape[2])].max()))


def r_hat(chain: Array) -> float:
    """Gelman and Rubin's statistic over half ladders, for the worst column."""
    halves = np.concatenate(np.split(chain, 2), axis=1)
    return float(np.sqrt(halves.var((0, 1)) / halves.var(0).mean(0)).max())


class TemperedMCMC:
    """A `checkpoints.Sampler` that stops at `effective_samples`, with temperatures evenly spaced in their logarithm."""

    def __init__(
        self, space: Space, effective_samples: int = 5000, temperatures: int = 8, maximum_temperature: float = 50.0
    ) -> None:
        self.space, self.wanted, self.walk = space, effective_samples, Walk(space)
        self.betas = 1 / np.geomspace(1, maximum_temperature, temperatures)
        self.steps = np.where(self.betas == 1, COLD_STEPS, HOT_STEPS)
        self._fitted: tuple[int, tuple[Mixture, Mixture]] = (-1, (UNUSED, UNUSED))

    def start(self, rng: np.random.Generator) -> State:
        populations = anneal(self.space, _DONORS, rng, tuple(self.betas[::-1]))[::-1]
        donors = np.array([population.x[:_DONORS] for population in populations])
        state = {"x": donors[:, :LADDERS].reshape(-1, donors.shape[2]), "stride": np.array(1), "burnt": np.array(0)}
        return state | self._adapted(donors, donors[0], rng)

    def _adapted(self, donors: Array, cold: Array, rng: np.random.Generator) -> State:
        return {
            "donors": donors,
            "training": cold,
            "training_seed": np.array(rng.integers(2**62)),
            "chain": np.empty((0, LADDERS, donors.shape[2] + 1)),
            "tau": np.array(np.inf),
        }

    def _mixtures(self, state: State) -> tuple[Mixture, Mixture]:
        seed, training = int(state["training_seed"]), state["training"]
        if self._fitted[0] != seed:
            rng, components = np.random.default_rng(seed), _COMPONENTS if len(training) > _DONORS else _FIRST_COMPONENTS
            first, second = (fit_mixture(training, slots, components, rng) for slots in blocks(self.space))
            self._fitted = seed, (first, second)
        return self._fitted[1]

    def _swap(self, walkers: Walkers, parity: int, rng: np.random.Generator) -> Walkers:
        rows = np.arange(len(walkers.x)).reshape(-1, LADDERS)
        cold, hot = rows[parity:-1:2].ravel(), rows[parity + 1 :: 2].ravel()
        gap = self.betas[cold // LADDERS] - self.betas[hot // LADDERS]
        swap = gap * (walkers.ln_likelihood[cold] - walkers.ln_likelihood[hot]) < rng.standard_exponential(len(cold))
        order = rows.ravel().copy()
        order[cold[swap]], order[hot[swap]] = hot[swap], cold[swap]
        return walkers[order]

    def advance(self, state: State, rng: np.random.Generator) -> State:
        walkers, stride, mixtures = self.space.evaluate(state["x"].copy()), int(state["stride"]), self._mixtures(state)
        records = np.empty((RECORDS, len(walkers.x), walkers.x.shape[1] + 1))
        for sweep in range(RECORDS * stride):
            walkers = self._swap(walkers, sweep % 2, rng)
            self.walk(walkers, state["donors"], self.steps, rng, self.betas, mixtures=mixtures)
            records[sweep // stride, :, :-1], records[sweep // stride, :, -1] = walkers.x, walkers.ln_likelihood
        chain = np.concatenate([state["chain"], records[:, :LADDERS]])
        columns = chain[:, :, [*self.space.free, -1]]
        tau, burnt = autocorrelation_time(columns), int(state["burnt"])

        if burnt >= BURN_IN_CHUNKS and tau < MAX_TAU:
            long_enough = len(chain) >= LEAST_LENGTH * tau and len(chain) // np.ceil(tau) * LADDERS >= self.wanted
            done = long_enough and r_hat(columns) < MAX_R_HAT
            return {"x": walkers.x, "chain": chain, "tau": np.array(tau), "done": np.array(done)}
        if burnt >= BURN_IN_CHUNKS - 1 and tau > AIMED_TAU:
            stride *= 2
        if stride > MAX_STRIDE:
            raise CheckError(
                "The chains do not mix: their autocorrelation time keeps growing. "
                "Raise maximum_temperature and temperatures, or use sampler: dynesty."
            )
        by_rung = records[:, :, :-1].reshape(RECORDS, len(self.betas), LADDERS, -1).swapaxes(0, 1)
        donors = by_rung[:, RECORDS // 2 :: RECORDS * LADDERS // (2 * _DONORS)].reshape(len(self.betas), _DONORS, -1)
        cold = by_rung[0, RECORDS // 8 :].reshape(-1, donors.shape[2])
        following = {"x": walkers.x, "stride": np.array(stride), "burnt": np.array(burnt + 1)}
        return following | self._adapted(donors.copy(), cold, rng)

    def progress(self, state: State) -> str:
        effective = len(state["chain"]) * LADDERS / np.ceil(state["tau"])
        return f"MCMC: {effective:.0f} of {self.wanted} effective samples" if effective else "MCMC: burning in"

    def finish(self, state: State, rng: np.random.Generator) -> Draws:
        chain, tau = state["chain"], float(state["tau"])
        x = chain[:: int(np.ceil(tau)), :, :-1].reshape(-1, chain.shape[2] - 1)
        diagnostics = {
            "autocorrelation_steps": tau * int(state["stride"]) * COLD_STEPS,
            "r_hat": r_hat(chain[:, :, [*self.space.free, -1]]),
        }
        return Draws(self.space.evaluate(np.ascontiguousarray(x)), diagnostics)
