"""From a sequence of stars, in order of central density, to its stable branches."""

from itertools import pairwise

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import Branch, Family
from tidings.errors import TidingsError

# A curve has levelled off once d ln M / d ln Λ is this small, which is within about 0.005 M☉ of its maximum.
LEVEL = 0.02
_LIGHTEST_BRANCH = 0.35  # M☉; lighter branches are white dwarfs, or artefacts of a crust


def _levels_off(mass: Array, radius: Array, deformability: Array) -> bool:
    if len(mass) < 3:
        return False
    # Near the maximum, Λ goes roughly as the compactness to the power −7.
    x = np.log(deformability[-3:]) if np.isfinite(deformability[-1]) else 7 * np.log(radius[-3:] / mass[-3:])
    if not (np.diff(x) < 0).all():
        return False
    slopes = np.diff(np.log(mass[-3:])) / np.diff(x)
    at_end = slopes[1] + (slopes[1] - slopes[0]) * (x[2] - x[1]) / (x[2] - x[0])
    return bool(-at_end < LEVEL and -slopes[1] < 3 * LEVEL)


def stable_stretches(mass: Array, radius: Array) -> list[slice]:
    """At each turn in mass a radial mode changes stability, as the radius tells (Bardeen, Thorne, Meltzer 1966)."""
    rising = np.diff(mass) > 0
    turns = [0, *(np.flatnonzero(np.diff(rising)) + 1), len(mass) - 1]
    stretches, unstable_modes = [], int(not rising[0])
    for start, end in pairwise(turns):
        if start:
            shrinking = not radius[min(start + 1, end)] > radius[start - 1] * (1 + 1e-4)
            # A maximum with shrinking radius loses a mode, and a minimum regains it; a growing radius reverses both.
            unstable_modes = max(0, unstable_modes + (1 if shrinking != rising[start] else -1))
            unstable_modes = int(not rising[start]) if mass[: start + 1].max() < _LIGHTEST_BRANCH else unstable_modes
        if rising[start] and unstable_modes == 0 and mass[end] > _LIGHTEST_BRANCH:
            stretches.append(slice(start, end + 1))
    return stretches


def family_of(name: str, mass: Array, radius: Array, deformability: Array, notes: tuple[str, ...] = ()) -> Family:
    stretches = stable_stretches(mass, radius) if len(mass) > 1 else []
    if not stretches:
        raise TidingsError(f"{name} has no stable star above {_LIGHTEST_BRANCH} M☉.")
    # A wiggle within rounding of an earlier maximum is no branch of its own.
    branches: list[Branch] = []
    for part in stretches:
        if not branches or mass[part][-1] - mass[part][0] > 2e-3 or mass[part][-1] > branches[-1].mass[-1] + 1e-3:
            branches.append(Branch(mass[part], radius[part], deformability[part]))
    last = stretches[-1]
    collapses = last.stop < len(mass) or _levels_off(mass[last], radius[last], deformability[last])
    if len(branches) > 1:
        ranges = ", ".join(f"{branch.mass[0]:.3f} to {branch.mass[-1]:.3f}" for branch in branches)
        notes += (f"it has {len(branches)} stable branches ({ranges} M☉); stars of one mass count equally",)
    if not collapses:
        notes += (f"it ends at {mass[-1]:.3f} M☉ before reaching a maximum mass",)
    return Family(name, tuple(branches), collapses, notes)
