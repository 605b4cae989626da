import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import FIDUCIAL, merge, tidings

from tidings.bias.setup import Sources
from tidings.config import load_config
from tidings.errors import TidingsError
from tidings.forecast import population
from tidings.forecast.check import compare_with_exact
from tidings.forecast.settings import Distribution, Forecast, Population
from tidings.inference.result import read_result
from tidings.settings import EosSource
from tidings.studies.forecasts import fast_evidence, run_forecast

FORECASTS = load_config({}).eccentric_eos.forecasts
FEW = [EosSource(source=name) for name in ("KDE0V", "SKOP", "MPA1", "H4")]


def test_fast_evidence_matches_quadrature(reference):
    evidence = fast_evidence(FORECASTS["source"])
    theirs = pd.read_csv(reference / "exact-ln-bayes-factors.csv", index_col=0).loc[[f.name for f in evidence.families]]
    ours = evidence(Sources.of((2, 1), (14.7, 1744), [0, 0.0152], [34, 114])).T
    for column, exact in zip(ours.T, theirs.to_numpy().T, strict=True):
        near = exact > exact.max() - 10
        assert (column - column[exact.argmax()])[near] == pytest.approx((exact - exact.max())[near], abs=0.3)


def test_fast_evidence_matches_sampler_runs_in_noise():
    forecast = FORECASTS["O4"].model_copy(update={"eos": FEW})
    evidence = fast_evidence(forecast)
    sources, redshifts = population.detected_sources(
        forecast, evidence.band, evidence.families[0], 2, np.random.default_rng(5)
    )
    table = compare_with_exact(evidence, sources, redshifts, 7)
    assert table["exact"].abs().max() > 0.5
    assert table["fast"].to_numpy() == pytest.approx(table["exact"].to_numpy(), abs=0.3, rel=0.15)


@pytest.mark.long
def test_loud_and_poorly_matched_signals_agree_with_sampler_runs_and_a_faint_one_leaves_a_note():
    evidence = fast_evidence(FORECASTS["ET"].model_copy(update={"eos": FEW[1:]}))
    masses = np.array([1.45, 1.3])
    tides = evidence.families[0].deformability(masses)
    sources = Sources.of(tuple(1.2 * masses), tides, [0.018, 0.05, 0.0], np.array([100, 50, 4]))
    loud, poor, faint = (rows for _, rows in compare_with_exact(evidence, sources, [0.2] * 3, 3).groupby("source"))
    assert np.ptp(loud["exact"]) > 100
    assert loud["fast"].to_numpy() == pytest.approx(loud["exact"].to_numpy(), abs=0.3)
    assert poor["fast"].to_numpy() == pytest.approx(poor["exact"].to_numpy(), abs=0.3)
    assert faint["exact"].isna().all()
    assert "no signal" in faint["note"].iloc[0]


def test_spins_that_part_and_reach_their_bound_agree_with_a_sampler_run():
    analysis = FORECASTS["ET"].analysis.model_copy(update={"spin_width": 0.1})
    changes = {"eos": FEW[3:], "analysis": analysis, "mass": Distribution(low=1, high=2)}
    evidence, masses = fast_evidence(FORECASTS["ET"].model_copy(update=changes)), np.array([1.8, 1.65])
    source = Sources.of(tuple(1.05 * masses), evidence.families[0].deformability(masses), [0.02], 235, (-0.06, -0.07))
    table = compare_with_exact(evidence, source, [0.05], None)
    assert table["fast"].to_numpy() == pytest.approx(table["exact"].to_numpy(), abs=0.3)


def test_a_signal_of_which_no_template_follows_half_leaves_a_note():
    evidence = fast_evidence(FORECASTS["CE"].model_copy(update={"eos": FEW[:1]}))
    masses = np.array([1.42, 1.27])
    source = Sources.of(tuple(1.1 * masses), evidence.families[0].deformability(masses), [0.15], 100)
    table = compare_with_exact(evidence, source, [0.1], 5)
    assert table["exact"].isna().all()
    assert "too eccentric" in table["note"].iloc[0]


@pytest.mark.parametrize(
    ("name", "snr_cut", "count", "row"),
    [
        pytest.param("CE", 30, 30, 29, marks=pytest.mark.long),
        ("ET", 12, 100, 19),
        pytest.param("ET", 12, 100, 10, marks=pytest.mark.long),
    ],
    ids=["near", "in the prior's tail", "too faint for χ²"],
)
def test_exact_evidence_finds_a_second_peak(name, snr_cut, count, row):
    cut = FORECASTS[name].population.model_copy(update={"snr_cut": snr_cut})
    forecast = FORECASTS[name].model_copy(update={"eos": FEW[:1], "population": cut})
    evidence = fast_evidence(forecast)
    sources, redshifts = population.detected_sources(
        forecast, evidence.band, evidence.families[0], count, np.random.default_rng(snr_cut)
    )
    table = compare_with_exact(evidence, sources[row : row + 1], redshifts[row : row + 1], 1000 + row)
    assert table["fast"].to_numpy() == pytest.approx(table["exact"].to_numpy(), abs=0.1)


@pytest.mark.parametrize("name", ["A+", "ET", "CE"])
def test_no_source_gives_more_evidence_than_its_signal_holds(name):
    evidence, rng = fast_evidence(FORECASTS[name]), np.random.default_rng(1)
    sources, redshifts = population.detected_sources(FORECASTS[name], evidence.band, evidence.families[0], 300, rng)
    assert (np.ptp(evidence(sources, redshifts, rng), axis=1) < 0.1 * sources.snr**2 + 10).all()


