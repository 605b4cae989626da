"""The P-P test as steps of the workflow."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from tidings.figures.style import SYMBOLS, panels, series
from tidings.formats.tables import write_csv
from tidings.inference.pp_test import RANKED, p_values, ranks
from tidings.settings import Sampler
from tidings.studies.outputs import write


def batch(sampler: Sampler, seed: int, first: int, last: int, out: Path) -> None:
    write_csv(pd.DataFrame([ranks(sampler, seed, index) for index in range(first, last)]), out)


def summary(batches: dict[str, list[Path]], folder: Path) -> None:
    rows, x = [], np.linspace(0, 1, 201)
    for sampler, paths in batches.items():
        table = pd.concat(map(pd.read_csv, paths))
        combined, each = p_values(table)
        rows.append({"sampler": sampler, "runs": len(table), "p_value": combined})
        figure, (axes,) = panels(size=(6, 4.4))
        for level in (0.68, 0.95, 0.997):
            axes.fill_between(
                x, *np.array(binom.interval(level, len(table), x)) / len(table), color="black", alpha=0.07, linewidth=0
            )
        for name, style in zip(RANKED, series(), strict=False):
            symbol = SYMBOLS.get(name, {"lambda_1": r"\Lambda_1", "lambda_2": r"\Lambda_2"}.get(name, "t_c"))
            axes.plot(
                x,
                np.mean(table[name].to_numpy()[:, None] <= x, axis=0),
                label=f"${symbol}$ ({each[name]:.2f})",
                linewidth=1,
                **style,
            )
        axes.set(xlabel="Credible level", ylabel="Share of injections within it", xlim=(0, 1), ylim=(0, 1))
        axes.set_title(f"{sampler}: {len(table)} injections, combined p = {combined:.3f}")
        figure.legend(loc="outside right center", title="p-values")
        write(folder, {f"pp-{sampler}": figure, f"runs-{sampler}": table})
    write(folder, {"p-values": pd.DataFrame(rows)})
