"""The compiled samplers as Bilby plugins: `bilby.run_sampler(likelihood, priors, sampler="tidings_mcmc")`."""

from typing import Any, ClassVar

import bilby
import numpy as np
import pandas as pd

from tidings.errors import TidingsError
from tidings.inference.explore import explore
from tidings.inference.likelihood import CompiledLikelihood
from tidings.likelihood.binning import marginalized
from tidings.samplers.checkpoints import Sampler
from tidings.samplers.correction import KEPT
from tidings.samplers.mcmc import TemperedMCMC
from tidings.samplers.nested import NestedSampling
from tidings.samplers.prior_file import tabulate
from tidings.samplers.space import Space
from tidings.waveforms import parameters


class _CompiledSampler(bilby.core.sampler.Sampler):
    sampling_seed_key = "seed"

    def __init__(self, likelihood: CompiledLikelihood, priors: bilby.core.prior.PriorDict, **options: Any) -> None:
        if not isinstance(likelihood, CompiledLikelihood):
            raise TidingsError(f"{self.sampler_name} samples only Tidings' CompiledLikelihood.")
        options |= {"soft_init": True, "skip_import_verification": True, "use_ratio": True}
        super().__init__(likelihood, priors, **options)

    def _check_cached_result(self, result_class: type | None = None) -> None:
        self.cached_result = None  # Bilby would reuse any result with this label, whatever its data

    def _verify_kwargs_against_default_kwargs(self) -> None:
        # Bilby would drop them with a warning.
        if unknown := sorted(self.kwargs.keys() - self.default_kwargs.keys()):
            raise TidingsError(
                f"{self.sampler_name} has no option '{unknown[0]}', only {', '.join(self.default_kwargs)}."
            )

    def sampler_in(self, space: Space) -> Sampler:
        raise NotImplementedError

    def run_sampler(self) -> bilby.result.Result:
        likelihood, result, seed = self.likelihood, self.result, self.kwargs["seed"]
        epoch = likelihood.data.epoch
        prior = tabulate(self.priors, epoch, likelihood.prior)
        if likelihood.grid.waveform.is_emulated and ("time" in prior.fixed) != ("time" in likelihood.prior.fixed):
            raise TidingsError("With this waveform, fix or free geocent_time in the run that `prepare` is given.")
        found = explore(likelihood.grid, likelihood.local, prior, self.sampler_in, seed, self.kwargs.pop("checkpoint"))
        likelihood.local, rng = found.local, np.random.default_rng(seed)

        columns = parameters.from_points(found.points, epoch)
        # Taken again at the stored values, since GPS times round to 0.2 µs.
        points = parameters.to_points(columns, epoch)
        overlaps, norms = found.local.exact.inner_products(points)
        # Given the rest, the marginalized phase φ has a von Mises density in 2φ (Thrane and Talbot 2019, appendix C).
        columns["phase"] = (rng.vonmises(-np.angle(overlaps), np.abs(overlaps)) / 2) % np.pi
        columns["phase"] += np.pi * rng.integers(2, size=len(points))
        columns["log_likelihood"] = marginalized(overlaps, norms)
        columns["log_prior"] = np.sum(
            [self.priors[key].ln_prob(columns[key]) for key in self.search_parameter_keys], axis=0
        )
        if prior.has_conditional_delta:
            low, high = prior.physical_quantiles(columns["lambda_tilde"], columns["mass_ratio"])
            columns["log_prior"] -= np.log(high - low)
        result.posterior = pd.DataFrame(columns)
        result.samples = result.posterior[self.search_parameter_keys].to_numpy()
        result.log_likelihood_evaluations = columns["log_likelihood"]
        result.sampler = self.sampler_name
        result.meta_data["checks"] = found.checks
        if np.isfinite(found.ln_evidence):
            _, ln_allowed, error = prior.draw(2500, rng)
            result.log_evidence = found.ln_evidence - ln_allowed
            result.log_evidence_err = float(np.hypot(found.ln_evidence_error, error))
        return result


class CompiledDynesty(_CompiledSampler):
    sampler_name = "tidings_dynesty"
    default_kwargs: ClassVar = {"nlive": 500, "seed": 0, "checkpoint": None}

    def sampler_in(self, space: Space) -> Sampler:
        return NestedSampling(space, self.kwargs["nlive"])


class CompiledMCMC(_CompiledSampler):
    sampler_name = "tidings_mcmc"
    default_kwargs: ClassVar = {"nsamples": 5000, "ntemps": 8, "Tmax": 50.0, "seed": 0, "checkpoint": None}

    def sampler_in(self, space: Space) -> Sampler:
        wanted = int(np.ceil(self.kwargs["nsamples"] / (KEPT if self.likelihood.grid.waveform.is_emulated else 1)))
        return TemperedMCMC(space, wanted, self.kwargs["ntemps"], self.kwargs["Tmax"])
