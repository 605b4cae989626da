"""Checks that take minutes each: `pytest -m long -s` prints their figures."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler
from itertools import chain

import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import run_of, snakemake, tidings
from loopback import serving
from mock_runs import examine
from simulated_strain import strain

from tidings.config import load_config
from tidings.constraints.observations import Observations
from tidings.constraints.parametric import infer
from tidings.eos.sources import load_family
from tidings.evidence.posterior import read_event
from tidings.files import BUNDLE
from tidings.forecast.check import compare_with_exact
from tidings.forecast.population import detected_sources
from tidings.forecast.settings import Distribution, Forecast
from tidings.inference.result import read_result
from tidings.inference.run import sample
from tidings.settings import EosSource
from tidings.studies.forecasts import fast_evidence

pytestmark = pytest.mark.long


def simulate_the_archive(folder, scratch):
    """Every file of resources/downloads.yaml, at the real ones' length and rate."""
    shared = {"chi_1": 0.0, "chi_2": 0.0, "psi": 0.3, "phase": 1.0, "lambda_1": 190.0, "lambda_2": 420.0}
    first = shared | {
        "mass_1": 1.48,
        "mass_2": 1.28,
        "luminosity_distance": 80.0,
        "theta_jn": 2.6,
        "ra": 3.44616,
        "dec": -0.408084,
        "geocent_time": 1187008882.43,
    }
    second = shared | {
        "mass_1": 1.9,
        "mass_2": 1.54,
        "luminosity_distance": 160.0,
        "theta_jn": 0.5,
        "ra": 4.4,
        "dec": 0.3,
        "geocent_time": 1240215503.02,
    }
    for name in ("strain/GW170817", "strain/GW190425", "posteriors"):
        (folder / name).mkdir(parents=True)
    f, curves = np.arange(23, 2048, 1 / 128), []
    for seed, site in enumerate(("H1", "L1", "V1")):
        series, curve = strain(site, 1187007040, 2048, 4096, first, seed)
        series.write(str(folder / f"strain/GW170817/{site[0]}-{site}_LOSC_CLN_4_V1-1187007040-2048.gwf"))
        curves.append(np.interp(f, *curve.T))
    header = "Freq (Hz)\tLIGO_Hanford_PSD (1/Hz)\tLIGO_Livingston_PSD (1/Hz)\tVirgo_PSD (1/Hz)"
    np.savetxt(
        folder / "strain/GW170817/GWTC1_GW170817_PSDs.dat", np.column_stack([f, *curves]), delimiter="\t", header=header
    )
    detectors = load_config({}).runs["GW190425-broad"].detectors
    for seed, (site, start, duration) in enumerate((("L1", 1240211456, 4096), ("V1", 1240214000, 2000))):
        series = strain(site, start, duration, 16384, second, 9 + seed)[0]
        series.name = series.channel = detectors[site].channel
        series.write(str(folder / detectors[site].strain.removeprefix("results/downloads/")))

    def samples(name, **changes):
        sample(run_of(load_config({}).runs[name].model_dump(), **changes), scratch / "run.hdf5")
        return read_result(scratch / "run.hdf5").posterior

    for prior in ("narrow", "broad"):
        table = samples(f"twin-GW170817-{prior}")[["mass_1_source", "mass_2_source", "lambda_tilde"]]
        table.set_axis(["m1_source", "m2_source", "lambdat"], axis=1).to_csv(
            folder / f"posteriors/posterior_samples_{prior}_spin_prior.dat", sep="\t", index=False
        )
    flat = {"priors": dict.fromkeys(("lambda_1", "lambda_2"), "Uniform(0, 5000)")}
    with h5py.File(folder / "posteriors/GW170817_GWTC-1.hdf5", "w") as file:
        file["IMRPhenomPv2NRT_lowSpin_posterior"] = samples("twin-GW170817-narrow", **flat).to_records(index=False)
    with h5py.File(folder / "posteriors/GW190425_posterior_samples.h5", "w") as file:
        file["TaylorF2-HS/posterior_samples"] = samples("twin-GW190425-broad", **flat).to_records(index=False)
    (folder / "checksums.json").write_text('{"files": []}')


def test_default_events_on_simulated_files_from_a_server(tmp_path):
    simulate_the_archive(tmp_path / "archive", tmp_path)
    tidings("init", project := tmp_path / "project")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path / "archive")) as address:
        environment = os.environ | {
            "TIDINGS_MIRROR": address,
            "TIDINGS_CACHE": str(tmp_path / "cache"),
            "TIDINGS_DATA": "",
        }
        snakemake(project, "--cores", 2, "events", env=environment)
    for name, chirp_mass, start in (("GW170817-broad", 1.1976, 23), ("GW190425-broad", 1.4875, 19.4)):
        result = read_result(project / f"results/posteriors/{name}.hdf5")
        assert result.posterior["chirp_mass"].median() == pytest.approx(chirp_mass, abs=0.002)
        assert result.record["conventions"]["band"][0] == pytest.approx(start, abs=0.01)
    for folder in ("events", "events/paper-samples"):
        assert len(pd.read_csv(project / "results" / folder / "table-03-stacked.csv")) == 23


