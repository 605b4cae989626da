"""CompOSE's layouts: a model's folder, and the file eos.table that CompOSE's own program writes."""

from itertools import permutations
from pathlib import Path

import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import obeys_first_law, solve_table
from tidings.eos.family import Family
from tidings.eos.matter_tables import MAX_COLUMNS
from tidings.eos.units import MEV_PER_FM3
from tidings.errors import OpenQuestionError, TidingsError
from tidings.formats.tables import read_text

NEUTRON_MASS = 939.565420  # MeV
_HIGHEST_DENSITY = (0.3, 20.0)  # fm⁻³; a table that reaches the core of a star ends within these
_BINDING = 0.1  # at the lowest density, the energy per baryon is within this share of the neutron's mass
_NOT_COLD = "has several temperatures or charge fractions. Make the cold β-equilibrium table with CompOSE's program."


def read_compose_folder(name: str, folder: Path) -> Family:
    """CompOSE manual, section 4.2: Q1 = p / n and Q7 = ε / (n m_n) − 1, in MeV and fm."""
    if not (folder / "eos.thermo").is_file() or not (folder / "eos.nb").is_file():
        raise TidingsError(f"{folder}: a CompOSE folder needs eos.nb and eos.thermo, or eos.mr.")
    try:
        first, _, *densities = map(float, read_text(folder / "eos.nb").replace("D", "E").split())
        head, *lines = filter(str.strip, read_text(folder / "eos.thermo").replace("D", "E").splitlines())
        rows = np.loadtxt(lines, usecols=(0, 1, 2, 3, 9), ndmin=2)
        if len(np.unique(rows[:, 1])) < len(rows):
            raise TidingsError(f"{folder} {_NOT_COLD}")
        density, neutron_mass = np.array(densities)[(rows[:, 1] - first).astype(int)], float(head.split()[0])
    except (ValueError, IndexError) as error:
        raise TidingsError(f"{folder}: eos.nb and eos.thermo are not in CompOSE's layout ({error}).") from error
    if not np.isfinite(rows).all():
        raise OpenQuestionError(f"{folder}: eos.thermo holds NaN. Remove those rows.")
    pressure, energy = rows[:, 3] * density, (rows[:, 4] + 1) * density * neutron_mass
    return solve_table(name, pressure * MEV_PER_FM3, energy * MEV_PER_FM3, "read as a CompOSE table")


def is_compose_table(columns: list[Array]) -> bool:
    """Its rows start with one temperature (MeV), the baryon density (fm⁻³) and the charge fraction."""
    if len(columns) < 5:
        return False
    temperature, density, charge = columns[:3]
    is_density = density.min() > 0 and _HIGHEST_DENSITY[0] < density.max() < _HIGHEST_DENSITY[1]
    return bool(np.ptp(temperature) == 0 and is_density and abs(charge).max() <= 1)


def read_compose_table(name: str, where: str, columns: list[Array]) -> Family:
    """The user chose its further columns. Of these, p and ε are the pair that obeys the first law with the density."""
    density = columns[1]
    if len(np.unique(density)) < len(np.unique(np.transpose(columns), axis=0)):
        raise TidingsError(f"{where} {_NOT_COLD}")
    for p, e in permutations(range(3, min(len(columns), MAX_COLUMNS)), 2):
        scaled = (columns[e] + 1) * density * NEUTRON_MASS
        for form, energy in {"ε / (n m_n) − 1": scaled, "ε / n": columns[e] * density, "ε": columns[e]}.items():
            matter = columns[p] * MEV_PER_FM3, energy * MEV_PER_FM3
            is_nuclear = abs((energy / density)[density.argmin()] / NEUTRON_MASS - 1) < _BINDING
            if is_nuclear and obeys_first_law(*matter, density):
                note = f"read as CompOSE's eos.table, with the pressure in column {p + 1} and {form} in column {e + 1}"
                return solve_table(name, *matter, note)
    raise TidingsError(
        f"{where} is laid out like CompOSE's eos.table, but no two of its columns are the pressure and the energy. "
        "Write it again with the regular quantities 1 and 7."
    )
