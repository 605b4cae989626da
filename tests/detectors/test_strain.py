import h5py
import numpy as np
import pytest
from conftest import merge, run_of
from simulated_strain import strain

from tidings.config import load_config
from tidings.detectors.conditioning import read_data
from tidings.errors import TidingsError
from tidings.files import BUNDLE
from tidings.inference.result import read_result
from tidings.inference.run import prepare, sample
from tidings.settings_files import read_yaml

START, TRIGGER = 1_200_000_000, 1_200_000_050.3
SOURCE = {
    "mass_1": 1.5, "mass_2": 1.3, "chi_1": 0.0, "chi_2": 0.0, "lambda_1": 200.0, "lambda_2": 500.0, "theta_jn": 0.3,
    "luminosity_distance": 50.0, "psi": 0.5, "phase": 1.0, "ra": 4.0, "dec": 0.6, "geocent_time": TRIGGER,
}  # fmt: skip


@pytest.fixture(scope="module")
def series():
    return strain("H1", START, 64, 4096, SOURCE, 0, lowest=35)[0]


def settings(path, **changes):
    base = {
        "detectors": {"H1": {"strain": str(path), "asd": "aLIGO_O4_high_asd.txt"}},
        "trigger_time": TRIGGER,
        "chirp_mass": 1.22,
    }
    base |= {
        "minimum_frequency": 40,
        "prior": "eccentricity",
        "waveform": {"tidal_order": 6},
        "effective_samples": 1000,
    }
    return run_of(merge(base, {"priors": {key: SOURCE[key] for key in ("ra", "dec", "psi", "theta_jn")}}), **changes)


def written(series, tmp_path):
    series.write(tmp_path / "strain.hdf5", overwrite=True)
    return tmp_path / "strain.hdf5"


def test_every_format_gives_the_same_data(series, tmp_path):
    series.write(str(tmp_path / "a.gwf"))
    np.savetxt(
        tmp_path / "b.txt",
        series.value,
        header=f"This file has 4096 samples per second\nstarting GPS {START} duration 64",
    )
    np.savetxt(
        tmp_path / "c.csv", np.column_stack([series.times.value, series.value]), "%.6f,%.16e", header="time,strain"
    )
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file["strain/Strain"], file["meta/Detector"], file["meta/Type"] = series.value, "H1", "StrainTimeSeries"
        file["strain/Strain"].attrs.update(Xstart=START, Xspacing=1 / 4096, Xunits="second", Yunits="")
    expected = read_data(settings(written(series, tmp_path))).strain
    for name in ("a.gwf", "b.txt", "c.csv", "d.hdf5"):
        assert np.abs(read_data(settings(tmp_path / name)).strain - expected).max() < 1e-6 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("rate", "changes"),
    [(4096, {}), (3000, {"duration": 45, "maximum_frequency": 972.8}), (4096, {"detectors": {"H1": {"asd": None}}})],
    ids=["plain", "odd sizes", "estimated noise"],
)
def test_a_signal_made_by_bilby_is_recovered(rate, changes, tmp_path):
    sample(
        settings(written(strain("H1", START, 64, rate, SOURCE, 0, lowest=35)[0], tmp_path), **changes),
        tmp_path / "run.hdf5",
    )
    result = read_result(tmp_path / "run.hdf5")
    for name in ("mass_1", "luminosity_distance", "geocent_time"):
        assert abs(result.posterior[name].median() - SOURCE[name]) < 3.5 * result.posterior[name].std()
    assert result.record["conventions"]["band"][1] == pytest.approx(
        changes.get("maximum_frequency", 4397 / 2.8), rel=0.02
    )


