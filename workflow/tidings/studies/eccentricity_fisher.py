"""The eccentricity paper's Fisher and FCV results: Table 1, and Figures 3, 5, 6, 12, 13, 17 and 18."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.bias.fisher import Fisher, fisher
from tidings.bias.methods import REPORTED, predict_bias, setting_of
from tidings.bias.settings import Analysis
from tidings.bias.setup import Band, Sources
from tidings.eos.sources import load_family
from tidings.figures.forecasts import eccentricity_label
from tidings.figures.posteriors import density, ellipse
from tidings.figures.style import COLOURS, LABELS, SYMBOLS, TRUTH, panels, series
from tidings.samplers.prior_file import priors_of, tabulate
from tidings.settings import EosSource, Run
from tidings.studies.outputs import Agreement, agreement_table, published_table, write
from tidings.waveforms import binary
from tidings.waveforms import parameters as at

STUDY = "eccentricity-bias"


def changed(source: Sources, **values: object) -> Sources:
    c = {name: getattr(source, name) for name in Sources.__dataclass_fields__} | values
    masses, tides, spins = ((c[f"{name}_1"], c[f"{name}_2"]) for name in ("mass", "lambda", "chi"))
    return Sources.of(masses, tides, c["eccentricity"], c["snr"], spins)


def _with_width(analysis: Analysis, band: Band, source: Sources, width: float) -> Fisher:
    return fisher(analysis.model_copy(update={"delta_lambda_tilde_width": width}), band, source)


def _errors(matrix: Fisher, source: Sources) -> dict[str, float]:
    sigma = dict(zip(matrix.names, matrix.sigma[0], strict=False))
    row = {f"sigma_{name}": value for name, value in sigma.items()}
    row["sigma_chirp_mass"] /= source.truth["chirp_mass"][0]
    if "delta_lambda_tilde" in sigma:
        correlations = matrix.covariance[0, 3] / (matrix.sigma[0, 3] * matrix.sigma[0])
        row |= {f"correlation_{name}": value for name, value in zip(REPORTED, correlations, strict=False)}
    return row


def _prior_figure(run: Run) -> Figure:
    held = dict.fromkeys(("luminosity_distance", "theta_jn", "psi", "ra", "dec"), 1.0)
    points = tabulate(priors_of(run, held, 0.0), 0.0).draw(200_000, np.random.default_rng(0))[0]
    figure, axes = panels(2, 1, (4.5, 2.3))
    for panel, column in zip(axes, (at.LAMBDA_TILDE, at.DELTA_LAMBDA_TILDE), strict=True):
        density(panel, points[:, column], color=COLOURS[0])
        panel.set(xlabel=LABELS[at.NAMES[column]], ylabel="Prior density")
    return figure


def _prior_effect(analysis: Analysis, band: Band, source: Sources) -> tuple[Figure, Figure, pd.DataFrame]:
    without, ratios = _errors(_with_width(analysis, band, source, np.inf), source), np.geomspace(0.01, 10, 61)
    widths = ratios * without["sigma_delta_lambda_tilde"]
    table = pd.DataFrame([_errors(_with_width(analysis, band, source, width), source) for width in widths], ratios)
    (first, (errors,)), (second, (correlations,)) = panels(size=(4.5, 3.2)), panels(size=(4.5, 3.2))
    for name, style in zip(REPORTED, series(), strict=False):
        table[f"sigma_{name}"] /= without[f"sigma_{name}"]
        errors.semilogx(ratios, table[f"sigma_{name}"], label=f"${SYMBOLS[name]}$", **style)
        correlations.semilogx(ratios, table[f"correlation_{name}"], label=f"${SYMBOLS[name]}$", **style)
    for panel, label in (
        (errors, r"$\sigma^\mathrm{prior} / \sigma^\mathrm{priorless}$"),
        (correlations, r"Correlation with $\delta\tilde\Lambda$"),
    ):
        panel.set(
            xlabel=r"$P_{\delta\tilde\Lambda} / \sigma_{\delta\tilde\Lambda}^\mathrm{priorless}$",
            ylabel=label,
            ylim=(0, 1.03),
        )
        panel.legend()
    return first, second, table


def _beyond_the_boundary(analysis: Analysis, band: Band, source: Sources, eccentricities: list[float]) -> Figure:
    figure, axes = panels(2, 1, (4.8, 3))
    truth = np.array([source.truth[name][0] for name in REPORTED])
    for eccentricity, style in zip(eccentricities, series(), strict=False):
        matrix = fisher(analysis, band, changed(source, eccentricity=eccentricity))
        peak, covariance = truth + matrix.bias[0, :3], matrix.covariance[0, :3, :3]
        bounded = peak - covariance[1] / covariance[1, 1] * max(0, peak[1] - 0.25)
        radius = max(3.0, (peak[1] - 0.25) / np.sqrt(covariance[1, 1]))
        for panel, pair in zip(axes, ([0, 1], [1, 2]), strict=True):
            panel.plot(
                *ellipse(peak[pair], covariance[np.ix_(pair, pair)], radius), label=f"$e_0$ = {eccentricity:g}", **style
            )
            panel.plot(*peak[pair], "+", color=style["color"], ms=7)
            panel.plot(*bounded[pair], "*", color=style["color"], ms=10)
            panel.set(xlabel=LABELS[REPORTED[pair[0]]], ylabel=LABELS[REPORTED[pair[1]]])
    axes[0].axhline(0.25, color="#888888", linewidth=0.8, label=r"$\eta = 1/4$")
    axes[0].locator_params(axis="x", nbins=5)
    axes[1].axvline(0.25, color="#888888", linewidth=0.8)
    axes[0].legend()
    return figure


def _against_true_tides(analysis: Analysis, source: Sources) -> Figure:
    tilde, delta = np.meshgrid(np.linspace(0, 1000, 41), np.linspace(-500, 500, 41))
    one, two = binary.tides_from_tilde(tilde.ravel(), delta.ravel(), source.mass_2[0] / source.mass_1[0])
    table = predict_bias(analysis, changed(source, lambda_1=one, lambda_2=two, eccentricity=0.02), "fcv")
    figure, axes = panels(2, 1, (4.8, 3))
    sigma = table["sigma_lambda_tilde"]
    surfaces = {
        r"$\sigma_{\tilde\Lambda}$": sigma,
        r"$\Delta\tilde\Lambda / \sigma_{\tilde\Lambda}$": table["bias_lambda_tilde"] / sigma,
    }
    for panel, (title, values) in zip(axes, surfaces.items(), strict=True):
        panel.clabel(
            panel.contour(tilde, delta, values.to_numpy().reshape(tilde.shape), colors="black", linewidths=0.8),
            fontsize=8,
        )
        panel.plot(source.truth["lambda_tilde"], source.truth["delta_lambda_tilde"], "*", color=TRUTH["color"], ms=11)
        panel.set(title=title, xlabel="True " + LABELS["lambda_tilde"], ylabel="True " + LABELS["delta_lambda_tilde"])
    return figure


def _frequency_evidence(analysis: Analysis, source: Sources, published: pd.Series) -> pd.DataFrame:
    """The paper's FCV bias at e0 = 0.016, beside ours with e0 defined at 20 Hz and at the 10 Hz that it states."""
    table = pd.DataFrame({"parameter": REPORTED, "published": published.to_numpy()})
    for frequency in (20.0, 10.0):
        waveform = analysis.waveform.model_copy(update={"eccentricity_frequency": frequency})
        biases = predict_bias(
            analysis.model_copy(update={"waveform": waveform}), changed(source, eccentricity=0.016), "fcv"
        )
        table[f"e0_at_{frequency:g}_hz"] = biases[[f"bias_{name}" for name in REPORTED]].to_numpy()[0]
    return table


