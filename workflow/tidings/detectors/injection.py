"""Simulated signals, in zero or seeded Gaussian noise."""

import numpy as np

from tidings.detectors.data import POST_MERGER, Data, band_bins, segment_duration
from tidings.detectors.network import project
from tidings.detectors.observatory import observatory
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.settings import Injection, Run
from tidings.waveforms import binary, taylorf2
from tidings.waveforms.cosmology import redshift_at
from tidings.waveforms.taylorf2 import TaylorF2

_COPIED = ("chi_1", "chi_2", "eccentricity", "ra", "dec", "theta_jn", "psi", "phase", "geocent_time")


def source_parameters(injection: Injection, redshift: float) -> dict[str, float]:
    """The injection in Bilby's names, with detector-frame masses and both forms of the tides."""
    mass_1, mass_2 = np.array(injection.masses) * (1 + redshift if injection.mass_1 is None else 1)
    q = mass_2 / mass_1
    if injection.eos:
        family, source_masses = load_family(injection.eos), np.array([mass_1, mass_2]) / (1 + redshift)
        family.require_tides(source_masses, "The injection")
        tides = tuple(family.deformability(source_masses))
    elif injection.lambda_1 is None:
        tides = binary.tides_from_tilde(injection.lambda_tilde, injection.delta_lambda_tilde, q)
    else:
        tides = (injection.lambda_1, injection.lambda_2)
    lambda_tilde, delta_lambda_tilde = binary.tides_to_tilde(tides[0], tides[1], q)
    parameters = {
        "mass_1": mass_1,
        "mass_2": mass_2,
        "chirp_mass": binary.chirp_mass(mass_1, mass_2),
        "mass_ratio": q,
        "symmetric_mass_ratio": binary.symmetric_mass_ratio(q),
        "lambda_1": tides[0],
        "lambda_2": tides[1],
        "lambda_tilde": lambda_tilde,
        "delta_lambda_tilde": delta_lambda_tilde,
        "redshift": redshift,
    }
    return {name: float(value) for name, value in parameters.items()} | injection.model_dump(include=set(_COPIED))


def simulate(run: Run, injection: Injection, model: TaylorF2) -> tuple[Data, dict[str, float]]:
    """The data that hold the injection, and its parameters. The signal and the band end at its ISCO."""
    taylorf2.require_small_eccentricity(model, injection.eccentricity, run.minimum_frequency)
    epoch = injection.geocent_time if run.trigger_time is None else run.trigger_time
    time = injection.geocent_time - epoch
    if abs(time) > run.time_window:
        raise TidingsError("The injection's geocent_time is further than time_window from trigger_time.")
    names, network, curves = observatory(run.detectors, epoch)
    response, delays = project(
        network, injection.ra, np.sin(injection.dec), np.cos(injection.theta_jn), injection.psi, time
    )

    # A given SNR sets the distance, which sets the redshift, which changes source-frame masses and so the SNR.
    distance = injection.luminosity_distance or 100.0
    for _ in range(30):
        truth = source_parameters(injection, redshift_at(distance) if run.redshift is None else run.redshift)
        shortest = binary.chirp_time(truth["chirp_mass"], run.minimum_frequency) + POST_MERGER
        duration = run.duration or segment_duration(truth["chirp_mass"], run.minimum_frequency)
        if duration < shortest:
            raise TidingsError(f"The signal needs a duration of {shortest:.0f} s or more, or a higher band.")
        isco = binary.isco_frequency(truth["mass_1"] + truth["mass_2"])
        end = min(isco, run.maximum_frequency or min(curve.frequencies[-1] for curve in curves))
        frequencies = band_bins(run.minimum_frequency, end, duration) / duration
        psd = np.array([curve.at(frequencies) for curve in curves])
        envelope = taylorf2.amplitude(truth["chirp_mass"], distance) * frequencies ** (-7 / 6)
        snr = np.sqrt(4 / duration * np.abs(response) ** 2 @ (envelope**2 / psd).sum(1))
        if injection.snr is None or abs(snr / injection.snr - 1) < 1e-7:
            break
        distance *= snr / injection.snr

    pairs = [(truth[f"{name}_1"], truth[f"{name}_2"]) for name in ("mass", "chi", "lambda")]
    coefficients = taylorf2.coefficients(model, pairs[0], pairs[1], pairs[2], injection.eccentricity)
    start_time = epoch + POST_MERGER - duration
    amplitudes = response * taylorf2.amplitude(truth["chirp_mass"], distance) * np.exp(2j * injection.phase)
    strain = taylorf2.strain(frequencies, coefficients, amplitudes, delays + time + (epoch - start_time))
    if injection.noise_seed is not None:
        for k, rng in enumerate(np.random.default_rng(injection.noise_seed).spawn(len(names))):
            strain[k] += rng.standard_normal(2 * len(frequencies)).view(complex) * np.sqrt(duration * psd[k] / 4)
    data = Data(names, network, frequencies, strain, psd, duration, start_time, epoch)
    return data, truth | {"luminosity_distance": float(distance), "network_optimal_snr": float(snr)}
