"""A prior that cannot hold the source, and data that the template does not explain."""

import re
from pathlib import Path

import bilby
import numpy as np
import pytest
from conftest import SHORT, merge, run_of
from gwpy.timeseries import TimeSeries
from mock_runs import mock_run
from simulated_strain import strain

from tidings.config import load_config
from tidings.eos.sources import load_family
from tidings.errors import CheckError, TidingsError
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import rank
from tidings.files import BUNDLE
from tidings.inference.run import prepare, sample
from tidings.samplers.prior_file import read_priors, tabulate
from tidings.settings_files import read_yaml

START, TRIGGER = 1_200_000_000, 1_200_000_028.3
SOURCE = {
    "mass_1": 1.5, "mass_2": 1.3, "chi_1": 0.0, "chi_2": 0.0, "lambda_1": 200.0, "lambda_2": 500.0, "theta_jn": 0.3,
    "luminosity_distance": 50.0, "psi": 0.5, "phase": 1.0, "ra": 4.0, "dec": 0.6, "geocent_time": TRIGGER,
}  # fmt: skip
FAR = {"mass_1_source": 1.35, "mass_2_source": 1.25, "eos": "MPA1", "luminosity_distance": 1000}
LIGHT = {"mass_1_source": 1.0, "mass_2_source": 0.9, "eos": "H4", "snr": 35}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"detectors": ["CE"], "injection": FAR, "prior": "narrow"}, r"luminosity_distance is 1000, outside .* 500\)"),
        ({"detectors": ["H1", "L1"], "injection": LIGHT, "prior": "broad"}, r"lambda_tilde is 7\d+.*3000\)"),
        (merge(SHORT, {"priors": {"mass_ratio": "Constraint(0.6, 1)"}}), "mass_ratio is 0.5, outside"),
        (merge(SHORT, {"injection": {"chi_1": 0.1}}), "chi_1 is 0.1, but the prior fixes it at 0"),
        (SHORT | {"fix": ["luminosity_distance", "theta_jn", "psi", "ra"], "priors": {"dec": -0.8}}, "dec is 0.81"),
    ],
)
def test_an_injection_outside_its_prior_is_refused_before_any_search(settings, words, monkeypatch):
    monkeypatch.setattr("tidings.inference.run.locate", None)
    with pytest.raises(TidingsError, match=f"{words}.*allow_wrong_prior"):
        prepare(run_of(settings, minimum_frequency=40))


def test_a_rounded_value_an_equivalent_angle_and_a_study_of_a_wrong_prior_go_ahead():
    free = {"fix": ["luminosity_distance", "theta_jn", "dec"], "injection": {"psi": -0.4, "ra": -5.9}}
    for changes in ({"priors": {"lambda_1": 15.0}}, free, {"injection": {"chi_1": 0.01}, "allow_wrong_prior": True}):
        assert np.linalg.norm(prepare(run_of(SHORT, **changes))[0].local.peak.snr) == pytest.approx(34, rel=0.1)


@pytest.mark.parametrize(("prior", "distance"), [("broad", 1000), ("distant", 12_000)])
def test_shipped_priors_serve_cosmic_explorer(prior, distance, tmp_path):
    settings = {"detectors": ["CE"], "injection": FAR | {"luminosity_distance": distance}, "prior": prior}
    fix = ["ra", "dec", "psi", "theta_jn"]
    found = sample(run_of(settings, fix=fix, effective_samples=500), tmp_path / "run.hdf5")["parameters"]
    assert found["luminosity_distance"]["low"] < distance < found["luminosity_distance"]["high"]
    assert rank([read_event(tmp_path / "run.hdf5")], [load_family("H4")], load_family("MPA1"))[0].ln_bayes_factor < 0


def test_a_prior_to_gigaparsecs_still_resolves_nearby_distances():
    priors = read_priors(BUNDLE / "config/priors/broad.prior", {"geocent_time": 0.0})
    distances = np.array([3.0, 10, 40, 9000])
    table = tabulate(priors, 0).marginals["luminosity_distance"]
    assert table.at(distances) == pytest.approx(priors["luminosity_distance"].prob(distances), rel=1e-4)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The settings for a signal that Bilby put into two detectors."""
    folder, detectors = tmp_path_factory.mktemp("strain"), {}
    for seed, site in enumerate(("H1", "L1")):
        strain(site, START, 32, 4096, SOURCE, seed, lowest=40)[0].write(folder / f"{site}.hdf5")
        detectors[site] = {"strain": str(folder / f"{site}.hdf5"), "asd": "aLIGO_O4_high_asd.txt"}
    settings = {"detectors": detectors, "trigger_time": TRIGGER, "chirp_mass": 1.22, "minimum_frequency": 45}
    return settings | {"prior": "eccentricity", "waveform": {"tidal_order": 6}, "priors": {"ra": 4.0, "dec": 0.6}}


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"luminosity_distance": "PowerLaw(2, 100, 500)"}, "minimum of luminosity_distance, 100"),
        ({"luminosity_distance": "PowerLaw(2, 1, 8)", "theta_jn": 0.3}, None),
        ({"lambda_1": "Uniform(1500, 5000)", "lambda_2": "Uniform(1500, 5000)"}, "minimum of lambda"),
        ({"mass_ratio": "Constraint(0, 0.7)"}, "maximum of mass_ratio, 0.7"),
        ({"dec": -0.6}, "do not agree on this direction"),
    ],
)
def test_a_prior_that_the_data_contradict_is_refused(priors, words, recorded):
    with pytest.raises(CheckError, match=words):
        prepare(run_of(recorded, priors=priors))


def test_a_search_that_ends_on_a_side_peak_refuses_nothing():
    """The first annealing of this run slips a cycle at the band's end, 34 below the top in ln L."""
    likelihood, _, truth = prepare(mock_run(5, 101))
    assert likelihood.local.fine.ln_likelihood(likelihood.local.peak.point[None]) > likelihood.log_likelihood_ratio(
        truth
    )


