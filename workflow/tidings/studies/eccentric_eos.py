"""The third study: when eccentricity picks the wrong equation of state, and what sampling it costs."""

from pathlib import Path

import numpy as np
import pandas as pd

from tidings.evidence.exact import exact_estimator
from tidings.evidence.posterior import read_event
from tidings.figures import bayes_factors
from tidings.figures.checks import fast_against_exact
from tidings.figures.forecasts import verdict_shares
from tidings.figures.posteriors import corner_plot
from tidings.forecast.check import compare_with_exact
from tidings.forecast.population import detected_sources
from tidings.forecast.settings import Forecast
from tidings.inference.result import read_result
from tidings.studies.forecasts import fast_evidence
from tidings.studies.outputs import write
from tidings.studies.rankings import StoredEvidence

_MOST = 0.5  # the share of realizations at which a verdict counts as reached
_INTERVAL = {"low": 0.05, "median": 0.5, "high": 0.95}
_CURE_AXES = ["eccentricity", "chirp_mass", "symmetric_mass_ratio", "lambda_tilde"]


def populations(verdicts: dict[str, Path], folder: Path) -> None:
    """For each population, the events until the true model is found or wrongly excluded, and its last verdicts."""
    tables, rows = {name: pd.read_csv(path) for name, path in verdicts.items()}, []
    for name, table in tables.items():
        reached = {verdict: table["events"][table[f"true_is_{verdict}"] >= _MOST] for verdict in ("found", "excluded")}
        first = {f"events_until_{verdict}": events.min() for verdict, events in reached.items()}
        rows.append({"population": name, **first, **table.iloc[-1]})
    write(folder, {"table-01-populations.csv": pd.DataFrame(rows), "figure-01-verdicts.png": verdict_shares(tables)})


def check(forecasts: dict[str, Forecast], sources: int, folder: Path) -> None:
    """The fast evidence against the exact evidence of sampler runs, for this many sources of each population."""
    tables = []
    for name, forecast in forecasts.items():
        evidence, rng = fast_evidence(forecast), np.random.default_rng(forecast.seed)
        drawn, redshifts = detected_sources(forecast, evidence.band, evidence.families[0], sources, rng)
        tables.append(compare_with_exact(evidence, drawn, redshifts, forecast.seed).assign(population=name))
    table = pd.concat(tables, ignore_index=True)
    figure = fast_against_exact(table)
    write(folder, {"table-02-fast-against-exact.csv": table, "figure-02-fast-against-exact.png": figure})


def cure(posteriors: dict[str, Path], evidence: StoredEvidence, seed: int, folder: Path) -> None:
    """One signal, recovered as circular (the first run) and with the eccentricity sampled (the others)."""
    results = {name: read_result(path) for name, path in posteriors.items()}
    rankings = pd.DataFrame({name: evidence.table(name)["ln_bayes_factor"] for name in results})
    free = {name: result.posterior for name, result in results.items() if np.ptp(result.posterior["eccentricity"])}
    rows = []
    for name, result in results.items():
        posterior, ranking = result.posterior, rankings[name]
        row = {"run": name, "best_eos": ranking.idxmax(), "sigma_lambda_tilde": posterior["lambda_tilde"].std()}
        true_eos = (result.record["settings"]["injection"] or {}).get("eos")
        if true_eos and true_eos["source"] in ranking:
            row["ln_bayes_factor_best_over_true"] = ranking.max() - ranking[true_eos["source"]]
        for key in ("lambda_tilde", "eccentricity"):
            row[f"{key}_true"] = result.truth.get(key, np.nan)
            row |= {f"{key}_{mark}": posterior[key].quantile(level) for mark, level in _INTERVAL.items()}
        if name in free:
            estimator = exact_estimator(read_event(posteriors[name]), seed)
            row["ln_bayes_factor_eccentric"] = estimator.eccentric_over_circular()[0]
        rows.append(row)
    outputs = {
        "table-03-cure.csv": pd.DataFrame(rows),
        "table-04-cure-bayes-factors.csv": pd.concat(evidence.stacked([name]) for name in results),
        "figure-03-cure-ranking.png": bayes_factors.rankings(rankings),
        "figure-04-cure-posterior.png": corner_plot(free, _CURE_AXES, next(iter(results.values())).truth),
    }
    write(folder, outputs)
