"""Ordinary runs in Gaussian noise, drawn at random: a test bed for evidence from samples, and for a run's checks."""

import time
from unittest import mock

import numpy as np

from tidings.eos.sources import load_family
from tidings.errors import CheckError
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import compare, estimator
from tidings.inference import run as inference
from tidings.settings import Run

MODELS = ("SLY", "KDE0V", "APR4_EPP", "BHF_BBB2", "SKOP", "SLY9", "MPA1", "RS", "SKI2", "H4", "SKI5", "MS1_PP")
TIDAL_PRIORS = {
    "flat-tilde": {"lambda_tilde": "Uniform(0, 3000)", "delta_lambda_tilde": "Uniform(-500, 500)"},
    "flat-components": {"lambda_1": "Uniform(0, 5000)", "lambda_2": "Uniform(0, 5000)"},
}


def mock_run(seed, index):
    """SNR from 12 to 300. The index steps through small and large spins, both tidal priors, and a free or known sky."""
    rng = np.random.default_rng([seed, index])
    largest_spin, tides, knows_sky = (0.05, 0.7)[index % 2], list(TIDAL_PRIORS)[index // 2 % 2], index // 4 % 2
    mass_2, mass_1 = np.sort([rng.uniform(1.15, 1.55), rng.uniform(1.25, 1.9)])
    chi_1, chi_2 = largest_spin * rng.uniform(-0.9, 0.9, 2)
    injection = {
        "mass_1_source": mass_1,
        "mass_2_source": mass_2,
        "chi_1": chi_1,
        "chi_2": chi_2,
        "eos": str(rng.choice(["SLY", "APR4_EPP", "SKOP", "MPA1", "H4"])),
        "snr": 12 * 25 ** rng.random(),
        "ra": rng.uniform(0, 2 * np.pi),
        "dec": np.arcsin(rng.uniform(-1, 1)),
        "theta_jn": np.arccos(rng.choice([-1, 1]) * rng.random() ** 0.4),  # detected sources tend to face us
        "psi": rng.uniform(0, np.pi),
        "phase": rng.uniform(0, 2 * np.pi),
        "noise_seed": int(rng.integers(2**31)),
    }
    spin = f"bilby.gw.prior.AlignedSpin(a_prior=Uniform(0, {largest_spin}))"
    return Run.model_validate(
        {
            "detectors": ["H1", "L1", "V1"][: rng.integers(2, 4)],
            "injection": injection,
            "minimum_frequency": 30,
            "prior": "broad",
            "waveform": {"approximant": "TaylorF2"},
            "priors": TIDAL_PRIORS[tides] | {"chi_1": spin, "chi_2": spin},
            "fix": ["ra", "dec"] * knows_sky,
            "seed": index,
        }
    )


def examine(seed, index, folder):
    """One run: what the checks for real data say of it and cost, and each model's evidence by both methods."""
    run, path = mock_run(seed, index), folder / f"{index}.hdf5"
    check, verdict = inference.check_data, {"index": index, "refusal": ""}

    def as_if_real(run, likelihood, _):
        began = time.process_time()
        try:
            check(run, likelihood, True)
        except CheckError as error:
            verdict["refusal"] = str(error)
        verdict["checking"] = time.process_time() - began
        return {}

    began = time.process_time()
    try:
        with mock.patch.object(inference, "check_data", as_if_real):
            inference.sample(run, path)
    except CheckError as error:
        return verdict | {"refusal": str(error)}, []
    verdict["sampling"] = time.process_time() - began - verdict["checking"]

    event, families = read_event(path), [load_family(name) for name in MODELS]
    fitted, exact = estimator(event, "samples"), estimator(event, "exact")
    samples = {family: fitted(family) for family in families}
    # Limits far from the samples hold trivially, and their exact evidence is slow. So only the nearest two are tested.
    families.sort(key=lambda family: (samples[family].upper_limit, -fitted.quick().ln_evidence(family)))
    families = families[: 2 + sum(not estimate.upper_limit for estimate in samples.values())]
    truths = {family.name: exact(family) for family in families}
    reached = [
        family.name for family in families if not (samples[family].upper_limit or truths[family.name].upper_limit)
    ]
    if not reached:
        return verdict, []
    best = max(reached, key=lambda name: truths[name].ln_evidence)
    pairs = zip(
        compare(str(index), {family.name: samples[family] for family in families}, best, "samples"),
        compare(str(index), truths, best, "exact"),
        strict=True,
    )
    return verdict, [
        row._asdict() | {"exact": truth.ln_bayes_factor, "exact_error": truth.ln_error}
        for row, truth in pairs
        if row.eos != best and not truth.upper_limit
    ]
