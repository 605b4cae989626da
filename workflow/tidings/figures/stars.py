"""Mass, radius, Λ and pressure: single models, and credible bands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.eos.family import Family
from tidings.figures.style import COLOURS, LABELS, MARKERS, as_text, panels, styled

_MASS = r"Mass [$M_\odot$]"
_LIGHTEST = 0.5  # M☉. Lighter stars are so large that they would squeeze the rest of a curve
_PRESSURE_LABELS = {"xlabel": r"Energy density [MeV/fm$^3$]", "ylabel": r"Pressure [MeV/fm$^3$]"}
_BAND_AXES = {
    "pressure": _PRESSURE_LABELS | {"xscale": "log", "yscale": "log"},
    "radius": {"xlabel": "Radius [km]", "ylabel": _MASS},
    "lambda": {"xlabel": r"$\Lambda$", "ylabel": _MASS, "xscale": "log"},
}


def mass_radius_tides(families: Sequence[Family]) -> Figure:
    """Each model's stable branches, as mass against radius and against Λ."""
    figure, (left, right) = panels(1, 2, (3.8, 3.4), sharey=True)
    for family, style in styled(families):
        for i, branch in enumerate(family.branches):
            shown = branch.mass > _LIGHTEST
            left.plot(branch.radius[shown], branch.mass[shown], label=None if i else as_text(family.name), **style)
            right.plot(branch.deformability[shown], branch.mass[shown], **style)
    left.set(xlabel="Radius [km]", ylabel=_MASS)
    has_tides = any(np.isfinite(one.layers.ln_deformability).any() and one.max_mass > _LIGHTEST for one in families)
    right.set(xlabel=r"$\Lambda$", xscale="log" if has_tides else "linear")
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def credible_bands(bands: pd.DataFrame) -> Figure:
    """A panel for each kind of curve that the members have: finished curves have no pressure, and some no radius."""
    bands = bands.dropna()
    curves = [curve for curve in _BAND_AXES if curve in set(bands["curve"])] or ["radius"]
    figure, axes = panels(1, len(curves), (3.4, 3.3))
    styles = {
        "prior": {"facecolor": "none", "edgecolor": "#777777", "hatch": "///", "linewidth": 0.7},
        "posterior": {"facecolor": COLOURS[1], "alpha": 0.55, "linewidth": 0},
    }
    for (curve, under), band in bands.groupby(["curve", "under"], sort=False):
        panel = axes[curves.index(curve)]
        fill = panel.fill_between if curve == "pressure" else panel.fill_betweenx
        fill(band["at"], band["low"], band["high"], label=f"{under}, 90 %", **styles[under])
        if under == "posterior":
            x, y = ("at", "median") if curve == "pressure" else ("median", "at")
            panel.plot(band[x], band[y], color=COLOURS[0], label="median")
    for curve, panel in zip(curves, axes, strict=True):
        panel.set(**_BAND_AXES[curve])
    axes[-1].legend(loc="upper right")
    return figure


def who_constrains_what(table: pd.DataFrame) -> Figure:
    """Each quantity's interval under each observation. The last row, all of them together, is shaded throughout."""
    names = list(dict.fromkeys(table["observation"]))
    figure, axes = panels(1, 3, (3.2, 1.2 + 0.3 * len(names)), sharey=True)
    for panel, (quantity, rows) in zip(axes, table.groupby("quantity", sort=False), strict=True):
        low, median, high = (rows[mark].to_numpy(float) for mark in ("low", "median", "high"))
        errors = [median - low, high - median]
        panel.errorbar(median, range(len(names)), xerr=errors, fmt=MARKERS[0], color=COLOURS[0], capsize=2)
        panel.axvspan(low[-1], high[-1], color=COLOURS[1], alpha=0.2, linewidth=0)
        panel.set_xlabel(LABELS[str(quantity)])
    axes[0].set_yticks(range(len(names)), [as_text(name[:24]) for name in names])
    axes[0].invert_yaxis()
    return figure


def member_weights(samples: pd.DataFrame) -> Figure:
    """For a set of which too few members survive to draw contours."""
    figure, axes = panels(1, 3, (3.2, 3.0), sharey=True)
    for panel, name in zip(axes, ("radius_1_4", "lambda_1_4", "max_mass"), strict=True):
        panel.vlines(samples[name], 0, samples["weight"], color=COLOURS[1])
        panel.plot(samples[name], samples["weight"], MARKERS[0], color=COLOURS[0])
        panel.set_xlabel(LABELS[name])
    axes[0].set_ylabel("Weight")
    return figure
