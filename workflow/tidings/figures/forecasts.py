"""What eccentricity does to the ranking, for a source and for a population."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.figures.style import FAINT, LABELS, TRUTH, as_text, eccentricity_label, panels, styled

_PLANES = {"masses": ("mass_1", "mass_2"), "snr": ("snr", "mass_2"), "spins": ("chi_1", "chi_2")}
_VERDICTS = {"best": "True EOS is the best", "found": "It is found", "excluded": "It is wrongly excluded"}
# More named curves, or more bands, would hide each other.
_MOST_LEADERS = 6
_MOST_RIVALS = 4


def against_eccentricity(scan: pd.DataFrame, critical: float | None, factor: float, frequency: float) -> Figure:
    """ln Bayes factors against e0, with a column for each model and the true one first. Those that lead are named."""
    figure, (axes,) = panels(1, 1, (6, 3.8))
    leaders = scan.idxmax(axis=1).value_counts().index.drop(scan.columns[0], errors="ignore")[:_MOST_LEADERS]
    axes.plot(scan.index, scan.drop(columns=leaders), **FAINT)
    for name, style in styled(sorted(leaders, key=lambda name: scan[name].gt(np.log(factor)).idxmax())):
        axes.plot(scan.index, scan[name], label=as_text(name), **style)
    axes.axhline(0, label=f"{as_text(scan.columns[0])} (true)", **TRUTH)
    if critical is not None:
        axes.plot(critical, np.log(factor), "k*", ms=10, label=f"wrong by {factor:g}")
    axes.set_yscale("symlog", linthresh=10)
    axes.set(xlabel=eccentricity_label(frequency), ylabel="ln Bayes factor over the true EOS", xlim=(0, scan.index[-1]))
    figure.legend(loc="outside right upper")
    return figure


def critical_maps(table: pd.DataFrame, frequency: float) -> Figure:
    """The critical eccentricity over each plane of sources that the column `map` names."""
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
        title = f"Critical {eccentricity_label(frequency)} [$10^{{-3}}$]"
        panel.set(xlabel=LABELS[across], ylabel=LABELS[up], title=title)
    return figure


def against_events(bands: pd.DataFrame, factor: float) -> Figure:
    """Joint ln Bayes factors as events add up. The strongest rivals get 90 % bands; the first model is the true one."""
    figure, (axes,) = panels(1, 1, (6, 3.8))
    axes.set_yscale("symlog", linthresh=10)
    axes.set_xscale("log")
    last = bands[bands["events"] == bands["events"].max()].set_index("eos")
    rivals = last["median"].iloc[1:].nlargest(_MOST_RIVALS).index
    styles = dict(styled(name for name in last.index if name in rivals))
    for name, rows in bands.groupby("eos", sort=False):
        if style := styles.get(name):
            axes.plot(rows["events"], rows["median"], label=as_text(name), **style)
            axes.fill_between(rows["events"], rows["low"], rows["high"], color=style["color"], alpha=0.13, linewidth=0)
        else:
            axes.plot(rows["events"], rows["median"], zorder=0, **FAINT)
    axes.axhline(0, label=f"{as_text(last.index[0])} (true)", **TRUTH)
    axes.axhspan(-np.log(factor), np.log(factor), color="#E69F00", alpha=0.08, linewidth=0, label=f"within {factor:g}")
    axes.set(xlabel="Events", ylabel="Joint ln Bayes factor over the true EOS")
    figure.legend(loc="outside right upper")
    return figure


def verdict_shares(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """For each population, the share of realizations that reach each verdict, as events add up."""
    figure, axes = panels(1, 3, (3.3, 3), sharey=True)
    for panel, (verdict, title) in zip(axes, _VERDICTS.items(), strict=True):
        for (name, table), style in styled(tables.items()):
            label = as_text(name) if panel is axes[0] else None
            panel.plot(table["events"], table[f"true_is_{verdict}"], label=label, **style)
        panel.set(title=title, xlabel="Events", xscale="log", ylim=(-0.03, 1.03))
    axes[0].set_ylabel("Share of realizations")
    figure.legend(loc="outside right upper")
    return figure
