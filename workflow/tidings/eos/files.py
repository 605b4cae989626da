"""Equations of state from files and CompOSE folders."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import FEWEST_ROWS
from tidings.eos.compose import is_compose_table, read_compose_folder, read_compose_table
from tidings.eos.curve_tables import named_columns, read_curve
from tidings.eos.family import Family
from tidings.eos.matter_tables import MAX_COLUMNS, names_pressure, read_matter, require_known_density
from tidings.errors import OpenQuestionError, TidingsError, UnusedSettingError
from tidings.files import file_stem, reading
from tidings.formats.tables import plain, read_table
from tidings.settings import TableFacts

MAX_ROWS = 200_000  # far finer than the solver's own steps


def _require_unused(where: str, kind: str, facts: TableFacts) -> None:
    if facts.stated:
        raise UnusedSettingError(f"{where} is {kind}", facts.stated[0])


def from_columns(name: str, where: str, header: list[str], columns: list[Array], facts: TableFacts) -> Family:
    """A table of matter or a finished curve, whichever the columns are. `where` names them in errors."""
    if not columns or not FEWEST_ROWS <= len(columns[0]) <= MAX_ROWS:
        raise TidingsError(f"{where}: an equation of state needs from {FEWEST_ROWS} to {MAX_ROWS:,} rows.")
    roles = named_columns(where, header)
    is_curve = "mass" in roles and len(roles) > 1
    may_be_curve = is_curve or not names_pressure(header)
    with np.errstate(all="ignore"):
        if not header and is_compose_table(columns):
            _require_unused(where, "the CompOSE program's output", facts)
            return read_compose_table(name, where, columns)
        try:
            family = None if is_curve else read_matter(name, where, header, columns, facts)
        except TidingsError:
            # Two unnamed columns that are no stable matter may still be a mass and a deformability.
            if not (may_be_curve and (family := read_curve(name, where, header, columns))):
                raise
        family = family or (read_curve(name, where, header, columns) if may_be_curve else None)
    if family is None:
        raise TidingsError(
            f"{where}: no reading of its columns gives neutron stars. Name them in a header: pressure and "
            "energy_density (with --units), or mass and Lambda, or mass, radius and k2."
        )
    if family.matter is None:
        _require_unused(where, "a finished curve", facts)
    return family


def from_arrays(name: str, where: str, arrays: Mapping[str, Any], facts: TableFacts) -> Family:
    """Named arrays, as jester stores them: a curve if there is one, else the table."""
    usable = {key: np.asarray(value, float) for key, value in arrays.items() if np.ndim(value) == 1}
    roles = named_columns(where, list(usable))
    length = len(list(usable.values())[roles["mass"]]) if "mass" in roles else max(map(len, usable.values()), default=0)
    usable = {key: value for key, value in usable.items() if len(value) == length}
    if not usable:
        raise TidingsError(f"{where} has no columns of numbers. An ensemble is for `tidings weigh`.")
    # Arrays of one length for many models are padded with NaN.
    whole = np.isfinite(list(usable.values())).all(0)
    if np.count_nonzero(np.diff(whole, prepend=False, append=False)) > 2:
        raise OpenQuestionError(f"{where} has NaN or infinity among its rows. Mend or remove those.")
    return from_columns(name, where, list(usable), [value[whole] for value in usable.values()], facts)


def numeric_arrays(path: Path, most: int) -> dict[str, Array]:
    """The arrays of an .npz file that hold up to `most` numbers each. The others may be pickles."""
    arrays = {}
    with reading(path), np.load(path, allow_pickle=False) as stored:
        for member in stored.zip.infolist():
            with stored.zip.open(member) as file:
                if not re.search(rb"'descr': '[<>|][fiu]", file.read(64)):
                    continue
            if member.file_size > 8 * most + 1024:
                raise TidingsError(f"{path}: '{member.filename}' has more than {most:,} numbers. Thin it.")
            arrays[member.filename.removesuffix(".npy")] = stored[member.filename]
    return arrays


def from_node(name: str, where: str, node: h5py.Group | h5py.Dataset, facts: TableFacts) -> Family:
    """An HDF5 group of named columns, or a dataset that is the whole table."""
    while isinstance(node, h5py.Group) and len(node) == 1:
        (node,) = node.values()
    fields = {key: node[key] for key in node} if isinstance(node, h5py.Group) else {"": node}
    if any(not isinstance(field, h5py.Dataset) or field.size > MAX_COLUMNS * MAX_ROWS for field in fields.values()):
        raise TidingsError(f"{where} is not one set of columns, or is too long. An ensemble is for `tidings weigh`.")
    if isinstance(node, h5py.Group):
        arrays = {key: field[()] for key, field in fields.items() if field.dtype.kind == "f"}
        return from_arrays(name, where, arrays, facts)
    table = node[()]
    if table.dtype.names:
        return from_arrays(name, where, {key: table[key] for key in table.dtype.names}, facts)
    if table.ndim != 2 or table.dtype.kind != "f":
        raise TidingsError(f"{where} is not a table.")
    return from_arrays(name, where, {f"#{i}": column for i, column in enumerate(table.T)}, facts)


def read_family(path: Path, facts: TableFacts, name: str | None = None) -> Family:
    """From a CompOSE folder, an .npz or HDF5 file, or text."""
    if path.is_dir() or path.name in ("eos.thermo", "eos.nb"):
        folder = path if path.is_dir() else path.parent
        _require_unused(str(folder), "a CompOSE folder", facts)
        if (folder / "eos.mr").is_file() and not all((folder / file).is_file() for file in ("eos.thermo", "eos.nb")):
            return read_family(folder / "eos.mr", facts, folder.resolve().name)
        return read_compose_folder(folder.resolve().name, folder)
    if path.suffix.lower() == ".npz":
        return from_arrays(path.stem, str(path), numeric_arrays(path, MAX_COLUMNS * MAX_ROWS), facts)
    if h5py.is_hdf5(path):
        with reading(path), h5py.File(path) as file:
            return from_node(path.stem, str(path), file, facts)
    table = read_table(path)
    require_known_density(table, facts)
    # Columns of words, such as the name of a phase, are left out.
    numeric = [i for i in range(table.width) if table.holds_numbers(i)]
    header, columns = [table.header[i] for i in numeric if table.header], [table.numbers(i) for i in numeric]
    # LALSimulation's nine columns start with a row number, which their header leaves out.
    if len(header) == 9 and plain(header[0]) == "nb" and (np.diff(columns[0]) == 1).all():
        header = ["row", *header[:-1]]
    return from_columns(name or file_stem(path), str(path), header, columns, facts)
