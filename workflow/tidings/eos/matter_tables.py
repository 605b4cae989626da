"""Which columns of a table are pressure and energy density, and in what units.

Names, stated units and `--units` narrow the readings. Physics picks among the rest, or the user is asked.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.eos.barotrope import CORE, energy_from_rest_mass, obeys_first_law, solve_table, standard_crust
from tidings.eos.family import Family
from tidings.eos.tov import SATURATION
from tidings.eos.units import GRAM_PER_CM3, UNITS, pairs_of, split_unit
from tidings.errors import OpenQuestionError, TidingsError, UnusedSettingError
from tidings.formats.tables import Table, bracketed, plain
from tidings.settings import TableFacts

PRESSURE = {"p", "pressure", "press", "pres", "pressurec2", "pc2"}
ENERGY = {"e", "eps", "epsilon", "ε", "ϵ", "energy", "energydensity", "energydensityc2", "edens", "eden", "ed", "ec2"}
ENERGY |= {"totalenergydensity", "massenergydensity"}
REST_MASS = {"baryondensity", "baryonmassdensity", "baryonicdensity", "restmassdensity", "rho0", "ρ0", "rhob", "ρb"}
REST_MASS |= {"rhorest", "rhobaryon", "rhobar"}
_SPEAKS_OF_REST_MASS = re.compile(r"(rest|baryon(ic)?)[ _-]*(mass[ _-]*)?density", re.IGNORECASE)
_ANY_DENSITY = {"rho", "ρ", "density", "massdensity", "n", "nb", "numberdensity"}
ENERGY_UNITS = {"MeV/fm³", "GeV/fm³", "fm⁻⁴", "erg/cm³", "J/m³"}
_WITHOUT_REST = re.compile(r"^(?!.*(incl|with[^o]|plus|\+)).*rest", re.IGNORECASE)  # speaks of it, but not as a part
MAX_COLUMNS = 16  # of which every pair is tried
# Wide bounds on what any model gives. A reading beyond them has the wrong columns or units.
_LATEST_START = 6 * SATURATION
_TOP_STIFFNESS, _FIRST_STIFFNESS = (0.01, 2.0), 0.6  # p / ε at the top of the core, and the most at its bottom
_MAX_MASSES, _LEAST_REACH, _RADII = (1.1, 4.3), 0.8, (7.0, 19.0)  # M☉; the same for a curve that stops early; km
_CRUST_SCATTER = 0.12  # in ln p, among models of the outer crust


class Reading(NamedTuple):
    columns: tuple[int, int]
    units: tuple[str, str]
    pressure: Array
    energy: Array
    kind: str | None = None  # of density in the table: energy or rest-mass

    def __str__(self) -> str:
        (p, e), (p_unit, e_unit) = self.columns, self.units
        density = f"{self.kind or ''} density".strip()
        return f"pressure in {p_unit} (column {p + 1}) and {density} in {e_unit} (column {e + 1})"


def _name(label: str) -> str:
    """Without its unit. A mixed one, as 'energy_density(rest-mass)', is a density of which the kind is left open."""
    name = plain(split_unit(label)[0])
    return "density" if name not in REST_MASS | PRESSURE and _WITHOUT_REST.match(label) else name


def names_pressure(header: list[str]) -> bool:
    return any(_name(label) in PRESSURE for label in header)


def _which_density(where: str, column: str) -> OpenQuestionError:
    return OpenQuestionError(
        f"{where}: is {column} the rest-mass density or the energy density? Say so with --density rest-mass or "
        "--density energy (density in a config), or name it rest_mass_density or energy_density."
    )


def require_known_density(table: Table, facts: TableFacts) -> None:
    """Titles that speak of a rest-mass density, but name no column, leave the density of a two-column table open."""
    is_named = any(_name(label) in ENERGY | REST_MASS for label in table.header)
    if table.width == 2 and not (is_named or facts.density) and any(map(_SPEAKS_OF_REST_MASS.search, table.titles)):
        raise _which_density(str(table.path), "its density")


def _could_be_dense_matter(pressure: Array, energy: Array) -> bool:
    """A cheap test: around nuclear density and above, p / ε lies in a known range and the two rise together."""
    core = (energy > CORE[0]) & (energy < CORE[1])
    if core.sum() < 2 or energy.min() > _LATEST_START:
        return False
    first, top = (pressure[core] / energy[core])[[energy[core].argmin(), energy[core].argmax()]]
    return bool(_TOP_STIFFNESS[0] < top < _TOP_STIFFNESS[1] and first < _FIRST_STIFFNESS)


def _readings(columns: list[Array], roles: list[tuple[int, int]], pairs: list[tuple[str, str]]) -> Iterator[Reading]:
    for (p, e), units in itertools.product(roles, pairs):
        reading = Reading((p, e), units, columns[p] * UNITS[units[0]], columns[e] * UNITS[units[1]])
        if _could_be_dense_matter(reading.pressure, reading.energy):
            yield reading


def _has_baryon_density(reading: Reading, columns: list[Array]) -> bool:
    others = (column for i, column in enumerate(columns) if i not in reading.columns)
    return any(obeys_first_law(reading.pressure, reading.energy, column) for column in others)


def _has_standard_crust(reading: Reading) -> bool:
    """The outer crust is the same in all models, so it tells apart units that differ by a small factor."""
    ln_energy, order = np.log(np.geomspace(1e9, 1e11, 5) * GRAM_PER_CM3), np.argsort(reading.energy)
    ours, known = (
        np.interp(ln_energy, np.log(energy), np.log(pressure), left=np.nan)
        for pressure, energy in ((reading.pressure[order], reading.energy[order]), standard_crust())
    )
    return bool(abs(np.mean(ours - known)) < _CRUST_SCATTER)


def _is_neutron_star(family: Family) -> bool:
    radius = family.radius(min(1.4, 0.95 * family.max_mass))
    least = _MAX_MASSES[0] if family.collapses else _LEAST_REACH
    return bool(least < family.max_mass < _MAX_MASSES[1] and _RADII[0] < radius < _RADII[1])


def _solutions(name: str, readings: list[Reading]) -> tuple[list[tuple[Reading, Family]], TidingsError | None]:
    """The readings that give neutron stars, and the first fault among those that cannot be solved."""
    solved, fault = [], None
    for reading in readings:
        try:
            pressure, energy = reading.pressure, reading.energy
            energy = energy_from_rest_mass(name, pressure, energy) if reading.kind == "rest-mass" else energy
            family = solve_table(name, pressure, energy, f"read as {reading}")
        except TidingsError as error:
            fault = fault or error
        else:
            solved += [(reading, family)] * _is_neutron_star(family)
    return solved, fault


def _roles(where: str, labels: list[str], columns: list[Array]) -> list[tuple[int, int]]:
    """The pairs of columns that may be the pressure and a density."""
    every = range(len(columns))
    if not PRESSURE & set(labels) and any(re.fullmatch("(log(10)?|ln)(p|pressure)?", label) for label in labels):
        raise TidingsError(f"{where} holds logarithms. Give the values themselves.")
    pressures = [i for i, label in enumerate(labels) if label in PRESSURE] or every
    named = [i for i, label in enumerate(labels) if label in ENERGY]
    if not named and len(columns) > MAX_COLUMNS:
        raise TidingsError(f"{where} has {len(columns)} columns. Name two of them pressure and energy_density.")
    return [(p, e) for p in pressures for e in named or every if p != e]


def _kind_of_density(reading: Reading, label: str, columns: list[Array]) -> str | None:
    """What the name, a third column, the unit or the layout says that the density is, if any does."""
    if label in ENERGY or _has_baryon_density(reading, columns):
        return "energy"
    if label in REST_MASS:
        return "rest-mass"
    is_lal_layout = reading.units[1] in ("m⁻²", "km⁻²") and reading.columns == (0, 1)
    return "energy" if label not in _ANY_DENSITY and (reading.units[1] in ENERGY_UNITS or is_lal_layout) else None


def _with_kinds(
    where: str, readings: list[Reading], labels: list[str], columns: list[Array], stated: str | None
) -> list[Reading]:
    """The readings with their `kind` of density, where it is known. Those that the first law confirms win."""
    known = [r._replace(kind=_kind_of_density(r, labels[r.columns[1]], columns)) for r in readings]
    confirmed = [r for r in known if _has_baryon_density(r, columns)]
    if stated and (confirmed or (ENERGY & set(labels) and REST_MASS & set(labels))):
        raise UnusedSettingError(f"{where} has both the energy density and the baryon density", "density")
    if stated and any(labels[r.columns[1]] in ENERGY | REST_MASS and r.kind != stated for r in known):
        raise TidingsError(f"{where}: its header says otherwise than --density {stated}. Leave that out.")
    known = confirmed or [r._replace(kind=stated or r.kind) for r in known]
    # A number density in fm⁻³ could pass for a rest-mass density in fm⁻⁴.
    return [r for r in known if r.kind != "rest-mass" or r.units[1] != "fm⁻⁴"]


def _is_per_baryon(label: str) -> bool:
    return plain(label) in ("ea", "en", "eb") or (plain(label) in ENERGY and bracketed(label) == "mev")


def read_matter(name: str, where: str, header: list[str], columns: list[Array], facts: TableFacts) -> Family | None:
    """None if the table has no names and no reading makes it an equation of state."""
    header, units = header or [""] * len(columns), facts.units
    names, stated = [_name(label) for label in header], [split_unit(label)[1] for label in header]
    roles = _roles(where, names, columns)
    densities = [label for label, unit in zip(header, stated, strict=True) if unit and plain(label) in ENERGY]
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
    solved, fault = _solutions(name, _with_kinds(where, readings, names, columns, facts.density))
    if len(solved) > 1:
        solved = [pair for pair in solved if _has_standard_crust(pair[0])] or solved
    if len(solved) == 1:
        reading, family = solved[0]
        if reading.kind is None:
            raise _which_density(where, f"column {reading.columns[1] + 1}")
        return family
    if solved:
        options = "\n".join(f"  {reading}: maximum mass {family.max_mass:.2f} M☉" for reading, family in solved[:6])
        raise OpenQuestionError(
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
    has_pressure = names_pressure(header)
    if fault and (len(columns) == 2 or has_pressure or any(_has_baryon_density(r, columns) for r in readings)):
        raise fault
    if not has_pressure:
        return None
    if not ENERGY & set(names):
        raise TidingsError(f"{where} has no column of energy density. Add one, and name it energy_density.")
    hint = " If eps is the specific internal energy, remove that column." * ("eps" in names)
    raise TidingsError(f"{where} gives no neutron star in any known units. Does it reach twice nuclear density?{hint}")
