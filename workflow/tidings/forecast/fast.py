"""Evidence for many sources and models with no sampler, within the physical bounds.

For each source, `models` finds every model's peaks and `laplace` integrates about them. `check` compares the result
with exact evidence from real runs.
"""

from collections.abc import Sequence

import numpy as np

from tidings.arrays import Array
from tidings.bias import overlap as ov
from tidings.bias.band import MOST_LEVELS, TOO_ECCENTRIC, Band, Bands
from tidings.bias.peak import true_templates
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.forecast.laplace import lattice
from tidings.forecast.models import ln_evidences, tabulate
from tidings.forecast.settings import Distribution
from tidings.inference.locate import MIN_LN_LIKELIHOOD
from tidings.progress import Progress

_LAMBDA_MAX = 20_000.0  # for the runs that check it; each model sets its own tides


class FastEvidence:
    """ln Z of circular recovery under each model, up to a constant for each source.

    The prior is `mass` for each star, and a Gaussian of `analysis.spin_width` about zero for each spin. The direction
    and the redshift are known. Spin quadrupoles are a black hole's, in signal and template alike.
    """

    def __init__(self, analysis: Analysis, families: Sequence[Family], mass: Distribution) -> None:
        waveform = analysis.waveform.model_copy(update={"quadrupoles": "black-hole"})
        self.analysis = analysis.model_copy(update={"waveform": waveform, "lambda_max": _LAMBDA_MAX})
        self.families, self.mass, self._bands = families, mass, Bands(self.analysis)
        self._models, self._lattice, self.band = tabulate(families, mass), lattice(), self._bands.at(0)
        self.signals, self.unfound, self._progress = 0, 0, Progress()

    def band_of(self, source: Sources) -> Band:
        (level,) = self._bands.levels(source)
        if level > MOST_LEVELS:
            raise TidingsError(f"At an eccentricity of {source.eccentricity[0]:.3g}, {TOO_ECCENTRIC}.")
        return self._bands.at(level)

    def of_one(self, source: Sources, redshift: float, weights: Array | np.random.Generator | None) -> Array:
        """`weights` is the data on the nodes of `band_of(source)`, a generator for their noise, or none."""
        band = self.band_of(source)
        signal = np.concatenate(band.signals(source))
        count = np.flatnonzero(signal[-1])[-1] + 1
        amplitude, phase, power = signal[:, :count]
        if isinstance(weights, np.random.Generator):  # the noise is independent from node to node
            weights = power + np.sqrt(power.clip(0)) * weights.standard_normal(2 * count).view(complex)
        weights = power if weights is None else weights[:count]
        fit = ov.new_overlap(band, count, self.analysis.spin_width, _LAMBDA_MAX, distance_is_known=False)
        fit.data[[ov.SIGNAL, ov.PER_AMPLITUDE, ov.POWER]] = phase, 1 / amplitude, power
        fit.data[[ov.REAL, ov.IMAGINARY]] = weights.real, weights.imag
        masses = np.array([self.mass.low, self.mass.high]) * (1 + redshift)
        ln_evidence, loudest = ln_evidences(fit, self._models, self._lattice, true_templates(source)[0], masses)
        if not np.isfinite(ln_evidence).all():
            raise TidingsError(f"The fast evidence fails for this source: {source}")
        self.signals += 1
        if loudest / 2 < MIN_LN_LIKELIHOOD:  # no circular template finds it, so it is noise under every model alike
            self.unfound += 1
            return np.zeros(len(ln_evidence))
        return ln_evidence

    def __call__(
        self, sources: Sources, redshift: Array | float = 0.0, rng: np.random.Generator | None = None
    ) -> Array:
        """Shape (sources, models). With `rng` the data have Gaussian noise."""
        redshift = np.broadcast_to(redshift, len(sources))
        ln_evidence = np.empty((len(sources), len(self.families)))
        for i in range(len(sources)):
            ln_evidence[i] = self.of_one(sources[i : i + 1], redshift[i], rng)
            self._progress("Signals so far: %d", self.signals)
        return ln_evidence