def errors(run: Run, boundary: list[float], folder: Path) -> None:
    analysis, source = setting_of(run)
    band, published = Band(analysis), published_table("eccentricity-bias-table-1")
    widths = {"no prior": np.inf, "prior": analysis.delta_lambda_tilde_width, "fixed": 0.0}
    ours = pd.DataFrame(
        {row: _errors(_with_width(analysis, band, source, width), source) for row, width in widths.items()}
    ).T
    table = pd.DataFrame({"ours": ours.stack(), "published": published.stack()}).dropna()
    table = table.rename_axis(["delta_lambda_tilde", "quantity"]).reset_index()
    table["quantity"] = table["quantity"].replace("sigma_chirp_mass", "sigma_chirp_mass_over_chirp_mass")
    rows = [
        Agreement.within(0.06, f"Table 1, {row}: {name}", theirs, value)
        for row, name, value, theirs in table.to_numpy()
    ]

    figure_5, figure_6, effect = _prior_effect(analysis, band, source)
    for name, theirs in (("lambda_tilde", 0.70), ("chirp_mass", 0.85)):
        value = float(np.interp(1, effect.index, effect[f"sigma_{name}"]))
        rows.append(
            Agreement.within(0.06, f"Figure 5: σ({name}) with over without a prior as wide as the error", theirs, value)
        )
    for name, sigma, shift in (("APR4_EPP", 86.9, 544.9), ("MPA1", 88.4, 569.1)):
        one, two = load_family(name).deformability(np.array([source.mass_1[0], source.mass_2[0]]))
        found = predict_bias(analysis, changed(source, lambda_1=one, lambda_2=two, eccentricity=0.024), "fcv").iloc[0]
        note = "the text says e0 = 0.02, but this is Table 2's value for 0.024, which is what we compare"
        rows.append(Agreement.within(0.06, f"Appendix C, {name}: σ(Λ̃)", sigma, found["sigma_lambda_tilde"]))
        rows.append(Agreement.within(0.1, f"Appendix C, {name}: ΔΛ̃", shift, found["bias_lambda_tilde"], note))
    scale = published.loc["prior", [f"sigma_{name}" for name in REPORTED]] * [source.truth["chirp_mass"][0], 1, 1]
    at_0_016 = (
        published_table("eccentricity-bias-table-2").loc[0.016, [f"fcv_{name}" for name in REPORTED]] * scale.to_numpy()
    )
    write(
        folder,
        {
            "table-01-fisher-errors": table,
            "reference-frequency": _frequency_evidence(analysis, source, at_0_016),
            "figure-03-tidal-priors": _prior_figure(run),
            "figure-05-prior-and-errors": figure_5,
            "figure-06-prior-and-correlations": figure_6,
            "figure-17-beyond-the-boundary": _beyond_the_boundary(analysis, band, changed(source, snr=114), boundary),
            "figure-18-true-tides": _against_true_tides(analysis, source),
            "agreement/fisher": agreement_table(STUDY, rows),
        },
    )


