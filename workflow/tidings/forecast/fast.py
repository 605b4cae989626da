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
from tidings.forecast.distributions import draw
from tidings.forecast.laplace import lattice
from tidings.forecast.models import Models, ln_evidences, tabulate
from tidings.forecast.settings import Distribution
from tidings.inference.locate import MIN_LN_LIKELIHOOD
from tidings.progress import Progress
from tidings.waveforms.models import waveform_of

_LAMBDA_MAX = 20_000.0  # for the runs that check it; each model sets its own tides
_TEMPLATES = 1000


def _templates(models: Models, mass: Distribution, spin_width: float) -> Array:
    """Points like those that the evidence visits, for an emulator. A misfit can pull spins far beyond their prior."""
    rng = np.random.default_rng(0)
    masses = np.hstack([draw(mass, (2, _TEMPLATES // 2), rng), rng.uniform(mass.low, mass.high, (2, _TEMPLATES // 2))])
    masses = -np.sort(-masses, axis=0)
    places = np.rint((masses - mass.low) / (mass.high - mass.low) * (models.tides.shape[2] - 1)).astype(int)
    tides = models.tides[rng.integers(len(models.tides), size=_TEMPLATES), [[0], [1]], places]
    spins = rng.normal(0, spin_width, masses.shape) * rng.choice([1, 3, 10], _TEMPLATES)
    return Sources.of(tuple(masses), tuple(tides), 0.0, 1.0, tuple(spins.clip(-0.99, 0.99))).points


class FastEvidence:
    """ln Z of circular recovery under each model, up to a constant for each source.

    The prior is `mass` for each star, and a Gaussian of `analysis.spin_width` about zero for each spin. The direction
    and the redshift are known. Where signal and templates are both TaylorF2, spin quadrupoles are a black hole's.
    """

    def __init__(self, analysis: Analysis, families: Sequence[Family], mass: Distribution) -> None:
        settings, waveform = analysis.waveform, waveform_of(analysis.waveform)
        if not waveform.is_emulated and analysis.injected_approximant == waveform.name:
            settings = settings.model_copy(update={"quadrupoles": "black-hole"})
        self.analysis = analysis.model_copy(
            update={"waveform": settings, "lambda_max": waveform.most_tides or _LAMBDA_MAX}
        )
        self.families, self.mass, self._models = families, mass, tabulate(families, mass, waveform.has_black_hole)
        self._bands = Bands(self.analysis, _templates(self._models, mass, analysis.spin_width))
        self._lattice, self.band = lattice(), self._bands.at(0)
        self.signals, self.unfound, self._progress = 0, 0, Progress()

    def band_of(self, source: Sources) -> Band:
        (level,) = self._bands.levels(source)
        if level > MOST_LEVELS:
            raise TidingsError(f"At an eccentricity of {source.eccentricity[0]:.3g}, {TOO_ECCENTRIC}.")
        return self._bands.at(level)

    def of_one(self, source: Sources, redshift: float, weights: Array | np.random.Generator | None) -> Array:
        """`weights` is the data on the nodes of `band_of(source)`, a generator for their noise, or none."""
        band = self.band_of(source)
        if faults := [fault for fault, applies in band.faults(source.points).items() if applies]:
            raise TidingsError(
                f"A source of {source.mass_1[0]:.3g} and {source.mass_2[0]:.3g} M☉ cannot be made: {faults[0]}."
            )
        (rows,) = ov.data_rows(band.signals(source))
        count = np.flatnonzero(rows[ov.WEIGHT])[-1] + 1
        fit = ov.new_overlap(band, count, self.analysis.spin_width, _LAMBDA_MAX, distance_is_known=False)
        fit.data[: len(rows)] = rows[:, :count]
        if isinstance(weights, np.random.Generator):  # the noise is independent from node to node
            noise = np.sqrt(fit.data[ov.WEIGHT].clip(0)) * weights.standard_normal(2 * count).view(complex)
            weights = fit.data[ov.CLEAN] + noise
        if weights is not None:
            fit.data[[ov.REAL, ov.IMAGINARY]] = weights.real[:count], weights.imag[:count]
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
