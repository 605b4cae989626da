"""What the choice of waveform does: to a real event, and beside an ignored eccentricity."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.bias.methods import predict_bias
from tidings.bias.settings import Analysis
from tidings.config import Observation
from tidings.figures import waveforms as figures
from tidings.forecast import critical
from tidings.forecast.settings import Forecast
from tidings.inference.result import read_result
from tidings.settings import WaveformSettings
from tidings.studies.eos_comparison import describe
from tidings.studies.forecasts import fast_evidence
from tidings.studies.outputs import write
from tidings.studies.rankings import StoredEvidence

_INTERVAL = {"low": 0.05, "median": 0.5, "high": 0.95}
_ECCENTRICITIES = 60


def side_by_side(posteriors: dict[str, Path], evidence: StoredEvidence, folder: Path) -> None:
    """Λ̃ and the ranking of models, from runs that differ in their waveform."""
    rows, tides, rankings = [], {}, {}
    for run, path in posteriors.items():
        result, ranking = read_result(path), evidence.table(run)
        conventions, values = result.record["conventions"], result.posterior["lambda_tilde"]
        name = conventions["approximant"]
        name += f" ({conventions['tidal_order']:g}PN tides)" if "tidal_order" in conventions else ""
        label = f"{name}: {run}" if name in tides else name
        tides[label], rankings[label] = values.to_numpy(), ranking
        row = {"waveform": name} | {f"lambda_tilde_{mark}": values.quantile(level) for mark, level in _INTERVAL.items()}
        rows.append(
            row | {"best_eos": ranking["ln_bayes_factor"].idxmax(), "data": describe(Observation(file=str(path)))}
        )
    outputs = {
        "waveforms.csv": pd.DataFrame(rows),
        "waveforms.png": figures.side_by_side(tides, rankings, evidence.reference),
        "waveform-bayes-factors.csv": pd.concat(evidence.stacked([run]) for run in posteriors),
    }
    write(folder, outputs)


def _recovered_with(analysis: Analysis, name: str) -> Analysis:
    """The analysis of the same signal with other templates."""
    waveform = WaveformSettings(approximant=name, eccentricity_frequency=analysis.waveform.eccentricity_frequency)
    return analysis.model_copy(update={"waveform": waveform, "injection_approximant": analysis.injected_approximant})


def against_eccentricity(forecast: Forecast, templates: list[str], folder: Path) -> None:
    """For a forecast's source and each other waveform of templates: which error is the larger, and who wins.

    Errors are nonlinear biases of Λ̃. The waveform's is that of a circular signal, and the eccentricity's that of the
    forecast's own templates.
    """
    source, own = forecast.source, forecast.analysis
    assert source is not None
    parameters, evidence = critical.parameters(source), fast_evidence(forecast)
    eccentricity = source.highest_eccentricity * np.linspace(0, 1, _ECCENTRICITIES) ** 2
    signals = critical.signals(evidence, parameters, eccentricity)
    curve = predict_bias(own, signals)["bias_lambda_tilde"].to_numpy()
    rows = []
    for analysis in (own, *(_recovered_with(own, name) for name in templates)):
        bias = predict_bias(analysis, replace(signals[:1], eccentricity=np.zeros(1))).iloc[0]
        # The bias grows as e0², until it first passes the waveform's.
        equal = np.interp(
            abs(bias["bias_lambda_tilde"]), np.maximum.accumulate(np.abs(curve)), eccentricity**2, right=np.nan
        )
        ranked = fast_evidence(forecast.model_copy(update={"analysis": analysis}))
        found = critical.critical(ranked, pd.DataFrame([parameters]), source.highest_eccentricity, forecast.factor)
        row = {"templates": analysis.waveform.approximant, **bias[["sigma_lambda_tilde", "bias_lambda_tilde"]]}
        row["waveform_dominates_below"] = np.nan if analysis is own else np.sqrt(equal)
        rows.append(row | found.iloc[0][["critical_eccentricity", "winner"]].to_dict())
    table, frequency = pd.DataFrame(rows), own.waveform.eccentricity_frequency
    figure = figures.against_eccentricity(eccentricity, curve, table, frequency)
    write(folder, {"table-05-waveforms.csv": table, "figure-05-waveforms.png": figure})
