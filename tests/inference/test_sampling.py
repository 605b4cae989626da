import itertools
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import bilby
import numpy as np
import pytest
import yaml
from conftest import FIDUCIAL, SHORT, merge, run_of, tidings
from mock_runs import mock_run
from scipy.special import logsumexp
from scipy.stats import multivariate_t

from tidings.config import load_config
from tidings.errors import CheckError, TidingsError
from tidings.forecast.check import _run_of
from tidings.forecast.population import detected_sources
from tidings.inference import explore
from tidings.inference.result import read_result
from tidings.inference.run import prepare, sample
from tidings.samplers import checkpoints as chunks
from tidings.samplers.mcmc import TemperedMCMC
from tidings.samplers.nested import NestedSampling
from tidings.samplers.walk import Walk
from tidings.studies.forecasts import fast_evidence
from tidings.waveforms import parameters

COMPARED = ["chirp_mass", "symmetric_mass_ratio", "lambda_tilde", "geocent_time"]
WRONG = {"allow_wrong_prior": True}
GAUSSIAN_MASSES = {"mass_1": "Gaussian(mu=1.9, sigma=0.05)", "mass_2": "Gaussian(mu=1.1, sigma=0.05)"}


def sampled(tmp_path, base=SHORT, **changes):
    sample(run_of(base, **changes), tmp_path / "run.hdf5")
    return read_result(tmp_path / "run.hdf5")


def assert_same_posterior(one, two, names=COMPARED):
    assert ((one[names].median() - two[names].median()).abs() < 0.2 * two[names].std()).all()
    assert (one[names].std() / two[names].std()).to_numpy() == pytest.approx(1, abs=0.1)


def test_both_samplers_give_stock_bilbys_posterior(fiducial, tmp_path):
    nested = read_result(fiducial)
    assert_same_posterior(sampled(tmp_path, FIDUCIAL, sampler="mcmc").posterior, nested.posterior)
    # From a full run of the stock engine (tests/benchmarks/sampling.py).
    assert nested.posterior[COMPARED[:3]].std().to_numpy() == pytest.approx([3.91e-5, 8.96e-4, 84.3], rel=0.1)
    assert nested.ln_bayes_factor == pytest.approx(552.33, abs=2 * np.hypot(0.24, nested.ln_error))


@pytest.mark.parametrize(
    ("priors", "is_rugged"),
    [
        ({"mass_ratio": "Constraint(minimum=0.3, maximum=0.52)"}, False),
        (GAUSSIAN_MASSES, False),
        (GAUSSIAN_MASSES, True),
        ({"mass_1": 2.0}, False),
    ],
    ids=["constraint", "joint masses", "sampled as rugged", "one mass fixed"],
)
def test_evidence_and_posterior_match_plain_importance_sampling(priors, is_rugged, tmp_path, monkeypatch):
    """In physical parameters under Bilby's own prior, so with none of the window, the coordinates or the tables."""
    monkeypatch.setattr("tidings.samplers.peak.excess_chi_squared", lambda *_: (is_rugged, 0))
    result, (likelihood, bilby_priors, truth) = (
        sampled(tmp_path, sampler="dynesty", priors=priors),
        prepare(run_of(SHORT, priors=priors)),
    )
    names, posterior = bilby_priors.non_fixed_keys, result.posterior
    names.remove("phase")
    columns = posterior[names] - posterior[names].mean()
    proposal = multivariate_t(shape=1.5 * columns.corr(), df=4, seed=0)
    z = proposal.rvs(400_000)
    drawn = dict(zip(names, (z * columns.std().to_numpy() + posterior[names].mean().to_numpy()).T, strict=True))
    ln_prior = sum(bilby_priors[name].ln_prob(drawn[name]) for name in names)
    drawn = {name: entry.peak for name, entry in bilby_priors.items() if hasattr(entry, "peak")} | drawn
    ratio = bilby_priors["mass_ratio"]
    bilby.core.utils.random.seed(0)
    allowed = ratio.prob(bilby_priors["mass_2"].sample(10**6) / bilby_priors["mass_1"].sample(10**6)).mean()
    ln_weights = ln_prior - np.log(allowed) - proposal.logpdf(z) + np.log(columns.std()).sum()
    inside = np.isfinite(ln_weights) & (ratio.prob(drawn["mass_2"] / drawn["mass_1"]) > 0)
    points = parameters.to_points(drawn, truth["geocent_time"])[inside]
    ln_weights = ln_weights[inside] + likelihood.local.fine.ln_likelihood(points)
    assert result.ln_bayes_factor == pytest.approx(logsumexp(ln_weights) - np.log(len(z)), abs=3 * result.ln_error)
    mean = np.average(points[:, parameters.at.lambda_tilde], weights=np.exp(ln_weights - ln_weights.max()))
    assert posterior["lambda_tilde"].mean() == pytest.approx(mean, abs=0.15 * posterior["lambda_tilde"].std())


