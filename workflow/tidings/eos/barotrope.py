"""Pressure against energy density: cleaned, given a crust if it needs one, and solved.

Both are one-dimensional arrays in km⁻², with a power law between their rows. Cold matter obeys the first law,
d ln n = dε / (ε + p), which ties the energy density ε to the baryon density n and to the rest-mass density.
"""

from dataclasses import replace
from functools import cache

import lalsimulation as lalsim
import numpy as np
from scipy.special import exprel

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.eos.stability import family_of
from tidings.eos.tov import SATURATION, solve_stars
from tidings.eos.units import GRAM_PER_CM3, MEV_PER_FM3, PER_M2
from tidings.errors import TidingsError

FEWEST_ROWS = 5
CORE = (1.2 * SATURATION, 15 * SATURATION)  # uniform matter is stable above the first, and stars end below the second
_UNIFORM = 0.5 * SATURATION  # about where the crust ends
_CRUST_TOP = 1.3e14 * GRAM_PER_CM3  # the same, for SLy
_CRUST_NEEDED_ABOVE = 1e8 * GRAM_PER_CM3  # what lies below adds under 30 m to a radius
# A table does not describe a crust that it crosses in steps of more than this factor in density. Below the given
# density a power law serves however long the step is.
_LONGEST_STEP, _STEPS_MATTER_ABOVE = 30.0, 1e10 * GRAM_PER_CM3
_UNBOUND_BELOW = 1e12 * GRAM_PER_CM3  # up to here, the internal energy is under 1 % of the rest mass
_FIRST_LAW = 0.3  # n may depart from the first law by this share of what a rest-mass density in place of ε would
_DIP = 0.98  # a pressure that falls by less has only been rounded
_DENSEST_SURFACE = 20 * SATURATION  # a pressure of 0 above this is padding
_SELF_BOUND = 0.8  # matter that keeps this share of nuclear density, and of its first row's, at p = 0 needs no crust
_HIGHEST_START = 2.1 * SATURATION  # one power law cannot link a crust to a table that starts above this
_SOUND_STEP, _ACAUSAL = 1.02, 1.005  # a factor in ε, and a speed in c, that are both clear of a table's rounding


def sample_lal_eos(eos: object, pressure: Array) -> Array:
    """LAL's energy density at these pressures."""
    energy_at = lalsim.SimNeutronStarEOSEnergyDensityOfPressureGeometerized
    return PER_M2 * np.array([energy_at(p / PER_M2, eos) for p in pressure])


@cache
def standard_crust() -> tuple[Array, Array]:
    """LAL's SLY (Douchin and Haensel 2001), up to the crust's base."""
    pressure = np.geomspace(1e-20, 1e-6, 120)
    energy = sample_lal_eos(lalsim.SimNeutronStarEOSByName("SLY"), pressure)
    return pressure[energy < _CRUST_TOP], energy[energy < _CRUST_TOP]


def obeys_first_law(pressure: Array, energy: Array, density: Array) -> bool:
    """Whether d ln n = dε / (ε + p) in the core, for n in any unit. That tells ε from the rest-mass density."""
    core = np.flatnonzero((energy > _UNIFORM) & (energy < CORE[1]))
    core = core[np.argsort(energy[core])]
    if len(core) < 2 or density[core].min() <= 0:
        return False
    ln_energy, share = np.log(energy[core]), energy[core] / (energy[core] + pressure[core])
    ln_density = np.r_[0, np.cumsum(np.diff(ln_energy) * (share[1:] + share[:-1]) / 2)]
    return bool(np.ptp(np.log(density[core]) - ln_density) < _FIRST_LAW * (np.ptp(ln_energy) - ln_density[-1]))


def energy_from_rest_mass(name: str, pressure: Array, density: Array) -> Array:
    """ε = ρ (1 + ∫ p dρ / ρ²), by the first law, with a power law between rows."""
    rows = np.flatnonzero((pressure > 0) & (density > 0))
    rows = rows[np.lexsort((pressure[rows], density[rows]))]
    if len(rows) < 2 or density[rows[0]] > _UNBOUND_BELOW:
        raise TidingsError(
            f"{name}: its rest-mass density does not reach down to 1e12 g/cm³, so the energy density does not follow "
            "from it. Add that column."
        )
    per_mass = pressure[rows] / density[rows]
    steps = per_mass[:-1] * exprel(np.diff(np.log(per_mass))) * np.diff(np.log(density[rows]))
    energy = density.copy()
    energy[rows[1:]] *= 1 + np.cumsum(steps)
    return energy


