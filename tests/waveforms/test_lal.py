"""LAL's models on the compiled engine, against stock Bilby's own source model on a full grid."""

import functools
import inspect

import bilby
import lal
import numpy as np
import pandas as pd
import pytest
from conftest import run_of

from tidings import load_family, prepare, rank, read_event, read_result, sample
from tidings.config import load_config
from tidings.files import BUNDLE
from tidings.settings_files import read_yaml

XAS, NSBH = "IMRPhenomXAS_NRTidalv3", "IMRPhenomNSBH"
MODELS = [XAS, "IMRPhenomXAS_NRTidalv2", "IMRPhenomD_NRTidalv2", "IMRPhenomD_NRTidal", NSBH]
NETWORK = {
    "detectors": ["H1", "L1", "V1"],
    "injection": {
        "mass_1": 1.6, "mass_2": 1.25, "chi_1": 0.02, "chi_2": -0.01, "eos": "MPA1", "snr": 25, "ra": 2.1, "dec": -0.4,
        "theta_jn": 0.7, "psi": 1.1, "phase": 0.8, "noise_seed": 4,
    },
    "redshift": 0,
    "minimum_frequency": 30,
    "prior": "validation",
    "priors": {"luminosity_distance": "PowerLaw(alpha=2, minimum=1, maximum=2000)"},
    "effective_samples": 1000,
}  # fmt: skip
WITH_BLACK_HOLE = {
    "injection": {"mass_1": 5.0},
    "priors": {"lambda_1": 0.0, "chirp_mass": "Uniform(1.9, 2.3)", "mass_ratio": "Uniform(0.1, 0.8)"},
}
FAST_SPINS = dict.fromkeys(("chi_1", "chi_2"), "bilby.gw.prior.AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.89))")
CASES = {
    "noise": {},
    "spins": {"injection": {"chi_1": 0.7, "chi_2": -0.5}, "priors": FAST_SPINS},
    "loud": {"injection": {"snr": 500}, "fix": ["ra", "dec"]},
}


def run_with(name, **changes):
    base = run_of(NETWORK, waveform={"approximant": name}, **(WITH_BLACK_HOLE if name == NSBH else {}))
    return run_of(base.model_dump(exclude_unset=True), **changes)


