"""Our data and conventions in stock Bilby and LAL: the compiled engine's reference, and its other waveforms."""

from collections.abc import Callable
from typing import Any

import bilby
import numpy as np
from bilby.gw.conversion import convert_to_lal_binary_neutron_star_parameters

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.detectors.observatory import interferometers
from tidings.errors import TidingsError
from tidings.inference.stock_waveforms import source_model
from tidings.samplers.prior import Prior
from tidings.settings import Calibration
from tidings.waveforms.binary import tides_from_tilde
from tidings.waveforms.waveform import Waveform


def site_of(interferometer: str) -> str:
    return "ET" if interferometer.startswith("ET") else interferometer


def as_interferometers(data: Data) -> bilby.gw.detector.InterferometerList:
    """The same data, noise and band, as Bilby holds them."""
    sampling_frequency = 2 ** int(np.ceil(np.log2(2.2 * data.frequencies[-1])))
    bins = np.rint(data.frequencies * data.duration).astype(int)
    instruments = {one.name: one for name in data.names for one in interferometers(site_of(name))}
    for name, strain, psd in zip(data.names, data.strain, data.psd, strict=True):
        instrument, padded = instruments[name], np.zeros(int(sampling_frequency * data.duration) // 2 + 1, complex)
        padded[bins] = strain
        instrument.minimum_frequency, instrument.maximum_frequency = data.frequencies[0], data.frequencies[-1]
        instrument.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=np.arange(len(padded)) / data.duration,
            psd_array=np.interp(np.arange(len(padded)), bins, psd),
        )
        instrument.set_strain_data_from_frequency_domain_strain(
            padded, sampling_frequency, data.duration, data.start_time
        )
    return bilby.gw.detector.InterferometerList([instruments[name] for name in data.names])


def add_calibration(instrument: bilby.gw.detector.Interferometer, calibration: Calibration) -> dict[str, Any]:
    """Give the instrument a spline for its calibration error, and return the priors of its nodes.

    The signal is multiplied by (1 + δA(f)) exp(i δφ(f)), both cubic in ln f (Farr, Farr and Littenberg 2014).
    """
    band = instrument.minimum_frequency, instrument.maximum_frequency
    instrument.calibration_model = bilby.gw.calibration.CubicSpline(
        f"recalib_{instrument.name}_", *band, calibration.nodes
    )
    try:
        return bilby.gw.prior.CalibrationPriorDict.from_envelope_file(
            calibration.envelope, *band, calibration.nodes, instrument.name, correction_type=calibration.correction
        )
    except (ValueError, IndexError) as error:
        raise TidingsError(
            f"{calibration.envelope}: this is not a seven-column calibration envelope ({error})."
        ) from error


def _conversion(prior: Prior) -> Callable[[dict[str, Any]], tuple[dict[str, Any], list[str]]]:
    def convert(parameters: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        p, added = convert_to_lal_binary_neutron_star_parameters({"eccentricity": 0.0, **parameters})
        if prior.has_conditional_delta:  # Bilby draws δΛ̃ from its whole prior
            q = p["mass_2"] / p["mass_1"]
            delta = prior.physical_delta(p["delta_lambda_tilde"], p["lambda_tilde"], q)
            p["lambda_1"], p["lambda_2"] = tides_from_tilde(p["lambda_tilde"], delta, q)
        if prior.family is not None:
            stretch = 1 + prior.redshift_at(p["luminosity_distance"])
            p["lambda_1"], p["lambda_2"] = (prior.family.deformability(p[m] / stretch) for m in ("mass_1", "mass_2"))
            p["lambda_1"] *= not prior.black_hole
        return p, added

    return convert


def waveform_generator(
    instruments: bilby.gw.detector.InterferometerList, waveform: Waveform, prior: Prior, approximant: str
) -> bilby.gw.WaveformGenerator:
    """A generator for a sequence of frequencies, as the multiband likelihood needs."""
    source, arguments = source_model(approximant, waveform.guide, prior.bounds("eccentricity") != (0, 0))
    if waveform.most_tides and prior.family is None and prior.bounds("lambda_2")[1] > waveform.most_tides:
        raise TidingsError(
            f"With engine: bilby, {approximant} takes Λ up to {waveform.most_tides:g}. Narrow the prior."
        )
    if prior.family is not None and len(prior.family.branches) > 1:
        raise TidingsError(f"{prior.family.name} has twin stars, which only the compiled engine samples.")
    return bilby.gw.WaveformGenerator(
        duration=instruments.duration,
        sampling_frequency=instruments.sampling_frequency,
        start_time=instruments.start_time,
        frequency_domain_source_model=source,
        parameter_conversion=_conversion(prior),
        waveform_arguments=arguments,
    )


def polarizations(generator: bilby.gw.WaveformGenerator, parameters: dict[str, Any], f: Array) -> dict[str, Array]:
    p = generator.parameter_conversion(dict(parameters))[0]
    arguments = {name: p[name] for name in generator.source_parameter_keys}
    return generator.frequency_domain_source_model(
        f, **arguments, **(generator.waveform_arguments | {"frequencies": f})
    )


def full_grid_likelihood(
    instruments: bilby.gw.detector.InterferometerList, generator: bilby.gw.WaveformGenerator
) -> bilby.gw.GravitationalWaveTransient:
    """Bilby's plain likelihood, on every frequency of the band, with the generator's waveform."""
    in_band = instruments[0].frequency_mask

    class OnFullGrid(bilby.gw.WaveformGenerator):
        def frequency_domain_strain(self, parameters: dict[str, Any]) -> dict[str, Array]:
            whole = {mode: np.zeros(len(in_band), complex) for mode in ("plus", "cross")}
            for mode, strain in polarizations(generator, parameters, self.frequency_array[in_band]).items():
                whole[mode][in_band] = strain
            return whole

    full = OnFullGrid(instruments.duration, instruments.sampling_frequency, instruments.start_time, lambda f: None)
    priors = bilby.core.prior.PriorDict({"phase": bilby.core.prior.Uniform(0, 2 * np.pi)})
    return bilby.gw.GravitationalWaveTransient(instruments, full, phase_marginalization=True, priors=priors)


def require_dominant_mode(generator: bilby.gw.WaveformGenerator, parameters: dict[str, Any], name: str) -> None:
    """Marginalizing over phase needs h ∝ exp(2i phase), which fails with higher modes."""
    source, f = parameters | {"mass_ratio": 0.5, "theta_jn": 1.0}, np.linspace(50, 200, 16)
    try:
        one, two = (polarizations(generator, source | {"phase": phase}, f)["plus"] for phase in (0.0, 0.7))
    except RuntimeError as error:
        raise TidingsError(f"LAL cannot make {name} with tides on a sequence of frequencies ({error}).") from error
    if not np.allclose(two / one, np.exp(1.4j), atol=1e-4) and not np.allclose(two / one, np.exp(-1.4j), atol=1e-4):
        raise TidingsError(f"{name} has higher modes, so its phase cannot be marginalized. Choose one without them.")
