"""Equations of state from files and CompOSE folders."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import solve_table
from tidings.eos.curve_tables import named_columns, read_curve
from tidings.eos.family import Family
from tidings.eos.matter_tables import names_pressure, read_matter
from tidings.eos.units import MEV_PER_FM3
from tidings.errors import TidingsError
from tidings.files import file_stem
from tidings.tables import plain, read_table, read_text

MAX_ROWS = 200_000


def from_columns(name: str, where: str, header: list[str], columns: list[Array], units: str | None) -> Family:
    if not columns or not 5 <= len(columns[0]) <= MAX_ROWS:
        raise TidingsError(f"{where}: an equation of state needs from 5 to {MAX_ROWS:,} rows.")
    try:
        roles = named_columns(header)
    except TidingsError as error:
        raise TidingsError(f"{where}: {error} Rename or remove one.") from None
    is_curve = "mass" in roles and len(roles) > 1
    may_be_curve = is_curve or not names_pressure(header)
    with np.errstate(all="ignore"):
        try:
            family = None if is_curve else read_matter(name, where, header, columns, units)
        except TidingsError:
            # Two unnamed columns that are no stable matter may still be a mass and a deformability.
            if not (may_be_curve and not units and (family := read_curve(name, where, header, columns))):
                raise
        family = family or (read_curve(name, where, header, columns) if may_be_curve else None)
    if family is None:
        raise TidingsError(
            f"{where}: no reading of its columns gives neutron stars. Name them in a header: pressure and "
            "energy_density (with --units), or mass and Lambda, or mass, radius and k2."
        )
    return family


def from_arrays(name: str, where: str, arrays: Mapping[str, Any], units: str | None) -> Family:
    """Named arrays, as jester stores them: a curve if there is one, else the table."""
    usable = {key: np.asarray(value, float) for key, value in arrays.items() if np.ndim(value) == 1}
    roles = named_columns(list(usable))
    length = len(list(usable.values())[roles["mass"]]) if "mass" in roles else max(map(len, usable.values()), default=0)
    usable = {key: value for key, value in usable.items() if len(value) == length}
    if not all(np.isfinite(value).all() for value in usable.values()):
        raise TidingsError(f"{where} holds NaN or infinity. Remove those rows.")
    return from_columns(name, where, list(usable), list(usable.values()), units)


def _read_npz(path: Path, units: str | None) -> Family:
    arrays = {}
    try:
        with np.load(path, allow_pickle=False) as stored:
            for member in stored.zip.infolist():
                with stored.zip.open(member) as file:
                    is_numeric = b"'<f" in file.read(64)  # the others may be pickles
                if is_numeric and member.file_size < 16 * MAX_ROWS:
                    arrays[member.filename.removesuffix(".npy")] = stored[member.filename]
    except (ValueError, AttributeError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise TidingsError(f"{path}: this is not a NumPy archive ({error}).") from error
    return from_arrays(path.stem, str(path), arrays, units)


def _read_compose(folder: Path) -> Family:
    """CompOSE manual, section 4.2: Q1 = p / n and Q7 = ε / (n m_n) − 1, in MeV and fm."""
    name = folder.resolve().name
    if not (folder / "eos.thermo").is_file() or not (folder / "eos.nb").is_file():
        if (folder / "eos.mr").is_file():
            return read_family(folder / "eos.mr", None, name)
        raise TidingsError(f"{folder}: a CompOSE folder needs eos.nb and eos.thermo, or eos.mr.")
    try:
        first, _, *densities = map(float, read_text(folder / "eos.nb").replace("D", "E").split())
        head, *lines = [
            line for line in read_text(folder / "eos.thermo").replace("D", "E").splitlines() if line.strip()
        ]
        rows = np.loadtxt(lines[: MAX_ROWS + 1], usecols=(0, 1, 2, 3, 9), ndmin=2)
        if len(np.unique(rows[:, 1])) < len(rows):
            raise TidingsError(
                f"{folder} has several temperatures or charge fractions. Make the cold β-equilibrium table with "
                "CompOSE's own program first."
            )
        density, neutron_mass = np.array(densities)[(rows[:, 1] - first).astype(int)], float(head.split()[0])
    except (ValueError, IndexError) as error:
        raise TidingsError(f"{folder}: eos.nb and eos.thermo are not in CompOSE's layout ({error}).") from error
    if not np.isfinite(rows).all():
        raise TidingsError(f"{folder}: eos.thermo holds NaN. Remove those rows.")
    family = solve_table(
        name, rows[:, 3] * density * MEV_PER_FM3, (rows[:, 4] + 1) * density * neutron_mass * MEV_PER_FM3
    )
    return replace(family, notes=("read as a CompOSE table", *family.notes))


def read_family(path: Path, units: str | None = None, name: str | None = None) -> Family:
    if path.is_dir() or path.name in ("eos.thermo", "eos.nb"):
        return _read_compose(path if path.is_dir() else path.parent)
    if path.suffix.lower() == ".npz":
        return _read_npz(path, units)
    table = read_table(path)
    # Columns of words, such as the name of a phase, are left out.
    numeric = [i for i in range(table.width) if table.holds_numbers(i)]
    header, columns = [table.header[i] for i in numeric if table.header], [table.numbers(i) for i in numeric]
    # LALSimulation's nine columns start with a row number, which their header leaves out.
    if len(header) == 9 and plain(header[0]) == "nb" and (np.diff(columns[0]) == 1).all():
        header = ["row", *header[:-1]]
    return from_columns(name or file_stem(path), str(path), header, columns, units)
