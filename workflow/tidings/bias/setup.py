"""What a bias is computed for: the sources, and the instrument and analysis that see them."""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Self

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.bias.settings import Analysis
from tidings.detectors.network import project
from tidings.detectors.observatory import observatory
from tidings.likelihood.binning import MOMENTS_TO_WEIGHTS, ORDER, band_edges, legendre_bands
from tidings.settings import Injection
from tidings.waveforms import binary, taylorf2
from tidings.waveforms.taylorf2 import TaylorF2

_BANDS = 32
_PHASE_PER_BAND = 8.0  # radians of eccentric phase that the nodes of one band follow
MOST_LEVELS = 10
TOO_ECCENTRIC = "the eccentric phase is too large to follow from so low a frequency: raise the minimum frequency"
_HIGHEST_FREQUENCY = 4400.0  # the ISCO of one solar mass in all


def model_of(analysis: Analysis) -> TaylorF2:
    waveform = analysis.waveform
    return TaylorF2(waveform.tidal_order, waveform.eccentricity_frequency, waveform.quadrupoles != "black-hole")


@dataclass(frozen=True)
class Sources:
    """Arrays of one length. Masses are in the detector frame, with star 1 the heavier."""

    mass_1: Array
    mass_2: Array
    lambda_1: Array
    lambda_2: Array
    eccentricity: Array
    snr: Array
    chi_1: Array
    chi_2: Array

    @classmethod
    def of(
        cls,
        masses: tuple[Numeric, Numeric],
        tides: tuple[Numeric, Numeric],
        eccentricity: Numeric,
        snr: Numeric,
        spins: tuple[Numeric, Numeric] = (0.0, 0.0),
    ) -> Self:
        """Numbers and arrays broadcast, and the stars may come in either order."""
        swap = np.less(*masses)
        ordered = [np.where(swap, pair[1 - i], pair[i]) for pair in (masses, tides, spins) for i in (0, 1)]
        columns = np.broadcast_arrays(*ordered[:4], eccentricity, snr, *ordered[4:])
        return cls(*(np.array(column, float).ravel() for column in columns))

    def __len__(self) -> int:
        return len(self.snr)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def truth(self) -> dict[str, Array]:
        q = self.mass_2 / self.mass_1
        lambda_tilde, delta_lambda_tilde = binary.tides_to_tilde(self.lambda_1, self.lambda_2, q)
        return {
            "chirp_mass": binary.chirp_mass(self.mass_1, self.mass_2),
            "symmetric_mass_ratio": np.minimum(binary.symmetric_mass_ratio(q), 0.25),
            "lambda_tilde": lambda_tilde,
            "delta_lambda_tilde": delta_lambda_tilde,
            "chi_1": self.chi_1,
            "chi_2": self.chi_2,
        }

    def mass_bounds(self) -> tuple[Array, Array]:
        """Of the recovered stars: the eccentricity paper's 0.5 to 2.5 M☉, or as much more as holds the source well."""
        return np.minimum(0.5, 0.7 * self.mass_2), np.maximum(2.5, 1.25 * self.mass_1)

    def tidal_bounds(self, stated: float | None) -> Array:
        """Of the recovered Λ1 and Λ2: as stated, or the paper's 5000, doubled until it is twice the source's."""
        doublings = np.ceil(np.log2(np.clip(2 * np.maximum(self.lambda_1, self.lambda_2) / 5000, 1, None)))
        return np.full(len(self), stated) if stated else 5000 * 2**doublings

    def coefficients(self, model: TaylorF2, eccentric: bool = True) -> Array:
        pairs = (self.mass_1, self.mass_2), (self.chi_1, self.chi_2), (self.lambda_1, self.lambda_2)
        return taylorf2.coefficients(model, *pairs, self.eccentricity * eccentric).T


class Band:
    """Frequency nodes, with weights that integrate smooth functions against the network's |h|² / S up to any ISCO."""

    def __init__(self, analysis: Analysis, eccentric_bands: int = 0) -> None:
        _, self.network, curves = observatory(analysis.detectors, Injection.model_fields["geocent_time"].default)
        response = project(self.network, analysis.ra, np.sin(analysis.dec), np.cos(analysis.theta_jn), analysis.psi)[0]
        self.low, self.high = analysis.minimum_frequency, min(_HIGHEST_FREQUENCY, *(c.frequencies[-1] for c in curves))
        steps = np.geomspace(self.low, self.high, 30_001 + 300 * eccentric_bands)
        self._ends, f = steps[1:], (steps[1:] + steps[:-1]) / 2
        each = np.array([4 * np.diff(steps) * f ** (-7 / 3) / curve.at(f) for curve in curves])
        self._norms = np.cumsum(each, axis=1)
        self.edges = band_edges(self.low, self.high, _BANDS, eccentric_bands)
        nodes, self._band, polynomials = legendre_bands(f, self.edges)
        self._cumulative = np.cumsum((np.abs(response) ** 2 @ each)[:, None] * polynomials @ MOMENTS_TO_WEIGHTS, axis=0)
        ends = self._cumulative[np.diff(self._band, append=len(nodes)) > 0]
        self._whole_bands, self._at_band_starts = np.diff(ends, axis=0, prepend=0), np.vstack([np.zeros(ORDER), ends])
        self.frequencies = nodes.ravel()
        self.basis = taylorf2.basis(self.frequencies)

    def _last_step(self, total_mass: Array) -> Array:
        return np.searchsorted(self._ends, binary.isco_frequency(total_mass)).clip(0, len(self._ends) - 1)

    def norms(self, total_mass: Array) -> Array:
        """4 ∫ f^(-7/3) / S df of each detector up to each ISCO: shape (sources, detectors)."""
        return self._norms[:, self._last_step(total_mass)].T

    def weights(self, sources: Sources) -> Array:
        """Shape (sources, nodes); each row adds up to the source's SNR²."""
        last = self._last_step(sources.mass_1 + sources.mass_2)
        band = self._band[last]
        weights = self._whole_bands * (np.arange(len(self._whole_bands)) < band[:, None])[..., None]
        weights[np.arange(len(last)), band] = self._cumulative[last] - self._at_band_starts[band]
        weights = weights.reshape(len(last), -1)
        return weights * (sources.snr**2 / weights.sum(1))[:, None]


class Bands:
    """A `Band` for each level of eccentricity. Each level follows twice the eccentric phase of the one before."""

    def __init__(self, analysis: Analysis) -> None:
        self.at = cache(lambda level: Band(analysis, 3 * 2 ** int(level) if level else 0))

    def levels(self, coefficients: Array, snr: Array) -> Array:
        """The level that each signal needs. What a coarser one gets wrong grows with the SNR."""
        eccentric = slice(taylorf2.CIRCULAR_TERMS, None)
        phase = np.abs(coefficients[:, eccentric] @ self.at(0).basis[eccentric, 0])
        return np.ceil(np.log2((phase / _PHASE_PER_BAND * (snr / 60).clip(1, 2)).clip(1))).astype(int)
