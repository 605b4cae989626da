"""Fisher matrices and the Fisher-Cutler-Vallisneri bias, for many sources at once."""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias.settings import Analysis
from tidings.bias.setup import Band, Sources, model_of
from tidings.waveforms import binary, taylorf2

# At equal masses √(1 − 4η) has no derivative. So derivatives are taken where (m1 − m2) / M is at least 0.01,
# which moves η by under 0.01 %.
_HIGHEST_ETA = (1 - 0.01**2) / 4
_MAX_INFLATION = 1e13  # of a variance by its correlations; past this, rounding errors pass 0.1 %
_STEP = 1e-30


class Fisher(NamedTuple):
    names: list[str]  # followed, in the arrays, by time and phase
    covariance: Array  # (sources, parameters, parameters), with the priors
    bias: Array  # (sources, parameters)
    well_conditioned: Array

    @property
    def sigma(self) -> Array:
        return np.sqrt(np.abs(np.diagonal(self.covariance, axis1=1, axis2=2)))


def _slopes(analysis: Analysis, sources: Sources, names: list[str]) -> Array:
    """The coefficients' derivatives (sources, names, TERMS), by complex steps, which are exact to rounding."""
    at = sources.truth | {"symmetric_mass_ratio": np.minimum(sources.truth["symmetric_mass_ratio"], _HIGHEST_ETA)}
    slopes = []
    for name in names:
        p = at | {name: at[name] + 1j * _STEP}
        q = binary.mass_ratio(p["symmetric_mass_ratio"])
        masses = binary.component_masses(p["chirp_mass"], q)
        tides = binary.tides_from_tilde(p["lambda_tilde"], p["delta_lambda_tilde"], q)
        slopes.append(taylorf2.coefficients(model_of(analysis), masses, (p["chi_1"], p["chi_2"]), tides).imag.T / _STEP)
    return np.stack(slopes, axis=1)


def fisher(analysis: Analysis, band: Band, sources: Sources) -> Fisher:
    """Errors from the circular waveform, and the bias that the source's eccentricity gives it (the paper's eq. 17)."""
    widths = {"chirp_mass": np.inf, "symmetric_mass_ratio": np.inf, "lambda_tilde": np.inf}
    widths |= {"delta_lambda_tilde": analysis.delta_lambda_tilde_width if analysis.waveform.tidal_order > 5 else 0}
    widths |= {"chi_1": analysis.spin_width, "chi_2": analysis.spin_width}
    names = [name for name, width in widths.items() if width > 0]
    size = len(names) + 2

    circular, eccentric = slice(taylorf2.CIRCULAR_TERMS), slice(taylorf2.CIRCULAR_TERMS, None)
    phases = np.empty((len(sources), size + 1, len(band.frequencies)))
    phases[:, :-3] = _slopes(analysis, sources, names)[..., circular] @ band.basis[circular]
    phases[:, -3], phases[:, -2] = 2 * np.pi * band.frequencies, 1.0
    phases[:, -1] = sources.coefficients(model_of(analysis))[:, eccentric] @ band.basis[eccentric]
    products = (phases[:, :-1] * band.weights(sources)[:, None]) @ phases.swapaxes(1, 2)
    matrix = products[..., :-1] + np.diag([widths[name] ** -2 for name in names] + [0, 0])

    scale = 1 / np.sqrt(np.abs(np.diagonal(matrix, axis1=1, axis2=2)))
    scales = scale[:, :, None] * scale[:, None, :]
    finite = np.isfinite(matrix * scales).all((1, 2))
    # A trace on the diagonal keeps a singular matrix from raising for the whole batch.
    inverse = np.linalg.inv(np.where(finite[:, None, None], matrix * scales, 0) + 1e-15 * np.eye(size))
    inflation = np.diagonal(inverse, axis1=1, axis2=2)
    covariance = inverse * scales
    well_conditioned = finite & ((inflation > 0) & (inflation < _MAX_INFLATION)).all(1)
    return Fisher(names, covariance, (covariance @ products[..., -1:])[..., 0], well_conditioned)
