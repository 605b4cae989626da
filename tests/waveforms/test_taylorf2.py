import lal
import lalsimulation as lalsim
import numpy as np
import pytest
from bilby.gw import conversion

from tidings.bias.setup import Sources
from tidings.waveforms import binary
from tidings.waveforms.taylorf2 import TaylorF2
from tidings.waveforms.waveform import Waveform


def lal_waveform(model, masses, spins, tides, eccentricity, approximant):
    options = lal.CreateDict()
    lalsim.SimInspiralWaveformParamsInsertTidalLambda1(options, tides[0])
    lalsim.SimInspiralWaveformParamsInsertTidalLambda2(options, tides[1])
    lalsim.SimInspiralWaveformParamsInsertEccentricityFreq(options, model.eccentricity_frequency)
    if model.tidal_order != TaylorF2().tidal_order:  # so that our default is tested against LAL's
        lalsim.SimInspiralWaveformParamsInsertPNTidalOrder(options, int(2 * model.tidal_order))
    m1, m2 = np.array(masses) * lal.MSUN_SI
    plus, _ = lalsim.SimInspiralChooseFDWaveform(
        m1, m2, 0, 0, spins[0], 0, 0, spins[1], 1e8 * lal.PC_SI, 0, 0, 0, eccentricity, 0,
        1.0, 10.0, 1500.0, 0.0, options, approximant,
    )  # fmt: skip
    return plus.data.data[10:1500]


@pytest.mark.parametrize("approximant", [lalsim.TaylorF2, lalsim.TaylorF2Ecc])
def test_waveform_matches_lal(approximant):
    rng = np.random.default_rng(1)
    f = np.arange(10.0, 1500.0)
    for _ in range(200):
        model = TaylorF2(rng.choice([5, 6, 6.5, 7]), rng.choice([10.0, 20.0]))
        masses = tuple(np.sort(rng.uniform(0.7, 3, 2))[::-1])
        spins = tuple(rng.uniform(-0.7, 0.7, 2))
        tides = tuple(rng.choice([0, 0.3, 1, 5000], 2, p=[0.1, 0.1, 0.1, 0.7]) * rng.random(2))
        eccentricity = rng.uniform(0, 0.1) * (approximant == lalsim.TaylorF2Ecc)
        amplitude, phase = Waveform(model).emit(f, Sources.of(masses, tides, eccentricity, 1, spins).points[0])
        ours = amplitude / 100 * np.exp(-1j * phase)
        ratio = ours / lal_waveform(model, masses, spins, tides, eccentricity, approximant)
        assert np.abs(np.angle(ratio)).max() < 1e-6
        assert np.abs(ratio) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("q", [0.3, 0.77, 1.0])
def test_tidal_parameters_match_bilby(q):
    masses = binary.component_masses(1.2, q)
    tilde = binary.tides_to_tilde(120.0, 900.0, q)
    assert masses == pytest.approx(conversion.chirp_mass_and_mass_ratio_to_component_masses(1.2, q))
    assert tilde[0] == pytest.approx(conversion.lambda_1_lambda_2_to_lambda_tilde(120, 900, *masses))
    assert tilde[1] == pytest.approx(conversion.lambda_1_lambda_2_to_delta_lambda_tilde(120, 900, *masses))
    assert binary.tides_from_tilde(*tilde, q) == pytest.approx((120, 900))
