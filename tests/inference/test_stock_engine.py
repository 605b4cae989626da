import bilby
import numpy as np
import pytest
from conftest import SHORT, run_of, tidings
from simulated_strain import strain

from tidings.errors import CheckError, TidingsError
from tidings.inference import stock_waveforms
from tidings.inference.result import read_result
from tidings.inference.run import sample

BRIEF = {"minimum_frequency": 80, "injection": {"snr": 15}, "sampler": "dynesty"}
FLAT_TILDE = {"lambda_tilde": "Uniform(0, 3000)", "delta_lambda_tilde": "Uniform(-500, 500)"}
STOCK = {"engine": "bilby", "live_points": 120, "bilby_options": {"naccept": 3}}


def test_stock_engine_gives_the_compiled_evidence_under_a_joint_mass_prior(tmp_path):
    priors = {"mass_1": "Gaussian(mu=1.9, sigma=0.1)", "mass_2": "Gaussian(mu=1.1, sigma=0.1)", "lambda_1": 15.0}
    for name, changes in (("compiled", {}), ("stock", STOCK)):
        sample(run_of(SHORT, **BRIEF, **changes, priors=priors, time_window=0.03), tmp_path / f"{name}.hdf5")
    compiled, stock = (read_result(tmp_path / f"{name}.hdf5") for name in ("compiled", "stock"))
    assert stock.ln_bayes_factor == pytest.approx(
        compiled.ln_bayes_factor, abs=3 * np.hypot(stock.ln_error, compiled.ln_error)
    )
    assert stock.posterior["mass_1"].median() == pytest.approx(compiled.posterior["mass_1"].median(), abs=0.03)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Strain with a TaylorF2 signal in it."""
    source = {"mass_1": 2.0, "mass_2": 1.0, "chi_1": 0.0, "chi_2": 0.0, "lambda_1": 15.0, "lambda_2": 1744.0}
    where = {"luminosity_distance": 150.0, "theta_jn": 0.0, "psi": 0.0, "ra": 0.3724, "dec": 0.8108}
    path, trigger = tmp_path_factory.mktemp("strain") / "H1.hdf5", 1126259462.0
    strain("H1", trigger - 14, 16, 4096, source | where | {"phase": 0.0, "geocent_time": trigger}, 0, 60)[0].write(path)
    return {
        "detectors": {"H1": {"strain": str(path), "asd": "aLIGO_O4_high_asd.txt"}},
        "trigger_time": trigger,
        "chirp_mass": 1.2167,
        "minimum_frequency": 80,
        "redshift": 0,
        "prior": "fiducial",
        "priors": where,
        "sampler": "dynesty",
    } | STOCK


def test_an_nrtidal_run_with_calibration_goes_through_evidence(recorded, tmp_path):
    f = np.geomspace(10, 4000, 50)
    np.savetxt(tmp_path / "envelope.txt", np.column_stack([f, *np.outer([1, 0, 0.99, -0.01, 1.01, 0.01], np.ones(50))]))
    detectors = {"H1": {"calibration": {"envelope": str(tmp_path / "envelope.txt"), "correction": "data", "nodes": 4}}}
    changes = {"waveform": {"approximant": "IMRPhenomXAS_NRTidalv3"}, "detectors": detectors, "time_window": 0.03}
    changes |= {
        "priors": {"chirp_mass": 1.21672868, "mass_ratio": 0.5} | FLAT_TILDE,
        "live_points": 70,
        "bilby_options": {"naccept": 2, "maxmcmc": 20},
    }
    summary = sample(run_of(recorded, **changes), tmp_path / "nrtidal.hdf5")
    assert summary["conventions"]["calibration_marginalized"] is True
    assert read_result(tmp_path / "nrtidal.hdf5").posterior["recalib_H1_amplitude_1"].std() == pytest.approx(
        0.01, rel=0.3
    )
    assert read_result(tmp_path / "nrtidal.hdf5").posterior[["lambda_1", "lambda_2"]].to_numpy().min() >= 0
    rows = {
        row["eos"]: row
        for row in tidings("evidence", tmp_path / "nrtidal.hdf5", "--eos", "APR4_EPP", "--eos", "MS1_PP")
    }
    assert rows["APR4_EPP"]["method"] == "samples"
    assert rows["APR4_EPP"]["ln_bayes_factor"] > rows["MS1_PP"]["ln_bayes_factor"]


def test_a_prior_on_time_that_misses_the_signal_is_refused_before_sampling(recorded, tmp_path):
    late = {"geocent_time": "Uniform(1126259462.015, 1126259462.1)"}
    with pytest.raises(CheckError, match="outside time_window or the prior on geocent_time"):
        sample(run_of(recorded, priors=late), tmp_path / "run.hdf5")


@pytest.mark.parametrize("name", ["XAS_NRTidalv3", "XAS_NRTidalv2", "D_NRTidalv2", "Pv2_NRTidalv2"])
def test_a_band_that_ends_before_the_merger_has_the_time_of_lals_whole_waveform(name):
    source = dict.fromkeys(("tilt_1", "phi_12", "a_2", "tilt_2", "phi_jl", "theta_jn", "phase"), 0.0)
    source |= {"mass_1": 1.5, "mass_2": 1.3, "a_1": 0.3, "lambda_1": 200, "lambda_2": 500, "luminosity_distance": 40}
    source |= {"waveform_approximant": f"IMRPhenom{name}", "reference_frequency": 20.0}
    whole, f = bilby.gw.source.lal_binary_neutron_star(np.arange(8193.0), **source), np.arange(100.0, 1000)
    ours = stock_waveforms.lal_model(f, **source, chi_1=0.3, chi_2=0, eccentricity=0, frequencies=f)
    assert ours["plus"] / whole["plus"][100:1000] == pytest.approx(1)


def test_a_multiband_likelihood_that_is_off_is_refused_before_it_is_sampled(recorded, tmp_path, monkeypatch):
    monkeypatch.setattr(stock_waveforms, "through_merger", lambda f, mass: (f, slice(None)))
    monkeypatch.setattr(bilby.core.sampler, "get_sampler_class", pytest.fail)
    run = run_of(recorded, waveform={"approximant": "IMRPhenomXAS_NRTidalv3"}, maximum_frequency=1000)
    with pytest.raises(CheckError, match="multiband ln L scatters"):
        sample(run, tmp_path / "run.hdf5")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"waveform": {"approximant": "IMRPhenomXHM"}, "priors": {"lambda_1": 0.0, "lambda_2": 0.0}}, "higher modes"),
        ({"waveform": {"approximant": "Nonsense"}}, "Nonsense"),
        ({"bilby_options": {"nonsense": 1}}, "nonsense"),
    ],
)
def test_what_the_stock_engine_cannot_do_is_refused(changes, words, recorded, tmp_path):
    with pytest.raises(TidingsError, match=words):
        sample(run_of(recorded, **changes), tmp_path / "run.hdf5")
