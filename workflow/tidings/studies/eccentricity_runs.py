"""The eccentricity paper's Bayesian results (Cho 2022): Table 2, and Figures 1, 2, 4, 7 to 11 and 14 to 16.

Every run recovers its signal with circular templates, in zero noise. So its offset from the truth is the bias.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tidings.bias.band import Band
from tidings.bias.fisher import fisher
from tidings.bias.methods import REPORTED, predict_bias, setting_of
from tidings.eos.sources import load_family
from tidings.evidence.posterior import read_event
from tidings.figures import eccentricity_runs as figures
from tidings.figures.posteriors import Titled, corner_plots
from tidings.inference.result import Result, read_result
from tidings.settings import Run
from tidings.studies.eccentricity_fisher import HIGHEST_ETA, STUDY, changed, reported
from tidings.studies.outputs import write
from tidings.studies.published import PUBLISHED, Agreement
from tidings.waveforms import binary

_MASSES_AND_TIDES = ["mass_1", "mass_2", "lambda_tilde"]
_ALL = [*REPORTED, "delta_lambda_tilde", "luminosity_distance", "theta_jn", "psi", "ra", "dec", "geocent_time"]
_SNR = "network_optimal_snr"
_RIVAL = "MPA1"  # the model whose Λ̃ the source of Figure 15 is recovered with
_E0_STEP = 2e-5  # of Figure 9's curves: a fifth of the gap between the runs of Figure 10
_JUMP = 100  # in Λ̃. A smooth step of e0 moves it by about 1, and a change of peak by about 400
_ETA_ROUNDING = 1e-7  # a peak this near to η = 1/4 is held there


def _by_eccentricity(paths: list[Path]) -> Titled:
    results = map(read_result, paths)
    return [(f"$e_0$ = {result.truth['eccentricity']:g}", result.posterior, result.truth) for result in results]


def _fisher_covariance(result: Result) -> np.ndarray:
    analysis, source = setting_of(Run.model_validate(result.record["settings"]))
    return fisher(analysis, Band(analysis), source).covariance[0, :3, :3]


def circular(snrs: list[Path], full: Path, folder: Path) -> None:
    """Figures 1, 2, 4 and 16: a circular source at several SNRs, and in the run `full` with all its parameters free."""
    results, free = [read_result(path) for path in snrs], read_result(full)
    titled = [(f"SNR {result.truth[_SNR]:.0f}", result.posterior, result.truth) for result in results]
    covariances = [_fisher_covariance(result) for result in results]
    fixed = min(results, key=lambda result: abs(result.truth[_SNR] - free.truth[_SNR]))
    agreement = Agreement(STUDY)
    agreement.add("true-tides", fixed.truth)
    agreement.add("effective-distance", fixed.truth["luminosity_distance"])
    outputs = {
        "figure-01-posteriors.png": corner_plots(titled, REPORTED),
        "figure-02-delta-lambda.png": figures.delta_lambda(titled),
        "figure-04-fisher-against-bayesian.png": figures.against_fisher(titled, covariances),
        "figure-16-all-parameters.png": figures.all_parameters(free.posterior[_ALL], fixed.posterior, free.truth),
    }
    write(folder, outputs | {"agreement/circular.csv": agreement.table()})


def examples(
    biased: list[Path], two_peaks: list[Path], boundary: list[Path], alike: list[Path], wrong_eos: Path, folder: Path
) -> None:
    """The posteriors of eccentric sources: Figures 7 and 8, 10, 11, 14 and 15, in the order of the arguments."""
    wrong, agreement = read_result(wrong_eos), Agreement(STUDY)
    recovered = wrong.posterior[_MASSES_AND_TIDES]
    median = recovered.median()
    agreement.add("wrong-eos-masses", median)
    agreement.add("wrong-eos-tides", median)
    one, two = load_family(_RIVAL).deformability(median[["mass_1", "mass_2"]].to_numpy())
    rival_tides = binary.tides_to_tilde(one, two, median["mass_2"] / median["mass_1"])[0]

    growing, twins = _by_eccentricity(biased), _by_eccentricity(alike)
    for _, posterior, truth in twins:
        median, e0 = posterior.median(), truth["eccentricity"]
        agreement.add("alike-masses", median, e0=e0)
        agreement.add("alike-tides", median, e0=e0)
        agreement.add("alike-total-mass", {e0: truth["mass_1"] + truth["mass_2"] - median["total_mass"]})
    outputs = {
        "figure-07-biased-posteriors.png": figures.biased_posteriors(growing),
        "figure-08-biased-regions.png": figures.biased_regions(growing),
        "figure-10-two-peaks.png": corner_plots(_by_eccentricity(two_peaks), REPORTED, mark_best=True),
        "figure-11-at-the-boundary.png": corner_plots(_by_eccentricity(boundary), REPORTED, mark_best=True),
        "figure-14-alike-signals.png": corner_plots(twins, _MASSES_AND_TIDES),
        "figure-15-wrong-eos.png": figures.wrong_eos(recovered, wrong.truth, _RIVAL, rival_tides),
    }
    write(folder, outputs | {"agreement/examples.csv": agreement.table()})


def best_point(path: Path) -> dict[str, float]:
    """The maximum of a run's likelihood within its prior's bounds."""
    event = read_event(path)
    assert event.likelihood is not None and event.points is not None
    return event.likelihood.maximum(event.points)


def _scan_table(run: Run, posteriors: list[Path]) -> pd.DataFrame:
    """For each run, in order of e0: the bias of its median and of its best point, and the two predictions."""
    analysis, source = setting_of(run)
    results = {path: read_result(path) for path in posteriors}
    paths = sorted(results, key=lambda path: results[path].truth["eccentricity"])
    truth = pd.DataFrame(results[path].truth for path in paths)
    sources = changed(source, eccentricity=truth["eccentricity"], snr=truth[_SNR])
    nonlinear, linear = predict_bias(analysis, sources, "nonlinear"), predict_bias(analysis, sources, "fcv")
    best = pd.DataFrame(map(best_point, paths))
    table = truth[["eccentricity"]].copy()
    for name in REPORTED:
        table[f"median_{name}"] = [results[path].posterior[name].median() for path in paths] - truth[name]
        table[f"best_{name}"] = best[name] - sources.truth[name]
        table[f"nonlinear_{name}"], table[f"fcv_{name}"] = nonlinear[f"bias_{name}"], linear[f"bias_{name}"]
        table[f"sigma_{name}"] = nonlinear[f"sigma_{name}"]
    return table


def scan(run: Run, posteriors: list[Path], folder: Path) -> None:
    """Table 2 and Figure 9: the bias against e0, from `posteriors` and as predicted.

    `run` gives the σ that every bias is divided by, which in the paper is that of SNR 34. The nonlinear bias jumps
    where another peak becomes the highest, and bends at the critical eccentricity, where η reaches 1/4.
    """
    analysis, source = setting_of(run)
    sigma = reported(predict_bias(analysis, source, "fcv"), "sigma").iloc[0]
    table, agreement = _scan_table(run, posteriors), Agreement(STUDY)
    by_e0 = table.set_index("eccentricity")
    median, linear, best = (reported(by_e0, kind) / sigma for kind in ("median", "fcv", "best"))
    ours = {e0: {"bayesian": median.loc[e0], "fcv": linear.loc[e0]} for e0 in by_e0.index}
    agreement.add("biases", ours)
    columns = ["eccentricity", "method", "parameter", "ours", "published"]
    table_2 = pd.DataFrame(PUBLISHED["biases"].beside(ours), columns=columns)

    e0 = np.arange(0, best.index.max() + _E0_STEP / 2, _E0_STEP)
    sources = changed(source, eccentricity=e0)
    curves = {method: reported(predict_bias(analysis, sources, method), "bias") for method in ("fcv", "nonlinear")}
    eta_room = HIGHEST_ETA - source.truth["symmetric_mass_ratio"][0]
    jumps = e0[curves["nonlinear"]["lambda_tilde"].diff() > _JUMP].tolist()
    first, second = [*jumps, np.nan, np.nan][:2]
    critical = min(e0[curves["nonlinear"]["symmetric_mass_ratio"] > eta_room - _ETA_ROUNDING], default=np.nan)
    agreement.add("landmarks", {"first jump": first, "second jump": second, "critical eccentricity": critical})

    curves = {method: (curve / sigma).set_axis(e0) for method, curve in curves.items()}
    eta_bound, frequency = eta_room / sigma["symmetric_mass_ratio"], analysis.waveform.eccentricity_frequency
    figure = figures.bias_against_eccentricity(curves, best, critical, eta_bound, frequency)
    write(folder, {"table-02-biases.csv": table_2, "scan.csv": table, "agreement/scan.csv": agreement.table()})
    write(folder, {"figure-09-bias-against-eccentricity.png": figure})
