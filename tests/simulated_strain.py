"""Time series of Gaussian noise with a signal in them, made with Bilby and LAL alone."""

import bilby
import numpy as np
from gwpy.timeseries import TimeSeries


def strain(name, start, duration, rate, source, seed, lowest=15.0):
    """The series, and its noise curve as two columns."""
    instrument = bilby.gw.detector.get_empty_interferometer(name)
    curve, f = instrument.power_spectral_density, np.fft.rfftfreq(int(duration * rate), 1 / rate)
    psd = np.interp(f, curve.frequency_array, curve.psd_array) * (f > 10)
    noise = np.random.default_rng(seed).standard_normal(2 * len(f)).view(complex) * np.sqrt(duration * psd / 4)
    instrument.minimum_frequency, instrument.maximum_frequency = lowest, rate / 2
    instrument.set_strain_data_from_frequency_domain_strain(noise, rate, duration, start)
    generator = bilby.gw.WaveformGenerator(
        duration, rate, start, bilby.gw.source.lal_binary_neutron_star,
        parameter_conversion=bilby.gw.conversion.convert_to_lal_binary_neutron_star_parameters,
        waveform_arguments={"waveform_approximant": "TaylorF2", "minimum_frequency": lowest, "pn_tidal_order": 12},
    )  # fmt: skip
    signal = instrument.get_detector_response(generator.frequency_domain_strain(source), source)
    series = TimeSeries(np.fft.irfft(noise + signal) * rate, t0=start, sample_rate=rate, name=f"{name}:SIM-STRAIN")
    series.channel = series.name
    return series, np.column_stack([curve.frequency_array, curve.psd_array])
