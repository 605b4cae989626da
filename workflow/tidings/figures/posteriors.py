"""Posterior samples as densities, contours and corner plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import corner
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter1d

from tidings.arrays import Array
from tidings.figures.style import LABELS, TRUTH, as_text, new_figure, series

LEVELS = (0.39, 0.86, 0.99)
Samples = Mapping[str, pd.DataFrame]


class Scale:
    """Chirp mass and time vary in their last digits, so they are drawn as offsets from the truth."""

    def __init__(self, name: str, truth: Mapping[str, float]) -> None:
        self.origin, self.factor, self.label = 0.0, 1.0, LABELS.get(name, as_text(name))
        if name == "chirp_mass" and name in truth:
            self.origin, self.factor = truth[name], 1e4
            self.label = LABELS["chirp_offset"]
        elif name == "geocent_time":
            self.origin, self.factor, self.label = truth[name], 1e3, r"$t_c - t_\mathrm{true}$ [ms]"

    def __call__(self, values: Any) -> Any:
        return (np.asarray(values) - self.origin) * self.factor


def density(axes: Any, values: Array, **style: Any) -> None:
    counts, edges = np.histogram(values, 60, density=True)
    axes.plot((edges[1:] + edges[:-1]) / 2, gaussian_filter1d(counts, 1.5), **style)
    axes.set_ylim(bottom=0, auto=True)


def contours(axes: Any, x: Array, y: Array, levels: Sequence[float] = LEVELS, **style: Any) -> None:
    ranges = [(values.min() - 0.05 * np.ptp(values), values.max() + 0.05 * np.ptp(values)) for values in (x, y)]
    corner.hist2d(
        np.asarray(x), np.asarray(y), ax=axes, bins=44, range=ranges, smooth=1.1, levels=levels, color=style["color"],
        plot_datapoints=False, plot_density=False, no_fill_contours=True, quiet=True, new_fig=False,
        contour_kwargs={"linestyles": [style["linestyle"]], "linewidths": 0.9},
    )  # fmt: skip


def ellipse(centre: Array, covariance: Array, radius: float) -> Array:
    """The x and y of a Gaussian's contour at `radius` σ."""
    angle = np.linspace(0, 2 * np.pi, 200)
    return centre[:, None] + radius * np.linalg.cholesky(covariance) @ [np.cos(angle), np.sin(angle)]


def draw_corner(
    figure: Any,
    samples: Samples,
    names: Sequence[str],
    truth: Mapping[str, float],
    star: Mapping[str, float] | None = None,
) -> None:
    """Into a figure or subfigure. Lines mark the truth, and a star marks `star`."""
    count, scales = len(names), [Scale(name, truth) for name in names]
    grid = figure.add_gridspec(count, count, wspace=0, hspace=0)
    columns = [[scale(table[name]) for name, scale in zip(names, scales, strict=True)] for table in samples.values()]
    limits = []
    for i, name in enumerate(names):
        ends = [
            *np.ravel([np.quantile(one[i], [0.0003, 0.9997]) for one in columns]),
            *scales[i]([truth[name]] if name in truth else []),
        ]
        limits.append((min(ends) - 0.06 * np.ptp(ends), max(ends) + 0.06 * np.ptp(ends)))
    for row, column in zip(*np.tril_indices(count), strict=True):
        axes = figure.add_subplot(grid[row, column])
        for one, style in zip(columns, series(), strict=False):
            if row == column:
                density(axes, one[row], **style)
            else:
                contours(axes, one[column], one[row], **style)
        if names[column] in truth:
            axes.axvline(scales[column](truth[names[column]]), **TRUTH)
        axes.set_xlim(limits[column])
        axes.xaxis.set_major_locator(MaxNLocator(3, prune="both" if count > 6 else None))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        if row == column:
            axes.set_yticks([])
        else:
            axes.set_ylim(limits[row])
            if names[row] in truth:
                axes.axhline(scales[row](truth[names[row]]), **TRUTH)
            if star is not None:
                axes.plot(
                    scales[column](star[names[column]]), scales[row](star[names[row]]), "*", color="#D55E00", ms=9
                )
        axes.tick_params(labelsize=8, labelbottom=row == count - 1, labelleft=column == 0 and row > 0)
        axes.set_xlabel(scales[column].label if row == count - 1 else "", fontsize=9)
        axes.set_ylabel(scales[row].label if column == 0 and row > 0 else "", fontsize=9)
    if len(samples) > 1:
        lines = [Line2D([], [], **style) for style, _ in zip(series(), samples, strict=False)]
        figure.legend(lines, list(samples), loc="upper right")


def corner_plot(samples: Samples, names: Sequence[str], truth: Mapping[str, float], size: float = 1.4) -> Figure:
    figure = new_figure(size * len(names) + 0.5, size * len(names) + 0.4)
    draw_corner(figure, samples, names, truth)
    return figure


def corner_plots(
    posteriors: Sequence[tuple[str, pd.DataFrame, Mapping[str, float]]], names: Sequence[str], mark_best: bool = False
) -> Figure:
    """Several side by side, each a (title, samples, truth). With `mark_best` they close in on the samples."""
    rows = (len(posteriors) + 1) // 2
    figure = new_figure(8.4, 4.2 * rows)
    for part, (title, table, truth) in zip(figure.subfigures(rows, 2, squeeze=False).flat, posteriors, strict=False):
        if mark_best:
            offsets = table.assign(chirp_mass=Scale("chirp_mass", truth)(table["chirp_mass"]))
            offsets = offsets.rename(columns={"chirp_mass": "chirp_offset"})
            shown = [name.replace("chirp_mass", "chirp_offset") for name in names]
            draw_corner(part, {title: offsets}, shown, {}, offsets.loc[table["log_likelihood"].idxmax()].to_dict())
        else:
            draw_corner(part, {title: table}, names, truth)
        part.text(0.97, 0.93, title, ha="right", va="top")
    return figure
