"""The eccentricity paper's figures of posteriors. Unless they are named, the parameters are chirp mass, η and Λ̃."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm

from tidings.arrays import Array
from tidings.figures.posteriors import Point, Titled, as_drawn, contours, corner_plot, density, draw_corner, ellipse
from tidings.figures.style import COLOURS, GUIDE, LABELS, SYMBOLS, TRUTH, eccentricity_label, panels, styled

# Differences in the three parameters are drawn in these units.
_UNITS = {"chirp_mass": r" [$10^{-4} M_\odot$]", "symmetric_mass_ratio": " [$10^{-3}$]", "lambda_tilde": ""}
_FACTORS = np.array([1e4, 1e3, 1])
_NAMES = list(_UNITS)
_ONE_SIGMA = 0.68


def _centred(posterior: pd.DataFrame) -> pd.DataFrame:
    return (posterior[_NAMES] - posterior[_NAMES].median()) * _FACTORS


def delta_lambda(posteriors: Titled) -> Figure:
    """Figure 2: δΛ̃ in several runs of one source."""
    figure, (axes,) = panels(1, 1, (4.8, 3.2))
    for (title, posterior, _), style in styled(posteriors):
        density(axes, posterior["delta_lambda_tilde"], label=title, **style)
    axes.axvline(posteriors[0][2]["delta_lambda_tilde"], label="true", **TRUTH)
    axes.set(xlabel=LABELS["delta_lambda_tilde"], ylabel="Posterior density")
    axes.legend()
    return figure


def against_fisher(posteriors: Titled, covariances: Sequence[Array]) -> Figure:
    """Figure 4: a row for each posterior, beside the Gaussian of its Fisher matrix."""
    figure, axes = panels(len(posteriors), 4, (2.4, 2.0))
    labels = [rf"$\Delta{SYMBOLS[name]}${unit}" for name, unit in _UNITS.items()]
    sampled = {"color": COLOURS[1], "linestyle": "--"}
    for (*row, plane), (title, posterior, _), matrix in zip(axes.reshape(-1, 4), posteriors, covariances, strict=True):
        offsets, covariance = _centred(posterior).to_numpy().T, matrix * np.outer(_FACTORS, _FACTORS)
        for panel, values, sigma, label in zip(row, offsets, np.sqrt(np.diag(covariance)), labels, strict=True):
            x = np.linspace(-4, 4, 100) * sigma
            panel.plot(x, norm.pdf(x, 0, sigma), color=COLOURS[0], label="Fisher")
            density(panel, values, label="Bayesian", **sampled)
            panel.set(xlabel=label, yticks=[], xlim=(x[0], x[-1]))
        row[0].set_ylabel(f"Density, {title}")
        contours(plane, offsets[0], offsets[1], [_ONE_SIGMA], **sampled)
        outline = ellipse(np.zeros(2), covariance[:2, :2], np.sqrt(-2 * np.log(1 - _ONE_SIGMA)))
        plane.plot(*outline, color=COLOURS[0])
        across, up = 1.3 * outline.max(axis=1)
        plane.set(xlabel=labels[0], ylabel=labels[1], xlim=(-across, across), ylim=(-up, up))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def biased_posteriors(posteriors: Titled) -> Figure:
    """Figure 7: each parameter's density, beside the truth."""
    figure, axes = panels(3, 1, (5.5, 2.0))
    for (title, posterior, truth), style in styled(posteriors):
        true_values = as_drawn(truth, truth)
        for panel, (label, values) in zip(axes, as_drawn(posterior[_NAMES], truth).items(), strict=True):
            density(panel, values, label=title, **style)
            panel.axvline(true_values[label], **TRUTH)
            panel.set(xlabel=label, ylabel="Density", yticks=[])
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def biased_regions(posteriors: Titled) -> Figure:
    """Figure 8: the 99 % regions of each pair of parameters, centred on their medians."""
    figure, axes = panels(1, 3, (3.2, 3))
    labels = {name: rf"${SYMBOLS[name]} - {SYMBOLS[name]}^\mathrm{{rec}}${unit}" for name, unit in _UNITS.items()}
    for (title, posterior, _), style in styled(posteriors):
        offsets = _centred(posterior)
        for panel, (x, y) in zip(axes, combinations(_NAMES, 2), strict=True):
            contours(panel, offsets[x], offsets[y], [0.99], **style)
            panel.set(xlabel=labels[x], ylabel=labels[y])
        axes[0].plot([], label=title, **style)  # a contour has no entry in a legend
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def bias_against_eccentricity(
    curves: Mapping[str, pd.DataFrame], best: pd.DataFrame, critical: float, eta_bound: float, frequency: float
) -> Figure:
    """Figure 9: biases over errors, indexed by e0. `eta_bound` is η's bias at 1/4, which it reaches at `critical`."""
    figure, axes = panels(3, 1, (5.5, 2.3), sharex=True)
    for panel, name in zip(axes, _NAMES, strict=True):
        panel.plot(curves["fcv"][name], "--", color=COLOURS[1], label="FCV")
        panel.plot(curves["nonlinear"][name], color=COLOURS[0], label="nonlinear")
        panel.plot(best[name], "o", color=COLOURS[2], fillstyle="none", label="Bayesian, best point")
        if np.isfinite(critical):
            panel.axvline(critical, linestyle=":", label=r"$e_0^\mathrm{crit}$", **GUIDE)
        panel.set_ylabel(rf"$\Delta{{{SYMBOLS[name]}}} / \sigma$")
    axes[0].legend()
    axes[1].axhline(eta_bound, **GUIDE)
    axes[2].set_xlabel(eccentricity_label(frequency))
    return figure


def wrong_eos(posterior: pd.DataFrame, truth: Point, rival: str, rival_tides: float) -> Figure:
    """Figure 15: a corner plot whose last column is Λ̃, with a line at the Λ̃ of a rival model."""
    figure = corner_plot({"": posterior}, list(posterior), truth, 1.6)
    figure.axes[-1].axvline(rival_tides, color=COLOURS[1], linestyle="--", label=rival)
    figure.axes[-1].legend(loc="upper left", bbox_to_anchor=(0.05, 1))
    return figure


def all_parameters(free: pd.DataFrame, fixed: pd.DataFrame, truth: Point) -> Figure:
    """Figure 16: every column of `free`, with an inset that compares it to a run with the extrinsics fixed."""
    figure = corner_plot({"": free}, list(free), truth, 1.15)
    inset = figure.add_subfigure(figure.add_gridspec(10, 10)[:4, 6:])
    draw_corner(inset, {"all free": free, "extrinsics fixed": fixed}, _NAMES, truth)
    return figure
