"""The EOS paper's figures. A title names the data behind a panel."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from tidings.arrays import Array
from tidings.figures.bayes_factors import Groups, draw_bars
from tidings.figures.posteriors import Point, smoothed
from tidings.figures.style import COLOURS, LABELS, TRUTH, as_text, legend_above, marked, name_ticks, panels, styled

_TIDES_RANGE = (0, 1800)  # holds GW170817's samples, and the stiffest model's curve


class TidalPlane(NamedTuple):
    """One event in the plane of Λ̃ and q."""

    title: str
    lambda_tilde: Array
    mass_ratio: Array
    curves: pd.DataFrame  # each model's Λ̃, indexed by q
    truth: Point  # empty for real data


def bayes_factors(posteriors: Sequence[tuple[str, Groups]], reference: str) -> Figure:
    """Figure 1: for each posterior, a title and the bars of each method."""
    figure, axes = panels(len(posteriors), 1, (9, 3.7))
    for panel, (title, groups) in zip(axes, posteriors, strict=True):
        draw_bars(panel, groups, reference)
        panel.set_title(as_text(title), fontsize=8, loc="right")
    return figure


def deviations(posteriors: Sequence[tuple[str, str, pd.DataFrame]]) -> Figure:
    """Figure 2: for each posterior, a title, its default method, and the others' deviations from that in per cent."""
    figure, axes = panels(len(posteriors), 1, (9, 3.2))
    for panel, (title, method, table) in zip(axes, posteriors, strict=True):
        for (label, percent), style in marked(table.items()):
            panel.plot(percent.to_numpy(), label=f"{label}: median {percent.median():.1f} %", **style)
        name_ticks(panel, table.index)
        panel.set(ylabel=f"Deviation from {method} [%]", yscale="log")
        panel.set_title(as_text(title), fontsize=8, loc="right")
        legend_above(panel, 2)
    return figure


def tidal_planes(posteriors: Sequence[TidalPlane]) -> Figure:
    """Figure 3: samples and their density, under the curves of some models."""
    figure, axes = panels(1, len(posteriors), (4.6, 3.8), sharex=True)
    for panel, (title, tides, q, curves, truth) in zip(axes, posteriors, strict=True):
        q_range = (curves.index[0], 1)
        grid, heights = smoothed([tides, q], 90, 3, [_TIDES_RANGE, q_range])
        panel.pcolormesh(*grid, heights.T, cmap="Greys", vmax=2.2 * heights.max(), shading="gouraud")
        panel.plot(tides, q, ",", color="#666666")
        for name, style in styled(curves):
            panel.plot(curves[name], curves.index, label=name, **style)
        if truth:
            star = {"color": TRUTH["color"], "ms": 12, "mec": "black"}
            panel.plot(truth["lambda_tilde"], truth["mass_ratio"], "*", label="true", **star)
        panel.set(xlabel=LABELS["lambda_tilde"], ylabel=LABELS["mass_ratio"], xlim=_TIDES_RANGE, ylim=q_range)
        panel.set_title(as_text(title), fontsize=8)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    return figure


def injections(methods: Mapping[str, Groups], reference: str) -> Figure:
    """Figure 4: for each method, the bars of each injection and of their stack."""
    figure, axes = panels(len(methods), 1, (10, 3.7))
    for panel, (method, groups) in zip(axes, methods.items(), strict=True):
        draw_bars(panel, groups, reference)
        panel.text(0.99, 0.96, f"simulated; method: {method}", ha="right", va="top", transform=panel.transAxes)
    return figure


def change(table: pd.DataFrame, title: str) -> Figure:
    """Figure 6: each model's `fractional_change`, as a bubble that grows with its `joint` Bayes factor."""
    figure, (axes,) = panels(1, 1, (8, 3.8))
    table = table.sort_values("joint", ascending=False)
    areas = 6 + 250 * table["joint"] / table["joint"].max()
    axes.scatter(range(len(table)), table["fractional_change"], areas, fc=COLOURS[5], ec="black", linewidth=0.5)
    axes.axhline(0, color="black", linewidth=0.5)
    name_ticks(axes, table.index)
    axes.set(ylabel="Fractional change of the Bayes factor")
    axes.set_title(as_text(title), fontsize=8)
    return figure
