"""Finished curves: mass with Λ, or with radius and k2. Columns go by their names, or else by their values."""

import itertools
import re
from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from tidings.arrays import Array
from tidings.eos.barotrope import FEWEST_ROWS
from tidings.eos.family import SOLAR_RADIUS_KM, Branch, Family, deformability_of, mass_grid
from tidings.eos.stability import FARTHEST, family_of
from tidings.eos.units import GRAVITATION
from tidings.errors import TidingsError
from tidings.formats.tables import bracketed, plain

SOLAR_MASS_KG = 1.988409870698051e30
_NAMES = {
    "mass": r"(grav(itational)?)?m(ass|asses|g|grav)?(eos|source|msun|sun|msol|kg)?",
    "radius": r"r(adius|adii)?(eos|km|m)?",
    "Λ": r"λ|l(ambda|ambdas|am)?(eos|tidal)?|(tidal)?deformability",
    "k2": r"k2|love(number)?",
}
_SOLAR = r"m?(sun|sol|solar|solarmass(es)?|o|odot)"
_LENGTHS = {"km": 1.0, "m": 1e-3, "cm": 1e-5}
# Each role's units, as multiples of M☉, of km, or (for a dimensional λ = Λ M⁵) of km⁵.
_UNITS = {
    "mass": {_SOLAR: 1.0, "kg": 1 / SOLAR_MASS_KG, "g": 1e-3 / SOLAR_MASS_KG}
    | {name: size / SOLAR_RADIUS_KM for name, size in _LENGTHS.items()},
    "radius": _LENGTHS | {_SOLAR: SOLAR_RADIUS_KM},
    "Λ": {f"{name}5": size**5 for name, size in _LENGTHS.items()}
    | {"kgm2s2": GRAVITATION * 1e-15, "gcm2s2": GRAVITATION * 1e-22},
    "k2": {},
}
_NO_UNIT = ("", "1", "dimensionless", "dimless", "adim", "unitless")
# Beyond any star's, even with sound at the speed of light or no crust.
_MAX_COMPACTNESS, _MAX_LOVE_NUMBER = 0.4, 0.35
_MAX_GUESSED = 8  # columns without names; a curve is among the first
_HEAVIEST, _LEAST_NAMED = (0.9, 4.5), 0.5  # M☉: where a column of masses ends; or, if it is named, from here up
_TYPICAL = (0.45, 0.93)  # of the maximum mass: stars that feel neither the crust nor the turn
_MAX_TURNS = 6  # more turns in mass than any sequence of stars has
# What a column is like among those stars: the range of its values, the units in which it may come, and the range of
# d ln value / d ln mass without a name and with one. Λ is scaled to 1.4 M☉, and λ is in kg m² s² or g cm² s².
_ANY = (-np.inf, np.inf)
_LIKENESS = {
    "radius": ((6, 25), (1, 1e3, 1e5), (-1, 1), _ANY),
    "k2": ((0.005, 0.75), (1,), (-3, 0.5), _ANY),
    "Λ": ((3, 3e4), (1,), (-np.inf, -3), (-np.inf, -1.5)),
    "λ": ((1e27, 1e31), (1, 1e7), (-3, 3), (-3, 3)),
}


def _stated_unit(where: str, role: str, label: str) -> float | None:
    """The size of the unit that the header gives, if it gives one. It may have a power of ten: '1e36 g cm^2 s^2'."""
    if (unit := bracketed(label).removeprefix("in")) in _NO_UNIT or unit == "source":
        return None
    for spelling, size in _UNITS[role].items():
        if match := re.fullmatch(rf"(?:(?:1e|10)(?P<power>\d\d?))?(?:{spelling})", unit):
            return size * 10.0 ** int(match["power"] or 0)
    raise TidingsError(f"{where}: the unit of '{label}' is unknown. Give masses in Msun, radii in km, and Λ with none.")


def _in_our_units(where: str, header: list[str], columns: list[Array], roles: dict[str, int]) -> list[Array]:
    columns = list(columns)
    for role, i in roles.items():  # the mass comes first
        if (size := _stated_unit(where, role, header[i])) is not None:
            columns[i] = columns[i] * size / ((SOLAR_RADIUS_KM * columns[roles["mass"]]) ** 5 if role == "Λ" else 1)
    return columns


