"""The third study: when eccentricity picks the wrong equation of state, and what sampling it costs."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.evidence.exact import exact_estimator
from tidings.evidence.posterior import read_event
from tidings.figures import forecasts as figures
from tidings.figures.posteriors import corner_plot
from tidings.figures.style import MARKERS, TRUTH, as_text, panels, series
from tidings.forecast.check import compare_with_exact
from tidings.forecast.population import detected_sources
from tidings.forecast.settings import Forecast
from tidings.inference.result import read_result
from tidings.studies.forecasts import fast_evidence
from tidings.studies.outputs import write
from tidings.studies.rankings import StoredEvidence


def populations(verdicts: dict[str, Path], folder: Path) -> None:
    tables = {name: pd.read_csv(path) for name, path in verdicts.items()}
    rows = []
    for name, table in tables.items():
        first = {
            f"events_until_{key}": table["events"][table[f"true_is_{key}"] >= 0.5].min()
            for key in ("found", "excluded")
        }
        rows.append({"population": name, **first, **table.iloc[-1]})
    write(folder, {"table-01-populations": pd.DataFrame(rows), "figure-01-verdicts": figures.verdicts(tables)})


def check(forecasts: dict[str, Forecast], sources: int, folder: Path) -> None:
    figure, (axes,) = panels(size=(6, 3.4))
    axes.set_xscale("symlog", linthresh=1)
    tables = []
    for (name, forecast), style, marker in zip(forecasts.items(), series(), cycle(MARKERS), strict=False):
        evidence, rng = fast_evidence(forecast), np.random.default_rng(forecast.seed)
        drawn, redshifts = detected_sources(forecast, evidence.band, evidence.families[0], sources, rng)
        table = compare_with_exact(evidence, drawn, redshifts, forecast.seed)
        difference = table["fast"] - table["exact"]
        axes.plot(table["exact"], difference, marker, color=style["color"], fillstyle="none", label=as_text(name))
        tables.append(table.assign(population=name))
    axes.axhline(0, **TRUTH)
    axes.set(xlabel="Exact ln Bayes factor", ylabel="Fast less exact")
    figure.legend(loc="outside right upper")
    write(folder, {"table-02-fast-against-exact": pd.concat(tables), "figure-02-fast-against-exact": figure})


def cure(posteriors: dict[str, Path], evidence: dict[str, Path], reference: str, seed: int, folder: Path) -> None:
    """One signal, recovered as circular (the first run) and with the eccentricity sampled (the others)."""
    results, stored = (
        {name: read_result(path) for name, path in posteriors.items()},
        StoredEvidence(evidence, reference),
    )
    rows, rankings = [], {}
    for name, result in results.items():
        posterior, rankings[name] = result.posterior, stored.table(name)["ln_bayes_factor"]
        row = {"run": name, "best_eos": rankings[name].idxmax(), "sigma_lambda_tilde": posterior["lambda_tilde"].std()}
        if (true_eos := (result.record["settings"]["injection"] or {}).get("eos")) and true_eos["source"] in rankings[
            name
        ]:
            row["ln_bayes_factor_best_over_true"] = rankings[name].max() - rankings[name][true_eos["source"]]
        for key in ("lambda_tilde", "eccentricity"):
            marks = zip(("low", "median", "high"), posterior[key].quantile([0.05, 0.5, 0.95]), strict=True)
            row |= {f"{key}_true": result.truth.get(key, np.nan)} | {f"{key}_{mark}": value for mark, value in marks}
        if np.ptp(posterior["eccentricity"]):
            row["ln_bayes_factor_eccentric"] = exact_estimator(
                read_event(posteriors[name]), seed
            ).eccentric_over_circular()[0]
        rows.append(row)

    free = {
        as_text(name): result.posterior for name, result in results.items() if np.ptp(result.posterior["eccentricity"])
    }
    names = ["eccentricity", "chirp_mass", "symmetric_mass_ratio", "lambda_tilde"]
    write(
        folder,
        {
            "table-03-cure": pd.DataFrame(rows),
            "table-04-cure-bayes-factors": pd.concat(stored.stacked([name]) for name in results),
            "figure-03-cure-ranking": figures.rankings(rankings),
            "figure-04-cure-posterior": corner_plot(free, names, next(iter(results.values())).truth),
        },
    )
