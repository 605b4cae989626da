"""One weight for each member of an ensemble of tables or curves.

The members are taken as equally likely draws from a prior, so importance sampling gives each the weight

    w ∝ L(member), or 0 if its maximum mass is too low.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from tidings.constraints.members import Constraints, Members
from tidings.constraints.observations import Observations
from tidings.eos.family import Family
from tidings.eos.files import MAX_ROWS, from_arrays, from_node, numeric_arrays, read_family
from tidings.errors import NoMaximumError, OpenQuestionError, TidingsError, UnusedSettingError
from tidings.files import reading
from tidings.progress import Progress, log
from tidings.settings import TableFacts
from tidings.settings_files import validate
from tidings.weights import normalized

MAX_MEMBERS = 100_000  # several minutes' worth
_MAX_NUMBERS = 2**28  # in one array of an .npz file, which is read whole
_MAX_QUANTITIES = 16  # an array that is wider has a row for each member
_ROWS_AT_ONCE = 512  # since each read of an HDF5 file is slow
_FAULTS_SHOWN = 5  # all are in the table
Member = tuple[str, Callable[[], Family]]


def _require_size(path: Path, count: int) -> None:
    if not 0 < count <= MAX_MEMBERS:
        raise TidingsError(f"{path} has {count:,} members. An ensemble needs from 1 to {MAX_MEMBERS:,}.")


def _from_stacked(path: Path, arrays: Mapping[str, Any], facts: TableFacts) -> Iterator[Member]:
    """Each quantity is one array with a row for each member, or with a single row that all of them share."""
    stacked = {name: array for name, array in arrays.items() if array.ndim == 2}
    if not stacked:
        raise TidingsError(f"{path} has no array with a row for each member.")
    count, width = next(iter(stacked.values())).shape
    _require_size(path, count)
    if any(len(array) != count or array.shape[1] > MAX_ROWS for array in stacked.values()):
        raise TidingsError(f"{path}: its arrays differ in their number of members, or are too long.")
    shared = {name: array[()] for name, array in arrays.items() if array.shape == (width,) and width != count}
    if unused := sorted(arrays.keys() - stacked.keys() - shared.keys()):
        log.warning("%s: these arrays are not used: %s", path, ", ".join(unused))
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = {name: array[start : start + _ROWS_AT_ONCE] for name, array in stacked.items()}
        for i in range(start, min(count, start + _ROWS_AT_ONCE)):
            columns = shared | {name: values[i - start] for name, values in rows.items()}
            yield str(i), partial(from_arrays, str(i), f"member {i}", columns, facts)


def _from_hdf5(path: Path, facts: TableFacts) -> Iterator[Member]:
    with reading(path), h5py.File(path) as file:
        top = file.get("ns") or file.get("eos") or file  # lwp keeps curves under ns and tables under eos
        top = top if isinstance(top, h5py.Group) else file
        first = {key: top[key] for key in islice(top, _MAX_QUANTITIES + 1) if isinstance(top[key], h5py.Dataset)}
        if any(node.ndim == 2 and node.shape[1] > _MAX_QUANTITIES for node in first.values()):
            yield from _from_stacked(path, first, facts)
        else:
            _require_size(path, len(top))
            yield from ((name, partial(from_node, name, name, top[name], facts)) for name in top)


def members_of(path: Path, facts: TableFacts) -> Iterator[Member]:
    """Each member's name, and the function that loads it."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        _require_size(path, len(files))
        return ((file.name, partial(read_family, file, facts)) for file in files)
    if path.is_file() and path.suffix.lower() == ".npz":
        return _from_stacked(path, numeric_arrays(path, _MAX_NUMBERS), facts)
    if path.is_file() and h5py.is_hdf5(path):
        return _from_hdf5(path, facts)
    raise TidingsError(f"{path}: an ensemble is a folder of tables, an HDF5 file or an .npz file.")


def weigh(
    path: Path,
    observations: Observations,
    units: str | None = None,
    seed: int = 0,
    density: str | None = None,
    ends_at_max_mass: bool = False,
) -> Constraints:
    """Give each member of an ensemble its posterior weight. Members count equally beforehand.

    Args:
        path: A folder of tables or curves; an HDF5 file with a group or dataset for each member; or an HDF5 or .npz
            file with an array for each quantity, of shape (members, points).
        observations: The events and pulsars, with the least maximum mass.
        units: Of all tables, where they leave it open: "cgs", "MeV/fm3", "SI", "geometric", "km-2", "fm-4" or "solar".
        seed: Of the draws among twin stars and of the events' radii.
        density: The same for their density: "energy" or "rest-mass".
        ends_at_max_mass: States that each member's last star is its heaviest.

    Returns:
        The members with their weights, the bands, and a summary that counts the `members` and the `skipped` too. A
        member that is no equation of state keeps its row, with no weight and with the cause under `fault`.

    Raises:
        TidingsError: The path is no ensemble, or no member is sound and heavy enough. Or a member leaves a question
            open, or has a gap. Such members are no fair sample of the ensemble, so to skip them would bias it.
    """
    least = observations.min_max_mass
    members, rows, progress = Members(observations, np.random.default_rng(seed)), [], Progress()
    for name, load in members_of(path, validate(TableFacts, {"units": units, "density": density}, "The options")):
        try:
            family = replace(load(), collapses=True) if ends_at_max_mass else load()
            if not family.collapses and family.max_mass < least:
                raise NoMaximumError(name)
            members.add(family)
            rows.append((name, "", family.max_mass >= least))
        except NoMaximumError as error:
            raise TidingsError(
                f"{path}: member {name} ends before it shows a maximum mass, and the observations need it. Leaving "
                "it out would bias the weights. Extend the curves; or, if each ends at its maximum, say so with "
                "--ends-at-max-mass (ends_at_max_mass in a config)."
            ) from error
        except OpenQuestionError as error:
            raise TidingsError(f"{error}\nLeaving out such members of {path} would bias the weights.") from None
        except UnusedSettingError:
            raise
        except (TidingsError, OSError) as error:
            rows.append((name, str(error).splitlines()[0], False))
        progress("%d members", len(rows))
    table = pd.DataFrame(rows, columns=["name", "fault", "is_heavy"])
    good, bad = table[table["fault"] == ""], table[table["fault"] != ""]
    for fault in bad["fault"][:_FAULTS_SHOWN]:
        log.warning("Skipped: %s", fault)
    if not good["is_heavy"].any():
        raise TidingsError(f"{path}: of {len(table)} members, {len(bad)} are bad and none reaches {least:g} M☉.")
    ln_prior = np.where(good["is_heavy"], 0, -np.inf)
    weights = normalized(ln_prior + members.ln_likelihood)
    found = Constraints.of(members, ln_prior, members, weights, good[["name"]].reset_index(drop=True))
    samples = pd.concat([found.samples.set_axis(good.index), bad[["name"]].assign(weight=0.0)]).sort_index()
    summary = found.summary | {"members": len(table), "skipped": len(bad)}
    return replace(found, summary=summary, samples=samples.assign(fault=table["fault"]))