def test_samplers_weigh_two_peaks_alike(tmp_path):
    changes = {
        "injection": {"snr": 114, "eccentricity": 0.0251},
        "waveform": {"eccentricity_frequency": 20},
        "prior": "eccentricity",
    }
    shares = [
        np.mean(sampled(tmp_path, FIDUCIAL, sampler=s, **changes).posterior["lambda_tilde"] > 1040)
        for s in ("mcmc", "dynesty")
    ]
    assert 0.25 < shares[0] < 0.75
    assert shares[0] == pytest.approx(shares[1], abs=0.15)


def test_samplers_keep_a_peak_in_the_tail_of_the_prior(tmp_path):
    """Spins of 0.08, at four widths of their prior, let a circular template follow more of this signal."""
    forecast = load_config({}).eccentric_eos.forecasts["ET"]
    evidence = fast_evidence(forecast)
    sources, redshifts = detected_sources(forecast, evidence.band, evidence.families[0], 100, np.random.default_rng(12))
    settings = _run_of(evidence, sources[32:33], float(redshifts[32]), 1032).model_dump()
    nested = {"sampler": "dynesty", "effective_samples": 5000}
    shares = [np.mean(sampled(tmp_path, settings, **one).posterior["chi_eff"] > 0.075) for one in ({}, nested)]
    assert 0.25 < shares[0] < 0.75
    assert shares[0] == pytest.approx(shares[1], abs=0.15)


def test_time_zero_and_a_real_gps_time_give_one_posterior(tmp_path):
    at_zero, later = (sampled(tmp_path, injection={"geocent_time": time}).posterior for time in (0, 1187008882.43))
    assert_same_posterior(at_zero, later, COMPARED[:3])


def test_odd_band_edge_and_duration(tmp_path):
    result = sampled(tmp_path, FIDUCIAL, maximum_frequency=972.8, duration=190, sampler="mcmc")
    assert result.record["conventions"]["band"] == pytest.approx([20, 972.8], abs=0.006)
    assert result.posterior["log_likelihood"].max() == pytest.approx(34**2 / 2 - np.log(2 * np.pi * 34**2) / 2, abs=0.3)


def test_a_rough_chirp_mass_and_a_far_distance_bound_suffice(tmp_path):
    far = {"luminosity_distance": "PowerLaw(alpha=2, minimum=1, maximum=5000)"}
    result = sampled(
        tmp_path, chirp_mass=1.245, injection={"snr": 13}, fix=["theta_jn", "psi", "ra", "dec"], priors=far
    )
    for name in ("chirp_mass", "luminosity_distance"):
        assert abs(result.posterior[name].median() - result.truth[name]) < 2 * result.posterior[name].std()


def test_plugins_work_through_bilbys_own_entry_point(tmp_path):
    likelihood, priors, truth = prepare(run_of(SHORT))
    result = bilby.run_sampler(
        likelihood, priors, outdir=str(tmp_path), sampler="tidings_dynesty", nlive=200, save=False
    )
    assert result.posterior["chirp_mass"].median() == pytest.approx(truth["chirp_mass"], abs=1e-3)
    assert 500 < result.log_bayes_factor < 34**2 / 2


def test_a_coarse_rule_and_a_tight_window_are_mended():
    likelihood = prepare(run_of(SHORT))[0]
    local = likelihood.local
    poor = replace(local, coarse=local.coarse.rebin(1, local.peak), window=0.08)
    mended = explore.explore(likelihood.grid, poor, likelihood.prior, TemperedMCMC, 0)
    good = explore.explore(likelihood.grid, local, likelihood.prior, TemperedMCMC, 0)
    assert mended.checks["attempts"] > 1
    assert mended.points.std(0)[:2] == pytest.approx(good.points.std(0)[:2], rel=0.1)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"injection": {"snr": 4}}, CheckError, "no signal"),
        ({"chirp_mass": 1.3}, CheckError, "chirp_mass"),
        ({"injection": {"snr": 200}, "chirp_mass": 1.29}, CheckError, "chirp_mass"),
        ({"trigger_time": 1126259462.0999}, CheckError, "time_window"),
        ({"injection": {"eccentricity": 0.9}}, TidingsError, "holds only up to 0.2"),
        ({"priors": {"lambda_1": "Gaussian(3000, 100)"}, "injection": {"snr": 150}} | WRONG, CheckError, "is cut"),
        ({"priors": {"a_1": 0.1}}, TidingsError, "a_1"),
        ({"priors": {"chi_1": None}}, TidingsError, "chi_1"),
        ({"priors": {"mass_ratio": None, "chi_1": 0.1}}, TidingsError, "mass_2 exceed"),
        ({"priors": {"phase": 0.0}}, TidingsError, "marginalized"),
        ({"priors": {"lambda_1": "Unifrom(0, 1)"}}, TidingsError, "cannot read"),
        ({"duration": 8}, TidingsError, "duration"),
    ],
)
def test_failures_name_their_cause_and_write_nothing(changes, error, words, tmp_path):
    with pytest.raises(error, match=words):
        sample(run_of(SHORT, **changes), tmp_path / "run.hdf5")
    assert not list(tmp_path.glob("*.hdf5"))


