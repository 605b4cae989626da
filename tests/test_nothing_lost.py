"""Inputs are never replaced, old outputs never pass for new ones, and damage never crashes."""

import gzip
import os
import pickle
import re
import resource
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from conftest import SHORT, run_of, tidings
from gwpy.timeseries import TimeSeries

from tidings import jit
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import rank
from tidings.forecast.settings import Forecast
from tidings.formats.strain import read_series
from tidings.inference import explore, stock
from tidings.inference.result import read_result
from tidings.inference.run import prepare
from tidings.samplers import checkpoints as chunks
from tidings.samplers.mcmc import TemperedMCMC
from tidings.settings import Facts
from tidings.studies.forecasts import run_forecast
from tidings.studies.runs import read_evidence


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("samples.csv", ["infer", "samples.csv", "--family", "spectral", "--out", "."]),
        ("bands.csv", ["weigh", "elsewhere", "--nicer", "bands.csv", "--out", "."]),
        ("samples.csv", ["weigh", ".", "--pulsar", "J0740", "--out", "weights"]),
        ("stars.png", ["eos", "stars.png", "--plot", "stars.png"]),
        ("sly.csv", ["bias", "--population", "sources.csv", "--eos", "sly.csv", "--out", "./sly.csv"]),
        ("maps.csv", ["forecast", "forecast.yaml", "--out", "."]),
    ],
)
def test_no_command_writes_over_an_input(name, arguments, tmp_path):
    np.savetxt(tmp_path / name, np.transpose(load_family("SLY").branches[0]), header="mass radius Lambda")
    (tmp_path / "sources.csv").write_text("m1,m2,e0,snr\n1.5,1.3,0.01,30\n")
    forecast = {"true_eos": "SLY", "mass": {"low": 1, "high": 2}, "population": {"file": "maps.csv"}}
    (tmp_path / "forecast.yaml").write_text(yaml.safe_dump(forecast))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "Write somewhere else" in tidings(*arguments, cwd=tmp_path, fails=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_second_forecast_leaves_only_its_own_files_and_the_users(tmp_path):
    base = {"true_eos": "SLY", "eos": ["H4"], "mass": {"low": 1, "high": 2}}
    population = {"highest_distance": 200, "eccentricity": 0, "events": 2, "realizations": 2}
    (tmp_path / "maps.csv").write_text("my own\n")
    run_forecast(Forecast(**base, source={"mass_1": 1.5, "mass_2": 1.3, "snr": 30}), tmp_path)
    run_forecast(Forecast(**base, population=population), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "against-events.csv",
        "against-events.png",
        "maps.csv",
        "verdicts.csv",
    ]


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_frame_cut_short(share, tmp_path):
    values = np.random.default_rng(0).normal(0, 1e-21, 2**16)
    series = TimeSeries(values, t0=1e9, sample_rate=4096, name="H1:SIM-STRAIN", channel="H1:SIM-STRAIN")
    series.write(str(path := tmp_path / "H1.gwf"))
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(TidingsError, match=r"H1.gwf: .*damaged"):
        read_series(path, None)


def test_files_of_format_1_give_the_numbers_that_release_0_1_1_got_from_them(tmp_path):
    stored = Path(__file__).parent / "stored"
    (tmp_path / "run.hdf5").write_bytes(gzip.decompress((stored / "format-1.hdf5.gz").read_bytes()))
    rows = rank([read_event(tmp_path / "run.hdf5")], [load_family("MPA1"), load_family("H4")], load_family("SLY"))
    assert [row.ln_bayes_factor for row in rows] == pytest.approx([-5.656, -27.90], rel=0.005)
    assert read_result(tmp_path / "run.hdf5").record["versions"]["tidings"] == "0.1.1"
    assert read_evidence(stored / "format-1.npz").entries["run", "exact"][0] == pytest.approx(776.484, abs=0.001)


def test_a_damaged_result_or_archive(fiducial, tmp_path):
    np.savez_compressed(tmp_path / "whole.npz", mass_1=np.random.default_rng(0).random(9000))
    for source in (fiducial, tmp_path / "whole.npz"):
        content = source.read_bytes()
        for damaged in (content[: len(content) // 2], content[:60] + bytes(2000) + content[2060:]):
            (path := tmp_path / f"damaged{source.suffix}").write_bytes(damaged)
            with pytest.raises(TidingsError, match="damaged"):
                read_event(path, Facts())
    with h5py.File(shutil.copy(fiducial, tmp_path / "nan.hdf5"), "r+") as file:
        file["meta_data/tidings/likelihood/best/mass_1"][()] = np.nan
    with pytest.raises(TidingsError, match="damaged"):
        read_event(tmp_path / "nan.hdf5")


def test_a_full_disk_gives_one_error_and_keeps_the_old_result(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    (tmp_path / "run.yaml").write_text(yaml.safe_dump(SHORT | {"sampler": "dynesty", "live_points": 50}))
    (tmp_path / "run.hdf5").write_text("old")
    message = tidings("sample", "run.yaml", "--out", "run.hdf5", cwd=tmp_path, preexec_fn=no_room, fails=True)
    assert re.fullmatch(r"Error: \S*run.hdf5\S*: File too large.", message.splitlines()[-1])
    assert (tmp_path / "run.hdf5").read_text() == "old"


def test_a_checkpoint_cut_short_starts_afresh(tmp_path, caplog):
    checkpoint = chunks.Checkpoint(tmp_path / "state.npz", 0)
    checkpoint.save({"x": np.arange(1000.0)})
    os.truncate(checkpoint.path, 4000)
    assert checkpoint.load() is None
    assert "starting afresh" in caplog.text
    (tmp_path / "resume.pickle").write_bytes(content := pickle.dumps(list(range(999))))
    assert stock._is_whole(tmp_path / "resume.pickle")
    os.truncate(tmp_path / "resume.pickle", len(content) // 2)
    assert not stock._is_whole(tmp_path / "resume.pickle")


def test_an_interrupted_second_attempt_resumes_without_the_first(tmp_path):
    likelihood, samplers, advances = prepare(run_of(SHORT))[0], [], []
    tight = replace(likelihood.local, window=0.08)

    class Counted(TemperedMCMC):
        def __init__(self, space):
            super().__init__(space, 500)
            samplers.append(self)

        def advance(self, state, rng):
            advances.append((len(samplers), int(state["chunk"])))
            if advances[-1] == (2, 1) and interrupts:
                sys.exit()
            return super().advance(state, rng)

    arguments = likelihood.grid, tight, likelihood.prior, Counted, 0, chunks.Checkpoint(tmp_path / "attempt", 1e9)
    interrupts = True
    with pytest.raises(SystemExit):
        explore.explore(*arguments)
    samplers, advances, interrupts = [], [], False
    assert explore.explore(*arguments).checks["attempts"] > 1
    assert advances[0] == (2, 1)


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_an_empty_file_in_the_compile_cache_is_compiled_afresh(kind, tmp_path):
    (tmp_path / "doubling.py").write_text("from tidings.jit import kernel\nprint(kernel(lambda x: 2 * x)(4))\n")

    def run():
        environment = os.environ | {"TIDINGS_CACHE": str(tmp_path)}
        log = "import logging; logging.basicConfig(); logging.getLogger('tidings').setLevel('INFO'); import doubling"
        return subprocess.run(
            [sys.executable, "-c", log], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    run()
    (cached,) = tmp_path.rglob(f"*.{kind}")
    cached.write_bytes(b"")
    mended, after = run(), run()
    assert (mended.stdout, after.stdout, after.stderr) == ("8\n", "8\n", "")
    assert "compiling afresh" in mended.stderr


def test_compiled_code_depends_on_every_module_that_a_kernel_reads(monkeypatch):
    before, source = jit._fingerprint("tidings.eos.tov"), jit._source

    def after_a_change_to(changed):
        monkeypatch.setattr(jit, "_source", lambda module: source(module) + "#" * (module == changed))
        return jit._fingerprint.__wrapped__("tidings.eos.tov")

    assert after_a_change_to("tidings.eos.family") != before  # its solar radius is compiled in
    assert after_a_change_to("tidings.cli.main") == before
