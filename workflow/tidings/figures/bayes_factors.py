"""Bayes factors of many models, as bars."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.arrays import Array
from tidings.figures.posteriors import Point, density
from tidings.figures.style import COLOURS, as_text, eccentricity_label, legend_above, marked, name_ticks, panels

_FILLS = {"#333333": "", "#56B4E9": "////", "#F5C77E": "....", "#FFFFFF": "xxx", "#009E73": "", "#DDDDDD": "\\\\\\"}
MOST_GROUPS = len(_FILLS)  # that the fills can tell apart
_LARGEST_LN = 300  # keeps a Bayes factor, and the axis around it, within floating point
_OUTLINES = {"edgecolor": "black", "linewidth": 0.4, "error_kw": {"linewidth": 0.7, "ecolor": "#D55E00"}}
# Tables indexed by model, with `ln_bayes_factor`, `ln_error` and `upper_limit`, each under its label.
Groups = Mapping[str, pd.DataFrame]


def draw_bars(axes: Any, groups: Groups, reference: str, logarithmic: bool = False) -> None:
    """For each model, a bar from each group. A triangle marks an upper limit."""
    models = list(dict.fromkeys(name for table in groups.values() for name in table.index))
    width = 0.84 / len(groups)
    for i, ((label, table), (colour, hatch)) in enumerate(zip(groups.items(), cycle(_FILLS.items()))):
        x = np.array([models.index(name) for name in table.index]) + (i - (len(groups) - 1) / 2) * width
        ln_value = table["ln_bayes_factor"].to_numpy().clip(-_LARGEST_LN, _LARGEST_LN)
        value, limit = np.exp(ln_value), table["upper_limit"].to_numpy(bool)
        errors = np.abs(np.exp(ln_value + np.outer([-1, 1], table["ln_error"])) - value)
        style = {"label": as_text(label), "color": colour, "hatch": hatch, **_OUTLINES}
        axes.bar(x[~limit], value[~limit], width, yerr=errors[:, ~limit], **style)
        axes.plot(x[limit], value[limit], "v", color=colour, markeredgecolor="black", markeredgewidth=0.5)
    axes.axhline(1, color="black", linewidth=0.5, zorder=0)
    name_ticks(axes, models)
    axes.set(ylabel=f"Bayes factor over {as_text(reference)}", xlim=(-0.7, len(models) - 0.3))
    axes.tick_params(axis="x", length=0)
    if logarithmic:
        top = max(np.exp(table["ln_bayes_factor"].clip(upper=_LARGEST_LN).max()) for table in groups.values())
        axes.set(yscale="log", ylim=(min(1e-3, top * 1e-5), 3 * top))
    legend_above(axes, min(len(groups), MOST_GROUPS))


def bar_chart(groups: Groups, reference: str, title: str = "", logarithmic: bool = True) -> Figure:
    """The bars in a figure of their own, as wide as the models need."""
    figure, (axes,) = panels(1, 1, (max(6, min(20, 0.38 * max(map(len, groups.values())))), 4))
    draw_bars(axes, groups, reference, logarithmic)
    if title:
        figure.suptitle(as_text(title), fontsize=9)
    return figure


def rankings(ln_factors: pd.DataFrame) -> Figure:
    """Several runs' rankings of the same models, with a column of ln Bayes factors for each run."""
    figure, (axes,) = panels(1, 1, (8, 3.6))
    axes.set_yscale("symlog", linthresh=2)
    for (name, column), style in marked(ln_factors.items()):
        axes.plot((column - column.max()).to_numpy(), label=as_text(name), **style)
    name_ticks(axes, ln_factors.index)
    axes.set(ylabel="ln Bayes factor over the best model")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure


def eccentric_event(at_10_hz: Array, limits: Point, groups: Groups, reference: str, title: str) -> Figure:
    """An event's posterior of e0 with a line at each of two `limits`, above its bars with and without e0."""
    figure, (top, bottom) = panels(2, 1, (9, 3.3))
    density(top, at_10_hz, color=COLOURS[0], label="posterior")
    for (label, limit), colour, line in zip(limits.items(), COLOURS[1:3], ("--", ":"), strict=True):
        top.axvline(limit, color=colour, linestyle=line, label=label)
    top.set(xlabel=eccentricity_label(10), ylabel="Density", title=as_text(title))
    top.legend()
    draw_bars(bottom, groups, reference)
    return figure
