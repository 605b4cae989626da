"""Evidence for many sources and models with no sampler, within the physical bounds."""

import logging
import time
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from tidings.arrays import Array
from tidings.bias.fisher import fisher
from tidings.bias.peak import find_peaks
from tidings.bias.settings import Analysis
from tidings.bias.setup import Band, Sources, model_of
from tidings.eos.family import Family
from tidings.forecast import laplace
from tidings.forecast.distributions import ln_density
from tidings.forecast.settings import Distribution
from tidings.signal import binary, taylorf2

RATIOS = 32  # nodes of the sum over mass ratio
_REACH = 11.0  # of those nodes, in σ(η) about the peak
_CHUNK = 64
log = logging.getLogger("tidings")


class FastEvidence:
    """ln Z of circular recovery under each model, up to a constant for each source.

    The prior is `mass` for each star, and a Gaussian of `analysis.spin_width` about zero for each spin. The direction
    and the redshift are known. Spin quadrupoles are a black hole's, in signal and template alike.
    """

    def __init__(self, analysis: Analysis, families: Sequence[Family], mass: Distribution) -> None:
        waveform = analysis.waveform.model_copy(update={"quadrupoles": "black-hole"})
        self.analysis = analysis.model_copy(update={"waveform": waveform, "lambda_max": 20_000.0})
        self.families, self.mass, self.band = families, mass, Band(analysis)
        for family in families:
            family.require_tides([mass.low, mass.high], "The mass distribution")

    def noise(self, sources: Sources, rng: np.random.Generator) -> Array:
        """Weights with Gaussian noise added; it is independent from node to node."""
        power = self.band.weights(sources)
        return power + np.sqrt(power.clip(0)) * rng.standard_normal((len(power), 2 * power.shape[1])).view(complex)

    def _ratios(self, sources: Sources, peaks: dict[str, Array], redshift: Array) -> tuple[Array, Array]:
        """Nodes in q that cover the likelihood within the prior's bounds, and their spacing."""
        allowed = np.linspace(self.mass.low / self.mass.high, 1, 2000)
        heavier, lighter = binary.component_masses((peaks["chirp_mass"] / (1 + redshift))[:, None], allowed)
        least = allowed[np.argmax((heavier <= self.mass.high) & (lighter >= self.mass.low), axis=1)].clip(max=0.99)
        reach = _REACH * fisher(self.analysis, self.band, sources).sigma[:, 1]
        eta = np.maximum(peaks["symmetric_mass_ratio"], binary.symmetric_mass_ratio(least))
        low, high = (np.maximum(binary.mass_ratio((eta + side * reach).clip(0.01, 0.25)), least) for side in (-1, 1))
        spacing = (high - low) / RATIOS
        return low[:, None] + spacing[:, None] * (np.arange(RATIOS) + 0.5), spacing

    def _phase_coefficients(self, sources: Sources, peaks: dict[str, Array], q: Array) -> Array:
        """For each source and ratio, the coefficients of the rows that `laplace.integrate` takes."""
        model, spins = model_of(self.analysis), (peaks["chi_1"][:, None], peaks["chi_2"][:, None])

        def at(mass: complex = 0, one: complex = 0, two: complex = 0, tides: tuple[complex, complex] = (0, 0)) -> Array:
            masses = binary.component_masses(peaks["chirp_mass"][:, None] + mass, q)
            return np.moveaxis(taylorf2.coefficients(model, masses, (spins[0] + one, spins[1] + two), tides), 0, -1)

        step, spinning = 1e-30j, self.analysis.spin_width > 0
        slopes = [at(mass=step), at(one=step) * spinning, at(two=step) * spinning, 0 * at()]
        rows = [slope.imag * 1e30 for slope in slopes] + [at() - sources.coefficients(model)[:, None]]
        return np.stack(rows + [at(tides=pair).imag * 1e30 for pair in ((step, 0), (0, step))], axis=2)

    def _chunk(self, sources: Sources, redshift: Array, weights: Array | None) -> Array:
        power = self.band.weights(sources)
        weights = power.astype(complex) if weights is None else weights
        peaks = find_peaks(self.analysis, self.band, sources, weights, spin_centre=0.0)
        q, spacing = self._ratios(sources, peaks, redshift)
        masses = np.array(binary.component_masses((peaks["chirp_mass"] / (1 + redshift))[:, None], q))
        picks = np.outer([0.618034, 0.414214], np.arange(RATIOS))[:, None] % 1  # shares the nodes among twin stars
        tides = np.array([family.deformability(masses, picks + 0 * masses) for family in self.families])
        tides = tides.transpose(2, 3, 0, 1).copy()
        coefficients = self._phase_coefficients(sources, peaks, q)

        precision = (self.analysis.spin_width or 1.0) ** -2
        ln_integrals = np.empty(tides.shape[:3])
        for i in range(len(sources)):
            count = np.flatnonzero(power[i])[-1] + 1
            phases = coefficients[i] @ self.band.basis[:, :count]
            phases[:, laplace.TIME] = 2 * np.pi * self.band.frequencies[:count]
            # Taking out each row's mean changes only the common phase, and keeps the sums from cancelling.
            phases -= (phases @ power[i, :count] / power[i].sum())[..., None]
            prior = np.array([[0, precision, precision, 0], [0, -peaks["chi_1"][i], -peaks["chi_2"][i], 0]])
            unit = np.array([weights[i, :count].real, weights[i, :count].imag]) / sources.snr[i]
            work, small = np.empty((3, count)), np.empty((laplace.SMALL_ROWS, laplace.FREE))
            laplace.integrate(phases, tides[i], unit, power[i, :count], prior, work, small, ln_integrals[i])
        inside = masses.clip(self.mass.low, self.mass.high)
        ln_prior = ln_density(self.mass, inside).sum(0) + 2 * np.log(masses[0]) + np.log(spacing)[:, None]
        ln_evidence = logsumexp(ln_integrals + ln_prior[..., None], axis=1)
        # A model far out of phase has no peak to expand about. It counts as no worse than the worst that has one.
        has_peak = ln_evidence > -1e299
        worst = np.min(ln_evidence, axis=1, where=has_peak, initial=np.inf, keepdims=True)
        return np.where(has_peak, ln_evidence, np.nan_to_num(worst, posinf=0.0))

    def __call__(
        self, sources: Sources, redshift: Array | float = 0.0, weights: Array | np.random.Generator | None = None
    ) -> Array:
        """Shape (sources, models). `weights` is the data, a generator to draw their noise, or none for no noise."""
        redshift, reported = np.broadcast_to(redshift, len(sources)), time.monotonic()
        ln_evidence = np.empty((len(sources), len(self.families)))
        for start in range(0, len(sources), _CHUNK):
            rows = slice(start, start + _CHUNK)
            if isinstance(weights, np.random.Generator):
                data: Array | None = self.noise(sources[rows], weights)
            else:
                data = None if weights is None else weights[rows]
            ln_evidence[rows] = self._chunk(sources[rows], redshift[rows], data)
            if time.monotonic() - reported > 5:
                log.info("%d of %d sources", start, len(sources))
                reported = time.monotonic()
        return ln_evidence
