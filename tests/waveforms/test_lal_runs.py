"""The conventions of runs with LAL's models, and the correction from an emulator to the model."""

import numpy as np
import pytest
from conftest import SHORT, run_of
from scipy import stats

from tidings import (
    Analysis,
    Forecast,
    Sources,
    TidingsError,
    load_family,
    prepare,
    rank,
    read_event,
    read_result,
    sample,
)
from tidings.inference import explore, stock_likelihood
from tidings.waveforms import binary
from tidings.waveforms.lal import LalWaveform, strain
from tidings.waveforms.parameters import at

XAS = "IMRPhenomXAS_NRTidalv3"
RUN = SHORT | {"waveform": {"approximant": XAS}, "minimum_frequency": 60, "time_window": 0.03}
FLAT_TILDE = {"lambda_tilde": "Uniform(0, 3000)", "delta_lambda_tilde": "Uniform(-300, 500)"}
NEGATIVE_TIDES = {"lambda_1": None, "lambda_2": None, "lambda_tilde": 200, "delta_lambda_tilde": 400}
EPOCH = 1126259462


def result_of(folder, base=RUN, **changes):
    summary = sample(run_of(base, **changes), folder / "run.hdf5")
    return read_result(folder / "run.hdf5"), summary["checks"]


def test_the_default_waveform_gives_way_to_taylorf2s_settings():
    plain = {key: value for key, value in SHORT.items() if key != "waveform"}
    forecast = {"true_eos": "H4", "mass": {"low": 1, "high": 2}, "source": {"mass_1": 1.5, "mass_2": 1.3, "snr": 50}}
    for waveform, name in (({}, XAS), ({"tidal_order": 7}, "TaylorF2"), ({"quadrupoles": "auto"}, "TaylorF2")):
        assert run_of(plain, waveform=waveform).injected_approximant == name
        assert Forecast(**forecast, analysis={"waveform": waveform}).analysis.injected_approximant == name
        assert Analysis(waveform=waveform).injected_approximant == "TaylorF2"
    assert run_of(plain).waveform.approximant == Forecast(**forecast).analysis.waveform.approximant == XAS


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"priors": {"lambda_1": "Uniform(-100, 5000)"}}, "lambda_1 reaches below 0"),
        (
            {"injection": NEGATIVE_TIDES},
            "Λ from 0",
        ),
        ({"waveform": {"approximant": "IMRPhenomNSBH"}}, "Λ1 must be 0"),
        ({"waveform": {"approximant": "IMRPhenomNSBH"}, "injection": {"lambda_1": 0}}, "lambda_1: 0"),
    ],
)
def test_what_a_model_cannot_make_is_refused(changes, words):
    with pytest.raises(TidingsError, match=words):
        prepare(run_of(RUN, **changes))


def test_a_sequence_that_starts_after_the_merger_does_not_crash_lal():
    point = Sources.of((20, 2), (0, 5000), 0, 1).points
    assert not strain(XAS, np.linspace(400, 4000, 50), point).any()


def test_a_prior_on_lambda_tilde_stays_flat_within_the_physical_range():
    (likelihood, _, source), rng = prepare(run_of(RUN, priors=FLAT_TILDE)), np.random.default_rng(0)
    assert likelihood.log_likelihood_ratio(source | {"lambda_1": -20}) == -np.inf
    space = likelihood.local.space(likelihood.prior)
    for points in (likelihood.prior.draw(4000, rng)[0], space.points(space.draw_prior(4000, rng)[0].x)):
        points = points[points[:, at.mass_ratio] > 0.4]  # at less, the range can lie wholly beyond the prior
        q, tilde, delta = points[:, [at.mass_ratio, at.lambda_tilde, at.delta_lambda_tilde]].T
        (a, b), zero = binary.tilde_weights(q), 0 * q
        ends = [binary.tides_to_tilde(*tides, q)[1] for tides in ((tilde / a, zero), (zero, tilde / b))]
        low, high = np.sort(ends, axis=0).clip(-300, 500)
        assert points[:, [at.lambda_1, at.lambda_2]].min() >= 0
        assert stats.kstest(tilde / 3000, "uniform").pvalue > 0.001
        assert stats.kstest((delta - low) / (high - low), "uniform").pvalue > 0.001


