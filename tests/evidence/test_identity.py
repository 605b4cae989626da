"""One observation is never counted twice, and different ones always stack."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import SHORT, run_of
from in_process import tidings

from tidings.config import Observation
from tidings.constraints.observations import Observations
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.posterior import read_event
from tidings.evidence.pulsars import load_pulsars
from tidings.evidence.ranking import rank
from tidings.inference.result import read_result
from tidings.inference.run import sample
from tidings.settings import EosSource, Facts
from tidings.studies import runs
from tidings.studies.rankings import StoredEvidence
from tidings.waveforms import binary

SLY, FLAT = load_family("SLY"), Facts(tidal_prior="flat-components")


def stacks(*events):
    return "joint" in [row.event for row in rank(events, [SLY], SLY, "samples")]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    changes = {
        "first": {},
        "seed": {"seed": 1},
        "band": {"minimum_frequency": 50, "waveform": {"tidal_order": 7}},
        "noise": {"injection": {"noise_seed": 1}},
        "fainter": {"injection": {"snr": 33}},
    }
    for name, change in changes.items():
        sample(run_of(SHORT, **change), folder / f"{name}.hdf5")
    return {name: folder / f"{name}.hdf5" for name in changes}


@pytest.mark.parametrize(("other", "is_same"), [("seed", True), ("band", True), ("noise", False), ("fainter", False)])
def test_a_run_is_known_by_its_signal_and_its_noise(other, is_same, results):
    assert stacks(read_event(results["first"]), read_event(results[other])) != is_same


def test_a_run_is_known_in_a_thinned_export_and_by_the_workflow_and_inference(results, tmp_path):
    read_result(results["seed"]).posterior[::3].to_csv(tmp_path / "export.csv")
    events = read_event(results["first"]), read_event(tmp_path / "export.csv", FLAT)
    assert not stacks(*events)
    with pytest.raises(TidingsError, match="export and first are the same event"):
        Observations(events)
    files = {name: Observation(file=str(results[name])) for name in ("first", "seed", "noise")}
    runs.evidence(EosSource(source="SLY"), files, ["samples"], 0, tmp_path / "SLY.npz")
    stored = StoredEvidence({"SLY": tmp_path / "SLY.npz"}, "SLY")
    assert stored.stacked(["seed", "first", "noise"])["event"].tolist() == ["seed", "first", "noise"]
    assert stored.stacked(["seed", "noise"])["event"].tolist() == ["seed", "noise", "joint"]


def outside(path, seed, chirp_mass=1.3, distance=100, **columns):
    rng = np.random.default_rng(seed)
    masses = binary.component_masses(rng.normal(chirp_mass, 2e-4, 1500), rng.uniform(0.7, 1, 1500))
    tides = rng.dirichlet([1, 1], 1500).T * rng.gamma(4, 200, 1500)
    table = pd.DataFrame(dict(zip(("m1", "m2", "lambda1", "lambda2"), (*masses, *tides), strict=True)))
    path.parent.mkdir(exist_ok=True)
    table.assign(dist=distance * rng.normal(1, 0.1, 1500), **columns).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ({}, {"chirp_mass": 1.3001}, True),
        ({"time": 1.2e9}, {"time": 1.2e9 + 0.02, "chirp_mass": 1.3008}, True),
        ({"time": 1.2e9}, {}, True),
        ({"time": 1.2e9}, {"time": 1.2e9 + 500}, False),
        ({"time": 1.2e9}, {"time": 1.2e9, "chirp_mass": 1.303}, False),
        ({"time": 1187008882.43}, {"time": 1187008892.43}, False),
        ({"time": 1187008882.43}, {"time": np.float32(1187008882.43).item()}, True),
        ({"time": 1187008882.43}, {"time": 1.1870089e9}, True),
        ({}, {"distance": 130}, False),
        ({}, {"chirp_mass": 1.301}, False),
    ],
)
def test_an_outside_posterior_is_known_by_its_time_chirp_mass_and_distance(one, other, is_same, tmp_path):
    paths = outside(tmp_path / "a.csv", 0, **one), outside(tmp_path / "b.csv", 1, **other)
    assert stacks(*(read_event(path, FLAT) for path in paths)) != is_same
    assert stacks(*(read_event(path, FLAT.model_copy(update={"distinct": True})) for path in paths))


@pytest.mark.parametrize(("redshift", "is_same"), [(0.020, True), (0.024, True), (0.05, False)])
def test_source_frame_masses_may_have_any_redshift_that_the_distance_allows(redshift, is_same, tmp_path):
    table = pd.read_csv(outside(tmp_path / "b.csv", 1)).drop(columns="dist")
    table[["m1_source", "m2_source"]] = table[["m1", "m2"]] / (1 + redshift)
    table.drop(columns=["m1", "m2"]).to_csv(tmp_path / "b.csv", index=False)
    event = read_event(outside(tmp_path / "a.csv", 0), FLAT.model_copy(update={"redshift": 0.022}))
    assert stacks(event, read_event(tmp_path / "b.csv", FLAT)) != is_same


def test_files_of_one_name_are_told_apart_by_their_folders_and_a_copy_is_never_distinct(tmp_path):
    paths = [outside(tmp_path / name / "samples.csv", i, 1.3 + 0.05 * i) for i, name in enumerate("ab")]
    options = ["--eos", "MPA1", "--tidal-prior", "flat-components", "--distinct"]
    assert [row["event"] for row in tidings("evidence", *paths, *options)] == ["a/samples", "b/samples", "joint"]
    copy = shutil.copy(paths[0], tmp_path / "copy.csv")
    assert [row["event"] for row in tidings("evidence", paths[0], copy, *options)] == ["samples", "copy"]


def test_analyses_of_a_public_event_stand_side_by_side(data, tmp_path):
    gwtc, lvc = (
        data / "posteriors" / name for name in ("GW170817_GWTC-1.hdf5", "GW170817_SourceProperties_low_spin.dat")
    )
    rows = tidings("evidence", "GW170817", gwtc, "--label", "highSpin", "--eos", "H4")
    assert [row["event"] for row in rows] == ["GW170817", "GW170817_GWTC-1"]
    high_spin = read_event(gwtc, Facts(label="highSpin", redshift=0.0099))
    for path in (lvc, data / "posteriors/gwxtreme_IMRPhenomNRT_uniform_lambdas_prior.json"):
        assert not stacks(high_spin, read_event(path, FLAT))
    second = [read_event(path, FLAT) for path in sorted(data.glob("posteriors/gw190425*"))]
    assert not stacks(*second)
    assert stacks(high_spin, second[0])
    assert "same event" in tidings("infer", "GW170817", "GW170817-high-spin", "--family", "spectral", fails=True)


def test_a_pulsar_is_known_by_its_samples(tmp_path):
    def saved(name, mass, error, seed):
        samples = np.random.default_rng(seed).normal([mass, 12.5], [error, 1], (3000, 2))
        np.savetxt(tmp_path / name, samples, header="mass radius")
        return tmp_path / name

    heavy, again, light = saved("a.dat", 2.07, 0.07, 0), saved("b.dat", 2.08, 0.08, 1), saved("c.dat", 1.4, 0.07, 2)
    assert [pulsar.holds_radio_mass for pulsar in load_pulsars(["J1614"], [heavy, light])] == [True, True, False]
    for radio, xray in (([], [heavy, again]), (["J0740"], [heavy]), (["J0740", "mine=2.08+-0.07"], [])):
        with pytest.raises(TidingsError, match="one pulsar"):
            load_pulsars(radio, xray)
    assert len(load_pulsars([], [heavy, again], distinct=True)) == 2
    assert len(load_pulsars(["A=2.01+-0.04", "B=2.01+-0.04"], [], distinct=True)) == 2
    assert len(load_pulsars(["J1748-2446ao=2.0+-0.1", "J1748-2021B=2.5+-0.2"], [])) == 2
    (tmp_path / "other").mkdir()
    assert load_pulsars([], [heavy, shutil.copy(light, tmp_path / "other/a.dat")])[1].name == "other/a"
    with pytest.raises(TidingsError, match="one pulsar"):
        load_pulsars([], [light, shutil.copy(light, tmp_path / "d.dat")], distinct=True)


def test_the_public_pulsars_are_told_apart_under_any_name(data, tmp_path):
    files = [shutil.copy(path, tmp_path / f"{i}.npz") for i, path in enumerate(sorted(data.glob("pulsars/*")))]
    assert [pulsar.holds_radio_mass for pulsar in load_pulsars([], files[1:])] == [False, False, False, True]
    with pytest.raises(TidingsError, match="one pulsar"):
        load_pulsars([], files[:2])  # two teams' J0030
