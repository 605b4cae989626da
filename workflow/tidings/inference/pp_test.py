"""The P-P test (Cook, Gelman and Rubin 2006): for injections from the prior, the truth's rank must be uniform."""

import tempfile
from pathlib import Path

import bilby
import numpy as np
import pandas as pd
from scipy import stats

from tidings.detectors.injection import simulate
from tidings.errors import CheckError
from tidings.inference.run import prepare, recovery_waveform, sample
from tidings.likelihood.binning import SummaryData
from tidings.samplers.prior_file import read_priors
from tidings.settings import Injection, Run, Sampler, WaveformSettings
from tidings.waveforms import parameters

MIN_SNR = 10.0
_MOST_GAIN = 3.0  # in SNR, of the best template over the true one
_TEMPLATE = Run.model_validate(
    {
        "detectors": ["H1", "L1", "V1"],
        "injection": {"mass_1": 1.4, "mass_2": 1.4, "lambda_1": 0, "lambda_2": 0, "snr": 1},
        "trigger_time": 1126259462.0,
        "redshift": 0,
        "prior": "validation",
    }
)
RANKED = (
    "chirp_mass", "mass_ratio", "chi_1", "chi_2", "lambda_1", "lambda_2", "luminosity_distance", "theta_jn", "psi",
    "ra", "dec", "geocent_time",
)  # fmt: skip


def _matched_snr(summary: SummaryData, point: np.ndarray) -> float:
    overlaps, norms = summary.inner_products(point.reshape(1, -1))
    return float(np.abs(overlaps[0]) / np.sqrt(norms[0]))


def _is_detected(run: Run, injection: Injection) -> bool:
    """Judged by the best template's matched-filter SNR. A cut on the true SNR would break the test."""
    waveform = recovery_waveform(run)
    data, truth = simulate(run, injection, waveform)
    at_truth = _matched_snr(SummaryData.full_grid(data, waveform).exact, parameters.to_points(truth, data.epoch))
    if not MIN_SNR - _MOST_GAIN < at_truth < MIN_SNR:
        return at_truth >= MIN_SNR
    try:
        local = prepare(run)[0].local
    except CheckError:
        return False
    return _matched_snr(local.coarse, local.peak.point) >= MIN_SNR


def detected_injection(approximant: str, seed: int, index: int) -> Run:
    rng, priors = np.random.default_rng([seed, index]), read_priors(_TEMPLATE.prior_file, {})
    while True:
        drawn = {name: float(prior.rescale(rng.random())) for name, prior in priors.items()}
        masses = bilby.gw.conversion.generate_component_masses(drawn)
        source = {name: value for name, value in masses.items() if name in Injection.model_fields}
        injection = Injection(**source, phase=rng.uniform(0, 2 * np.pi), noise_seed=int(rng.integers(2**32)))
        # As from a search pipeline, the chirp mass is known only roughly.
        rough = drawn["chirp_mass"] * rng.uniform(0.99, 1.01)
        changes = {"injection": injection, "chirp_mass": rough, "waveform": WaveformSettings(approximant=approximant)}
        run = _TEMPLATE.model_copy(update=changes | {"seed": index})
        if _is_detected(run, injection):
            return run


def ranks(sampler: Sampler, approximant: str, seed: int, index: int) -> dict[str, float]:
    """For one injection, the share of samples below the truth in each parameter. A failed run raises."""
    run = detected_injection(approximant, seed, index).model_copy(update={"sampler": sampler})
    with tempfile.TemporaryDirectory() as folder:
        summary = sample(run, Path(folder) / "run.hdf5")
        result = bilby.read_in_result(summary["result"])
    truth = result.injection_parameters
    details = {"index": index, "snr": truth["network_optimal_snr"], "seconds": summary["seconds"]}
    details |= {"effective_samples": summary["effective_samples"], **summary["checks"]}
    return details | {name: float(np.mean(result.posterior[name] < truth[name])) for name in RANKED}


def p_values(table: pd.DataFrame) -> tuple[float, dict[str, float]]:
    """Fisher's combination of each parameter's Kolmogorov-Smirnov p-value, as in Bilby's P-P plots; and those."""
    each = {name: float(stats.kstest(table[name], "uniform").pvalue) for name in RANKED}
    return float(stats.combine_pvalues(list(each.values())).pvalue), each