def test_eccentricity_adds_to_a_model_on_both_engines(tmp_path):
    changes = {"injection": {"eccentricity": 0.04}, "sample_eccentricity": True, "effective_samples": 500}
    posterior = result_of(tmp_path, **changes)[0].posterior
    ours, priors, _ = prepare(run_of(RUN, **changes))
    instruments = stock_likelihood.as_interferometers(ours.data)
    generator = stock_likelihood.waveform_generator(instruments, ours.grid.waveform, ours.prior, XAS)
    stock = stock_likelihood.full_grid_likelihood(instruments, generator)
    for row in posterior.nlargest(5, "eccentricity").to_dict("records"):
        parameters = {name: row[name] for name in priors if name not in priors.constraint_keys}
        assert row["log_likelihood"] == pytest.approx(stock.log_likelihood_ratio(parameters), abs=0.01)


@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    return result_of(tmp_path_factory.mktemp("nested"), sampler="dynesty", live_points=1000)[0]


def assert_alike(result, posterior, ln_bayes_factor, ln_error):
    assert result.ln_bayes_factor == pytest.approx(ln_bayes_factor, abs=3 * np.hypot(result.ln_error, ln_error))
    for name in ("lambda_tilde", "mass_ratio"):
        levels, scale = [0.1, 0.5, 0.9], posterior[name].std()
        expected = posterior[name].quantile(levels).to_numpy()
        assert result.posterior[name].quantile(levels).to_numpy() == pytest.approx(expected, abs=0.25 * scale)


def test_a_poor_emulator_still_gives_the_models_posterior(nested, tmp_path, monkeypatch):
    def spoiled(self, frequencies):
        emulator = self.fit.at(frequencies, False)
        emulator.modes[:8] *= 1.8
        return emulator

    monkeypatch.setattr(LalWaveform, "departure", spoiled)
    monkeypatch.setattr(LalWaveform, "near", lambda self, points: self)
    monkeypatch.setattr(explore, "GOOD_EFFICIENCY", 0)
    result, checks = result_of(tmp_path, sampler="dynesty", live_points=1000)
    assert checks["emulator_efficiency"] < 0.7
    assert_alike(result, nested.posterior, nested.ln_bayes_factor, nested.ln_error)


@pytest.mark.parametrize("half_width", [1.5e-4, pytest.param(0, marks=pytest.mark.long)])
def test_a_narrow_prior_on_time_is_one_on_lals_time(half_width, nested, tmp_path):
    """By the Savage-Dickey ratio, from the run with a free time."""
    prior = f"Uniform({EPOCH - half_width!r}, {EPOCH + half_width!r})" if half_width else EPOCH
    base = {key: value for key, value in RUN.items() if key != "time_window"}
    result, _ = result_of(tmp_path, base, sampler="dynesty", live_points=1000, priors={"geocent_time": prior})
    reach = half_width or 0.3 * nested.posterior["geocent_time"].std()
    within = nested.posterior[np.abs(nested.posterior["geocent_time"] - EPOCH) < reach]
    expected = nested.ln_bayes_factor + np.log(len(within) / len(nested.posterior) * 0.03 / reach)
    assert np.abs(result.posterior["geocent_time"] - EPOCH).max() <= half_width + 1e-6
    if half_width:
        assert_alike(result, within, expected, nested.ln_error)
    assert result.ln_bayes_factor == pytest.approx(expected, abs=3 * np.hypot(result.ln_error, nested.ln_error))


@pytest.mark.long
@pytest.mark.parametrize("name", [XAS, "IMRPhenomNSBH"])
def test_runs_under_an_eos_agree_with_exact_evidence(name, tmp_path):
    changes = {"waveform": {"approximant": name}, "injection": {"lambda_1": 0}, "priors": {"lambda_1": 0}}
    models = [load_family(eos) for eos in ("APR4_EPP", "H4")]
    result_of(tmp_path, **changes)
    exact = rank([read_event(tmp_path / "run.hdf5")], models, models[0], "exact")[1]
    changes |= {"priors": {}, "sampler": "dynesty", "live_points": 3000, "allow_wrong_prior": True}
    one, two = (result_of(tmp_path, **changes, eos=model.name)[0] for model in models)
    print(exact, two.ln_bayes_factor - one.ln_bayes_factor, one.ln_error)
    error = np.hypot(one.ln_error, two.ln_error)
    assert two.ln_bayes_factor - one.ln_bayes_factor == pytest.approx(exact.ln_bayes_factor, abs=3 * error)
