"""A setting is honoured or refused."""

import bilby
import numpy as np
import pytest
from conftest import SHORT, merge, run_of, tidings

from tidings.bias.settings import Analysis
from tidings.config import Inference, load_config
from tidings.errors import TidingsError
from tidings.forecast.settings import Forecast
from tidings.inference.run import prepare
from tidings.settings import Run
from tidings.settings_files import validate
from tidings.studies.forecasts import fast_evidence

NRTIDAL = {"approximant": "IMRPhenomD_NRTidalv2", "tidal_order": 7}
PRECESSING = {"approximant": "IMRPhenomPv2_NRTidalv2"}
STRAIN = {"detectors": {"H1": {"strain": "H1.gwf"}}, "trigger_time": 1e9, "chirp_mass": 1.2, "prior": "broad"}
FORECAST = {"true_eos": "H4", "mass": {"low": 1, "high": 2}, "source": {"mass_1": 1.5, "mass_2": 1.3, "snr": 50}}
SOURCE = ["--mass-1", 2, "--mass-2", 1, "--eos", "SLY", "--snr", 34, "--eccentricity", 0.01]


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        (Run, merge(SHORT, {"injection": PRECESSING}), "injections are made with one of"),
        (Run, STRAIN | {"engine": "bilby", "waveform": NRTIDAL | {"tidal_order": 5}}, "tidal_order has no effect"),
        (Run, SHORT | {"live_points": 100}, "live_points has no effect"),
        (Run, SHORT | {"sampler": "dynesty", "temperatures": 4}, "has no effect with sampler: dynesty"),
        (Run, SHORT | {"temperatures": 1, "maximum_temperature": 9}, "maximum_temperature has no effect"),
        (Run, SHORT | {"priors": {"psi": 0.3}}, "both fix and priors"),
        (Run, SHORT | {"eos": "SLY", "priors": {"lambda_1": 3}}, "eos sets the tides"),
        (Run, SHORT | {"detectors": ["H1", "h1"]}, "given twice"),
        (Analysis, {"waveform": {"approximant": "Nonsense"}}, "Nonsense"),
        (Analysis, {"detectors": STRAIN["detectors"]}, "strain has no effect"),
        (Forecast, FORECAST | {"analysis": {"waveform": PRECESSING}}, "forecasts are made with one of"),
        (Forecast, FORECAST | {"analysis": {"waveform": {"quadrupoles": "love"}}}, "black hole's"),
        (Forecast, FORECAST | {"analysis": {"lambda_max": 900}}, "lambda_max has no effect"),
        (Inference, {"family": "spectral", "units": "cgs"}, "units has no effect"),
    ],
)
def test_settings_that_would_have_no_effect(model, settings, words):
    with pytest.raises(TidingsError, match=words):
        validate(model, settings, "settings")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (STRAIN | {"engine": "bilby", "waveform": PRECESSING}, "only a compiled waveform's likelihood"),
        (SHORT | {"sample_eccentricity": True, "priors": {"eccentricity": 0}}, "needs a range"),
        (SHORT | {"time_window": 0.5, "fix": [*SHORT["fix"], "geocent_time"]}, "time_window has no effect"),
        (SHORT | {"priors": {"lamda_1": None}}, "no 'lamda_1' to remove"),
    ],
)
def test_runs_that_would_ignore_a_setting(settings, words):
    with pytest.raises(TidingsError, match=words):
        prepare(run_of(settings))


def test_a_prior_given_twice_and_an_unknown_option_of_a_plugin(tmp_path):
    (tmp_path / "twice.prior").write_text("chi_1 = 0\nchi_1 = 0.1\n")
    with pytest.raises(TidingsError, match="chi_1 twice"):
        prepare(run_of(SHORT, prior=str(tmp_path / "twice.prior")))
    with pytest.raises(TidingsError, match="no option 'walks'"):
        bilby.run_sampler(*prepare(run_of(SHORT))[:2], outdir=str(tmp_path), sampler="tidings_mcmc", walks=5)


def test_a_run_does_not_inherit_the_settings_of_another_sampler_or_waveform():
    changes = {"snr-34": {"sampler": "mcmc"}, "GW190425-broad": {"sampler": "dynesty"}}
    runs = load_config(
        {"runs": changes | {"GW170817-broad": {"engine": "bilby", "waveform": {"approximant": "X"}}}}
    ).runs
    assert (runs["snr-34"].live_points, runs["snr-17"].live_points) == (500, 1000)
    assert (runs["GW170817-broad"].waveform.tidal_order, runs["GW170817-narrow"].waveform.tidal_order) == (7, 6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["eos", "SLY", "--units", "cgs"], "takes no units"),
        (["evidence", "--pulsar", "J0740", "--redshift", 0.01], "--redshift has no effect"),
        (["evidence", "event.csv", "--tidal-prior", "flat-tilde", "--redshift", 0.01], "no redshift applies"),
        (["evidence", "event.csv", "--tidal-prior", "flat-tilde", "--label", "low"], "Leave out --label"),
        (["bias", *SOURCE, "--method", "mcmc", "--delta-lambda-width", 9], "prior of the Fisher matrix"),
    ],
)
def test_options_that_would_have_no_effect(arguments, words, tmp_path):
    values = np.random.default_rng(0).normal([1.5, 1.2, 400], [0.05, 0.05, 90], (300, 3))
    np.savetxt(tmp_path / "event.csv", values, header="m1_source m2_source lambda_tilde")
    assert words in tidings(*arguments, fails=True, cwd=tmp_path)


def test_a_table_named_like_the_true_model_is_not_left_out(tmp_path):
    (tmp_path / "H4.dat").touch()
    with pytest.raises(TidingsError, match="'H4' names two models"):
        fast_evidence(validate(Forecast, FORECAST | {"eos": ["H4.dat", "SLY"]}, "forecast", tmp_path))


def test_a_forecast_that_names_a_waveform_inherits_no_tidal_order():
    mine = {"like": "O4", "analysis": {"waveform": {"approximant": "IMRPhenomD_NRTidalv2"}}}
    study = load_config({"eccentric_eos": {"forecasts": {"mine": mine, "NRTidalv3-source": None}}}).eccentric_eos
    assert (study.forecasts["mine"].analysis.spin_width, study.waveform_source) == (0.02, None)
    with pytest.raises(TidingsError, match="no forecast 'sorce'"):
        load_config({"eccentric_eos": {"waveform_source": "sorce"}})
