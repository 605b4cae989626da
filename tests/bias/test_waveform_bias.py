"""Biases with LAL's waveforms, against plain sums over a dense grid of LAL's own."""

import bilby
import lal
import lalsimulation as lalsim
import numpy as np
import pytest
from conftest import tidings
from scipy.optimize import least_squares

from tidings import Analysis, Sources, predict_bias
from tidings.waveforms import binary
from tidings.waveforms.taylorf2 import TaylorF2
from tidings.waveforms.waveform import Waveform

XAS, D, NSBH = "IMRPhenomXAS_NRTidalv3", "IMRPhenomD_NRTidalv2", "IMRPhenomNSBH"
NAMES = ("chirp_mass", "symmetric_mass_ratio", "lambda_tilde")
STEPS = np.array([1e-8, 1e-7, 1e-2])
F = np.geomspace(20, 4400, 6000)
NOISE = bilby.gw.detector.PowerSpectralDensity(asd_file="aLIGO_O4_high_asd.txt").get_power_spectral_density_array(F)


def whitened(name, chirp_mass, eta, lambda_tilde, share, end):
    """At unit SNR. `share` is Λ1's of Λ̃."""
    q = binary.mass_ratio(eta)
    masses, (a, b) = np.array(binary.component_masses(chirp_mass, q)), binary.tilde_weights(q)
    tides, sequence = lal.CreateDict(), lal.CreateREAL8Vector(len(F) + 1)
    sequence.data = np.append(F, 0.2 / (masses.sum() * lal.MTSUN_SI))
    lalsim.SimInspiralWaveformParamsInsertTidalLambda1(tides, share * lambda_tilde / a)
    lalsim.SimInspiralWaveformParamsInsertTidalLambda2(tides, (1 - share) * lambda_tilde / b)
    h = lalsim.SimInspiralChooseFDWaveformSequence(
        0, *masses * lal.MSUN_SI, 0, 0, 0, 0, 0, 0, 20, 1e6 * lal.PC_SI, 0, tides, getattr(lalsim, name), sequence
    )[0].data.data[:-1] * np.sqrt(F / NOISE * (end > F))
    return h / np.linalg.norm(h)


def start_of(source):
    point = [source.truth[name][0] for name in NAMES]
    return np.array([*point, binary.tilde_weights(source.mass_2 / source.mass_1)[0][0] * source.lambda_1[0] / point[2]])


@pytest.mark.parametrize(("name", "masses", "tides"), [(XAS, (1.6, 1.2), (150, 900)), (NSBH, (4.0, 1.3), (0, 1200))])
def test_fisher_errors_are_those_of_lals_waveform(name, masses, tides):
    source = Sources.of(masses, tides, 0, 50)
    start = start_of(source)

    def h(point):  # at the source's δΛ̃, or with no tides for a black hole
        q = binary.mass_ratio(point[1])
        lambda_1 = binary.tides_from_tilde(point[2], source.truth["delta_lambda_tilde"][0], q)[0] * (name != NSBH)
        return whitened(name, *point, binary.tilde_weights(q)[0] * lambda_1 / point[2], np.inf)

    slopes = [(h(start[:3] + step) - h(start[:3] - step)) / (2 * step.sum()) for step in np.diag(STEPS)]
    slopes = np.array([*slopes, 1j * h(start[:3]), 1j * F * h(start[:3])])
    scale = np.linalg.norm(slopes, axis=1)
    expected = np.sqrt(np.diag(np.linalg.inv((slopes.conj() @ slopes.T).real / np.outer(scale, scale)))) / scale / 50
    found = predict_bias(Analysis(waveform={"approximant": name}, delta_lambda_tilde_width=0), source, "fcv")
    assert found.filter(like="sigma").to_numpy()[0] == pytest.approx(expected[:3], rel=0.002)
    assert found.filter(like="bias").to_numpy() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("injected", "name", "masses", "tides", "eccentricity"),
    [
        (XAS, XAS, (1.6, 1.2), (150, 900), 0.01),
        (XAS, D, (1.6, 1.2), (150, 900), 0),
        (D, XAS, (2.0, 1.0), (15, 1744), 0.005),
        (XAS, "TaylorF2", (1.6, 1.2), (150, 900), 0),
        (NSBH, NSBH, (4.0, 1.3), (0, 1200), 0.01),
    ],
)
def test_the_nonlinear_bias_is_the_peak_of_lals_overlap(injected, name, masses, tides, eccentricity):
    source = Sources.of(masses, tides, eccentricity, 100)
    start, guide = start_of(source), Waveform(TaylorF2())
    end = binary.isco_frequency(sum(masses)) if name == "TaylorF2" else np.inf
    eccentric = guide.emit(F, source.points[0])[1] - guide.emit(F, source.circular_points[0])[1]
    signal = whitened(injected, *start, end) * np.exp(-1j * eccentric)
    analysis = Analysis(waveform={"approximant": name}, injection_approximant=injected)
    found, linear = (predict_bias(analysis, source, method).iloc[0] for method in ("nonlinear", "fcv"))
    bias, sigma = (found[[f"{kind}_{name}" for name in NAMES]].to_numpy(float) for kind in ("bias", "sigma"))

    def misfit(y):
        h = whitened(name, *(start[:3] + y[:3] * sigma), y[3] * (name != NSBH), end)
        ratio, weights = np.unwrap(np.angle(signal * h.conj())), np.abs(signal * h)
        h = h * np.exp(1j * np.polyval(np.polyfit(F, ratio, 1, w=np.sqrt(weights)), F) + 1j * y[4] * F / 1e4)
        return 100 * (signal - h * np.exp(1j * np.angle(np.vdot(h, signal)))).view(float)

    bounds = (
        [-np.inf, -np.inf, -start[2] / sigma[2], 0, -np.inf],
        [np.inf, (0.25 - start[1]) / sigma[1], np.inf, 1, np.inf],
    )
    fits = [
        least_squares(misfit, [*bias / sigma, share, 0], bounds=bounds, diff_step=1e-5, ftol=1e-7)
        for share in (0.05, 0.5, 0.95)
    ]
    best = min(fits, key=lambda fit: fit.cost)
    assert linear.filter(like="bias").to_numpy() / sigma == pytest.approx(best.x[:3], abs=0.2)
    assert bias / sigma == pytest.approx(best.x[:3], abs=0.1)
    assert found["match"] == pytest.approx(1 - best.cost / 100**2, abs=1e-5)


def test_the_command_gives_the_bias_of_a_waveform():
    source = ["--mass-1", 1.5, "--mass-2", 1.3, "--eos", "SLY", "--snr", 141, "--eccentricity", 0, "--method", "fcv"]
    assert (
        tidings("bias", *source, "--injection-approximant", XAS.lower(), "--tidal-order", 7)["bias"]["lambda_tilde"]
        < -40
    )
    assert "no effect" in tidings("bias", *source, "--approximant", XAS, "--tidal-order", 6, fails=True)
    assert "Λ1 must be 0" in tidings("bias", *source, "--approximant", NSBH, fails=True)
