import os
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import snakemake, tidings

from tidings.config import load_config
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.files import BUNDLE
from tidings.settings_files import read_yaml


def jobs(output):
    return {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE) if name != "total"}


def test_only_what_depends_on_a_change_reruns(project):
    def table():
        return pd.read_csv(project / "results/quick/bayes-factors.csv", index_col="eos")

    def save_curve(factor):
        branch = load_family("SKOP").branches[0]
        np.savetxt(project / "my eos.dat", np.column_stack([branch.mass, factor * branch.deformability]))

    config = project / "config/config.yaml"
    config.write_text("runs: {quick: {minimum_frequency: 40}}\neos:\n  - SLY\n  - MPA1\n")
    snakemake(project, "--cores", 2, "quick")
    before = table()
    assert list(before.columns[:5]) == ["event", "ln_bayes_factor", "ln_error", "upper_limit", "black_hole_fraction"]
    direct = tidings("evidence", project / "results/posteriors/quick.hdf5", "--eos", "MPA1")
    assert before.loc["MPA1", "ln_bayes_factor"] == pytest.approx(direct[0]["ln_bayes_factor"], abs=1e-6)

    (project / "results/posteriors/quick.hdf5").touch()
    assert (project / "results/posteriors/quick.hdf5").stat().st_size > 10**6
    assert "Nothing to be done" in snakemake(project, "--dry-run", "quick")

    save_curve(1)
    config.write_text(config.read_text() + "  - my eos.dat\n")
    one_model = {"evidence": 1, "quick_ranking": 1, "quick": 1}
    assert jobs(snakemake(project, "--cores", 2, "quick")) == one_model
    pd.testing.assert_frame_equal(table().drop("my eos"), before, check_dtype=False, check_exact=True)

    save_curve(1.1)
    os.utime(project / "my eos.dat", (1e9, 1e9))  # as `mv` or `rsync -a` may leave it
    another_run = "runs={snr-17: {seed: 5}}"
    assert jobs(snakemake(project, "--dry-run", "quick", "--config", another_run)) == one_model
    assert jobs(snakemake(project, "--dry-run", "quick", "--config", "runs={quick: {seed: 5}}"))["posterior"] == 1
    mistyped = "runs={quick: {prior: mien.prior}}"
    assert "mien.prior: no such file" in snakemake(project, "--cores", 1, "quick", "--config", mistyped, fails=True)
    snakemake(project, "--report", "report.html", "results/quick/bias.csv")
    assert "bias.csv" in (project / "report.html").read_text()

    # Another release reruns everything, even where Snakemake has lost its own records.
    shutil.rmtree(project / ".snakemake")
    (project / "results/.release").write_text("0.1.1")
    assert jobs(snakemake(project, "--dry-run", "quick"))["posterior"] == 1


def test_a_large_input_goes_by_its_contents(project):
    table = "m1_source m2_source lambda_tilde\n" + "1.5 1.3 400\n" * 1_500_000
    (project / "event.dat").write_text(table)
    (project / "config/config.yaml").write_text(
        "eos: [SLY]\nposteriors: {x: {file: event.dat, tidal_prior: flat-tilde}}\nrankings: {x: [x]}\n"
    )
    target = "results/evidence/own-x/SLY.npz"
    (project / target).parent.mkdir(parents=True)
    (project / target).touch()
    snakemake(project, "--cores", 1, "--touch", target)  # records the job as done, without its computation
    (project / "event.dat").touch()
    assert (project / "event.dat").stat().st_size > 2**24
    assert "Nothing to be done" in snakemake(project, "--dry-run", target)
    (project / "event.dat").write_text(table.replace("1.3", "1.2"))
    os.utime(project / "event.dat", (1e9, 1e9))
    assert jobs(snakemake(project, "--dry-run", target)) == {"evidence": 1}


def test_gw190425_is_analysed_from_the_frame_without_its_glitch():
    (frame,) = load_config({}).runs["GW190425-broad"].detectors["L1"].files()
    assert frame.name.startswith("L-L1_HOFT_C01_T1700406_v3")
    assert read_yaml(BUNDLE / "resources/downloads.yaml")[f"strain/GW190425/{frame.name}"]["url"].endswith(frame.name)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("runs: {snr-17: {injection: {snrr: 3}}}", "runs.snr-17.injection.snrr"),
        ("runs: {../x: {like: quick}}", "runs"),
        ("runs: {x: {like: nothing}}", "not defined"),
        ("rankings: {x: [nobody]}", "nobody"),
        ("eos: [SLY, sly]", "names two"),
        ("eos: [SLY, data/mien.csv]", "no file 'data/mien.csv'"),
    ],
)
def test_bad_config_is_refused(text, words):
    with pytest.raises(TidingsError, match=re.escape(words)):
        load_config(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "words"), [("sed: 1", "did you mean 'seed'"), ("rankings:\n  x: [quick]\n  x: [snr-17]", "given twice")]
)
def test_bad_config_stops_before_any_job(text, words, project):
    (project / "config/config.yaml").write_text(text)
    assert words in snakemake(project, "--cores", 1, "quick", fails=True)
    assert not (project / "results").exists()


def test_every_target_plans_and_only_events_downloads(project):
    runs = {f"mine-{i}": {"like": "quick", "seed": i} for i in range(500)}
    (project / "config/config.yaml").write_text(yaml.safe_dump({"runs": runs, "rankings": {"mine": list(runs)}}))
    planned = jobs(snakemake(project, "all", "validate", "--dry-run", "--quiet", "rules"))
    assert planned["posterior"] > 500
    assert "download" not in planned
    assert planned["calibration_batch"] == 30
    events = snakemake(project, "--dry-run", "events")
    assert jobs(events)["download"] >= 8
    assert "twin" not in events


def test_lint_is_clean(project):
    assert "your workflow is in a good condition" in snakemake(project, "--lint")


def test_init_overwrites_nothing(project):
    assert "exists already" in tidings("init", project, fails=True)


def test_the_conda_environment_has_the_pinned_dependencies():
    pins = set((BUNDLE / "envs/requirements.txt").read_text().lower().splitlines())
    theirs = yaml.safe_load((BUNDLE / "envs/tidings.yaml").read_text())["dependencies"][-1]["pip"]
    needed = tomllib.loads((BUNDLE / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(theirs) <= pins
    assert {pin.split("==")[0] for pin in theirs} == {re.split("[<>]", name)[0] for name in needed} - {"snakemake"}
