"""One style for all figures. Series differ in line, marker or hatching as well as colour, so they read in greyscale."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from tidings.errors import TidingsError
from tidings.files import atomic

COLOURS = ("#111111", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#999999")
LINES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
MARKERS = "osD^vP"
TRUTH = {"color": "#E69F00", "linewidth": 1.0, "zorder": 0.5}
GUIDE = {"color": "#888888", "linewidth": 0.8}  # a line that marks a bound
FAINT = {"color": "#CCCCCC", "linewidth": 0.6}  # a curve without a name
LABELS = {
    "chirp_mass": r"$\mathcal{M}$ [$M_\odot$]",
    "symmetric_mass_ratio": r"$\eta$",
    "mass_ratio": r"$q$",
    "mass_1": r"$m_1$ [$M_\odot$]",
    "mass_2": r"$m_2$ [$M_\odot$]",
    "chi_1": r"$\chi_1$",
    "chi_2": r"$\chi_2$",
    "lambda_1": r"$\Lambda_1$",
    "lambda_2": r"$\Lambda_2$",
    "lambda_tilde": r"$\tilde\Lambda$",
    "delta_lambda_tilde": r"$\delta\tilde\Lambda$",
    "eccentricity": r"$e_0$",
    "luminosity_distance": r"$d_L$ [Mpc]",
    "theta_jn": r"$\theta_{JN}$ [rad]",
    "psi": r"$\psi$ [rad]",
    "ra": "RA [rad]",
    "dec": "Dec [rad]",
    "geocent_time": "$t_c$ [s]",
    "snr": "SNR",
    "radius_1_4": r"$R_{1.4}$ [km]",
    "lambda_1_4": r"$\Lambda_{1.4}$",
    "max_mass": r"$M_\mathrm{max}$ [$M_\odot$]",
    "log10_p1": r"$\log_{10} p_1$ [dyn/cm$^2$]",
    **{f"gamma_{i}": rf"$\gamma_{i}$" for i in range(4)},
}
SYMBOLS = {name: label.split(" [")[0].strip("$") for name, label in LABELS.items()}
_STYLE = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "axes.titlesize": 10,
    "axes.grid": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "hatch.linewidth": 0.5,
    "savefig.dpi": 170,
}


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches, in the common style."""
    matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
    return Figure((width, height), layout="constrained")


def panels(rows: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    """A figure and a flat array of its axes, each of `size` inches. `shared` takes `sharex` and `sharey`."""
    figure = new_figure(size[0] * columns, size[1] * rows)
    return figure, np.ravel(figure.subplots(rows, columns, squeeze=False, **shared))


def styled[T](items: Iterable[T]) -> Iterator[tuple[T, dict[str, Any]]]:
    """Each item with the colour and the line of its place in a series."""
    for item, colour, line in zip(items, cycle(COLOURS), cycle(LINES)):
        yield item, {"color": colour, "linestyle": line}


def marked[T](items: Iterable[T]) -> Iterator[tuple[T, dict[str, Any]]]:
    """As `styled`, with open markers in place of lines."""
    for item, colour, marker in zip(items, cycle(COLOURS), cycle(MARKERS)):
        yield item, {"color": colour, "marker": marker, "fillstyle": "none", "linestyle": ""}


def name_ticks(axes: Any, names: Iterable[str]) -> None:
    """Write the names of models at x = 0, 1, 2 and so on."""
    labels = [as_text(name) for name in names]
    axes.set_xticks(range(len(labels)), labels, rotation=60, ha="right", rotation_mode="anchor", fontsize=8)


def legend_above(axes: Any, columns: int) -> None:
    """A legend that rests on the panel's top left corner."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.1)


def eccentricity_label(frequency: float) -> str:
    """An eccentricity means nothing without the frequency at which it is taken."""
    return f"$e_0$ at {frequency:g} Hz"


def as_text(name: object) -> str:
    """A user's name as it is written, not as mathematics and not hidden from a legend."""
    return str(name).replace("$", r"\$").replace("_", "\u200b_", str(name).startswith("_"))


def save(figure: Figure, path: Path) -> None:
    """Write the figure whole or not at all, in the format that its suffix names."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise TidingsError(f"{path}: a figure's name must end in .png, .pdf or .svg.")
    with atomic(path) as draft:
        figure.savefig(draft)
