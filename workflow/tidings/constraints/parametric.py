"""The posterior over a parametrized family, by adaptive importance sampling.

The prior is flat in the parameters θ, among the models that are stable, causal and heavy enough. Draws from a proposal
g(θ) get the weights

    w = L(θ) / g(θ),

and are added until their effective number, (Σ w)² / Σ w², is as wanted. The proposal is a mixture of Student-t
densities, fitted to the weighted draws of the round before, as in population Monte Carlo (Cappé et al. 2004). Each
round aims at prior · L^β, with the highest β ≤ 1 that leaves enough effective draws to fit. The final draws all come
from the last proposal, so the adaptation does not bias them. Parameters have the shape (draws, parameters).
"""

import itertools
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.constraints.members import Constraints, Members, interval
from tidings.constraints.observations import Observations
from tidings.eos.barotrope import solve
from tidings.eos.parametric import PARAMETRIZATIONS, Parametrization
from tidings.errors import CheckError, TidingsError
from tidings.progress import Progress
from tidings.samplers import mixture
from tidings.weights import effective_size, normalized, resample, tempering_step

PRIOR_DRAWS = 3000  # for the prior's own intervals, and the first proposal
MAX_DRAWS = 400_000  # several minutes' worth
_FAIR_TRIAL = 20_000  # draws, after which their efficiency is known well enough to give up early
_BATCH, _CANDIDATES = 1500, 4096  # the members that a round adds, and the parameters that are drawn at once
_PATIENCE, _FEWEST_ALLOWED = 4, 20  # a prior that allows fewer after so many sets of candidates is all but empty
_LIGHTEST_STAR, _LEAST_MAX_MASS = 0.7, 1.1  # M☉; a model's stars span these, so that observations find theirs in it
_MAX_ROUNDS = 30
_FIT_SIZE, _FIT_DRAWS = 300, 3000  # the effective and the resampled draws to which a proposal is fitted
_PER_COMPONENT, _COMPONENTS = 100, (2, 8)  # the effective draws that one component needs, and the range of their number
_EFFICIENT = 0.25  # effective draws for each draw: more rounds would cost more than they save


@dataclass
class _ImportanceSampler:
    form: Parametrization
    observations: Observations
    max_sound_speed: float
    rng: np.random.Generator
    progress: Progress = field(default_factory=Progress)

    def extend(self, members: Members, proposal: mixture.Mixture | None, count: int) -> tuple[Array, Array]:
        """Add `count` members that the prior allows. Returns their parameters and ln (prior / proposal)."""
        kept, least = [], self.observations.min_max_mass
        for tried in itertools.count(1):
            x, densities = self.form.draw(_CANDIDATES, self.rng), np.ones(_CANDIDATES)
            if proposal is not None:
                mixture.draw(proposal, x, densities, self.rng)
            for row in np.flatnonzero(self.form.allows(x)):
                try:
                    family = solve(self.form.name, *self.form.matter(x[row]), twins=False)
                except TidingsError:  # it has no stable star
                    continue
                heavy = family.max_mass > max(least, _LEAST_MAX_MASS) and family.collapses
                if heavy and family.min_mass < _LIGHTEST_STAR and family.sound_speed <= self.max_sound_speed:
                    members.add(family)
                    kept.append(np.append(x[row], -np.log(densities[row])))
                    if len(kept) == count:
                        return np.array(kept)[:, :-1], np.array(kept)[:, -1]
            if tried > _PATIENCE and len(kept) < _FEWEST_ALLOWED:
                break
        raise TidingsError(f"Next to no {self.form.name} model is causal with a maximum mass above {least:g} M☉.")

    def adapt(self, members: Members, x: Array, ln_ratios: Array) -> mixture.Mixture:
        """Move a proposal from these draws of the prior to the posterior."""
        for _ in range(_MAX_ROUNDS):
            wanted = min(_FIT_SIZE, effective_size(normalized(ln_ratios)) / 2)
            power = tempering_step(members.ln_likelihood, wanted, ln_weights=ln_ratios)
            weights = normalized(ln_ratios + power * members.ln_likelihood)
            components = int(np.clip(effective_size(weights) / _PER_COMPONENT, *_COMPONENTS))
            drawn = x[resample(weights, _FIT_DRAWS, self.rng)]
            proposal = mixture.fit_mixture(drawn, np.arange(x.shape[1]), components, self.rng)
            if power == 1 and effective_size(weights) > _EFFICIENT * len(x):
                break
            members = Members(self.observations, self.rng)
            x, ln_ratios = self.extend(members, proposal, _BATCH)
            self.progress("Adapting: the likelihood's power is %.2g", power)
        return proposal


def infer(
    kind: str | Parametrization,
    observations: Observations,
    effective_samples: int = 5000,
    sampler: Literal["adaptive", "prior"] = "adaptive",
    max_sound_speed: float = 1.0,
    seed: int = 0,
) -> Constraints:
    """Infer the equation of state within a parametrized family.

    Args:
        kind: "spectral", "polytrope", or a `Parametrization`.
        observations: The events and pulsars, with the least maximum mass.
        effective_samples: Members are drawn until their weights are worth this many equal ones.
        sampler: "adaptive" draws from a fitted proposal. "prior" weights draws from the prior, which takes longer.
        max_sound_speed: The prior's bound within stable stars, in units of c.
        seed: Of every random draw.

    Returns:
        The members with their parameters and weights, the bands, and a summary that has the `parameters` too.

    Raises:
        TidingsError: The family is not known, or next to none of its members is causal and heavy enough.
        CheckError: MAX_DRAWS draws would not give the effective samples.
    """
    form, rng = PARAMETRIZATIONS.get(kind) if isinstance(kind, str) else kind, np.random.default_rng(seed)
    if form is None:
        raise TidingsError(f"'{kind}' is not a family. Choose from {', '.join(PARAMETRIZATIONS)}.")
    drawer = _ImportanceSampler(form, observations, max_sound_speed, rng)
    prior, posterior = Members(observations, rng), Members(observations, rng)
    first = drawer.extend(prior, None, PRIOR_DRAWS)
    proposal = drawer.adapt(prior, *first) if sampler == "adaptive" else None
    batches, effective = [], 0.0
    while effective < effective_samples:
        # At this rate it would take three times the draws that are allowed.
        is_hopeless = len(posterior) > _FAIR_TRIAL and effective / len(posterior) < effective_samples / MAX_DRAWS / 3
        if is_hopeless or len(posterior) > MAX_DRAWS:
            mend = "Use the adaptive sampler." if proposal is None else "The observations may contradict each other."
            raise CheckError(f"{len(posterior):,} draws gave only {effective:.0f} effective samples. {mend}")
        batches.append(drawer.extend(posterior, proposal, _BATCH))
        x, ln_ratios = map(np.concatenate, zip(*batches, strict=True))
        weights = normalized(ln_ratios + posterior.ln_likelihood)
        effective = effective_size(weights)
        drawer.progress("%.0f of %d effective samples", effective, effective_samples)
    found = Constraints.of(prior, np.zeros(len(prior)), posterior, weights, pd.DataFrame(x, columns=form.names))
    found.summary["parameters"] = {name: interval(x[:, i], weights) for i, name in enumerate(form.names)}
    return found