def _require_physical(where: str, mass: Array, radius: Array, deformability: Array) -> None:
    """Geometric units look much like ours, but give impossible stars."""
    compactness = SOLAR_RADIUS_KM * mass / radius
    love = _typical(mass, 1.5 * deformability * compactness**5)[1]
    if np.nan_to_num(compactness[mass.argmax()]) > _MAX_COMPACTNESS or love > _MAX_LOVE_NUMBER:
        raise TidingsError(
            f"{where}: with masses in M☉ and a dimensionless Λ, its stars are impossible. "
            "Give the units in the header, as in M(km) or lambda(km^5)."
        )


def named_columns(where: str, header: list[str]) -> dict[str, int]:
    """The column of each role that the header names."""
    found: dict[str, int] = {}
    for role, pattern in _NAMES.items():
        matches = [i for i, label in enumerate(header) if re.fullmatch(pattern, plain(label))]
        # Beside a dimensional lambda, the dimensionless one has the capital.
        matches = [i for i in matches if header[i][0] in "LΛ"] or matches if role == "Λ" else matches
        if len(matches) > 1:
            one, other = (header[i] for i in matches[:2])
            raise TidingsError(f"{where}: both '{one}' and '{other}' could be the {role}. Rename or remove one.")
        if matches:
            found[role] = matches[0]
    return found


def _as_mass(values: Array, named: bool) -> Array | None:
    for unit in (1, SOLAR_MASS_KG, 1e3 * SOLAR_MASS_KG):
        if (_LEAST_NAMED if named else _HEAVIEST[0]) < values.max() / unit < _HEAVIEST[1] and values.min() >= 0:
            return values / unit
    return None


def _typical(mass: Array, values: Array) -> tuple[float, float, float]:
    """The median mass and value among the heavier stars, and d ln value / d ln mass there."""
    heavy = (mass > _TYPICAL[0] * mass.max()) & (mass < _TYPICAL[1] * mass.max()) & (values > 0)
    heavy = heavy if heavy.sum() > 2 else (values > 0) & (mass > 0)
    if heavy.sum() < 3 or np.ptp(mass[heavy]) == 0:
        return np.nan, np.nan, np.nan
    slope = np.polyfit(np.log(mass[heavy]), np.log(values[heavy]), 1)[0]
    return float(np.median(mass[heavy])), float(np.median(values[heavy])), float(slope)


def _as(role: str, mass: Array, values: Array, named: bool) -> Array | None:
    """The column in km or dimensionless, if its values fit the role. No two units give overlapping ranges."""
    middle, size, slope = _typical(mass, values)
    for form in ("Λ", "λ") if role == "Λ" else (role,):
        (low, high), units, *slopes = _LIKENESS[form]
        scaled = size * (middle / 1.4) ** 6 if form == "Λ" else size
        for unit in units:
            if low < scaled / unit < high and slopes[named][0] < slope < slopes[named][1]:
                length = 1e3 * SOLAR_RADIUS_KM * np.maximum(mass, 1e-9)
                return GRAVITATION * values / unit / length**5 if form == "λ" else values / unit
    return None


def _by_values(where: str, columns: list[Array]) -> dict[str, int]:
    """The column of each role, if just one choice makes them a curve of neutron stars."""
    readings = []
    for m, column in enumerate(columns):
        if (mass := _as_mass(column, False)) is None:
            continue
        fits: dict[str, list[int]] = {}
        for role, (i, values) in itertools.product(("radius", "Λ", "k2"), enumerate(columns)):
            if i != m and not (role == "k2" and "Λ" in fits) and _as(role, mass, values, False) is not None:
                fits.setdefault(role, []).append(i)
        if fits.keys() - {"k2"}:
            choices = itertools.product(*fits.values())
            readings += [{"mass": m, **dict(zip(fits, choice, strict=True))} for choice in choices]
    if len(readings) > 1:
        raise TidingsError(f"{where}: its columns can be read in several ways. Name them mass, radius and Lambda.")
    return readings[0] if readings else {}