def _rising(name: str, pressure: Array, energy: Array) -> tuple[Array, Array, list[str]]:
    """The rows in order, each once, with a pressure that never falls; and notes for the user."""
    order = np.lexsort((pressure, energy))
    pressure, energy = pressure[order], energy[order]
    kept = (energy > 0) & np.r_[True, (np.diff(pressure) != 0) | (np.diff(energy) != 0)]  # each row once
    pressure, energy = pressure[kept], energy[kept]
    # Uniform matter has negative pressure at low density, where a real star has its crust.
    start = max([0, *np.flatnonzero((pressure <= 0) & (energy < _DENSEST_SURFACE))])
    pressure, energy = pressure[start:].clip(0), energy[start:]
    highest = np.maximum.accumulate(pressure)
    if len(pressure) < FEWEST_ROWS or not highest[-1] > 0:
        raise TidingsError(f"{name} has fewer than five rows with a positive pressure and energy density.")
    falls = pressure < _DIP * highest
    if len(at := energy[falls & (energy > CORE[0])] / MEV_PER_FM3):
        raise TidingsError(
            f"{name}: the pressure falls as the energy density rises, at {at[0]:.4g} MeV/fm³. Such matter is "
            "unstable: replace that stretch by a constant pressure (a Maxwell construction)."
        )
    return highest, energy, ["where its pressure dips, below nuclear density, it is held level"] * bool(falls.any())


def _with_surface(name: str, pressure: Array, energy: Array) -> tuple[Array, Array, list[str]]:
    """Continued to the surface of a star, as bare quark matter or by a crust; and notes for the user."""
    second = np.argmax(pressure > pressure[0])
    at_zero = energy[0] - pressure[0] * (energy[second] - energy[0]) / (pressure[second] - pressure[0])
    if at_zero > _SELF_BOUND * max(SATURATION, energy[0]):
        # Near zero pressure such matter is linear in p, which power laws between rows would not follow.
        extra = np.geomspace(1e-9, 0.1, 120) * at_zero
        extra = extra[(extra < pressure[-1]) & ~np.isin(extra, pressure)]
        filled = np.interp(extra, [0, *pressure], [at_zero, *energy])
        pressure, energy = np.r_[extra, pressure[pressure > 0]], np.r_[filled, energy[pressure > 0]]
        order = np.lexsort((energy, pressure))
        note = f"it is self-bound (a bare quark star), with {at_zero / MEV_PER_FM3:.0f} MeV/fm³ at the surface"
        return pressure[order], energy[order], [note]
    pressure, energy = pressure[pressure > 0], energy[pressure > 0]
    leaps = np.flatnonzero((energy[1:] > _LONGEST_STEP * energy[:-1]) & (energy[1:] > _STEPS_MATTER_ABOVE))
    start = leaps.max(initial=-1) + 1
    pressure, energy = pressure[start:], energy[start:]
    if energy[0] <= _CRUST_NEEDED_ABOVE:
        return pressure, energy, []
    if energy[0] > _HIGHEST_START:
        raise TidingsError(
            f"{name} starts at {energy[0] / MEV_PER_FM3:.0f} MeV/fm³, too far above any crust. Extend it down to "
            "nuclear density or, for a quark star, to zero pressure."
        )
    crust_pressure, crust_energy = standard_crust()
    below = (crust_pressure < pressure[0]) & (crust_energy < energy[0])
    fault = "its steps are too long for a crust" if start else "it has no crust"
    note = f"{fault} below {energy[0] / MEV_PER_FM3:.3g} MeV/fm³, so the SLy crust is added"
    return np.r_[crust_pressure[below], pressure], np.r_[crust_energy[below], energy], [note]


def highest_sound_speed(pressure: Array, energy: Array, up_to: float) -> float:
    """In units of c, over steps of at least 2 % in energy density, so that rounding does not count."""
    lower = np.flatnonzero((energy > _UNIFORM) & (energy < up_to))
    upper = np.searchsorted(energy, _SOUND_STEP * energy[lower])
    lower, upper = lower[upper < len(energy)], upper[upper < len(energy)]
    return float(np.sqrt(((pressure[upper] - pressure[lower]) / (energy[upper] - energy[lower])).max(initial=0)))


def solve(name: str, pressure: Array, energy: Array, notes: tuple[str, ...] = (), twins: bool = True) -> Family:
    """The family of a clean table that reaches the surface."""
    stars = solve_stars(pressure, energy, twins)
    stars = stars[np.isfinite(stars).all(1) & (stars[:, 2] > 0)]
    family = family_of(name, stars[:, 0], stars[:, 1], stars[:, 2], notes)
    densest = stars[np.argmin(np.abs(stars[:, 0] - family.branches[-1].mass[-1])), 3]
    speed = highest_sound_speed(pressure, energy, densest)
    notes = family.notes + (f"its sound speed reaches {speed:.2f} c inside stable stars",) * (speed > _ACAUSAL)
    return replace(family, notes=notes, matter=(pressure, energy), densest=densest, sound_speed=speed)


def solve_table(name: str, pressure: Array, energy: Array, *reading: str) -> Family:
    """The family of a table as users have it: in any order, rounded, with or without a crust.

    `reading` starts its notes.
    """
    pressure, energy, notes = _rising(name, pressure, energy)
    pressure, energy, more = _with_surface(name, pressure, energy)
    return solve(name, pressure, energy, (*reading, *notes, *more))
