"""Sources from a table, one to a row."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Numeric
from tidings.bias.setup import Sources
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.formats.tables import Table, bracketed, plain, read_table
from tidings.progress import log

ALIASES = {
    "mass_1": ("m1",),
    "mass_2": ("m2",),
    "lambda_1": ("Λ1",),
    "lambda_2": ("Λ2",),
    "eccentricity": ("e0", "ecc", "e"),
    "snr": ("rho", "network_snr"),
    "chi_1": ("spin1z", "s1z", "chi1z"),
    "chi_2": ("spin2z", "s2z", "chi2z"),
    "redshift": ("z",),
    "luminosity_distance": ("distance", "dist"),
}


def read_columns(path: Path, wanted: dict[str, tuple[str, ...]]) -> tuple[dict[str, Numeric], dict[str, list[str]]]:
    """The columns that have one of the wanted names, and the others as text."""
    table: Table = read_table(path)
    if not table.header:
        raise TidingsError(f"{path}: found no header with one name for each column ({', '.join(wanted)}).")
    found = {name: column for name, others in wanted.items() if (column := table.find([name, *others])) is not None}
    if not found:
        raise TidingsError(f"{path}: none of its columns ({', '.join(table.header)}) is one of {', '.join(wanted)}.")
    for name, column in found.items():
        unit = re.sub("source(frame)?", "", bracketed(table.header[column]))
        if not re.fullmatch(r"m(sun|sol|o|odot)?|solarmass(es)?|mpc|1|", unit):
            raise TidingsError(f"{path}: {name} is in '{unit}'. Give masses in M☉, distances in Mpc, the rest plain.")
    rest = {
        name if name and table.header.count(name) == 1 else f"{name or 'column'} {i + 1}": table.text(i)
        for i, name in enumerate(table.header)
        if i not in found.values()
    }
    if rest:
        log.info("%s: these columns are not used: %s", path, ", ".join(rest))
    spins = [name for name in rest if re.fullmatch(r"(spin|chi|a|s)[12]|chieff", plain(name))]
    if spins and not found.keys() >= {"chi_1", "chi_2"}:
        raise TidingsError(
            f"{path}: if '{spins[0]}' is an aligned spin, name the spins chi_1 and chi_2. Else remove it."
        )
    return {name: table.numbers(column) for name, column in found.items()}, rest


def tides_of(family: Family, masses: Numeric) -> tuple[Numeric, Numeric]:
    """Λ of both stars at source-frame masses; NaN where the curve does not say."""
    masses = np.array(np.broadcast_arrays(*masses), float)
    family.require_tides(family.max_mass, "")
    known = (masses >= family.min_mass) & (family.collapses | (masses <= family.max_mass))
    tides = np.where(known, family.deformability(masses), np.nan)
    return tides[0], tides[1]


def read_sources(path: Path, family: Family | None, defaults: dict[str, float | None]) -> tuple[Sources, pd.DataFrame]:
    """The sources, and a table of them with the file's other columns. `defaults` fill in missing columns."""
    c, rest = read_columns(path, {name: ALIASES[name] for name in Sources.__dataclass_fields__})
    if both := [name for name, value in defaults.items() if value is not None and name in c]:
        raise TidingsError(f"{path} has a column {both[0]}, so leave out --{both[0].replace('_', '-')}.")
    c = {"chi_1": 0.0, "chi_2": 0.0} | {name: value for name, value in defaults.items() if value is not None} | c
    for name in ("mass_1", "mass_2", "eccentricity", "snr"):
        if name not in c:
            raise TidingsError(f"{path} has no column {name}. Add one, or give --{name.replace('_', '-')}.")
    if ("lambda_1" in c and "lambda_2" in c) == (family is not None):
        raise TidingsError(f"{path}: give either the columns lambda_1 and lambda_2, or --eos.")
    masses = c["mass_1"], c["mass_2"]
    tides = tides_of(family, masses) if family else (c["lambda_1"], c["lambda_2"])
    sources = Sources.of(masses, tides, c["eccentricity"], c["snr"], (c["chi_1"], c["chi_2"]))
    return sources, pd.DataFrame(rest | {name: getattr(sources, name) for name in Sources.__dataclass_fields__})
