"""What eccentricity does to the ranking, for a source and for a population."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.figures.style import LABELS, MARKERS, TRUTH, as_text, panels, series

_PLANES = {"masses": ("mass_1", "mass_2"), "snr": ("snr", "mass_2"), "spins": ("chi_1", "chi_2")}


def eccentricity_label(frequency: float) -> str:
    return f"$e_0$ at {frequency:g} Hz"


def against_eccentricity(scan: pd.DataFrame, critical: float | None, factor: float, frequency: float) -> Figure:
    """The models that ever lead are named; the first column is the true one."""
    figure, (axes,) = panels(size=(6, 3.8))
    leaders = scan.idxmax(axis=1).value_counts().index.drop(scan.columns[0], errors="ignore")[:6]
    axes.plot(scan.index, scan.drop(columns=leaders), color="#CCCCCC", linewidth=0.6)
    for name, style in zip(
        sorted(leaders, key=lambda name: scan[name].gt(np.log(factor)).idxmax()), series(), strict=False
    ):
        axes.plot(scan.index, scan[name], label=as_text(name), **style)
    axes.axhline(0, label=f"{as_text(scan.columns[0])} (true)", **TRUTH)
    if critical is not None:
        axes.plot(critical, np.log(factor), "k*", ms=10, label=f"wrong by {factor:g}")
    axes.set_yscale("symlog", linthresh=10)
    axes.set(xlabel=eccentricity_label(frequency), ylabel="ln Bayes factor over the true EOS", xlim=(0, scan.index[-1]))
    figure.legend(loc="outside right upper")
    return figure


def critical_maps(table: pd.DataFrame, frequency: float) -> Figure:
    figure, axes = panels(1, table["map"].nunique(), (4.3, 3.4))
    for panel, (name, rows) in zip(axes, table.groupby("map", sort=False), strict=True):
        across, up = _PLANES[str(name)]
        grid = rows.pivot(index=up, columns=across, values="critical_eccentricity")
        image = panel.imshow(grid, origin="lower", cmap="cividis", aspect="auto")
        for (row, column), value in np.ndenumerate(grid.to_numpy()):
            if np.isfinite(value):
                shade = "white" if image.norm(value) < 0.5 else "black"
                panel.text(column, row, f"{1e3 * value:.1f}", ha="center", va="center", fontsize=8, color=shade)
        panel.set_xticks(range(grid.shape[1]), [f"{value:.3g}" for value in grid.columns])
        panel.set_yticks(range(grid.shape[0]), [f"{value:.3g}" for value in grid.index])
        panel.tick_params(length=0)
        panel.set(
            xlabel=LABELS[across], ylabel=LABELS[up], title=f"Critical {eccentricity_label(frequency)} [$10^{{-3}}$]"
        )
    return figure


def against_events(bands: pd.DataFrame, factor: float) -> Figure:
    """The four strongest rivals get their 90 % bands; the first model is the true one."""
    figure, (axes,) = panels(size=(6, 3.8))
    axes.set_yscale("symlog", linthresh=10)
    axes.set_xscale("log")
    last = bands[bands["events"] == bands["events"].max()].set_index("eos")
    rivals, styles = last["median"].iloc[1:].nlargest(4).index, series()
    for name, rows in bands.groupby("eos", sort=False):
        if name in rivals:
            style = next(styles)
            axes.plot(rows["events"], rows["median"], label=as_text(name), **style)
            axes.fill_between(rows["events"], rows["low"], rows["high"], color=style["color"], alpha=0.13, linewidth=0)
        else:
            axes.plot(rows["events"], rows["median"], color="#CCCCCC", linewidth=0.6, zorder=0)
    axes.axhline(0, label=f"{as_text(last.index[0])} (true)", **TRUTH)
    axes.axhspan(-np.log(factor), np.log(factor), color="#E69F00", alpha=0.08, linewidth=0, label=f"within {factor:g}")
    axes.set(xlabel="Events", ylabel="Joint ln Bayes factor over the true EOS")
    figure.legend(loc="outside right upper")
    return figure


def rankings(ln_factors: Mapping[str, pd.Series]) -> Figure:
    """Several runs' rankings of the same models."""
    figure, (axes,) = panels(size=(8, 3.6))
    axes.set_yscale("symlog", linthresh=2)
    table = pd.DataFrame(ln_factors)
    for (name, column), style, marker in zip(table.items(), series(), MARKERS, strict=False):
        behind = (column - column.max()).to_numpy()
        axes.plot(behind, marker, color=style["color"], fillstyle="none", label=as_text(str(name)))
    labels = map(as_text, table.index)
    axes.set_xticks(range(len(table)), labels, rotation=60, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set(ylabel="ln Bayes factor over the best model")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure


def verdicts(tables: Mapping[str, pd.DataFrame]) -> Figure:
    titles = {
        "true_is_best": "True EOS is the best",
        "true_is_found": "It is found",
        "true_is_excluded": "It is wrongly excluded",
    }
    figure, axes = panels(1, 3, (3.3, 3), sharey=True)
    for panel, (column, title) in zip(axes, titles.items(), strict=True):
        for (name, table), style in zip(tables.items(), series(), strict=False):
            panel.plot(table["events"], table[column], label=as_text(name) if panel is axes[0] else None, **style)
        panel.set(title=title, xlabel="Events", xscale="log", ylim=(-0.03, 1.03))
    axes[0].set_ylabel("Share of realizations")
    figure.legend(loc="outside right upper")
    return figure
