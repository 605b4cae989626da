"""The P-P test as steps of the workflow. `tidings.inference.pp_test` holds the method."""

from pathlib import Path

import pandas as pd

from tidings.figures.checks import pp_plot
from tidings.formats.tables import write_csv
from tidings.inference.pp_test import p_values, ranks
from tidings.settings import Sampler
from tidings.studies.outputs import write


def batch(sampler: Sampler, approximant: str, seed: int, first: int, last: int, out: Path) -> None:
    """Recover the injections from `first` up to `last`, and write the truth's rank in each parameter."""
    write_csv(pd.DataFrame([ranks(sampler, approximant, seed, index) for index in range(first, last)]), out)


def summary(batches: dict[str, list[Path]], folder: Path) -> None:
    """Each sampler's ranks in one table, its P-P plot, and its combined p-value."""
    rows = []
    for sampler, paths in batches.items():
        table = pd.concat(map(pd.read_csv, paths))
        combined, each = p_values(table)
        rows.append({"sampler": sampler, "runs": len(table), "p_value": combined})
        figure = pp_plot(table, each, f"{sampler}: {len(table)} injections, combined p = {combined:.3f}")
        write(folder, {f"pp-{sampler}.png": figure, f"runs-{sampler}.csv": table})
    write(folder, {"p-values.csv": pd.DataFrame(rows)})
