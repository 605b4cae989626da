"""The files on which 0.1.1 went wrong, each with a value from an independent calculation.

They lie in the folder `faults` beside $TIDINGS_DATA. Other tests build inputs of the same kinds.
"""

import numpy as np
import pandas as pd
import pytest
from in_process import tidings

from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.posterior import read_event
from tidings.evidence.pulsars import xray_pulsar
from tidings.evidence.ranking import rank
from tidings.inference.run import prepare
from tidings.settings import EosSource, Facts, read_run

FLAT = Facts(tidal_prior="flat-components")


@pytest.fixture(scope="module")
def faults(data):
    if not (data.parent / "faults").is_dir():
        pytest.skip("needs the folder of faulty inputs beside $TIDINGS_DATA")
    return data.parent / "faults"


@pytest.mark.parametrize(
    ("name", "words"),
    [("outside-distance", "luminosity_distance"), ("outside-tides", "lambda_tilde"), ("wrong-sky", "do not agree")],
)
def test_runs(name, words, faults):
    with pytest.raises(TidingsError, match=words):
        prepare(read_run(faults / f"{name}.yaml"))


def test_lalinferences_own_files(faults):
    """The nested run is of noise alone, so that no model is favoured. Its tides end at LALInference's 3000."""
    nest = read_event(faults / "lalinference-nest.hdf5", FLAT)
    (row,) = rank([nest], [load_family("H4")], load_family("SLY"))
    assert (np.ptp(nest.weights), nest.tidal_prior.most) == (0, (3000, 3000))
    assert abs(row.ln_bayes_factor) < 2 * row.ln_error < 1
    assert len(read_event(faults / "lalinference-mcmc.hdf5", FLAT).weights) == 8078


@pytest.mark.parametrize(
    ("name", "reference", "expected"),
    [
        ("nicer-log-weights.dat", "SLY", {"WFF1": -2.27, "H4": -9.2}),
        ("nicer-no-header.txt", "SLY", {"WFF1": -2.27}),
        ("nicer-light-star.dat", "SLY", {"WFF1": 1.0}),
        ("nicer-skewed.dat", "MPA1", {"SLY": -2.99, "APR4_EPP": -1.98}),
    ],
)
def test_pulsars(name, reference, expected, faults):
    for row in rank([], [*map(load_family, expected)], load_family(reference), pulsars=[xray_pulsar(faults / name)]):
        assert not row.upper_limit
        assert row.ln_bayes_factor == pytest.approx(expected[row.eos], abs=2 * row.ln_error)


@pytest.mark.parametrize("name", ["two-word-header.dat", "eos.table", "one-eos.h5", "one-step-crust.dat"])
def test_tables(name, faults):
    summary = load_family(str(faults / name)).summary()
    assert summary["max_mass"] == (None if "two-word" in name else pytest.approx(2.070, abs=0.005))
    assert summary["lambda_1_4"] == pytest.approx(390, rel=0.01)
    if "crust" in name:  # SLy's is thicker than the toy model's own
        assert "SLy crust is added" in summary["notes"][-1]
        assert 12.11 < summary["radius_1_4"] < 12.4
    else:
        assert summary["radius_1_4"] == pytest.approx(12.11, abs=0.02)


def test_an_unnamed_density(faults):
    with pytest.raises(TidingsError, match="rest-mass density or the energy density"):
        load_family(str(faults / "rest-mass-density.dat"))
    family = load_family(EosSource(source=str(faults / "rest-mass-density.dat"), density="rest-mass"))
    assert family.deformability(1.4) == pytest.approx(297, rel=0.01)


@pytest.mark.parametrize(
    ("name", "observation"),
    [("curves", ["GW170817"]), ("cut-curves", ["--pulsar", "J0740"]), ("padded-curves.npz", ["GW170817"])],
)
def test_ensembles(name, observation, faults, tmp_path):
    tidings("weigh", faults / name, *observation, "--out", tmp_path)
    members = pd.read_csv(tmp_path / "samples.csv")
    assert members["max_mass"].to_numpy() == pytest.approx([2.015, 2.098, 2.173, 2.243], abs=0.005)
    assert (members["weight"] > 0).all()


def test_one_survivor(faults, tmp_path):
    tidings("weigh", faults / "one-survivor", "GW170817", "--out", tmp_path)
    assert pd.read_csv(tmp_path / "samples.csv")["weight"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "options"),
    [("population-text-columns.csv", ["--snr", 30, "--eccentricity", 0.005]), ("population-hash.csv", [])],
)
def test_populations(name, options, faults, tmp_path):
    tidings("bias", "--population", faults / name, "--eos", "APR4_EPP", *options, "--out", tmp_path / "out.csv")
    theirs, ours = (pd.read_csv(path, dtype=str).fillna("") for path in (faults / name, tmp_path / "out.csv"))
    text = [column for column in theirs if column not in ("mass_1", "mass_2", "eccentricity", "snr")]
    pd.testing.assert_frame_equal(ours[text], theirs[text])
