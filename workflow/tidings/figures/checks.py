"""Figures that test a method against a known answer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binom, norm

from tidings.figures.style import SYMBOLS, TRUTH, as_text, marked, panels, styled


def pp_plot(ranks: pd.DataFrame, p_values: Mapping[str, float], title: str) -> Figure:
    """The distribution of the truth's rank in each parameter of `p_values`, over the 1, 2 and 3 σ bands of chance."""
    figure, (axes,) = panels(1, 1, (6, 4.4))
    x = np.linspace(0, 1, 201)
    for level in (0.68, 0.95, 0.997):
        band = np.array(binom.interval(level, len(ranks), x)) / len(ranks)
        axes.fill_between(x, *band, color="black", alpha=0.07, linewidth=0)
    for (name, p_value), style in styled(p_values.items()):
        within = np.mean(ranks[name].to_numpy()[:, None] <= x, axis=0)
        axes.plot(x, within, label=f"${SYMBOLS[name]}$ ({p_value:.2f})", linewidth=1, **style)
    axes.set(xlabel="Credible level", ylabel="Share of injections within it", xlim=(0, 1), ylim=(0, 1), title=title)
    figure.legend(loc="outside right center", title="p-values")
    return figure


def pulls(table: pd.DataFrame, trials: int) -> Figure:
    """For each `method`, the distribution of `pull`: the true error over the estimated σ."""
    figure, (axes,) = panels(1, 1, (5, 3.3))
    x = np.linspace(-5, 5, 51)
    for (method, part), style in styled(table.groupby("method")):
        axes.hist(part["pull"], x, density=True, histtype="step", label=method, **style)
    axes.plot(x, norm.pdf(x), label="unit Gaussian", **TRUTH)
    axes.set(xlabel="$C$: true error over estimated σ", ylabel="Density", title=f"{trials} simulated posteriors")
    axes.legend()
    return figure


def fast_against_exact(table: pd.DataFrame) -> Figure:
    """For each `population`, the error of the `fast` ln Bayes factor against the `exact` one."""
    figure, (axes,) = panels(1, 1, (6, 3.4))
    axes.set_xscale("symlog", linthresh=1)
    for (name, part), style in marked(table.groupby("population", sort=False)):
        axes.plot(part["exact"], part["fast"] - part["exact"], label=as_text(name), **style)
    axes.axhline(0, **TRUTH)
    axes.set(xlabel="Exact ln Bayes factor", ylabel="Fast less exact")
    figure.legend(loc="outside right upper")
    return figure
