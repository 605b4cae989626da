"""One weight for each member of an ensemble of tables or curves."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from tidings.constraints.members import Constraints, Members, weights_of
from tidings.constraints.observations import Observations
from tidings.eos.family import Family
from tidings.eos.files import MAX_ROWS, from_arrays, read_family
from tidings.errors import TidingsError

MAX_MEMBERS = 100_000
_ROWS_AT_ONCE = 512
Member = tuple[str, Callable[[], Family]]
log = logging.getLogger("tidings")


def _require_size(path: Path, count: int) -> None:
    if not 0 < count <= MAX_MEMBERS:
        raise TidingsError(f"{path} has {count:,} members. An ensemble needs from 1 to {MAX_MEMBERS:,}.")


def _from_node(name: str, node: h5py.Group | h5py.Dataset, units: str | None) -> Family:
    fields = {key: node[key] for key in node} if isinstance(node, h5py.Group) else {"": node}
    if any(not isinstance(field, h5py.Dataset) or field.size > 16 * MAX_ROWS for field in fields.values()):
        raise TidingsError(f"{name} is not a set of columns, or is too long.")
    if isinstance(node, h5py.Group):
        return from_arrays(
            name, name, {key: field[()] for key, field in fields.items() if field.dtype.kind == "f"}, units
        )
    table = node[()]
    if table.dtype.names is None and (table.ndim != 2 or table.dtype.kind != "f"):
        raise TidingsError(f"{name} is not a table.")
    columns = (
        {key: table[key] for key in table.dtype.names}
        if table.dtype.names
        else {f"#{i}": c for i, c in enumerate(table.T)}
    )
    return from_arrays(name, name, columns, units)


def _from_hdf5(path: Path, units: str | None) -> Iterator[Member]:
    with h5py.File(path) as file:
        top = file.get("ns") or file.get("eos") or file  # lwp keeps curves under ns and tables under eos
        top = top if isinstance(top, h5py.Group) else file
        first = [top[key] for key, _ in zip(top, range(17), strict=False)]
        stacked = [node for node in first if isinstance(node, h5py.Dataset) and node.ndim == 2 and node.shape[1] > 16]
        if not stacked:
            _require_size(path, len(top))
            yield from ((name, partial(_from_node, name, top[name], units)) for name in top)
            return
        # Each quantity is one array, with a row for each member.
        _require_size(path, len(stacked[0]))
        if any(len(node) != len(stacked[0]) or node.shape[1] > MAX_ROWS for node in stacked):
            raise TidingsError(f"{path}: its arrays differ in their number of members, or are too long.")
        for start in range(0, len(stacked[0]), _ROWS_AT_ONCE):
            rows = {node.name.rsplit("/")[-1]: node[start : start + _ROWS_AT_ONCE] for node in stacked}
            for i in range(len(next(iter(rows.values())))):
                name = str(start + i)
                yield (
                    name,
                    partial(from_arrays, name, f"member {name}", {key: value[i] for key, value in rows.items()}, units),
                )


def members_of(path: Path, units: str | None) -> Iterator[Member]:
    if not path.is_dir():
        if not path.is_file() or not h5py.is_hdf5(path):
            raise TidingsError(f"{path}: an ensemble is a folder of tables or an HDF5 file.")
        return _from_hdf5(path, units)
    files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    _require_size(path, len(files))
    return ((file.name, partial(read_family, file, units)) for file in files)


def weigh(path: Path, observations: Observations, units: str | None = None, seed: int = 0) -> Constraints:
    """Members count equally beforehand. A bad one keeps its row, with no weight and the cause under `fault`."""
    members, rows, reported = Members(observations, np.random.default_rng(seed)), [], time.monotonic()
    for name, load in members_of(path, units):
        try:
            family = load()
            if not family.collapses and family.max_mass < observations.min_max_mass:
                raise TidingsError(f"{name} ends at {family.max_mass:.3f} M☉, before it shows its maximum mass.")
            members.add(family)
            rows.append((name, "", family.max_mass >= observations.min_max_mass))
        except (TidingsError, OSError) as error:
            rows.append((name, str(error).splitlines()[0], False))
        if time.monotonic() - reported > 2:
            log.info("%d members", len(rows))
            reported = time.monotonic()
    table = pd.DataFrame(rows, columns=["name", "fault", "is_heavy"])
    good, bad = table[table["fault"] == ""], table[table["fault"] != ""]
    for fault in bad["fault"][:5]:
        log.warning("Skipped: %s", fault)
    if not good["is_heavy"].any():
        raise TidingsError(
            f"{path}: of {len(table)} members, {len(bad)} are bad and none reaches {observations.min_max_mass:g} M☉."
        )
    ln_prior = np.where(good["is_heavy"], 0, -np.inf)
    weights = weights_of(ln_prior + np.sum(members.ln_likelihoods, axis=1))
    found = Constraints.of(members, ln_prior, members, weights, good[["name"]].reset_index(drop=True))
    samples = pd.concat([found.samples.set_axis(good.index), bad[["name"]].assign(weight=0.0)]).sort_index()
    summary = found.summary | {"members": len(table), "skipped": len(bad)}
    return Constraints(summary, samples.assign(fault=table["fault"]), found.bands, found.by_observation)
