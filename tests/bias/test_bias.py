import bilby
import lal
import lalsimulation as lalsim
import numpy as np
import pandas as pd
import pytest
from conftest import tidings

from tidings.bias.band import Band
from tidings.bias.fisher import fisher
from tidings.bias.methods import REPORTED, as_run, predict_bias, sample_bias
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.studies.eccentricity_runs import best_point
from tidings.waveforms import binary

PAPER = Analysis.model_validate({"waveform": {"tidal_order": 6, "eccentricity_frequency": 20}})
SOURCE = ["--mass-1", 2, "--mass-2", 1, "--eos", "apr4_epp", "--snr", 34]
BIASES = [f"bias_{name}" for name in REPORTED]


@pytest.mark.parametrize(
    ("frequency", "expected"), [(20, [4.307e-4, 5.168e-3, 224.5]), (10, [9.84e-5, 1.181e-3, 51.3])]
)
def test_fcv_matches_an_independent_calculation(frequency, expected):
    answer = tidings("bias", *SOURCE, "--eccentricity", 0.016, "--eccentricity-frequency", frequency, "--method", "fcv")
    assert list(answer["bias"].values()) == pytest.approx(expected, rel=0.01)
    assert list(answer["sigma"].values()) == pytest.approx([3.105e-5 * 1.21673, 0.886e-3, 87.0], rel=0.06)  # Table 1


@pytest.mark.parametrize(
    ("masses", "spins", "width", "detector"),
    [((2, 1), (0, 0), 0, "H1"), ((1.5, 1.3), (0.2, -0.1), 0.3, "H1"), ((1.8, 1.2), (0.05, 0.02), 0.05, "CE")],
)
def test_fisher_errors_match_differences_of_lal_waveforms(masses, spins, width, detector):
    source = Sources.of(masses, (150, 900), 0, 30, spins)
    analysis = Analysis.model_validate({"detectors": [detector], "spin_width": width})
    f = np.geomspace(20, binary.isco_frequency(sum(masses)), 40_000)
    nodes = lal.CreateREAL8Vector(len(f))
    nodes.data = f

    def waveform(p):
        m1, m2 = bilby.gw.conversion.chirp_mass_and_mass_ratio_to_component_masses(
            p[0], bilby.gw.conversion.symmetric_mass_ratio_to_mass_ratio(p[1])
        )
        tides, options = (
            bilby.gw.conversion.lambda_tilde_delta_lambda_tilde_to_lambda_1_lambda_2(p[2], p[3], m1, m2),
            lal.CreateDict(),
        )
        lalsim.SimInspiralWaveformParamsInsertTidalLambda1(options, tides[0])
        lalsim.SimInspiralWaveformParamsInsertTidalLambda2(options, tides[1])
        lalsim.SimInspiralWaveformParamsInsertPNTidalOrder(options, 12)
        arguments = (
            0,
            m1 * lal.MSUN_SI,
            m2 * lal.MSUN_SI,
            0,
            0,
            p[4],
            0,
            0,
            p[5],
            0,
            1e24,
            0,
            options,
            lalsim.TaylorF2,
            nodes,
        )
        return lalsim.SimInspiralChooseFDWaveformSequence(*arguments)[0].data.data

    names = ("chirp_mass", "symmetric_mass_ratio", "lambda_tilde", "delta_lambda_tilde", "chi_1", "chi_2")
    centre, steps = np.array([source.truth[name][0] for name in names]), np.diag([1e-7, 1e-6, 1, 1, 1e-5, 1e-5])
    h = waveform(centre)
    slopes = [
        (waveform(centre + step) - waveform(centre - step)) / (2 * step.sum()) for step in steps[: 6 if width else 4]
    ]
    slopes = np.array([*slopes, 2j * np.pi * f * h, 1j * h])
    weights = np.gradient(f) / bilby.gw.detector.get_empty_interferometer(
        detector
    ).power_spectral_density.get_power_spectral_density_array(f)
    matrix = (slopes * weights @ slopes.conj().T).real * 30**2 / (np.abs(h) ** 2 @ weights)
    matrix += np.diag([0, 0, 0, 500.0**-2, *[(width or 1) ** -2] * (2 if width else 0), 0, 0])
    assert fisher(analysis, Band(analysis), source).sigma[0] == pytest.approx(
        np.sqrt(np.diag(np.linalg.inv(matrix))), rel=0.01
    )


