"""The EOS paper's appendix (Ghosh et al. 2021): how well each estimator's error bars hold.

A KDE of a real posterior serves as a density whose Bayes factors B are known. Each trial draws a mock posterior from it
and estimates them. The pull C = (B_estimated − B) / σ would follow a unit Gaussian if the estimator's σ were right.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.config import Observation
from tidings.eos.sources import load_family
from tidings.evidence.event import Event, TidalPrior
from tidings.evidence.paper import ERROR_FACTOR, PaperEstimator
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import compare, require_tidal_prior
from tidings.evidence.samples import SampleEstimator
from tidings.figures.checks import pulls
from tidings.studies.outputs import write
from tidings.studies.published import Agreement
from tidings.waveforms import binary

_MODELS = ("SLY", "APR4_EPP", "H4", "KDE0V", "SKI2", "SKI5", "MS1B_PP", "MS1_PP")  # the reference first
_SAMPLES = 4000  # in a mock posterior. A public one holds a few thousand
_BOOTSTRAP = 300  # draws give σ to 4 %, and the trials' σ are averaged
_FLAT = TidalPrior("flat-tilde", (1e9, 1e9))  # with no upper bound in reach
_LOWEST_Q = 0.1  # keeps a kernel's far tail from giving a star an absurd mass
_ONE_SIGMA = 0.6827


def _mock_event(event: Event, points: Array) -> Event:
    """The event with these points (q, Λ̃) for its samples, at its mean chirp mass and under a flat prior."""
    mass_1, mass_2 = binary.component_masses(binary.chirp_mass(event.mass_1, event.mass_2).mean(), points[:, 0])
    samples = {"mass_1": mass_1, "mass_2": mass_2, "lambda_tilde": points[:, 1], "weights": np.ones(len(points))}
    return replace(event, **samples, tidal_prior=_FLAT, delta_lambda_tilde=None)


def _errors(event: Event, trials: int, seed: int) -> pd.DataFrame:
    """For each trial, method and model that is not a limit: its `pull` and its `relative_error`."""
    rng, families = np.random.default_rng(seed), [load_family(name) for name in _MODELS]
    shares = event.weights / require_tidal_prior(event).density(event.lambda_tilde, event.mass_ratio)
    chosen = rng.choice(len(shares), min(_SAMPLES, len(shares)), replace=False, p=shares / shares.sum())
    samples = np.column_stack([event.mass_ratio, event.lambda_tilde])[chosen]
    # The known density is the KDE of the samples taken twice, which makes it a little sharper than any estimate.
    known = PaperEstimator(_mock_event(event, np.tile(samples, (2, 1))), _FLAT, trials=0)
    exact = {family.name: np.exp(known.ln_evidence(family) - known.ln_evidence(families[0])) for family in families}

    rows = []
    for trial in range(trials):
        centres = samples[rng.integers(len(samples), size=len(samples))]
        q, tides = (centres + rng.standard_normal(samples.shape) @ known.kernel.T).T
        mock = _mock_event(event, np.column_stack([(1 - np.abs(1 - q)).clip(_LOWEST_Q), np.abs(tides)]))  # mirrored
        paper, default = PaperEstimator(mock, _FLAT, seed, _BOOTSTRAP), SampleEstimator(mock, _FLAT, seed)
        for method, estimator in (("paper", paper), ("samples", default)):
            rows += compare(str(trial), {family.name: estimator(family) for family in families}, _MODELS[0], method)[1:]

    table = pd.DataFrame(rows).query("not upper_limit")
    value, truth = np.exp(table["ln_bayes_factor"]), table["eos"].map(exact)
    sigma = value * table["ln_error"] / np.where(table["method"] == "paper", ERROR_FACTOR, 1)
    mean_sigma = sigma.groupby([table["method"], table["eos"]]).transform("mean")
    return table.assign(pull=(value - truth) / mean_sigma, relative_error=(value - truth).abs() / truth)


def calibration(observation: Observation, trials: int, seed: int, folder: Path) -> None:
    """Each method's pulls over `trials` mock posteriors like `observation`; the paper's without its factor of 2."""
    table = _errors(read_event(Path(observation.file), observation), trials, seed)
    table["size"] = table["pull"].abs()
    summary = table.groupby("method").agg(
        estimates=("size", len),
        one_sigma_interval=("size", lambda size: size.quantile(_ONE_SIGMA)),
        percent_within_2=("size", lambda size: 100 * (size < 2).mean()),
        median_relative_error=("relative_error", "median"),
    )
    agreement = Agreement("eos-comparison")
    agreement.add("error-interval", summary["one_sigma_interval"]["paper"])
    agreement.add("errors-within-2", summary["percent_within_2"]["paper"])
    write(folder, {"calibration.csv": summary.reset_index(), "agreement/calibration.csv": agreement.table()})
    write(folder, {"calibration.png": pulls(table, trials)})