def test_a_dropped_forecast_is_not_checked():
    assert load_config({"eccentric_eos": {"forecasts": {"CE": None}}}).eccentric_eos.checked == ["O4", "A+", "ET"]
    assert load_config({"eccentric_eos": {"checked": "ET"}}).eccentric_eos.checked == ["ET"]


def test_a_circular_population_keeps_its_true_model_and_an_eccentric_one_loses_it():
    def verdict(name):  # without KDE0V, which is too like the true model for 60 events to part them
        few = FORECASTS[name].population.model_copy(update={"realizations": 3, "events": 60})
        return run_forecast(FORECASTS[name].model_copy(update={"eos": FEW[1:], "population": few}))["population"][-1]

    assert verdict("ET-circular")["true_is_excluded"] == 0
    assert verdict("ET-circular")["best"] == "APR4_EPP"
    assert verdict("ET")["true_is_excluded"] == 1


def test_detected_sources_follow_the_euclidean_law():
    forecast = FORECASTS["O4"]
    evidence = fast_evidence(forecast.model_copy(update={"eos": FEW}))
    sources, _ = population.detected_sources(
        forecast, evidence.band, evidence.families[0], 3000, np.random.default_rng(0)
    )
    assert sources.snr.min() >= 12
    assert np.mean(sources.snr > 24) == pytest.approx(1 / 8, rel=0.2)


def test_population_from_a_file(tmp_path):
    pd.DataFrame(
        {"mass_1_source": [1.5] * 8, "mass_2_source": 1.3, "eccentricity": 0.0, "redshift": 0.05, "snr": 200}
    ).to_csv(tmp_path / "sources.csv")
    settings = {
        "true_eos": "SLY",
        "eos": ["H4"],
        "mass": {"low": 1, "high": 2},
        "population": {"file": "sources.csv", "events": 8, "realizations": 2},
    }
    (tmp_path / "forecast.yaml").write_text(yaml.safe_dump(settings))
    assert tidings("forecast", tmp_path / "forecast.yaml")["population"][-1]["true_is_found"] == 1


@pytest.mark.parametrize(("name", "value"), [("redshift", -1), ("eccentricity", -0.3), ("chi_1", 1.5)])
def test_an_unphysical_column_is_named(name, value, tmp_path):
    row = {"mass_1_source": 1.5, "mass_2_source": 1.3, "eccentricity": 0.0, "redshift": 0.05, "snr": 50, name: value}
    pd.DataFrame([row]).to_csv(tmp_path / "sources.csv", index=False)
    settings = {"true_eos": "SLY", "eos": ["H4"], "mass": {"low": 1, "high": 2}, "analysis": {"spin_width": 0.1}}
    with pytest.raises(TidingsError, match=f": {name} "):
        run_forecast(Forecast(**settings, population={"file": str(tmp_path / "sources.csv"), "events": 1}))


def test_distances_in_gigaparsecs_beside_redshifts_are_refused(tmp_path):
    path = tmp_path / "sources.csv"
    path.write_text("mass_1_source,mass_2_source,eccentricity,redshift,luminosity_distance\n1.5,1.3,0,0.2,1.01\n")
    forecast = Forecast(true_eos="SLY", eos=["H4"], mass={"low": 1, "high": 2}, population={"file": str(path)})
    with pytest.raises(TidingsError, match="do not fit its distances"):
        run_forecast(forecast)


def test_a_count_may_have_an_exponent():
    assert Population(**yaml.safe_load("{file: sources.csv, events: 1e4}")).events == 10_000


def test_maps_of_a_light_source_with_a_model_given_twice(tmp_path):
    source = {"mass_1": 0.95, "mass_2": 0.9, "snr": 100, "maps": ["snr"]}
    run_forecast(Forecast(true_eos="SLY", eos=["MPA1", "MPA1"], mass={"low": 0.8, "high": 2}, source=source), tmp_path)
    assert list(pd.read_csv(tmp_path / "against-eccentricity.csv")) == ["eccentricity", "SLY", "MPA1"]
    assert pd.read_csv(tmp_path / "maps.csv")["mass_2"].between(0.9, 0.95).all()


def test_sampling_the_eccentricity_cures_the_papers_example(tmp_path):
    example = {"injection": {"snr": 114, "eccentricity": 0.0152}, "waveform": {"eccentricity_frequency": 20}}
    settings = merge(FIDUCIAL, example | {"prior": "eccentricity", "sampler": "mcmc", "sample_eccentricity": True})
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(settings))
    assert tidings("sample", tmp_path / "run.yaml", "--out", tmp_path / "run.hdf5")["ln_bayes_factor_eccentric"] > 20
    result = read_result(tmp_path / "run.hdf5")
    for name in ("eccentricity", "lambda_tilde"):
        assert result.posterior[name].quantile(0.05) < result.truth[name] < result.posterior[name].quantile(0.95)
    rivals = [part for name in ("SLY", "KDE0V", "HQC18", "BHF_BBB2", "MPA1") for part in ("--eos", name)]
    assert (
        max(
            row["ln_bayes_factor"]
            for row in tidings("evidence", tmp_path / "run.hdf5", "--reference", "APR4_EPP", *rivals)
        )
        < 1
    )
