"""Which columns of a table are pressure and energy density, and in what units.

Names, stated units and `--units` narrow the readings. Physics picks among the rest, or the user is asked.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import solve_table, standard_crust
from tidings.eos.family import Family
from tidings.eos.tov import SATURATION
from tidings.eos.units import GRAM_PER_CM3, UNITS, pairs_of, split_unit
from tidings.errors import TidingsError
from tidings.tables import bracketed, plain

PRESSURE = {"p", "pressure", "press", "pres", "pressurec2", "pc2"}
ENERGY = {"e", "eps", "epsilon", "ε", "ϵ", "energy", "energydensity", "energydensityc2", "edens", "eden", "ed", "ec2"}
_NOT_ENERGY = {"rho", "ρ", "density", "n", "nb", "baryondensity", "restmassdensity", "numberdensity", "massdensity"}
_MAX_COLUMNS = 16


class Reading(NamedTuple):
    columns: tuple[int, int]
    units: tuple[str, str]
    pressure: Array
    energy: Array

    def __str__(self) -> str:
        (p, e), (p_unit, e_unit) = self.columns, self.units
        return f"pressure in {p_unit} (column {p + 1}) and energy density in {e_unit} (column {e + 1})"


def names_pressure(header: list[str]) -> bool:
    return any(plain(split_unit(label)[0]) in PRESSURE for label in header)


def _could_be_dense_matter(pressure: Array, energy: Array) -> bool:
    """A cheap test: around nuclear density and above, p / ε lies in a known range and the two rise together."""
    core = (energy > 1.2 * SATURATION) & (energy < 15 * SATURATION)
    if core.sum() < 2 or energy.min() > 6 * SATURATION:
        return False
    ratio = pressure[core] / energy[core]
    return bool(0.01 < ratio[np.argmax(energy[core])] < 2 and ratio[np.argmin(energy[core])] < 0.6)


def _readings(columns: list[Array], roles: list[tuple[int, int]], pairs: list[tuple[str, str]]) -> Iterator[Reading]:
    for (p, e), units in itertools.product(roles, pairs):
        reading = Reading((p, e), units, columns[p] * UNITS[units[0]], columns[e] * UNITS[units[1]])
        if _could_be_dense_matter(reading.pressure, reading.energy):
            yield reading


def _has_baryon_density(reading: Reading, columns: list[Array]) -> bool:
    """Whether another column obeys the first law, d ln n = dε / (ε + p). That tells ε from the rest-mass density."""
    core = np.flatnonzero((reading.energy > 0.5 * SATURATION) & (reading.energy < 15 * SATURATION))
    core = core[np.argsort(reading.energy[core])]
    energy, pressure = reading.energy[core], reading.pressure[core]
    share = energy / (energy + pressure)
    ln_density = np.r_[0, np.cumsum(np.diff(np.log(energy)) * (share[1:] + share[:-1]) / 2)]
    others = [column[core] for i, column in enumerate(columns) if i not in reading.columns and (column[core] > 0).all()]
    allowed = 0.3 * (np.log(energy[-1] / energy[0]) - ln_density[-1])
    return any(np.ptp(np.log(column) - ln_density) < allowed for column in others)


def _has_standard_crust(family: Family) -> bool:
    """The outer crust is the same in all models, so it tells apart units that differ by a small factor."""
    assert family.matter is not None
    energy = np.geomspace(1e9, 1e11, 5) * GRAM_PER_CM3
    ours, known = (np.interp(np.log(energy), np.log(e), np.log(p)) for p, e in (family.matter, standard_crust()))
    return bool(abs(np.mean(ours - known)) < 0.12) and not any("crust" in note for note in family.notes)


def _is_neutron_star(family: Family) -> bool:
    radius = family.radius(min(1.4, 0.95 * family.max_mass))
    return bool((1.1 if family.collapses else 0.8) < family.max_mass < 4.3 and 7 < radius < 19)


def _solutions(name: str, readings: list[Reading]) -> tuple[list[tuple[Reading, Family]], TidingsError | None]:
    solved, fault = [], None
    for reading in readings:
        try:
            family = solve_table(name, reading.pressure, reading.energy)
        except TidingsError as error:
            fault = fault or error
        else:
            solved += [(reading, family)] * _is_neutron_star(family)
    return solved, fault


def _roles(where: str, labels: list[str], columns: list[Array]) -> tuple[list[tuple[int, int]], bool]:
    """The pairs of columns that may be (pressure, energy density), and whether a baryon density may pass for it."""
    every = range(len(columns))
    if not PRESSURE & set(labels) and any(re.fullmatch("(log(10)?|ln)(p|pressure)?", label) for label in labels):
        raise TidingsError(f"{where} holds logarithms. Give the values themselves.")
    pressures = [i for i, label in enumerate(labels) if label in PRESSURE] or every
    named = [i for i, label in enumerate(labels) if label in ENERGY]
    if not named and len(columns) > _MAX_COLUMNS:
        raise TidingsError(f"{where} has {len(columns)} columns. Name two of them pressure and energy_density.")
    roles = [(p, e) for p in pressures for e in named or every if p != e]
    return roles, not named and bool(_NOT_ENERGY & set(labels))


def _is_per_baryon(label: str) -> bool:
    return plain(label) in ("ea", "en", "eb") or (plain(label) in ENERGY and bracketed(label) == "mev")


def read_matter(name: str, where: str, header: list[str], columns: list[Array], units: str | None) -> Family | None:
    """None if the table has no names and no reading makes it an equation of state."""
    labels, stated = zip(*map(split_unit, header), strict=True) if header else ((), (None,) * len(columns))
    roles, doubtful = _roles(where, [plain(label) for label in labels], columns)
    densities = [label for label, unit in zip(header, stated, strict=False) if unit and plain(label) in ENERGY]
    if any(map(_is_per_baryon, header)) and not densities and "energydensity" not in map(plain, header):
        raise TidingsError(
            f"{where} gives the energy per baryon. Add a column energy_density: the baryon density times the energy "
            "per baryon, rest mass included."
        )
    readings: list[Reading] = []
    claims: list[str] = []
    for p, e in roles:
        pairs = pairs_of(units)
        if units is None and (stated[p] or stated[e]):
            pairs = list(dict.fromkeys((stated[p] or one, stated[e] or two) for one, two in pairs))
            claims = [f"its header says {stated[p] or stated[e]}"]
        readings += _readings(columns, [(p, e)], pairs)
    confirmed = [reading for reading in readings if _has_baryon_density(reading, columns)]
    if doubtful and readings and not confirmed:
        raise TidingsError(
            f"{where}: is its density the rest-mass density or the energy density? The energy density is needed: "
            "name that column energy_density."
        )
    solved, fault = _solutions(name, confirmed or readings)
    if len(solved) > 1:
        solved = [pair for pair in solved if _has_standard_crust(pair[1])] or solved
    if len(solved) == 1:
        reading, family = solved[0]
        notes = (f"read as {reading}", *family.notes)
        if not header and len(columns) == 2 and family.sound_speed > 1.2:
            notes += ("so fast a sound speed may mean that the density is of rest mass alone, which gives wrong stars",)
        return replace(family, notes=notes)
    if solved:
        options = "\n".join(f"  {reading}: maximum mass {family.max_mass:.2f} M☉" for reading, family in solved[:6])
        raise TidingsError(
            f"{where} gives neutron stars under several readings:\n{options}\n"
            "Choose with --units (cgs, MeV/fm3, SI, km-2, solar, fm-4), "
            "or name the columns pressure and energy_density."
        )

    claims = [f"--units says {units}"] if units else claims
    if claims and (others := _solutions(name, list(_readings(columns, roles, pairs_of(None))))[0]):
        raise TidingsError(
            f"{where}: {claims[0]}, but then it gives no neutron star. It does as {others[0][0]}. "
            "Mend the label, or give the right --units."
        )
    if fault and (len(columns) == 2 or confirmed or names_pressure(header)):
        raise fault
    if names_pressure(header):
        raise TidingsError(f"{where} gives no neutron star in any known units. Does it reach twice nuclear density?")
    return None
