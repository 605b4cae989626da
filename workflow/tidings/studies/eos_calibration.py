"""The EOS paper's appendix: how well each estimator's error bars hold, on a density whose evidence is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from tidings.config import Observation
from tidings.eos.sources import load_family
from tidings.evidence.event import Event, TidalPrior
from tidings.evidence.paper import ERROR_FACTOR, PaperEstimator
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import compare, require_tidal_prior
from tidings.evidence.samples import SampleEstimator
from tidings.figures.style import TRUTH, panels, series
from tidings.studies.outputs import Agreement, agreement_table, write
from tidings.waveforms import binary

_MODELS = ("SLY", "APR4_EPP", "H4", "KDE0V", "SKI2", "SKI5", "MS1B_PP", "MS1_PP")
_SAMPLES = 4000
_BOOTSTRAP = 300
_FLAT = TidalPrior("flat-tilde", (1e9, 1e9))


def calibration(observation: Observation, trials: int, seed: int, folder: Path) -> None:
    event, rng = read_event(Path(observation.file), observation), np.random.default_rng(seed)
    shares = event.weights / require_tidal_prior(event).density(event.lambda_tilde, event.mass_ratio)
    chosen = rng.choice(len(shares), min(_SAMPLES, len(shares)), replace=False, p=shares / shares.sum())
    samples = np.column_stack([event.mass_ratio, event.lambda_tilde])[chosen]
    chirp_mass = binary.chirp_mass(event.mass_1, event.mass_2).mean()

    def as_event(points: np.ndarray) -> Event:
        masses = binary.component_masses(chirp_mass, points[:, 0])
        return replace(
            event,
            mass_1=masses[0],
            mass_2=masses[1],
            lambda_tilde=points[:, 1],
            weights=np.ones(len(points)),
            tidal_prior=_FLAT,
            delta_lambda_tilde=None,
        )

    # The known density is the KDE of the samples taken twice, which makes it a little sharper than any estimate.
    known, families = (
        PaperEstimator(as_event(np.tile(samples, (2, 1))), _FLAT, trials=0),
        [load_family(name) for name in _MODELS],
    )
    exact = {family.name: known.ln_evidence(family) - known.ln_evidence(families[0]) for family in families}
    rows = []
    for trial in range(trials):
        drawn = (
            samples[rng.integers(len(samples), size=len(samples))] + rng.standard_normal(samples.shape) @ known.kernel.T
        )
        example = as_event(np.column_stack([(1 - np.abs(1 - drawn[:, 0])).clip(0.1), np.abs(drawn[:, 1])]))
        for method, estimator in (
            ("paper", PaperEstimator(example, _FLAT, seed, _BOOTSTRAP)),
            ("samples", SampleEstimator(example, _FLAT, seed)),
        ):
            rows += compare(str(trial), {family.name: estimator(family) for family in families}, _MODELS[0], method)[1:]
    table = pd.DataFrame(rows).query("not upper_limit")
    table["sigma"] = (
        np.exp(table["ln_bayes_factor"]) * table["ln_error"] / np.where(table["method"] == "paper", ERROR_FACTOR, 1)
    )
    table["error"] = np.exp(table["ln_bayes_factor"]) - np.exp(table["eos"].map(exact))
    table["pull"] = table["error"] / table.groupby(["method", "eos"])["sigma"].transform("mean")

    figure, (axes,) = panels(size=(5, 3.3))
    x, summary = np.linspace(-5, 5, 51), []
    for (method, part), style in zip(table.groupby("method"), series(), strict=False):
        axes.hist(part["pull"], x, density=True, histtype="step", label=str(method), **style)
        size = part["pull"].abs()
        relative = (part["error"].abs() / np.exp(part["eos"].map(exact))).median()
        summary.append(
            {
                "method": method,
                "estimates": len(part),
                "one_sigma_interval": size.quantile(0.6827),
                "percent_within_2": 100 * (size < 2).mean(),
                "median_relative_error": relative,
            }
        )
    axes.plot(x, norm.pdf(x), label="unit Gaussian", **TRUTH)
    axes.set(xlabel="$C$: true error over estimated σ", ylabel="Density", title=f"{trials} simulated posteriors")
    axes.legend()
    note = "on the simulated twin's density, not the paper's"
    agreement = [
        Agreement("Appendix: the 1σ interval of |C|", 1.24, summary[0]["one_sigma_interval"], None, note),
        Agreement("Appendix: per cent with |C| < 2", 89.3, summary[0]["percent_within_2"], None, note),
    ]
    write(
        folder,
        {"calibration": pd.DataFrame(summary), "agreement/calibration": agreement_table("eos-comparison", agreement)},
    )
    write(folder, {"calibration": figure})