def test_twenty_kills_leave_the_uninterrupted_numbers(tmp_path):
    config = "eos: [SLY, MPA1, H4]\nruns: {quick: {sampler: dynesty, live_points: 8000, checkpoint_seconds: 0}}\n"
    for name in ("calm", "killed"):
        tidings("init", tmp_path / name)
        (tmp_path / name / "config/config.yaml").write_text(config)
    snakemake(tmp_path / "calm", "--cores", 1, "quick")
    rng, kills, rounds = np.random.default_rng(0), 0, 0
    while kills < 20 or not rounds:
        command = [sys.executable, "-m", "snakemake", "--cores", "2", "--nolock", "quick"]
        with subprocess.Popen(
            command, cwd=tmp_path / "killed", start_new_session=True, stderr=subprocess.DEVNULL
        ) as workflow:
            try:
                assert workflow.wait(rng.uniform(0.5, 8) if kills < 20 else None) == 0
            except subprocess.TimeoutExpired:
                os.killpg(workflow.pid, rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
                kills += 1
                continue
        rounds += 1
        for name in ("bayes-factors.csv", "bias.csv"):
            one, two = (tmp_path / folder / "results/quick" / name for folder in ("calm", "killed"))
            assert one.read_text() == two.read_text()
        (tmp_path / "killed/results").rename(tmp_path / f"round-{rounds}")
    print(f"{kills} kills over {rounds} complete runs")


def test_the_stock_engine_resumes_after_kills(tmp_path):
    settings = (
        BUNDLE / "config/runs/fiducial.yaml"
    ).read_text() + "minimum_frequency: 80\ntime_window: 0.03\nlive_points: 150\n"
    (tmp_path / "compiled.yaml").write_text(settings)
    (tmp_path / "stock.yaml").write_text(
        settings + "engine: bilby\ncheckpoint_seconds: 2\nbilby_options: {naccept: 5}\n"
    )
    command = [sys.executable, "-m", "tidings", "sample", tmp_path / "stock.yaml", "--out", tmp_path / "stock.hdf5"]
    for kill in (signal.SIGTERM, signal.SIGKILL):
        with subprocess.Popen(command) as run:
            time.sleep(12)
            run.send_signal(kill)
        assert list(tmp_path.glob(".stock.hdf5.checkpoints/*/*resume*"))
        assert not (tmp_path / "stock.hdf5").exists()
    stock, compiled = (
        tidings("sample", tmp_path / f"{name}.yaml", "--out", tmp_path / f"{name}.hdf5")
        for name in ("stock", "compiled")
    )
    error = np.hypot(stock["ln_bayes_factor_error"], compiled["ln_bayes_factor_error"])
    assert stock["ln_bayes_factor"] == pytest.approx(compiled["ln_bayes_factor"], abs=3 * error)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(origin, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "new env"], check=True)
    python = tmp_path / "new env/bin/python"
    if origin == "wheel":
        subprocess.run([python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, BUNDLE], check=True)
    source = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{BUNDLE.as_uri()}"
    subprocess.run([python, "-m", "pip", "install", "-q", source], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([python, "-m", "tidings", "init", tmp_path / "my project"], check=True, env=environment)
    subprocess.run(
        [python, "-m", "snakemake", "--cores", "2", "quick"],
        cwd=tmp_path / "my project",
        check=True,
        env=environment,
        capture_output=True,
    )
    assert len(pd.read_csv(tmp_path / "my project/results/quick/bayes-factors.csv")) == 23


@pytest.mark.parametrize("name", ["O4", "A+", "ET", "CE"])
@pytest.mark.parametrize(("count", "snr_cut"), [(30, 30), (100, 12)])
def test_fast_evidence_on_many_sources(count, snr_cut, name):
    check_fast_evidence(load_config({}).eccentric_eos.forecasts[name], name, count, snr_cut)


@pytest.mark.parametrize("injected", ["IMRPhenomXAS_NRTidalv3", "IMRPhenomD_NRTidalv2"])
@pytest.mark.parametrize("name", ["O4", "ET"])
def test_fast_evidence_with_nrtidalv3(name, injected):
    settings = load_config({}).eccentric_eos.forecasts[name].model_dump()
    settings["analysis"] |= {"waveform": {}, "injection_approximant": injected}
    settings["eos"] = ["SLY", "KDE0V", "SKOP", "MPA1", "RS", "H4"]
    check_fast_evidence(Forecast.model_validate(settings), name, 30, 30)


def check_fast_evidence(forecast, name, count, snr_cut):
    forecast = forecast.model_copy(update={"population": forecast.population.model_copy(update={"snr_cut": snr_cut})})
    if snr_cut < 30:
        models = [EosSource(source=name) for name in ("SLY", "KDE0V", "SKOP", "MPA1", "RS", "H4")]
        forecast = forecast.model_copy(update={"eos": models})
    evidence = fast_evidence(forecast)
    drawn = detected_sources(forecast, evidence.band, evidence.families[0], count, np.random.default_rng(snr_cut))
    table = compare_with_exact(evidence, *drawn, 1000)
    print("\n", name, table.groupby("source")["note"].first().str[:24].value_counts())
    table = table.dropna()
    assert table["source"].nunique() >= 0.95 * count
    near = table[table["exact"] > table.groupby("source")["exact"].transform("max") - 10]
    stacked = table.groupby("eos")[["fast", "exact"]].sum()
    print(stacked, "\nworst single difference:", (near["fast"] - near["exact"]).abs().max())
    assert stacked["fast"].to_numpy() == pytest.approx(stacked["exact"].to_numpy(), abs=1, rel=0.15)
    if snr_cut == 30:
        assert near["fast"].to_numpy() == pytest.approx(near["exact"].to_numpy(), abs=0.3, rel=0.15)


@pytest.mark.parametrize(("name", "width"), [("ET", 0.1), ("CE", 0.05)])
def test_fast_evidence_with_wide_spins(name, width):
    forecast = load_config({}).eccentric_eos.forecasts[name]
    changes = {
        "analysis": forecast.analysis.model_copy(update={"spin_width": width}),
        "population": forecast.population.model_copy(update={"snr_cut": 60}),
        "mass": Distribution(low=1, high=2),
        "eos": [EosSource(source=name) for name in ("SLY", "SKOP", "MPA1", "H4")],
    }
    forecast = forecast.model_copy(update=changes)
    evidence = fast_evidence(forecast)
    drawn = detected_sources(forecast, evidence.band, evidence.families[0], 12, np.random.default_rng(60))
    table = compare_with_exact(evidence, *drawn, 1000)
    print("\n", name, "worst difference:", (table["fast"] - table["exact"]).abs().max())
    assert table["fast"].to_numpy() == pytest.approx(table["exact"].to_numpy(), abs=0.3, rel=0.15)


def test_samples_cover_exact_evidence_and_the_checks_pass_good_runs(tmp_path):
    """The estimator was developed on the seeds 1, 2 and 5, and the search on 3 to 5."""
    with ProcessPoolExecutor(2) as pool:
        verdicts, rows = zip(*pool.map(partial(examine, 6, folder=tmp_path), range(200)), strict=True)
    verdicts, table = pd.DataFrame(verdicts), pd.DataFrame(chain(*rows))
    verdicts.to_csv(tmp_path / "verdicts.csv")
    table.to_csv(tmp_path / "evidence.csv")
    limits, table = table.query("upper_limit"), table.query("not upper_limit")
    errors = (table["ln_bayes_factor"] - table["exact"]).abs()
    sigmas, holds = (
        errors / np.hypot(table["ln_error"], table["exact_error"]),
        limits["ln_bayes_factor"] > limits["exact"],
    )
    print(f"\n{len(table)} values: {np.mean(sigmas < 1):.1%} within 1 σ, {np.mean(sigmas < 2):.1%} within 2 σ")
    print(
        f"at worst {sigmas.max():.1f} σ; median error {errors.median():.3f}; {holds.sum()} of {len(holds)} limits hold"
    )
    print(f"the checks add {verdicts['checking'].sum() / verdicts['sampling'].sum():.1%}", set(verdicts["refusal"]))
    assert 0.6 <= np.mean(sigmas < 1) <= 0.8
    assert np.mean(sigmas < 2) >= 0.9
    assert sigmas.max() < 5
    assert holds.mean() >= 0.9
    assert np.sum(verdicts["refusal"] != "") <= 1


def test_twenty_injections_give_back_their_member_of_the_family(tmp_path):
    member, rng, events = "spectral:0.8651,0.1548,-0.0151,-0.0002", np.random.default_rng(7), []
    for i in range(20):
        heavier, lighter = np.sort(rng.normal(1.35, 0.12, 2))[::-1]
        injection = {
            "mass_1_source": heavier,
            "mass_2_source": lighter,
            "eos": member,
            "snr": 15 * rng.random() ** (-1 / 3),
            "noise_seed": i,
        }
        settings = {"detectors": ["H1", "L1"], "injection": injection, "prior": "narrow", "fix": ["ra", "dec"]}
        sample(
            run_of(settings, priors=dict.fromkeys(("mass_1", "mass_2"), "Uniform(1, 2)"), waveform={"tidal_order": 5}),
            tmp_path / f"{i}.hdf5",
        )
        events.append(read_event(tmp_path / f"{i}.hdf5"))
    truth = load_family(member).summary()
    sampled, weighted = (
        infer("spectral", Observations(events), 2000, sampler).summary for sampler in ("adaptive", "prior")
    )
    for name in ("radius_1_4", "lambda_1_4"):
        found, prior = sampled[name], sampled["prior"][name]
        print(name, truth[name], found, weighted[name], prior)
        assert found["low"] < truth[name] < found["high"]
        assert found["high"] - found["low"] < (prior["high"] - prior["low"]) / 2
        assert found == pytest.approx(weighted[name], abs=0.05 * (found["high"] - found["low"]))
