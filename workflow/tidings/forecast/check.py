"""The fast evidence beside the exact one, from real sampler runs on the same signal and the same noise."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.bias.band import Band
from tidings.bias.methods import ANY_DISTANCE, as_run
from tidings.bias.setup import Sources
from tidings.detectors.network import response_to
from tidings.errors import CheckError
from tidings.evidence.exact import exact_estimator
from tidings.evidence.posterior import read_event
from tidings.forecast.distributions import as_bilby_prior
from tidings.forecast.fast import FastEvidence
from tidings.inference.result import read_result
from tidings.inference.run import sample
from tidings.likelihood.binning import SummaryData
from tidings.settings import Run
from tidings.waveforms.parameters import to_points


def _run_of(evidence: FastEvidence, source: Sources, redshift: float, noise_seed: int | None) -> Run:
    """The fast evidence's own prior, with the distance sampled."""
    settings = as_run(evidence.analysis, source, "mcmc").model_dump()
    width = evidence.analysis.spin_width
    most = min(1.0, width * np.clip(source.snr[0] / 3, 7, 25))  # the louder a misfit, the farther it pulls the spins
    spin = f"TruncatedGaussian(mu=0, sigma={width}, minimum={-most}, maximum={most})" if width else 0.0
    settings["priors"] |= dict.fromkeys(("mass_1", "mass_2"), as_bilby_prior(evidence.mass, 1 + redshift))
    settings["priors"] |= {
        "chi_1": spin,
        "chi_2": spin,
        "luminosity_distance": ANY_DISTANCE,
    }
    settings["injection"]["noise_seed"] = noise_seed
    changes = {
        "redshift": redshift,
        "fix": ["theta_jn", "psi", "ra", "dec"],
        "time_window": 0.1,
        "effective_samples": 2000,
    }
    if evidence.band.waveform.is_emulated:
        # The run only stores the likelihood. Free tides would meet an eccentricity with wild spin quadrupoles.
        settings["priors"] |= {"lambda_1": float(source.lambda_1[0]), "lambda_2": float(source.lambda_2[0])}
    return Run.model_validate(settings | changes)


def _weights(fine: SummaryData, truth: Array, band: Band) -> Array:
    """The run's data on the fast evidence's nodes, summed over detectors as seen from the true direction."""
    fine, points = fine.with_waveform(band.injected), truth[None]
    binned = fine.rebin(band.edges, fine.peak_at(fine.to_model_time(points, back=True)[0], points))
    count, (response, arrivals) = len(binned.frequencies), response_to(fine.network, truth)
    amplitude, phase = band.inspiral(points)[0, :count], band.exact(band.injected, points)[1, 0, :count]
    return np.pad(response @ binned.terms(amplitude, phase, arrivals)[0], (0, len(band.frequencies) - count))


def _compare(evidence: FastEvidence, source: Sources, redshift: float, noise_seed: int | None) -> tuple[Array, Array]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "source.hdf5"
        sample(_run_of(evidence, source, redshift, noise_seed), path)
        event, truth = read_event(path), read_result(path).truth
    assert event.likelihood is not None
    weights = _weights(event.likelihood.fine, to_points(truth, event.likelihood.epoch)[0], evidence.band_of(source))
    estimate = exact_estimator(event)
    estimates = [estimate(family) for family in evidence.families]
    if any(one.upper_limit for one in estimates):
        raise CheckError("Exact evidence gives only a limit for one of the models.")
    exact = np.array([one.ln_evidence for one in estimates])
    return evidence.of_one(source, redshift, weights), exact


def compare_with_exact(
    evidence: FastEvidence, sources: Sources, redshifts: Array, noise_seed: int | None
) -> pd.DataFrame:
    """A row for each source and model: ln BF over the first model, fast and exact. No `noise_seed` is no noise.

    A run that fails its own checks, as for a signal too faint to find, leaves NaN and a `note`.
    """
    tables, names = [], [family.name for family in evidence.families]
    for i in range(len(sources)):
        source, seed, note = sources[i : i + 1], None if noise_seed is None else noise_seed + i, ""
        try:
            fast, exact = _compare(evidence, source, float(redshifts[i]), seed)
        except CheckError as error:
            fast, exact, note = *np.full((2, len(names)), np.nan), str(error)
        columns = {"source": i, "snr": source.snr[0], "eccentricity": source.eccentricity[0]}
        factors = {"fast": fast - fast[0], "exact": exact - exact[0]}
        tables.append(pd.DataFrame(columns | {"eos": names} | factors).assign(note=note))
    return pd.concat(tables, ignore_index=True)
