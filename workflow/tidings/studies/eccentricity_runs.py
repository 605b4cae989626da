"""The eccentricity paper's Bayesian results: Table 2, and Figures 1, 2, 4, 7 to 11 and 14 to 16."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.stats import norm

from tidings.bias.fisher import fisher
from tidings.bias.methods import REPORTED, predict_bias, setting_of
from tidings.bias.setup import Band
from tidings.eos.sources import load_family
from tidings.evidence.posterior import read_event
from tidings.figures.forecasts import eccentricity_label
from tidings.figures.posteriors import Scale, contours, corner_plot, corner_plots, density, draw_corner, ellipse
from tidings.figures.style import COLOURS, LABELS, SYMBOLS, TRUTH, panels, series
from tidings.inference.result import Result, read_result
from tidings.settings import Run
from tidings.studies.eccentricity_fisher import STUDY, changed
from tidings.studies.outputs import Agreement, agreement_table, published_table, write
from tidings.waveforms import binary
from tidings.waveforms import parameters as at

_MASSES_AND_TIDES = ("mass_1", "mass_2", "lambda_tilde")
_ALL = (*REPORTED, "delta_lambda_tilde", "luminosity_distance", "theta_jn", "psi", "ra", "dec", "geocent_time")
_JUMP = 100  # in Λ̃, between eccentricities 2e-5 apart


def _run_of(result: Result) -> Run:
    return Run.model_validate(result.record["settings"])


def _by_eccentricity(results: list[Result]) -> list[tuple[str, pd.DataFrame, dict[str, float]]]:
    return [(f"$e_0$ = {result.truth['eccentricity']:g}", result.posterior, result.truth) for result in results]


def _against_fisher(results: list[Result]) -> Figure:
    figure, axes = panels(len(results), 4, (2.4, 2.0))
    for row, result in zip(axes.reshape(-1, 4), results, strict=True):
        analysis, source = setting_of(_run_of(result))
        scales = np.array([1e4, 1e3, 1])
        covariance = fisher(analysis, Band(analysis), source).covariance[0, :3, :3] * np.outer(scales, scales)
        offsets = (result.posterior[list(REPORTED)] - result.posterior[list(REPORTED)].median()).to_numpy().T * scales[
            :, None
        ]
        labels = (r"$\Delta\mathcal{M}$ [$10^{-4} M_\odot$]", r"$\Delta\eta$ [$10^{-3}$]", r"$\Delta\tilde\Lambda$")
        sampled = {"color": COLOURS[1], "linestyle": "--"}
        for panel, values, sigma, label in zip(row, offsets, np.sqrt(np.diag(covariance)), labels, strict=False):
            x = np.linspace(-4, 4, 100) * sigma
            panel.plot(x, norm.pdf(x, 0, sigma), color=COLOURS[0], label="Fisher")
            density(panel, values, label="Bayesian", **sampled)
            panel.set(xlabel=label, yticks=[], xlim=(x[0], x[-1]))
        contours(row[3], offsets[0], offsets[1], [0.68], **sampled)
        outline = ellipse(np.zeros(2), covariance[:2, :2], np.sqrt(-2 * np.log(0.32)))
        row[3].plot(*outline, color=COLOURS[0])
        row[3].set(
            xlabel=labels[0],
            ylabel=labels[1],
            xlim=np.array([-1.3, 1.3]) * outline[0].max(),
            ylim=np.array([-1.3, 1.3]) * outline[1].max(),
        )
        row[0].set_ylabel(f"Density, SNR {source.snr[0]:g}")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def circular(snrs: list[Path], full: Path, folder: Path) -> None:
    results, everything = [read_result(path) for path in snrs], read_result(full)
    titled = [(f"SNR {result.truth['network_optimal_snr']:.0f}", result.posterior, result.truth) for result in results]
    figure_2, (axes,) = panels(size=(4.8, 3.2))
    for (title, posterior, _), style in zip(titled, series(), strict=False):
        density(axes, posterior["delta_lambda_tilde"], label=title, **style)
    axes.axvline(results[0].truth["delta_lambda_tilde"], label="true", **TRUTH)
    axes.set(xlabel=LABELS["delta_lambda_tilde"], ylabel="Posterior density")
    axes.legend()

    same_snr = min(
        results, key=lambda result: abs(result.truth["network_optimal_snr"] - everything.truth["network_optimal_snr"])
    )
    figure_16 = corner_plot({"": everything.posterior}, _ALL, everything.truth, 1.15)
    inset = figure_16.add_subfigure(figure_16.add_gridspec(10, 10)[:4, 6:])
    draw_corner(
        inset, {"all free": everything.posterior, "extrinsics fixed": same_snr.posterior}, REPORTED, everything.truth
    )
    truth = same_snr.truth
    rows = [
        Agreement.within(0.01, f"Figure 1: true {name}", value, truth[name])
        for name, value in (("lambda_tilde", 237), ("delta_lambda_tilde", 101))
    ]
    rows.append(
        Agreement.within(0.06, "Section III.2: effective distance at SNR 34 (Mpc)", 100, truth["luminosity_distance"])
    )
    write(
        folder,
        {
            "figure-01-posteriors": corner_plots(titled, REPORTED),
            "figure-02-delta-lambda": figure_2,
            "figure-04-fisher-against-bayesian": _against_fisher(results),
            "figure-16-all-parameters": figure_16,
            "agreement/circular": agreement_table(STUDY, rows),
        },
    )


def examples(
    biased: list[Path], two_peaks: list[Path], boundary: list[Path], alike: list[Path], wrong_eos: Path, folder: Path
) -> None:
    results = [read_result(path) for path in biased]
    figure_7, axes = panels(3, 1, (5.5, 2.0))
    figure_8, pairs = panels(1, 3, (3.2, 3))
    for (title, posterior, truth), style in zip(_by_eccentricity(results), series(), strict=False):
        scales = [Scale(name, truth) for name in REPORTED]
        values = [scale(posterior[name]) for scale, name in zip(scales, REPORTED, strict=True)]
        for panel, scale, name, column in zip(axes, scales, REPORTED, values, strict=True):
            density(panel, column, label=title, **style)
            panel.axvline(scale(truth[name]), **TRUTH)
            panel.set(xlabel=scale.label, ylabel="Density", yticks=[])
        centred = [(column - np.median(column)) * factor for column, factor in zip(values, (1, 1e3, 1), strict=True)]
        labels = [
            rf"${SYMBOLS[name]} - {SYMBOLS[name]}^\mathrm{{rec}}${unit}"
            for name, unit in zip(REPORTED, (r" [$10^{-4} M_\odot$]", " [$10^{-3}$]", ""), strict=True)
        ]
        for panel, (i, j) in zip(pairs, ((0, 1), (0, 2), (1, 2)), strict=True):
            contours(panel, centred[i], centred[j], [0.99], **style)
            panel.set(xlabel=labels[i], ylabel=labels[j])
    for figure in (figure_7, figure_8):
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)

    twins, wrong = [read_result(path) for path in alike], read_result(wrong_eos)
    figure_15 = corner_plot({"": wrong.posterior}, _MASSES_AND_TIDES, wrong.truth, 1.6)
    medians = wrong.posterior[list(_MASSES_AND_TIDES)].median()
    tides = load_family("MPA1").deformability(medians.to_numpy()[:2])
    figure_15.axes[-1].axvline(
        binary.tides_to_tilde(tides[0], tides[1], medians["mass_2"] / medians["mass_1"])[0],
        color=COLOURS[1],
        linestyle="--",
        label="MPA1",
    )
    figure_15.axes[-1].legend(loc="upper left", bbox_to_anchor=(0.05, 1))
    tolerances = dict(zip(_MASSES_AND_TIDES, (0.01, 0.01, 0.1), strict=True))
    rows = [
        Agreement.within(tolerances[name], f"Figure 15: recovered {name}", value, medians[name])
        for name, value in zip(_MASSES_AND_TIDES, (1.93, 1.03, 440), strict=True)
    ]
    for result, shift, note in zip(twins, (0.010, 0.041), ("", "the text's 0.41 is a misprint"), strict=False):
        where, found = f"Figure 14, e0 = {result.truth['eccentricity']:g}", result.posterior.median()
        rows += [
            Agreement.within(tolerances[name], f"{where}: recovered {name}", value, found[name])
            for name, value in zip(_MASSES_AND_TIDES, (2, 1, 240), strict=True)
        ]
        rows.append(
            Agreement.within(
                0.1,
                f"{where}: |ΔMt| (M☉)",
                shift,
                result.truth["mass_1"] + result.truth["mass_2"] - found["total_mass"],
                note,
            )
        )
    write(
        folder,
        {
            "figure-07-biased-posteriors": figure_7,
            "figure-08-biased-regions": figure_8,
            "figure-10-two-peaks": corner_plots(
                _by_eccentricity([read_result(path) for path in two_peaks]), REPORTED, True
            ),
            "figure-11-at-the-boundary": corner_plots(
                _by_eccentricity([read_result(path) for path in boundary]), REPORTED, True
            ),
            "figure-14-alike-signals": corner_plots(_by_eccentricity(twins), _MASSES_AND_TIDES),
            "figure-15-wrong-eos": figure_15,
            "agreement/examples": agreement_table(STUDY, rows),
        },
    )


def polished(path: Path) -> dict[str, float]:
    """The run's best sample, moved uphill on the run's own likelihood and within its prior's bounds."""
    event = read_event(path)
    assert event.likelihood is not None and event.points is not None
    rule, names = event.likelihood.fine, ("chirp_mass", "symmetric_mass_ratio", "lambda_1", "lambda_2", "time")
    samples = at.from_points(event.points, 0.0) | {"time": event.points[:, at.TIME]}
    columns = np.array([samples[name] for name in names])
    best = int(np.argmax(rule.ln_likelihood(event.points)))
    fixed = {
        name: event.points[best, at.NAMES.index(name)] for name in ("chi_1", "chi_2", "eccentricity", *at.EXTRINSIC)
    }
    root, most = np.linalg.cholesky(np.cov(columns)), event.likelihood.prior.bounds("lambda_2")[1]
    low, high = np.array([0, 0, 0, 0, -1]), np.array([np.inf, 0.25, most, most, 1])

    def point(z: np.ndarray) -> np.ndarray:
        return at.to_points(dict(zip(names, (columns[:, best] + root @ z).clip(low, high), strict=True)) | fixed, 0.0)

    z = np.zeros(len(names))
    for _ in range(3):
        simplex = z + np.vstack([np.zeros(len(z)), -0.5 * np.eye(len(z))])
        z = minimize(
            lambda z: -rule.ln_likelihood(point(z))[0],
            z,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 1e-3},
        ).x
    return {name: float(values[0]) for name, values in at.from_points(point(z), 0.0).items()}