def test_equal_masses_continue_the_curve():
    table = predict_bias(PAPER, Sources.of((1.4, [1.4, 1.399, 1.35]), (250, [250, 251, 310]), 0.01, 34), "fcv").drop(
        columns="flag"
    )
    assert table.iloc[0].to_numpy() == pytest.approx(table.iloc[1].to_numpy(), rel=0.003)
    assert table.iloc[0].to_numpy() == pytest.approx(table.iloc[2].to_numpy(), rel=0.06)


def test_bad_sources_are_flagged_and_stop_nothing():
    sources = Sources.of(([2, np.nan, 2, 2, 2], 1), (15, 1744), [0.01, 0.01, 0.9, 0.01, 0.01], [34, 34, 34, 1e-200, 34])
    for method in ("fcv", "nonlinear"):
        table = predict_bias(PAPER, sources, method)
        assert [bool(flag) for flag in table["flag"]] == [False, True, True, True, False]
        assert table.loc[0, BIASES].tolist() == pytest.approx(table.loc[4, BIASES].tolist(), rel=1e-8)


@pytest.mark.parametrize("eccentricity", [0.008, 0.028, 0.035, 0.043])
def test_nonlinear_bias_is_the_sampled_peak(eccentricity, tmp_path):
    source = Sources.of((2, 1), (14.7, 1744), eccentricity, 114)
    sample_bias(as_run(PAPER, source, "mcmc"), tmp_path / "run.hdf5")
    best, ours = best_point(tmp_path / "run.hdf5"), predict_bias(PAPER, source, "nonlinear").iloc[0]
    for name in REPORTED:
        assert ours[f"bias_{name}"] == pytest.approx(
            best[name] - source.truth[name][0], abs=0.5 * ours[f"sigma_{name}"]
        )


def test_nonlinear_bias_keeps_to_the_bounds():
    rng = np.random.default_rng(0)
    sources = Sources.of(rng.uniform(1, 2, (2, 300)), rng.uniform(0, 1500, (2, 300)), rng.uniform(0, 0.025, 300), 34)
    table = predict_bias(PAPER, sources, "nonlinear")
    assert (sources.truth["symmetric_mass_ratio"] + table["bias_symmetric_mass_ratio"] <= 0.25 + 1e-12).all()
    assert (sources.truth["lambda_tilde"] + table["bias_lambda_tilde"] >= -1e-9).all()


def test_the_nonlinear_peak_has_the_samplers_bounds_on_the_masses():
    """Without them, this source's best template has 9.2 and 0.52 M☉."""
    analysis, source = (
        PAPER.model_copy(update={"spin_width": 0.05}),
        Sources.of((1.96, 1.71), (18, 61), 0.043, 63, (-0.04, 0.05)),
    )
    found = predict_bias(analysis, source).iloc[0]
    chirp_mass, eta = (source.truth[name][0] + found[f"bias_{name}"] for name in REPORTED[:2])
    assert binary.component_masses(chirp_mass, binary.mass_ratio(eta))[0] < 2.51
    assert found["match"] > 0.9


def test_a_circular_source_with_very_large_tides_has_no_bias():
    source = Sources.of((1.0, 0.9), (5500, 9800), 0.0, 34)
    found = predict_bias(PAPER, source).iloc[0]
    assert abs(found["bias_lambda_tilde"]) < 0.2 * found["sigma_lambda_tilde"]
    assert np.isnan(predict_bias(PAPER.model_copy(update={"lambda_max": 5000}), source)["bias_lambda_tilde"][0])


def test_population_from_a_table(tmp_path):
    (tmp_path / "sources.csv").write_text("Name;M1;M2;e0\nfirst;1;2;0,016\n=second;1,4;1,39;0,02\n")
    arguments = [
        "--population",
        tmp_path / "sources.csv",
        "--eos",
        "APR4_EPP",
        "--snr",
        34,
        "--out",
        tmp_path / "out.csv",
    ]
    rows = tidings("bias", *arguments)
    assert rows[0]["bias"] == pytest.approx(tidings("bias", *SOURCE, "--eccentricity", 0.016)["bias"])
    assert "nonlinear" in tidings("bias", *arguments, "--method", "fcv")[1]["flag"]
    assert rows[1]["flag"] == ""
    assert pd.read_csv(tmp_path / "out.csv")["Name"].tolist() == ["first", "'=second"]


def test_spins_need_their_prior():
    assert "--spin-width" in tidings("bias", *SOURCE, "--eccentricity", 0.01, "--chi-1", 0.1, fails=True)
