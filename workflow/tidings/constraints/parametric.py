"""The posterior over a parametrized family, under a prior flat in its parameters, causal and stable."""

import logging
import time
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from tidings.arrays import Array
from tidings.constraints.members import Constraints, Members, interval
from tidings.constraints.observations import Observations
from tidings.eos.barotrope import solve
from tidings.eos.parametric import PARAMETRIZATIONS, SPECTRAL_X, adiabatic_index
from tidings.errors import CheckError, TidingsError
from tidings.samplers import mixture
from tidings.weights import effective_size, normalized, resample

ADIABATIC_INDICES = (0.6, 4.5)  # of the spectral family
PRIOR_DRAWS = 3000
MAX_DRAWS = 400_000
_LIGHTEST_STAR = 0.7  # M☉; a model must have stars this light
_BATCH = 1500
log = logging.getLogger("tidings")


class _Explorer:
    def __init__(self, kind: str, observations: Observations, max_sound_speed: float, seed: int) -> None:
        self.kind, self.form, self.observations = kind, PARAMETRIZATIONS[kind], observations
        self.max_sound_speed, self.rng, self.reported = max_sound_speed, np.random.default_rng(seed), time.monotonic()

    def enclosing_draws(self, count: int) -> Array:
        """Uniform over a region that holds the prior."""
        if self.kind != "spectral":
            return self.rng.uniform(self.form.low, self.form.high, (count, 4))
        # ln Γ at four points is linear in the γ, and its bounds enclose the prior a thousand times more tightly.
        powers = (SPECTRAL_X[-1] * np.array([0, 0.25, 0.75, 1])) ** np.arange(4)[:, None]
        return self.rng.uniform(np.log(ADIABATIC_INDICES[0]), np.log(ADIABATIC_INDICES[1]), (count, 4)) @ np.linalg.inv(
            powers
        )

    def within_bounds(self, x: Array) -> Array:
        """The rows that pass the prior's cheap conditions."""
        allowed = np.asarray(((x >= self.form.low) & (x <= self.form.high)).all(1))
        if self.kind == "spectral":
            index = adiabatic_index(x[allowed])
            allowed[allowed] = (index.min(1) > ADIABATIC_INDICES[0]) & (index.max(1) < ADIABATIC_INDICES[1])
        return np.flatnonzero(allowed)

    def extend(self, members: Members, proposal: mixture.Mixture | None, count: int) -> tuple[Array, Array]:
        """Add `count` members that the prior allows. Returns their parameters and ln (prior / proposal)."""
        kept: list[Array] = []
        for tried in range(1, 10**6):
            x, densities = self.enclosing_draws(4096), np.ones(4096)
            if proposal is not None:
                mixture.draw(proposal, x, densities, self.rng)
            for row in self.within_bounds(x):
                try:
                    family = solve(self.kind, *self.form.matter(x[row]), twins=False)
                except TidingsError:
                    continue
                heavy = family.max_mass > max(self.observations.min_max_mass, 1.1) and family.collapses
                if heavy and family.min_mass < _LIGHTEST_STAR and family.sound_speed <= self.max_sound_speed:
                    members.add(family)
                    kept.append(np.append(x[row], -np.log(densities[row])))
                    if len(kept) == count:
                        return np.array(kept)[:, :4], np.array(kept)[:, 4]
            if tried > 4 and len(kept) < 20:
                break
        raise TidingsError(
            f"Next to no {self.kind} model is causal with a maximum mass above {self.observations.min_max_mass:g} M☉."
        )

    def report(self, message: str) -> None:
        if time.monotonic() - self.reported > 2:
            log.info(message)
            self.reported = time.monotonic()

    def adapt(self, x: Array, ln_ratios: Array, ln_likelihood: Array) -> mixture.Mixture:
        """Move a proposal from the prior to the posterior, raising the likelihood's power as the draws allow."""
        for _ in range(30):
            wanted = min(300, effective_size(normalized(ln_ratios)) / 2)

            def surplus(
                power: float, base: Array = ln_ratios, ln: Array = ln_likelihood, wanted: float = wanted
            ) -> float:
                return effective_size(normalized(base + power * ln)) - wanted

            power = 1.0 if surplus(1) > 0 else brentq(surplus, 0, 1)
            weights = normalized(ln_ratios + power * ln_likelihood)
            components = int(np.clip(effective_size(weights) / 100, 2, 8))
            proposal = mixture.fit_mixture(x[resample(weights, 3000, self.rng)], np.arange(4), components, self.rng)
            if power == 1 and effective_size(weights) > 0.25 * len(x):
                break
            members = Members(self.observations, self.rng)
            x, ln_ratios = self.extend(members, proposal, _BATCH)
            ln_likelihood = np.sum(members.ln_likelihoods, axis=1)
            self.report(f"Adapting: the likelihood's power is {power:.2g}")
        return proposal


def infer(
    kind: Literal["spectral", "polytrope"],
    observations: Observations,
    effective_samples: int = 5000,
    sampler: Literal["adaptive", "prior"] = "adaptive",
    max_sound_speed: float = 1.0,
    seed: int = 0,
) -> Constraints:
    """`adaptive` samples the parameters from a fitted proposal; `prior` weights draws from the prior."""
    explorer = _Explorer(kind, observations, max_sound_speed, seed)
    prior, posterior = Members(observations, explorer.rng), Members(observations, explorer.rng)
    x, ln_ratios = explorer.extend(prior, None, PRIOR_DRAWS)
    proposal = explorer.adapt(x, ln_ratios, np.sum(prior.ln_likelihoods, axis=1)) if sampler == "adaptive" else None
    batches, effective = [], 0.0
    while effective < effective_samples:
        if len(posterior) > MAX_DRAWS or (
            len(posterior) > 20_000 and effective / len(posterior) < effective_samples / MAX_DRAWS / 3
        ):
            raise CheckError(
                f"{len(posterior):,} draws gave only {effective:.0f} effective samples. "
                + ("Use the adaptive sampler." if proposal is None else "The observations may contradict each other.")
            )
        batches.append(explorer.extend(posterior, proposal, _BATCH))
        ln_ratios = np.concatenate([ratios for _, ratios in batches])
        weights = normalized(ln_ratios + np.sum(posterior.ln_likelihoods, axis=1))
        effective = effective_size(weights)
        explorer.report(f"{effective:.0f} of {effective_samples} effective samples")
    labels = pd.DataFrame(np.concatenate([x for x, _ in batches]), columns=explorer.form.names)
    found = Constraints.of(prior, np.zeros(len(prior)), posterior, weights, labels)
    found.summary["parameters"] = {name: interval(labels[name].to_numpy(), weights) for name in labels}
    return found
