import bilby
import numpy as np
import pytest
from conftest import FIDUCIAL, run_of
from scipy.special import i0e

from tidings.inference import stock_likelihood
from tidings.inference.run import prepare, sample
from tidings.likelihood.kernel import cos_sin, ln_bessel_i0

THREE_DETECTORS = {
    "detectors": ["H1", "L1", "V1"],
    "injection": {
        "mass_1": 1.6, "mass_2": 1.25, "chi_1": 0.1, "chi_2": -0.05, "eos": "MPA1", "snr": 25, "ra": 2.1, "dec": -0.4,
        "theta_jn": 0.7, "psi": 1.1, "phase": 0.8, "noise_seed": 4,
    },
    "prior": "validation",
    "waveform": {"approximant": "TaylorF2"},
    "effective_samples": 1000,
}  # fmt: skip
ECCENTRIC = THREE_DETECTORS | {"prior": "broad", "sample_eccentricity": True, "minimum_frequency": 30}


@pytest.mark.parametrize("settings", [FIDUCIAL, THREE_DETECTORS, ECCENTRIC], ids=["fiducial", "network", "eccentric"])
def test_likelihood_at_posterior_samples_matches_stock_bilby(settings, tmp_path):
    run = run_of(settings)
    posterior = bilby.read_in_result(sample(run, tmp_path / "run.hdf5")["result"]).posterior
    ours, priors, _ = prepare(run)
    instruments = stock_likelihood.as_interferometers(ours.data)
    generator = stock_likelihood.waveform_generator(instruments, ours.grid.waveform, ours.prior, "TaylorF2")
    stock = stock_likelihood.full_grid_likelihood(instruments, generator)
    stock_with_phase = bilby.gw.GravitationalWaveTransient(instruments, stock.waveform_generator)
    for row in [*posterior.nsmallest(3, "log_likelihood").to_dict("records"), *posterior[:12].to_dict("records")]:
        parameters = {name: row[name] for name in priors if name not in priors.constraint_keys}
        assert row["log_likelihood"] == pytest.approx(stock.log_likelihood_ratio(parameters), abs=0.01)
        assert ours.log_likelihood_ratio(parameters) == pytest.approx(row["log_likelihood"], abs=0.02)
        # The phase drawn afterwards is a good one.
        assert stock_with_phase.log_likelihood_ratio(parameters) > row["log_likelihood"] - 3
    assert ours.noise_log_likelihood() == pytest.approx(stock.noise_log_likelihood())


def test_injection_is_bilbys_own():
    ours, _, truth = prepare(run_of(THREE_DETECTORS, injection={"noise_seed": None}))
    instruments = stock_likelihood.as_interferometers(ours.data)
    generator = stock_likelihood.waveform_generator(instruments, ours.grid.waveform, ours.prior, "TaylorF2")
    full = stock_likelihood.full_grid_likelihood(instruments, generator).waveform_generator
    source = {name: value for name, value in truth.items() if "tilde" not in name}
    for instrument in instruments:
        theirs = instrument.get_detector_response(full.frequency_domain_strain(source), source)
        assert instrument.optimal_snr_squared(theirs - instrument.frequency_domain_strain).real < 1e-6
    assert sum(i.optimal_snr_squared(i.frequency_domain_strain).real for i in instruments) == pytest.approx(25**2)


def test_gaussian_noise_has_the_detectors_spectrum():
    likelihood = prepare(run_of(THREE_DETECTORS))[0]
    data, noise = likelihood.data, likelihood.data.strain - likelihood.best_template.strain
    assert np.mean(2 / data.duration * np.abs(noise) ** 2 / data.psd, axis=1) == pytest.approx(1, abs=0.01)


def test_special_functions():
    turns = np.linspace(-40, 40, 10_001)
    assert np.array(cos_sin(turns)) == pytest.approx(
        np.array([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)]), abs=2e-9
    )
    for x in (0.0, 0.5, 7.0, 24.9, 25.1, 1e4):
        assert ln_bessel_i0(x) == pytest.approx(np.log(i0e(x)) + x, abs=1e-7)
