"""How the studies write their tables and figures."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from tidings.figures.style import save
from tidings.formats.tables import write_csv

Outputs = dict[str, pd.DataFrame | Figure]


def write(folder: Path, outputs: Mapping[str, pd.DataFrame | Figure]) -> None:
    """Write each table or figure under its file name. A table's index is left out."""
    for name, output in outputs.items():
        (save if isinstance(output, Figure) else write_csv)(output, folder / name)
