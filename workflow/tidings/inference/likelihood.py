"""The compiled engine's likelihood, as Bilby sees it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import bilby
import numpy as np

from tidings.arrays import Numeric
from tidings.detectors.data import Data
from tidings.inference.locate import locate
from tidings.likelihood.binning import aim
from tidings.samplers.prior import Prior
from tidings.waveforms import taylorf2
from tidings.waveforms.parameters import CHIRP_MASS, DISTANCE, coefficients_of, to_points
from tidings.waveforms.taylorf2 import TaylorF2, require_small_eccentricity


class CompiledLikelihood(bilby.Likelihood):
    """TaylorF2, heterodyned about the peak that it finds near `chirp_mass`, and marginalized over phase.

    It holds near that peak only. Its own samplers, `tidings_dynesty` and `tidings_mcmc`, keep to there.
    """

    def __init__(
        self,
        data: Data,
        model: TaylorF2,
        prior: Prior,
        chirp_mass: float,
        tolerance: float = 0.03,
        truth: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        require_small_eccentricity(model, prior.bounds("eccentricity")[1], data.frequencies[0])
        self.prior = prior
        self.data, self.grid, self.focus = locate(data, model, prior, chirp_mass, tolerance, truth or {}, seed)

    def log_likelihood_ratio(self, parameters: Mapping[str, Numeric]) -> Numeric:
        """Takes Bilby's parameter names, with numbers or with arrays."""
        values = self.focus.rule.ln_likelihood(to_points(parameters, self.data.epoch))
        return values if any(np.ndim(value) for value in parameters.values()) else float(values[0])

    @cached_property
    def best_template(self) -> Data:
        """The signal that fits best, in place of the data."""
        data, best, f = self.data, self.focus.peak.point, self.data.frequencies
        overlap = self.focus.rule.inner_products(best[None])[0][0]
        response, arrivals = aim(data.network, best)
        scale = taylorf2.amplitude(best[CHIRP_MASS], best[DISTANCE]) * np.conj(overlap) / abs(overlap)
        coefficients = coefficients_of(self.grid.model, best)
        return replace(data, strain=taylorf2.strain(f, coefficients, scale * response, arrivals + data.lead))

    def noise_log_likelihood(self) -> float:
        return self.data.ln_noise_likelihood()

    def log_likelihood(self, parameters: Mapping[str, Numeric]) -> Numeric:
        return self.log_likelihood_ratio(parameters) + self.noise_log_likelihood()