def test_a_bound_that_trims_a_ridge_passes(recorded):
    spins = dict.fromkeys(("chi_1", "chi_2"), "Uniform(-0.01, 0.01)")
    assert prepare(run_of(recorded, priors=spins | {"mass_ratio": "Constraint(0.85, 1)"}))[0].local.peak.snr.min() > 9


def with_glitch(settings, tmp_path, snr, frequency, time, width):
    """A sine-Gaussian in H1."""
    given = settings["detectors"]["H1"]
    series = TimeSeries.read(given["strain"])
    t, f = series.times.value - time, np.fft.rfftfreq(len(series), series.dt.value)
    if given.get("psd"):
        psd = np.interp(f, *np.loadtxt(given["psd"]).T)
    else:
        psd = bilby.gw.detector.PowerSpectralDensity(asd_file=given["asd"]).get_power_spectral_density_array(f)
    shape = np.exp(-((t / width) ** 2)) * np.sin(2 * np.pi * frequency * t)
    power = 4 * f[1] * np.sum(np.abs(np.fft.rfft(shape)[f > 45] * series.dt.value) ** 2 / psd[f > 45])
    (series + snr * shape / np.sqrt(power)).write(tmp_path / "H1.hdf5", overwrite=True)
    return merge(settings, {"detectors": {"H1": {"strain": str(tmp_path / "H1.hdf5")}}})


def times_to_inpaint(settings):
    with pytest.raises(CheckError, match="H1 has a glitch on the signal's track") as caught:
        prepare(run_of(settings))
    return [float(time) for time in re.search(r"\[\[(.*), (.*)\]\]", str(caught.value)).groups()]


@pytest.mark.parametrize(("frequency", "before", "width"), [(400, 0.05, 0.004), (180, 0.45, 0.02)])
def test_a_glitch_of_snr_10_on_the_track_is_refused_until_it_is_inpainted(frequency, before, width, recorded, tmp_path):
    settings = with_glitch(recorded, tmp_path, 10, frequency, TRIGGER - before, width)
    start, end = times_to_inpaint(settings)
    assert start < TRIGGER - before < end < start + 0.3
    mended = prepare(run_of(settings, detectors={"H1": {"glitches": [[start, end]]}}))[0].local.peak
    assert mended.point[0] == pytest.approx(1.2150, abs=3e-4)


def test_a_glitch_far_from_the_track_does_no_harm(recorded, tmp_path):
    clean = prepare(run_of(recorded))[0].local.peak
    beside = prepare(run_of(with_glitch(recorded, tmp_path, 15, 400, TRIGGER - 5, 0.004)))[0].local.peak
    assert beside.snr == pytest.approx(clean.snr, rel=0.04)


@pytest.fixture
def gw170817(data):
    return load_config(read_yaml(BUNDLE / "config/local-data.yaml")).runs["GW170817-narrow"].model_dump()


def test_gw170817_beyond_bilbys_nearest_distance_or_across_the_equator_is_refused(gw170817):
    prior = Path(bilby.gw.prior.DEFAULT_PRIOR_DIR, "aligned_spins_bns_tides_on.prior")
    with pytest.raises(CheckError, match="minimum of luminosity_distance, 100"):
        prepare(run_of(gw170817, prior=str(prior)))
    with pytest.raises(CheckError, match="do not agree on this direction"):
        prepare(run_of(gw170817, priors={"dec": 0.408084}))


@pytest.mark.parametrize("snr", [10, 25])
def test_gw170817_with_a_glitch_before_its_merger_is_refused(snr, gw170817, tmp_path):
    start, end = times_to_inpaint(with_glitch(gw170817, tmp_path, snr, 400, 1187008882.40, 0.004))
    assert start < 1187008882.39 < 1187008882.41 < end < start + 0.1
