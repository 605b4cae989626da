"""The eccentricity paper's figures of Fisher errors and predicted biases. Tables have a column for each parameter."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.arrays import Array
from tidings.figures.posteriors import density, ellipse
from tidings.figures.style import COLOURS, GUIDE, LABELS, SYMBOLS, TRUTH, eccentricity_label, panels, styled

_DOTS = {"marker": ".", "markersize": 1.2, "linestyle": "", "color": "#555555"}
_PRIOR_WIDTH = r"$P_{\delta\tilde\Lambda} / \sigma_{\delta\tilde\Lambda}^\mathrm{priorless}$"
ERROR_RATIO = r"$\sigma^\mathrm{prior} / \sigma^\mathrm{priorless}$"
CORRELATION = r"Correlation with $\delta\tilde\Lambda$"


def tidal_priors(draws: Mapping[str, Array]) -> Figure:
    """Figure 3: the density of draws from the prior."""
    figure, axes = panels(len(draws), 1, (4.5, 2.3))
    for panel, (name, values) in zip(axes, draws.items(), strict=True):
        density(panel, values, color=COLOURS[0])
        panel.set(xlabel=LABELS[name], ylabel="Prior density")
    return figure


def against_prior_width(table: pd.DataFrame, label: str) -> Figure:
    """Figures 5 and 6. The index is the width of δΛ̃'s prior, over its error without one."""
    figure, (axes,) = panels(1, 1, (4.5, 3.2))
    for name, style in styled(table):
        axes.semilogx(table[name], label=f"${SYMBOLS[name]}$", **style)
    axes.set(xlabel=_PRIOR_WIDTH, ylabel=label, ylim=(0, 1.03))
    axes.legend()
    return figure


def population_bias(kept: pd.DataFrame, fiducial: pd.DataFrame, frequency: float) -> Figure:
    """Figure 12: biases over errors, indexed by e0, for the population and for the paper's own source."""
    figure, axes = panels(1, 3, (3.3, 3))
    for panel, name in zip(axes, kept, strict=True):
        panel.plot(kept[name], **_DOTS)
        panel.plot(fiducial[name], color=COLOURS[2], label=r"(2, 1) $M_\odot$")
        panel.set(xlabel=eccentricity_label(frequency), ylabel=rf"$\Delta{{{SYMBOLS[name]}}} / \sigma$")
    axes[0].legend()
    return figure


def population_masses(e0: Array, shifts: Array, line: Array, slope: float, frequency: float) -> Figure:
    """Figure 13: the biases of the two masses, shaped (2, sources), and of their sum. `slope` is the published one."""
    figure, axes = panels(1, 3, (3.3, 3))
    for panel, values, name in zip(axes, (*shifts, shifts.sum(0)), ("m_1", "m_2", "M_t"), strict=True):
        panel.plot(e0, values, **_DOTS)
        panel.set(xlabel=eccentricity_label(frequency), ylabel=rf"$\Delta {name}$ [$M_\odot$]")
    axes[2].plot(line, slope * line**2, "--", color=COLOURS[2], label=rf"published, ${slope:g}\,e_0^2$")
    axes[2].legend()
    return figure


def nonlinear_population(biases: pd.DataFrame, kept: Array, frequency: float) -> Figure:
    """As Figure 12 at the true peak of the overlap, and with the sources that FCV must discard."""
    figure, axes = panels(1, 3, (3.3, 3))
    for panel, name in zip(axes, biases, strict=True):
        panel.plot(biases[name][~kept], **_DOTS | {"color": COLOURS[5]}, label="discarded by FCV")
        panel.plot(biases[name][kept], **_DOTS | {"color": COLOURS[0]}, label="kept")
        panel.set(xlabel=eccentricity_label(frequency), ylabel=rf"Nonlinear $\Delta{{{SYMBOLS[name]}}} / \sigma$")
    axes[0].legend(markerscale=6)
    return figure


def beyond_the_boundary(gaussians: Mapping[float, tuple[Array, Array, Array]]) -> Figure:
    """Figure 17. Each e0 has a peak, the best point with η ≤ 1/4, and a covariance, all in (chirp mass, η, Λ̃)."""
    figure, (top, bottom) = panels(2, 1, (4.8, 3))
    for (e0, (peak, bounded, covariance)), style in styled(gaussians.items()):
        radius = max(3.0, (peak[1] - bounded[1]) / np.sqrt(covariance[1, 1]))  # 3 σ, or as far as the boundary
        for panel, pair in ((top, slice(0, 2)), (bottom, slice(1, 3))):
            panel.plot(*ellipse(peak[pair], covariance[pair, pair], radius), label=f"$e_0$ = {e0:g}", **style)
            panel.plot(*peak[pair], "+", color=style["color"], ms=7)
            panel.plot(*bounded[pair], "*", color=style["color"], ms=10)
    top.set(xlabel=LABELS["chirp_mass"], ylabel=LABELS["symmetric_mass_ratio"])
    top.axhline(0.25, label=r"$\eta = 1/4$", **GUIDE)
    top.locator_params(axis="x", nbins=5)
    top.legend()
    bottom.set(xlabel=LABELS["symmetric_mass_ratio"], ylabel=LABELS["lambda_tilde"])
    bottom.axvline(0.25, **GUIDE)
    return figure


def against_true_tides(grid: Array, biases: pd.DataFrame, truth: Mapping[str, Array]) -> Figure:
    """Figure 18: Λ̃'s error and bias at each true (Λ̃, δΛ̃) of a mesh shaped (2, rows, columns). A star marks `truth`."""
    figure, axes = panels(2, 1, (4.8, 3))
    sigma, bias = (biases[f"{kind}_lambda_tilde"].to_numpy().reshape(grid[0].shape) for kind in ("sigma", "bias"))
    surfaces = {r"$\sigma_{\tilde\Lambda}$": sigma, r"$\Delta\tilde\Lambda / \sigma_{\tilde\Lambda}$": bias / sigma}
    for panel, (title, values) in zip(axes, surfaces.items(), strict=True):
        panel.clabel(panel.contour(*grid, values, colors="black", linewidths=0.8), fontsize=8)
        panel.plot(truth["lambda_tilde"], truth["delta_lambda_tilde"], "*", color=TRUTH["color"], ms=11)
        panel.set(title=title, xlabel="True " + LABELS["lambda_tilde"], ylabel="True " + LABELS["delta_lambda_tilde"])
    return figure