def stock_likelihood(data, name, **options):
    """On a grid that reaches past every merger, so that LAL's origin of time is its true one."""
    instruments, rate = bilby.gw.detector.InterferometerList(data.names), 16384
    for one, strain in zip(instruments, data.strain, strict=True):
        one.minimum_frequency, one.maximum_frequency = data.frequencies[[0, -1]]
        padded = np.zeros(int(rate * data.duration) // 2 + 1, complex)
        padded[np.rint(data.frequencies * data.duration).astype(int)] = strain
        one.set_strain_data_from_frequency_domain_strain(padded, rate, data.duration, data.start_time)

    @functools.wraps(bilby.gw.source.lal_binary_neutron_star)
    def source(frequencies, **p):
        if name == NSBH:  # its origin of time follows the last frequency, for which this is LAL's default
            p["maximum_frequency"] = 0.2 / ((p["mass_1"] + p["mass_2"]) * lal.MTSUN_SI)
        return bilby.gw.source.lal_binary_neutron_star(frequencies, **p)

    source.__signature__ = inspect.signature(source)
    generator = bilby.gw.WaveformGenerator(
        data.duration,
        rate,
        data.start_time,
        source,
        parameter_conversion=bilby.gw.conversion.convert_to_lal_binary_neutron_star_parameters,
        waveform_arguments={"waveform_approximant": name, "reference_frequency": 20.0, "minimum_frequency": 20.0}
        | options,
    )
    priors = bilby.core.prior.PriorDict({"phase": bilby.core.prior.Uniform(0, 2 * np.pi)})
    return (
        bilby.gw.GravitationalWaveTransient(instruments, generator, phase_marginalization=True, priors=priors),
        bilby.gw.GravitationalWaveTransient(instruments, generator),
    )


@pytest.mark.parametrize(
    ("name", "case"),
    [
        pytest.param(name, case, marks=[] if (name, case) == (XAS, "spins") else pytest.mark.long)
        for name in MODELS
        for case in CASES
    ],
)
def test_likelihood_at_posterior_samples_matches_stock_bilby(name, case, tmp_path):
    summary = sample(run := run_with(name, **CASES[case]), tmp_path / "run.hdf5")
    posterior, (ours, priors, truth) = read_result(tmp_path / "run.hdf5").posterior, prepare(run)
    # On a uniform grid LAL interpolates IMRPhenomX's waveforms, unless told not to.
    stock, with_phase = stock_likelihood(ours.data, name, **{"PhenomXHMThresholdMband": 0.0} if "XAS" in name else {})
    rows = pd.concat([posterior.nsmallest(3, "log_likelihood"), posterior[:9]])
    parameters = rows[list(priors)].to_dict("records")
    expected = np.array([stock.log_likelihood_ratio(dict(one)) for one in parameters])
    print(
        f"\n{name} {case}: {np.abs(rows['log_likelihood'] - expected).max():.4f}", summary["checks"], summary["seconds"]
    )
    assert rows["log_likelihood"].to_numpy() == pytest.approx(expected, abs=0.01)
    assert [ours.log_likelihood_ratio(one) for one in parameters] == pytest.approx(expected, abs=0.02)
    assert with_phase.log_likelihood_ratio(parameters[-1]) > expected[-1] - 3  # the phase is LAL's too
    # The data hold the signal as Bilby would make it: what is left of them is noise.
    at_truth = with_phase.log_likelihood_ratio({key: truth[key] for key in priors})
    assert at_truth == pytest.approx(run.injection.snr**2 / 2, abs=3 * run.injection.snr)
    assert posterior["chirp_mass"].nunique() > 0.97 * len(posterior) >= 0.97 * 1000


@pytest.mark.parametrize("name", [XAS, pytest.param("IMRPhenomD_NRTidalv2", marks=pytest.mark.long), "TaylorF2"])
def test_exact_evidence_matches_a_quadrature_on_lals_waveforms(name, reference, tmp_path):
    expected = pd.read_csv(reference / "waveform-ln-bayes-factors.csv", index_col="eos")[name]
    settings = {
        "detectors": {"H1": {"asd": "aLIGO_O4_high_asd.txt"}},
        "injection": {"approximant": XAS, "mass_1": 1.5, "mass_2": 1.3, "eos": "SLY", "snr": 100},
        "waveform": {"approximant": name},
        "minimum_frequency": 25,
        "maximum_frequency": 1024 if name == "TaylorF2" else 2048,
        "redshift": 0,
        "prior": "eccentricity",
        "fix": ["luminosity_distance", "theta_jn", "psi", "ra", "dec"],
        "effective_samples": 500,
    }
    sample(run_of(settings), tmp_path / "run.hdf5")
    models = [load_family(eos) for eos in expected.index]
    found = pd.Series(
        {row.eos: row.ln_bayes_factor for row in rank([read_event(tmp_path / "run.hdf5")], models, models[0], "exact")}
    )
    print("\n", name, (found - expected).round(3).to_dict())
    near = expected.index[expected > expected.max() - 14]
    assert found[near].to_numpy() == pytest.approx(expected[near].to_numpy(), abs=0.1)


@pytest.mark.long
def test_gw170817_agrees_with_a_run_on_lals_own_waveform(data, tmp_path):
    """That was by sequential Monte Carlo from TaylorF2's posterior, with two seeds that agreed within 10 in Λ̃."""
    settings = (
        load_config(read_yaml(BUNDLE / "config/local-data.yaml")).runs["GW170817-broad"].model_dump(exclude_unset=True)
    )
    priors = {name: entry.replace("0.89", "0.05") for name, entry in FAST_SPINS.items()}
    priors |= dict.fromkeys(("lambda_1", "lambda_2"), "Uniform(0, 5000)")
    priors |= {"mass_ratio": "Constraint(0.25, 1)", "luminosity_distance": "PowerLaw(alpha=2, minimum=1, maximum=75)"}
    del settings["waveform"], settings["effective_samples"]
    results = {}
    for name in (XAS, "TaylorF2"):
        run = run_of(settings, priors=priors, waveform={"approximant": name}, sampler="dynesty", live_points=2000)
        sample(run, tmp_path / "run.hdf5")
        results[name] = read_result(tmp_path / "run.hdf5")
    percentiles = results[XAS].posterior["lambda_tilde"].quantile([0.05, 0.5, 0.95]).to_numpy()
    difference = results[XAS].ln_bayes_factor - results["TaylorF2"].ln_bayes_factor
    error = np.hypot(*(result.ln_error for result in results.values()))
    print(f"\nΛ̃: {percentiles.round()}; ln B less TaylorF2's: {difference:.2f} ± {error:.2f}")
    assert percentiles == pytest.approx([198, 534, 974], abs=30)
    assert difference == pytest.approx(-0.33, abs=2 * error)