def population(run: Run, eos: EosSource, count: int, seed: int, folder: Path) -> None:
    analysis, source = setting_of(run)
    rng, label = np.random.default_rng(seed), eccentricity_label(analysis.waveform.eccentricity_frequency)
    masses = rng.uniform(1, 2, (2, count))
    sources = Sources.of(
        tuple(masses), tuple(load_family(eos).deformability(masses)), rng.uniform(0, 0.025, count), source.snr
    )
    linear, true_peak = predict_bias(analysis, sources, "fcv"), predict_bias(analysis, sources, "nonlinear")
    kept = (linear["flag"] == "").to_numpy()
    e0, line_e0 = sources.eccentricity[kept], np.linspace(0, 0.025, 50)
    line = predict_bias(analysis, changed(source, eccentricity=line_e0), "fcv")
    dots = {"marker": ".", "markersize": 1.2, "linestyle": "", "color": "#555555"}

    figure_12, axes = panels(1, 3, (3.3, 3))
    for panel, name in zip(axes, REPORTED, strict=True):
        panel.plot(e0, (linear[f"bias_{name}"] / linear[f"sigma_{name}"])[kept], **dots)
        panel.plot(line_e0, line[f"bias_{name}"] / line[f"sigma_{name}"], color=COLOURS[2], label=r"(2, 1) $M_\odot$")
        panel.set(xlabel=label, ylabel=rf"$\Delta{{{SYMBOLS[name]}}} / \sigma$")
    axes[0].legend()

    mass, eta = ((sources.truth[name] + linear[f"bias_{name}"].to_numpy())[kept] for name in REPORTED[:2])
    shifts = np.array(binary.component_masses(mass, binary.mass_ratio(eta))) - [
        sources.mass_1[kept],
        sources.mass_2[kept],
    ]
    slope = float(e0**2 @ shifts.sum(0) / np.sum(e0**4))
    figure_13, axes = panels(1, 3, (3.3, 3))
    for panel, values, name in zip(axes, (*shifts, shifts.sum(0)), ("m_1", "m_2", "M_t"), strict=True):
        panel.plot(e0, values, **dots)
        panel.set(xlabel=label, ylabel=rf"$\Delta {name}$ [$M_\odot$]")
    axes[2].plot(line_e0, -160 * line_e0**2, "--", color=COLOURS[2], label=r"published, $-160\,e_0^2$")
    axes[2].legend()

    figure, axes = panels(1, 3, (3.3, 3))
    for panel, name in zip(axes, REPORTED, strict=True):
        relative = true_peak[f"bias_{name}"] / true_peak[f"sigma_{name}"]
        panel.plot(
            sources.eccentricity[~kept], relative[~kept], **dots | {"color": COLOURS[5]}, label="discarded by FCV"
        )
        panel.plot(e0, relative[kept], **dots | {"color": COLOURS[0]}, label="kept")
        panel.set(xlabel=label, ylabel=rf"Nonlinear $\Delta{{{SYMBOLS[name]}}} / \sigma$")
    axes[0].legend(markerscale=6)

    rows = [
        Agreement("Section III.4: per cent of sources with η ≤ 1/4", 45.82, 100 * kept.mean(), 4.18),
        Agreement.within(0.08, "Figure 13: ΔMt / e0² (M☉)", -160, slope),
        Agreement.within(0.25, "Figure 13: the largest Δm1 (M☉)", -0.4, shifts[0].min(), "published to one digit"),
        Agreement.within(0.25, "Figure 13: the largest Δm2 (M☉)", 0.3, shifts[1].max(), "published to one digit"),
    ]
    inputs = pd.DataFrame({name: getattr(sources, name) for name in ("mass_1", "mass_2", "eccentricity")})
    write(
        folder,
        {
            "population": pd.concat(
                [inputs, linear.add_prefix("fcv_"), true_peak.filter(like="bias").add_prefix("nonlinear_")], axis=1
            ),
            "figure-12-population-bias": figure_12,
            "figure-13-population-masses": figure_13,
            "nonlinear-population": figure,
            "agreement/population": agreement_table(STUDY, rows),
        },
    )
