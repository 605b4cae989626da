"""Posterior samples as densities, contours and corner plots.

Every density that is drawn is a histogram smoothed by a Gaussian, and mirrored at the ends of its range so that it does
not sag at a prior's bound. It is for the eye alone: no number comes from it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from tidings.arrays import Array
from tidings.figures.style import COLOURS, LABELS, TRUTH, as_text, new_figure, styled

LEVELS = (0.39, 0.86, 0.99)  # the shares of a Gaussian in two dimensions within 1, 2 and 3 σ
_TAIL = 0.0003  # the share of samples at each end that may fall off a corner plot, so that no stray sets its scale
Samples = Mapping[str, pd.DataFrame]
Point = Mapping[str, float]
Titled = Sequence[tuple[str, pd.DataFrame, Point]]  # posteriors, each as (title, samples, truth)


def smoothed(columns: Sequence[Array], bins: int, width: float, ranges: Any = None) -> tuple[list[Array], Array]:
    """The centres of the bins along each column, and the density on that grid, smoothed over `width` bins."""
    counts, edges = np.histogramdd(np.column_stack(columns), bins, ranges, density=True)
    return [(edge[1:] + edge[:-1]) / 2 for edge in edges], gaussian_filter(counts, width, mode="reflect")


def _padded(values: Any, margin: float) -> tuple[float, float]:
    return np.min(values) - margin * np.ptp(values), np.max(values) + margin * np.ptp(values)


def density(axes: Any, values: Array, **style: Any) -> None:
    """The density of one parameter, as a line."""
    (x,), heights = smoothed([values], 60, 1.5)
    axes.plot(x, heights, **style)
    axes.set_ylim(bottom=0, auto=True)


def contours(axes: Any, x: Array, y: Array, levels: Sequence[float] = LEVELS, **style: Any) -> None:
    """The outlines of the smallest regions that hold these shares of the samples."""
    grid, heights = smoothed([x, y], 48, 1.1, [_padded(x, 0.1), _padded(y, 0.1)])
    descending = np.sort(heights, axis=None)[::-1]
    cuts = np.unique(np.interp(levels, np.cumsum(descending) / descending.sum(), descending))
    axes.contour(*grid, heights.T, cuts, colors=style["color"], linestyles=[style["linestyle"]], linewidths=0.9)


def ellipse(centre: Array, covariance: Array, radius: float) -> Array:
    """The x and y of a Gaussian's contour at `radius` σ."""
    angle = np.linspace(0, 2 * np.pi, 200)
    return centre[:, None] + radius * np.linalg.cholesky(covariance) @ [np.cos(angle), np.sin(angle)]


def as_drawn(values: Any, truth: Point) -> Any:
    """Samples, or one point, in the units of the axes and under their labels.

    Chirp mass and time vary in their last digits, so they are drawn as offsets from the truth.
    """
    drawn = {}
    for name, value in values.items():
        if name == "chirp_mass" and name in truth:
            drawn[r"$\mathcal{M} - \mathcal{M}_\mathrm{true}$ [$10^{-4} M_\odot$]"] = (value - truth[name]) * 1e4
        elif name == "geocent_time":
            drawn[r"$t_c - t_\mathrm{true}$ [ms]"] = (value - truth[name]) * 1e3
        else:
            drawn[LABELS.get(name, as_text(name))] = value
    return drawn


def draw_corner(figure: Any, samples: Samples, names: Sequence[str], truth: Point, mark_best: bool = False) -> None:
    """A corner plot of one or more posteriors, into a figure or subfigure.

    Lines mark the truth. With `mark_best`, a star marks the first posterior's best sample instead, and the axes close
    in on the samples.
    """
    tables = [as_drawn(table[list(names)], truth) for table in samples.values()]
    lines = {} if mark_best else as_drawn({name: truth[name] for name in names if name in truth}, truth)
    labels, count, limits = list(tables[0]), len(names), {}
    for label in labels:
        ends = [end for table in tables for end in np.quantile(table[label], [_TAIL, 1 - _TAIL])]
        limits[label] = _padded([*ends, lines.get(label, ends[0])], 0.06)
    grid = figure.add_gridspec(count, count, wspace=0, hspace=0)
    for row, column in zip(*np.tril_indices(count), strict=True):
        axes, x, y = figure.add_subplot(grid[row, column]), labels[column], labels[row]
        axes.xaxis.set_major_locator(MaxNLocator(3, prune="both" if count > 6 else None))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        if x in lines:
            axes.axvline(lines[x], **TRUTH)
        if row == column:
            for table, style in styled(tables):
                density(axes, table[x], **style)
            axes.set(xlim=limits[x], yticks=[])
        else:
            for table, style in styled(tables):
                contours(axes, table[x], table[y], **style)
            axes.set(xlim=limits[x], ylim=limits[y])
            if y in lines:
                axes.axhline(lines[y], **TRUTH)
            if mark_best:
                best = next(iter(samples.values()))["log_likelihood"].idxmax()
                axes.plot(tables[0][x][best], tables[0][y][best], "*", color=COLOURS[2], ms=9)
        is_bottom, is_left = row == count - 1, column == 0 and row > 0
        axes.tick_params(labelsize=8, labelbottom=is_bottom, labelleft=is_left)
        axes.set_xlabel(x if is_bottom else "", fontsize=9)
        axes.set_ylabel(y if is_left else "", fontsize=9)
    if len(samples) > 1:
        handles = [Line2D([], [], label=as_text(name), **style) for name, style in styled(samples)]
        figure.legend(handles=handles, loc="upper right")


def corner_plot(samples: Samples, names: Sequence[str], truth: Point, size: float = 1.4) -> Figure:
    """`draw_corner` in a figure of its own, with panels of `size` inches."""
    figure = new_figure(size * len(names) + 0.5, size * len(names) + 0.4)
    draw_corner(figure, samples, names, truth)
    return figure


def corner_plots(posteriors: Titled, names: Sequence[str], mark_best: bool = False) -> Figure:
    """A corner plot for each posterior, two to a row."""
    rows = (len(posteriors) + 1) // 2
    figure = new_figure(8.4, 4.2 * rows)
    for part, (title, table, truth) in zip(figure.subfigures(rows, 2, squeeze=False).flat, posteriors, strict=False):
        draw_corner(part, {title: table}, names, truth, mark_best)
        part.text(0.97, 0.93, title, ha="right", va="top")
    return figure
