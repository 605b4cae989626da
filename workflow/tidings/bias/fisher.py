"""Fisher matrices and the Fisher-Cutler-Vallisneri (FCV) bias, for many sources at once.

For a template h = A exp(−iΨ) with parameters θ, and each node's SNR² p_n,

    Γ_ij = ⟨∂_i h|∂_j h⟩ = Σ_n p_n (∂_i Ψ ∂_j Ψ + ∂_i ln A ∂_j ln A),    covariance = (Γ + diag(1 / prior width²))⁻¹

with time, phase and distance among the θ (Cutler and Flanagan 1994). A signal whose phase exceeds the template's by δΨ,
and whose amplitude does by δA, moves the peak by

    Δθ_i = Σ_j covariance_ij Σ_n p_n (∂_j Ψ δΨ + ∂_j ln A δA / A)

(Cutler and Vallisneri 2007, arXiv:0707.2982; eq. 17 of the eccentricity paper). That is linear in what is left of δΨ
after the fit, and knows no bounds: see `peak` for both. LAL's models are called here, and not emulated.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.bias.band import Band
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources

# At equal masses √(1 − 4η) has no derivative. So derivatives are taken where (m1 − m2) / M is at least 0.01,
# which moves η by under 0.01 %.
_HIGHEST_ETA = (1 - 0.01**2) / 4
_MAX_INFLATION = 1e13  # of a variance by its correlations; past this, rounding errors pass 0.1 %


class Fisher(NamedTuple):
    names: list[str]  # followed, in the arrays, by time and phase
    covariance: Array  # (sources, parameters, parameters), with the priors
    bias: Array  # (sources, parameters)
    well_conditioned: Array

    @property
    def sigma(self) -> Array:
        return np.sqrt(np.abs(np.diagonal(self.covariance, axis1=1, axis2=2)))


def fisher(analysis: Analysis, band: Band, sources: Sources) -> Fisher:
    """Errors from the circular waveform, and the bias that the source's eccentricity and its own waveform give it."""
    widths = {"chirp_mass": np.inf, "symmetric_mass_ratio": np.inf, "lambda_tilde": np.inf}
    has_delta = analysis.waveform.tidal_order > 5 and not band.waveform.has_black_hole
    widths |= {"delta_lambda_tilde": analysis.delta_lambda_tilde_width if has_delta else 0}
    widths |= {"chi_1": analysis.spin_width, "chi_2": analysis.spin_width}
    names = [name for name, width in widths.items() if width > 0]
    count, f = len(names), band.frequencies

    truth = sources.truth | {"symmetric_mass_ratio": np.minimum(sources.truth["symmetric_mass_ratio"], _HIGHEST_ETA)}
    signal, template = band.exact(band.injected, sources.points), band.exact(band.waveform, sources.circular_points)
    power = band.weights(sources.points) * (template[0] / band.inspiral(sources.points)) ** 2
    power *= (sources.snr**2 / power.sum(1))[:, None]
    phases = np.empty((len(sources), count + 3, len(f)))
    phases[:, :count], of_amplitude = band.waveform.slopes(f, truth, names)
    phases[:, count], phases[:, count + 1] = 2 * np.pi * f, 1.0
    np.subtract(signal[1], template[1], out=phases[:, -1])
    products = (phases[:, :-1] * power[:, None]) @ phases.swapaxes(1, 2)
    matrix = products[..., :-1] + np.diag([widths[name] ** -2 for name in names] + [0, 0])
    if of_amplitude is not None:  # the distance takes up their mean
        of_amplitude -= of_amplitude @ power[..., None] / power.sum(1)[:, None, None]
        weighted = of_amplitude * power[:, None]
        excess = np.divide(signal[0], template[0], out=np.ones_like(power), where=template[0] > 0) - 1
        matrix[:, :count, :count] += weighted @ of_amplitude.swapaxes(1, 2)
        products[:, :count, -1:] += weighted @ excess[..., None]

    scale = 1 / np.sqrt(np.abs(np.diagonal(matrix, axis1=1, axis2=2)))
    scales = scale[:, :, None] * scale[:, None, :]
    finite = np.isfinite(matrix * scales).all((1, 2))
    # A trace on the diagonal keeps a singular matrix from raising for the whole batch.
    inverse = np.linalg.inv(np.where(finite[:, None, None], matrix * scales, 0) + 1e-15 * np.eye(count + 2))
    inflation = np.diagonal(inverse, axis1=1, axis2=2)
    covariance = inverse * scales
    well_conditioned = finite & ((inflation > 0) & (inflation < _MAX_INFLATION)).all(1)
    return Fisher(names, covariance, (covariance @ products[..., -1:])[..., 0], well_conditioned)