def _in_order_of_density(mass: Array, compactness: Array) -> Array:
    """The file's own order, forwards or backwards, unless it jumps about."""
    order = np.arange(len(mass))
    if max(np.count_nonzero(np.diff(np.sign(np.diff(values)))) for values in (mass, compactness)) > _MAX_TURNS:
        return np.argsort(compactness)
    return order if compactness[0] < compactness[-1] else order[::-1]


def _smoothed(branch: Branch, collapses: bool) -> Branch:
    """On a fine grid. Near a maximum, radius and Λ are smooth in the square root of the distance from it."""
    mass = np.union1d(branch.mass, mass_grid(branch.mass[0], branch.mass[-1]).clip(branch.mass[0]))

    def coordinate(m: Array) -> Array:
        return -np.sqrt(np.log(branch.mass[-1] / m)) if collapses else np.log(m)

    def at(values: Array) -> Array:
        if np.isnan(values).any():
            return np.full(len(mass), np.nan)
        return np.exp(PchipInterpolator(coordinate(branch.mass), np.log(values))(coordinate(mass)))

    return Branch(mass, at(branch.radius), at(branch.deformability))


def read_curve(name: str, where: str, header: list[str], columns: list[Array]) -> Family | None:
    """None if the columns are not a curve of neutron stars."""
    roles = named_columns(where, header)
    named = "mass" in roles and len(roles) > 1
    if not named and not (roles := _by_values(where, columns[:_MAX_GUESSED])):
        return None
    if header and re.search("bar|rest|^m[b0]$", plain(header[roles["mass"]])):
        raise TidingsError(f"{where}: '{header[roles['mass']]}' is a baryon mass. Give the gravitational mass.")
    columns = _in_our_units(where, header, columns, roles) if named else columns
    if (mass := _as_mass(given := columns[roles["mass"]], True)) is None:
        raise TidingsError(f"{where}: its masses, up to {given.max():.3g}, are not a neutron star's in M☉.")
    values = dict.fromkeys(_NAMES, np.full(len(mass), np.nan))
    for role, i in list(roles.items())[1:]:
        if (converted := _as(role, mass, columns[i], named)) is None:
            raise TidingsError(f"{where}: column {i + 1} is not like a neutron star's {role}. Check its name and unit.")
        values[role] = converted
    radius = values["radius"]
    deformability: Array = values["Λ"] if "Λ" in roles else deformability_of(mass, radius, values["k2"])
    if np.isnan(radius).all() and np.isnan(deformability).all():
        raise TidingsError(f"{where} gives k2 without the radius. Add the radius, or give Λ.")
    # Rows with Λ = 0 are how some codes mark black holes.
    stars = np.column_stack([mass, radius, deformability])[(mass > 0) & ~(radius <= 0) & ~(deformability <= 0)]
    stars = stars[np.sort(np.unique(np.nan_to_num(stars), axis=0, return_index=True)[1])]  # each row once
    stars = stars[np.diff(stars[:, 0], prepend=0) != 0]
    if len(stars) < FEWEST_ROWS:
        raise TidingsError(f"{where} has fewer than five stars.")
    _require_physical(where, *stars.T)
    compactness = -stars[:, 2] if np.isfinite(stars[:, 2]).all() else stars[:, 0] / stars[:, 1]
    stars = stars[_in_order_of_density(stars[:, 0], compactness)]
    note = "read as " + ", ".join(f"{role} (column {i + 1})" for role, i in sorted(roles.items(), key=lambda r: r[1]))
    notes = (note, "it gives no tidal deformability")[: 1 + np.isnan(deformability).all()]
    family = family_of(name, stars[:, 0], stars[:, 1], stars[:, 2], notes)
    if not family.collapses and ((deformability == 0) & (mass > family.max_mass)).any():
        marked = mass[mass > family.max_mass].min()
        notes += (f"its stars end at {family.max_mass:.3f} M☉, and it has a black hole at {marked:.3f} M☉",)
        family = replace(family, collapses=marked < family.max_mass + FARTHEST, notes=notes)
    last = len(family.branches) - 1
    branches = [_smoothed(branch, family.collapses or i < last) for i, branch in enumerate(family.branches)]
    return replace(family, branches=tuple(branches))
