"""Our own result files, read without Bilby."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import pandas as pd

from tidings.files import reading


class Result(NamedTuple):
    """One run's result."""

    name: str
    posterior: pd.DataFrame
    truth: dict[str, float]  # empty for real data
    record: dict[str, Any]  # settings, inputs, versions, conventions and checks
    ln_bayes_factor: float  # against noise; NaN from MCMC
    ln_error: float


def read_result(path: Path | str) -> Result:
    """Read a file that `sample` wrote, in any release.

    Returns:
        Its posterior, as a table under Bilby's names, with the injection and the record of how it was made.

    Raises:
        TidingsError: if the file is damaged, or is not one of ours.
    """
    with reading(path), h5py.File(path) as file:
        injected = file["injection_parameters"]
        return Result(
            Path(path).stem,
            pd.DataFrame({name: column[()] for name, column in file["posterior"].items()}),
            {name: float(value[()]) for name, value in injected.items()} if isinstance(injected, h5py.Group) else {},
            json.loads(file["meta_data/tidings/record"][()]),
            float(file["log_bayes_factor"][()]),
            float(file["log_evidence_err"][()]),
        )
