"""How the studies write their tables, figures and rows of agreement."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from tidings.figures.style import save
from tidings.files import BUNDLE
from tidings.formats.tables import write_csv


class Agreement(NamedTuple):
    quantity: str
    published: float
    ours: float | None  # none: the data at hand cannot give it
    tolerance: float | None  # on the difference; none: the two are not expected to agree
    note: str = ""

    @classmethod
    def within(cls, fraction: float, quantity: str, published: float, ours: float, note: str = "") -> "Agreement":
        return cls(quantity, published, ours, fraction * abs(published), note)


def agreement_table(study: str, rows: list[Agreement]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=Agreement._fields).astype({"ours": float, "tolerance": float})
    difference = (table["ours"] - table["published"]).abs()
    table.insert(4, "agrees", (difference <= table["tolerance"]).where((difference + table["tolerance"]).notna(), None))
    table.insert(0, "study", study)
    return table


def write(folder: Path, outputs: Mapping[str, pd.DataFrame | Figure]) -> None:
    """Names have no suffix: tables become CSV files and figures PNG files."""
    for name, output in outputs.items():
        if isinstance(output, Figure):
            save(output, folder / f"{name}.png")
        else:
            write_csv(output, folder / f"{name}.csv")


def published_table(name: str) -> pd.DataFrame:
    return pd.read_csv(BUNDLE / "resources" / f"{name}.csv", comment="#", index_col=0)
