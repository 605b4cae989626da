"""Bayes factors of many models, as bars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.figures.style import as_text, panels

_FILLS = (
    ("#333333", ""),
    ("#56B4E9", "////"),
    ("#F5C77E", "...."),
    ("#FFFFFF", "xxx"),
    ("#009E73", ""),
    ("#DDDDDD", "\\\\\\"),
)


def draw_bars(axes: Any, groups: Mapping[str, pd.DataFrame], reference: str, logarithmic: bool = False) -> None:
    """Each table is indexed by model, with `ln_bayes_factor`, `ln_error` and `upper_limit`. Arrows mark limits."""
    models = list(dict.fromkeys(name for table in groups.values() for name in table.index))
    width = 0.84 / len(groups)
    for i, (label, table) in enumerate(groups.items()):
        x = np.array([models.index(name) for name in table.index]) + (i - (len(groups) - 1) / 2) * width
        ln_value, limit = table["ln_bayes_factor"].to_numpy().clip(-300, 300), table["upper_limit"].to_numpy(bool)
        value, (colour, hatch) = np.exp(ln_value), _FILLS[i % len(_FILLS)]
        errors = np.abs(np.exp(ln_value + np.outer([-1, 1], table["ln_error"])) - value)
        axes.bar(
            x[~limit], value[~limit], width, yerr=errors[:, ~limit], label=as_text(label), color=colour, hatch=hatch,
            edgecolor="black", linewidth=0.4, error_kw={"linewidth": 0.7, "ecolor": "#D55E00"},
        )  # fmt: skip
        axes.plot(x[limit], value[limit], "v", color=colour, markeredgecolor="black", markeredgewidth=0.5)
    axes.axhline(1, color="black", linewidth=0.5, zorder=0)
    axes.set_xticks(
        range(len(models)), map(as_text, models), rotation=60, ha="right", rotation_mode="anchor", fontsize=8
    )
    axes.set(ylabel=f"Bayes factor over {as_text(reference)}", xlim=(-0.7, len(models) - 0.3))
    axes.tick_params(axis="x", length=0)
    if logarithmic:
        top = max(np.exp(table["ln_bayes_factor"].clip(upper=300).max()) for table in groups.values())
        axes.set(yscale="log", ylim=(min(1e-3, top * 1e-5), 3 * top))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=min(len(groups), 6), borderaxespad=0.1)


def bar_chart(groups: Mapping[str, pd.DataFrame], reference: str, title: str = "", logarithmic: bool = True) -> Figure:
    figure, (axes,) = panels(size=(max(6, min(20, 0.38 * max(map(len, groups.values())))), 4))
    draw_bars(axes, groups, reference, logarithmic)
    if title:
        figure.suptitle(as_text(title), fontsize=9)
    return figure
