"""Ordinary runs in Gaussian noise, drawn at random: a test bed for evidence from samples, and for a run's checks."""

import numpy as np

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
            "priors": TIDAL_PRIORS[tides] | {"chi_1": spin, "chi_2": spin},
            "fix": ["ra", "dec"] * knows_sky,
            "seed": index,
        }
    )