def test_an_unnamed_glitch_is_found_and_its_inpainting_restores_the_signal(series, tmp_path):
    t = series.times.value - TRIGGER + 3
    clean = prepare(settings(written(series, tmp_path)))[0].local
    path = written(series + 2e-20 * np.exp(-((t / 0.01) ** 2)) * np.sin(600 * t), tmp_path)
    with pytest.raises(TidingsError, match=r"H1 has a loud glitch .* near GPS 1200000047\.3") as caught:
        prepare(settings(path))
    interval = [float(part) for part in str(caught.value).split("[[")[1].split("]]")[0].split(",")]
    mended = prepare(settings(path, detectors={"H1": {"glitches": [interval]}}))[0].local
    assert mended.peak.snr == pytest.approx(clean.peak.snr, rel=0.06)


def test_gaps_matter_only_within_the_signal(series, tmp_path):
    def with_gap(time):
        holed = series.copy()
        holed.value[int((time - START) * 4096)] = np.nan
        return settings(written(holed, tmp_path))

    assert np.isfinite(read_data(with_gap(TRIGGER - 29.5)).strain).all()
    with pytest.raises(TidingsError, match="set minimum_frequency to"):
        read_data(with_gap(TRIGGER - 10))
    with pytest.raises(TidingsError, match="during the merger"):
        read_data(with_gap(TRIGGER + 0.2))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"minimum_frequency": 20}, "signal is longer"),
        ({"maximum_frequency": 3000}, "nothing above 2048"),
        ({"trigger_time": START + 100}, "lacks"),
        ({"detectors": {"H1": {"asd": None, "psd": "aLIGO_O4_high_asd.txt"}}}, "Is the file its asd"),
        ({"detectors": {"H1": {"asd": "CE_asd.txt"}}}, "right curve"),
        ({"duration": 16}, "Raise duration"),
        ({"priors": {"ra": 13.163}}, "radians"),
        ({"priors": {"dec": "Uniform(-24, -23)"}}, "radians"),
    ],
)
def test_data_that_cannot_serve_are_refused(changes, words, series, tmp_path):
    with pytest.raises(TidingsError, match=words):
        prepare(settings(written(series, tmp_path), **changes))


@pytest.mark.parametrize("power", [0.5, 2])
def test_a_noise_curve_off_by_two_is_refused(power, series, tmp_path):
    with pytest.raises(TidingsError, match="one-sided"):
        prepare(settings(written(series * power**0.5, tmp_path)))


def test_another_detectors_text_file_is_refused(series, tmp_path):
    header = f"Gravitational wave strain for GW0_R1 for L1\n4096 samples per second\nstarting GPS {START} duration 64"
    np.savetxt(tmp_path / "strain.txt", series.value, header=header)
    with pytest.raises(TidingsError, match="holds L1's strain"):
        read_data(settings(tmp_path / "strain.txt"))


def test_a_result_never_replaces_its_strain(series, tmp_path):
    path = written(series, tmp_path)
    with pytest.raises(TidingsError, match="one of the run's inputs"):
        sample(settings(path), path)


@pytest.mark.parametrize(("prior", "percentiles"), [("narrow", [112, 506, 984]), ("broad", [57, 403, 962])])
def test_gw170817_matches_an_independent_analysis(prior, percentiles, data, tmp_path):
    run = load_config(read_yaml(BUNDLE / "config/local-data.yaml")).runs[f"GW170817-{prior}"]
    assert sample(run, tmp_path / "run.hdf5")["effective_samples"] >= 10_000
    tides = read_result(tmp_path / "run.hdf5").posterior["lambda_tilde"]
    assert tides.quantile([0.05, 0.5, 0.95]).to_numpy() == pytest.approx(percentiles, abs=0.15 * tides.std())


def test_gw190425_from_a_raw_frame(data, tmp_path):
    (frame,) = (data / "strain/GW190425").glob("*-32.gwf")
    run = {"detectors": {"L1": {"strain": str(frame)}}, "trigger_time": 1240215503.02, "chirp_mass": 1.5}
    summary = sample(run_of(run, minimum_frequency=42, prior="broad"), tmp_path / "run.hdf5")
    assert summary["parameters"]["chirp_mass"]["low"] < 1.487 < summary["parameters"]["chirp_mass"]["high"] < 1.492
