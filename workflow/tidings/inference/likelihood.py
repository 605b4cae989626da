"""The compiled engine's likelihood, as Bilby sees it."""

from collections.abc import Mapping
from functools import cached_property

import bilby
import numpy as np

from tidings.arrays import Numeric
from tidings.detectors.data import Data
from tidings.inference.locate import LocalLikelihood
from tidings.likelihood.binning import SummaryData
from tidings.samplers.prior import Prior
from tidings.waveforms.parameters import at, to_points

_ROUNDING = 1e-6


class CompiledLikelihood(bilby.Likelihood):
    """The likelihood by relative binning, marginalized over phase (see `likelihood.binning`).

    It holds near the peak that `locate` found. Its own samplers, `tidings_dynesty` and `tidings_mcmc`, keep to there.
    """

    def __init__(self, prior: Prior, data: Data, grid: SummaryData, local: LocalLikelihood) -> None:
        super().__init__()
        self.prior, self.data, self.grid, self.local = prior, data, grid, local

    def log_likelihood_ratio(self, parameters: Mapping[str, Numeric]) -> Numeric:
        """Takes Bilby's parameter names, with numbers or with arrays."""
        points = to_points(parameters, self.data.epoch)
        values = self.local.exact.ln_likelihood(points)
        if self.prior.physical_tides:  # the waveform has no such source
            values[points[:, [at.lambda_1, at.lambda_2]].min(1) < -_ROUNDING] = -np.inf
        return values if any(np.ndim(value) for value in parameters.values()) else float(values[0])

    @cached_property
    def best_template(self) -> Data:
        """The signal that fits best, in place of the data."""
        (best,) = self.local.exact.to_model_time(self.local.peak.point[None])
        (overlap,), _ = self.local.exact.inner_products(best[None])
        return self.data.template(self.grid.waveform.exact(self.data.frequencies, best), best, -np.angle(overlap) / 2)

    def noise_log_likelihood(self) -> float:
        return self.data.ln_noise_likelihood()

    def log_likelihood(self, parameters: Mapping[str, Numeric]) -> Numeric:
        return self.log_likelihood_ratio(parameters) + self.noise_log_likelihood()