def scan(run: Run, posteriors: list[Path], folder: Path) -> None:
    """`run` gives the σ that every bias is divided by, which in the paper is that of SNR 34."""
    analysis, source = setting_of(run)
    sigma = predict_bias(analysis, source, "fcv").iloc[0]
    results = sorted(((read_result(path), path) for path in posteriors), key=lambda pair: pair[0].truth["eccentricity"])
    e0 = np.array([result.truth["eccentricity"] for result, _ in results])
    loud = changed(source, eccentricity=e0, snr=[result.truth["network_optimal_snr"] for result, _ in results])
    at_runs, linear, best = (
        predict_bias(analysis, loud, "nonlinear"),
        predict_bias(analysis, loud, "fcv"),
        [polished(path) for _, path in results],
    )
    table = pd.DataFrame({"eccentricity": e0})
    for name in REPORTED:
        table[f"median_{name}"] = [result.posterior[name].median() - result.truth[name] for result, _ in results]
        table[f"best_{name}"] = [point[name] for point in best] - loud.truth[name]
        table[f"nonlinear_{name}"], table[f"fcv_{name}"] = at_runs[f"bias_{name}"], linear[f"bias_{name}"]
        table[f"sigma_{name}"] = at_runs[f"sigma_{name}"]

    published, cells = published_table("eccentricity-bias-table-2"), []
    for eccentricity in published.index.intersection(e0):
        row = table.set_index("eccentricity").loc[eccentricity]
        for method, column in (("bayesian", "median"), ("fcv", "fcv")):
            cells += [
                (
                    eccentricity,
                    method,
                    name,
                    row[f"{column}_{name}"] / sigma[f"sigma_{name}"],
                    published.loc[eccentricity, f"{method}_{name}"],
                )
                for name in REPORTED
            ]
    table_2 = pd.DataFrame(cells, columns=["eccentricity", "method", "parameter", "ours", "published"])
    rows = [
        Agreement.within(0.1, f"Table 2, e0 = {e:g}, {method}: Δ/σ of {name}", theirs, ours)
        for e, method, name, ours, theirs in cells
    ]

    fine_e0 = np.arange(0, e0.max() + 1e-5, 2e-5)
    curves = {
        method: predict_bias(analysis, changed(source, eccentricity=fine_e0), method) for method in ("fcv", "nonlinear")
    }
    eta_room = 0.25 - source.truth["symmetric_mass_ratio"][0]
    jumps = fine_e0[1:][np.diff(curves["nonlinear"]["bias_lambda_tilde"]) > _JUMP]
    critical = fine_e0[curves["nonlinear"]["bias_symmetric_mass_ratio"] > eta_room - 1e-7][:1]
    for name, theirs, ours in (
        ("first jump", 0.025, jumps[:1]),
        ("second jump", 0.032, jumps[1:2]),
        ("critical eccentricity", 0.038, critical),
    ):
        rows.append(
            Agreement(
                f"Figure 9: e0 of the {name}",
                theirs,
                float(ours[0]) if len(ours) else None,
                0.001,
                "from the nonlinear bias",
            )
        )
    figure, axes = panels(3, 1, (5.5, 2.3), sharex=True)
    for panel, name in zip(axes, REPORTED, strict=True):
        unit = sigma[f"sigma_{name}"]
        panel.plot(fine_e0, curves["fcv"][f"bias_{name}"] / unit, "--", color=COLOURS[1], label="FCV")
        panel.plot(fine_e0, curves["nonlinear"][f"bias_{name}"] / unit, color=COLOURS[0], label="nonlinear")
        panel.plot(
            e0, table[f"best_{name}"] / unit, "o", color=COLOURS[2], fillstyle="none", label="Bayesian, best point"
        )
        for value in critical:
            panel.axvline(value, color="#888888", linewidth=0.8, linestyle=":", label=r"$e_0^\mathrm{crit}$")
        panel.set_ylabel(rf"$\Delta{{{SYMBOLS[name]}}} / \sigma$")
    axes[1].axhline(eta_room / sigma["sigma_symmetric_mass_ratio"], color="#888888", linewidth=0.8)
    axes[0].legend()
    axes[2].set_xlabel(eccentricity_label(analysis.waveform.eccentricity_frequency))
    write(
        folder,
        {
            "table-02-biases": table_2,
            "scan": table,
            "figure-09-bias-against-eccentricity": figure,
            "agreement/scan": agreement_table(STUDY, rows),
        },
    )
