"""What the choice of waveform does."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tidings.arrays import Array
from tidings.figures.bayes_factors import Groups, draw_bars
from tidings.figures.posteriors import density
from tidings.figures.style import GUIDE, LABELS, as_text, eccentricity_label, panels, styled


def side_by_side(tides: Mapping[str, Array], rankings: Groups, reference: str) -> Figure:
    """Each waveform's posterior of Λ̃, above its Bayes factors."""
    figure, (top, bottom) = panels(2, 1, (9, 3.3))
    for (name, values), style in styled(tides.items()):
        density(top, values, label=as_text(name), **style)
    top.set(xlabel=LABELS["lambda_tilde"], ylabel="Density", xlim=(0, None))
    top.legend()
    draw_bars(bottom, rankings, reference)
    return figure


def against_eccentricity(eccentricity: Array, bias: Array, table: pd.DataFrame, frequency: float) -> Figure:
    """The bias of Λ̃ against e0, with a line at that of each waveform in the table but the first, the signal's own."""
    figure, (axes,) = panels(1, 1, (6, 3.8))
    (own, style), *others = styled(row for _, row in table.iterrows())
    axes.plot(eccentricity[1:], np.abs(bias[1:]), label="eccentricity ignored", **style)
    for row, style in others:
        size = abs(row["bias_lambda_tilde"])
        axes.axhline(size, label=f"circular, with {as_text(row['templates'])}", **style)
        axes.plot(row["waveform_dominates_below"], size, "o", color=style["color"])
    axes.axhline(own["sigma_lambda_tilde"], label="statistical error", **GUIDE)
    axes.set(xlabel=eccentricity_label(frequency), ylabel=r"$|\Delta\tilde\Lambda|$", xscale="log", yscale="log")
    axes.set(title=f"{as_text(own['templates'])} signal", xlim=(eccentricity[-1] / 50, eccentricity[-1]))
    axes.set_ylim(bottom=own["sigma_lambda_tilde"] / 50)
    axes.tick_params(which="minor", labelbottom=False)
    axes.legend(loc="upper left")
    return figure
