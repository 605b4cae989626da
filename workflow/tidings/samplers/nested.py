"""Nested sampling (Skilling 2006) by dynesty (Speagle 2020), with the compiled walk as its internal sampler.

With N live points the i-th to die encloses a prior volume X_i = (1 + 1/N)^(−i), and Z = Σ L_i ΔX_i, times the prior's
mass within the window. The error of ln Z is √(H / N), for an information H.
"""

from typing import Any

import dynesty
import numpy as np
from dynesty.internal_samplers import InternalSampler, SamplerReturn
from dynesty.utils import compute_integrals
from scipy.special import logsumexp

from tidings.arrays import Array
from tidings.errors import CheckError
from tidings.samplers.checkpoints import Draws, State
from tidings.samplers.space import Space
from tidings.samplers.walk import Walk

REMAINING_LN_EVIDENCE = 0.1  # Bilby's stopping rule
ACCEPTED_PER_DIMENSION = 10  # steps for each new point, so that it forgets its start
MAX_STEPS = 20_000  # for those; under 1 % are then accepted
_QUEUE = 25  # points made in each call of compiled code


class _CompiledWalk(InternalSampler):
    """dynesty's unit cube is the window's box. The walk weighs by the prior density, so no transform is needed."""

    def __init__(self, walk: Walk, steps: int) -> None:
        super().__init__()
        self.walk, self.steps, self.accepted, self.tried = walk, steps, 0, 0
        self.queue: list[SamplerReturn] = []
        low, high = walk.space.low, walk.space.high
        self.width = np.where(high > low, high - low, 1.0) * (1 + 2e-9)
        self.origin = low - 1e-9 * self.width

    def to_cube(self, x: Array) -> Array:
        return np.clip((x - self.origin) / self.width, 1e-12, 1 - 1e-12)

    def _new_from_template(self, template_kwargs: dict[str, Any]) -> _CompiledWalk:
        return self

    def prepare_sampler(self, loglstar: float, nested_sampler: Any, **_: Any) -> list[SamplerReturn]:
        # A point made under an earlier floor still serves; dynesty drops it if it is below the present one.
        self.queue = self.queue or self._evolve(nested_sampler, float(loglstar))
        return [self.queue.pop()]

    def _evolve(self, sampler: Any, floor: float) -> list[SamplerReturn]:
        starts = sampler.rstate.choice(np.flatnonzero(sampler.live_logl > floor), _QUEUE)
        space, rng = self.walk.space, sampler.rstate
        walkers = space.evaluate(sampler.live_v[starts])
        self.accepted += self.walk(walkers, sampler.live_v, self.steps, rng, floor=floor, prior_power=space.prior_power)
        self.tried += _QUEUE * self.steps
        points = zip(self.to_cube(walkers.x), walkers.x, space.heights(walkers).tolist(), strict=True)
        return [SamplerReturn(u, x, height, self.steps, [], None, None) for u, x, height in points]

    @staticmethod
    def sample(args: SamplerReturn) -> SamplerReturn:
        return args


class NestedSampling:
    """Each chunk is a new dynesty sampler on the present live points, so the whole state is a few arrays."""

    def __init__(self, space: Space, live_points: int = 500) -> None:
        self.space, self.live_points, self.walk = space, live_points, Walk(space)
        self.accepts = ACCEPTED_PER_DIMENSION * len(space.free)

    def start(self, rng: np.random.Generator) -> State:
        walkers, ln_mass, ln_mass_error = self.space.draw_prior(self.live_points, rng)
        # This parts the copies that resampling made.
        self.walk(walkers, walkers.x.copy(), 3 * self.accepts, rng, prior_power=self.space.prior_power)
        return {
            "live": np.column_stack([walkers.x, self.space.heights(walkers)]),
            "dead": np.empty((0, walkers.x.shape[1] + 1)),
            "window": np.array([ln_mass, ln_mass_error]),
            "steps": np.array(4 * self.accepts),
            "calls": np.array(0),
            "remaining": np.array(np.inf),
        }

    def _ln_volumes(self, dead: int) -> Array:
        return -np.arange(1, dead + 1) * np.log1p(1 / self.live_points)

    def advance(self, state: State, rng: np.random.Generator) -> State:
        internal = _CompiledWalk(self.walk, int(state["steps"]))
        x, heights = state["live"][:, :-1].copy(), state["live"][:, -1].copy()
        sampler = dynesty.NestedSampler(
            lambda point: self.space.heights(self.space.evaluate(point[None]))[0],
            lambda cube: internal.origin + cube * internal.width,
            x.shape[1],
            nlive=self.live_points,
            bound="none",
            sample=internal,
            live_points=[internal.to_cube(x), x, heights],
            rstate=rng,
            update_interval=10**12,
        )
        sampler.update_bound_if_needed(-np.inf, force=True)  # or dynesty would begin with uniform draws
        iterations = zip(range(self.live_points), sampler.sample(dlogz=None, save_bounds=False), strict=False)
        died = [(step.vstar, step.loglstar) for _, step in iterations]
        if len(died) < self.live_points:
            raise CheckError("Nested sampling met a plateau in the likelihood. Use sampler: mcmc.")
        dead = np.vstack([state["dead"], np.column_stack([[v for v, _ in died], [ln for _, ln in died]])])

        ln_volumes = self._ln_volumes(len(dead))
        ln_evidence = logsumexp(dead[:, -1] + ln_volumes) - np.log(self.live_points)
        remaining = np.logaddexp(0, sampler.live_logl.max() + ln_volumes[-1] - ln_evidence)
        steps = self.accepts * internal.tried / (internal.accepted + 1)
        if steps > MAX_STEPS:
            raise CheckError("The random walk of nested sampling has stalled. Use sampler: mcmc.")
        return {
            "live": np.column_stack([sampler.live_v, sampler.live_logl]),
            "dead": dead,
            "steps": np.array(int(steps)),
            "calls": state["calls"] + internal.tried,
            "remaining": np.array(remaining),
            "done": np.array(remaining < REMAINING_LN_EVIDENCE),
        }

    def progress(self, state: State) -> str:
        return f"dynesty: {len(state['dead'])} iterations, {state['remaining']:.2f} of ln Z may remain"

    def finish(self, state: State, rng: np.random.Generator) -> Draws:
        live, dead = state["live"][np.argsort(state["live"][:, -1])], state["dead"]
        ln_volumes = self._ln_volumes(len(dead))
        last = ln_volumes[-1] + np.log1p(-np.arange(1, len(live) + 1) / (len(live) + 1))
        points = np.vstack([dead, live])
        ln_weights, ln_evidence, _, information = compute_integrals(
            logl=points[:, -1], logvol=np.concatenate([ln_volumes, last])
        )
        kept = rng.permutation(np.flatnonzero(np.log(rng.random(len(points))) < ln_weights - ln_weights.max()))
        ln_mass, ln_mass_error = state["window"]
        return Draws(
            self.space.evaluate(np.ascontiguousarray(points[kept, :-1])),
            {"remaining_ln_evidence": float(state["remaining"]), "likelihood_calls": float(state["calls"])},
            float(ln_evidence[-1] + ln_mass),
            float(np.sqrt(information[-1] / self.live_points + ln_mass_error**2)),
        )