@pytest.mark.parametrize("make", [TemperedMCMC, lambda space: NestedSampling(space, 100)], ids=["mcmc", "dynesty"])
def test_a_resumed_run_repeats_an_uninterrupted_one(make, tmp_path, monkeypatch):
    likelihood = prepare(run_of(SHORT))[0]
    space, checkpoint = likelihood.local.space(likelihood.prior), chunks.Checkpoint(tmp_path / "state.npz", 1e9)
    interrupted = make(space)
    advance = interrupted.advance
    monkeypatch.setattr(
        interrupted, "advance", lambda state, rng: advance(state, rng) if state["chunk"] < 2 else sys.exit()
    )
    with pytest.raises(SystemExit):
        chunks.run_in_chunks(interrupted, (1,), checkpoint)
    assert checkpoint.load()["chunk"] == 2
    resumed, whole = chunks.run_in_chunks(make(space), (1,), checkpoint), chunks.run_in_chunks(make(space), (1,))
    assert np.array_equal(resumed.walkers.x, whole.walkers.x)


def test_sigterm_saves_a_checkpoint_that_only_the_same_run_resumes(tmp_path):
    settings, out = merge(SHORT, {"sampler": "dynesty", "live_points": 3000}), tmp_path / "run.hdf5"
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(settings))
    command = [sys.executable, "-m", "tidings", "sample", tmp_path / "run.yaml", "--out", out, "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if line.startswith("dynesty"))
        time.sleep(0.1)
        first.send_signal(signal.SIGTERM)
    assert first.returncode == 143
    assert not out.exists()
    (saved,) = tmp_path.glob(".run.hdf5.checkpoints/*/*.npz")
    kept = saved.read_bytes()
    assert "Resuming" in subprocess.run(command, capture_output=True, text=True, check=True).stderr

    saved.parent.mkdir(parents=True)
    saved.write_bytes(kept)
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(merge(settings, {"live_points": 100})))
    assert "Resuming" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_at_any_call_of_a_walk_ends_it_with_an_exception(number, request):
    likelihood = prepare(run_of(SHORT))[0]
    space = likelihood.local.space(likelihood.prior)
    walk, walkers = Walk(space), space.draw_prior(10, np.random.default_rng(0))[0]
    theirs = signal.signal(number, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(number, theirs))

    def is_interrupted_at(call):
        rng, calls = np.random.default_rng(0), itertools.count()
        try:
            sys.setprofile(lambda _, event, __: event == "call" and next(calls) == call and signal.raise_signal(number))
            walk(walkers, walkers.x.copy(), 1, rng)
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(None)
        assert next(calls) <= call, "the signal was lost"
        return False

    assert len(list(itertools.takewhile(is_interrupted_at, itertools.count()))) > 20
    assert signal.getsignal(number) is signal.default_int_handler


def test_a_result_records_how_it_was_made(fiducial):
    ours = bilby.read_in_result(fiducial).meta_data["tidings"]
    record = json.loads(ours["record"])
    assert ours["format_version"] == 3
    assert run_of(record["settings"]) == run_of()
    assert [len(digest) for digest in record["inputs"].values()] == [64]
    assert record["versions"]["bilby"] == bilby.__version__
    assert record["conventions"]["tidal_order"] == 6
    assert record["conventions"]["calibration_marginalized"] is False


def test_bad_settings_are_named(tmp_path):
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(SHORT | {"live_point": 5}))
    assert "did you mean 'live_points'" in tidings(
        "sample", tmp_path / "run.yaml", "--out", tmp_path / "x.hdf5", fails=True
    )
    (tmp_path / "run.yaml").write_text("seed: 1\nseed: 2\n")
    assert "twice" in tidings("sample", tmp_path / "run.yaml", "--out", tmp_path / "x.hdf5", fails=True)


def test_a_faint_source_with_two_large_aligned_spins_is_found():
    likelihood = prepare(mock_run(3, 9))[0]
    assert np.linalg.norm(likelihood.local.peak.snr) == pytest.approx(12, abs=3)
