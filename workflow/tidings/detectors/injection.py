"""Simulated signals, in zero or seeded Gaussian noise. Over a duration T, each bin's noise has ⟨|n|²⟩ = T S(f) / 2."""

import numpy as np

from tidings.detectors.data import POST_MERGER, Data, band_bins, segment_duration
from tidings.detectors.network import response_to
from tidings.detectors.observatory import observatory
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.settings import Injection, Run
from tidings.waveforms import binary
from tidings.waveforms.cosmology import redshift_at
from tidings.waveforms.models import waveform_named, waveform_of
from tidings.waveforms.parameters import to_points
from tidings.waveforms.taylorf2 import require_small_eccentricity
from tidings.waveforms.waveform import Waveform

_SNR_TOLERANCE = 1e-7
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


def simulate(run: Run, injection: Injection, recovery: Waveform) -> tuple[Data, dict[str, float]]:
    """The data that hold the injection, and its parameters.

    The band ends where the injected waveform does, or at the injection's ISCO if the recovery has no merger.
    """
    guide = waveform_of(run.waveform, name="TaylorF2").guide if recovery.is_emulated else recovery.guide
    waveform = waveform_named(run.injected_approximant, guide)
    ending = waveform if recovery.is_emulated else recovery
    require_small_eccentricity(waveform.guide, injection.eccentricity, run.minimum_frequency)
    epoch = injection.geocent_time if run.trigger_time is None else run.trigger_time
    if abs(injection.geocent_time - epoch) > run.time_window:
        raise TidingsError("The injection's geocent_time is further than time_window from trigger_time.")
    names, network, curves = observatory(run.detectors, epoch)
    highest = run.maximum_frequency or min(curve.frequencies[-1] for curve in curves)

    # A given SNR sets the distance, which sets the redshift, which changes source-frame masses and so the SNR.
    distance, redshift = injection.luminosity_distance or 100.0, np.nan
    for _ in range(30):
        truth = source_parameters(injection, redshift_at(distance) if run.redshift is None else run.redshift)
        truth["luminosity_distance"] = float(distance)
        point = to_points(truth, epoch)[0]
        if faults := [fault for fault, applies in waveform.faults(point[None]).items() if applies]:
            raise TidingsError(f"The injection cannot be made: {faults[0]}.")
        shortest = binary.chirp_time(truth["chirp_mass"], run.minimum_frequency) + POST_MERGER
        duration = run.duration or segment_duration(truth["chirp_mass"], run.minimum_frequency)
        if duration < shortest:
            raise TidingsError(f"The signal needs a duration of {shortest:.0f} s or more, or a higher band.")
        end = min(ending.end_frequency(point[None])[0], highest)
        if truth["redshift"] != redshift:  # else only the distance has changed
            f, redshift = band_bins(run.minimum_frequency, end, duration) / duration, truth["redshift"]
            psd, emitted = np.array([curve.at(f) for curve in curves]), waveform.exact(f, point)
            power = 4 / duration * (emitted[0] ** 2 / psd).sum(1)
        snr = np.sqrt(np.abs(response_to(network, point)[0]) ** 2 @ power)
        if injection.snr is None or abs(snr / injection.snr - 1) < _SNR_TOLERANCE:
            break
        distance *= snr / injection.snr

    silence = Data(names, network, f, np.zeros(psd.shape), psd, duration, epoch + POST_MERGER - duration, epoch)
    data = silence.template(emitted, point, injection.phase)
    if injection.noise_seed is not None:
        for k, rng in enumerate(np.random.default_rng(injection.noise_seed).spawn(len(names))):
            data.strain[k] += rng.standard_normal(2 * len(f)).view(complex) * np.sqrt(duration * psd[k] / 4)
    return data, truth | {"network_optimal_snr": float(snr)}
