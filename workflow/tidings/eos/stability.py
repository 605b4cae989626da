"""From a sequence of stars, in order of central density, to its stable branches."""

from itertools import pairwise

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import Branch, Family
from tidings.errors import TidingsError

LEVEL = 0.005  # M☉; a curve that ends this near to its maximum has levelled off, however short its steps
FARTHEST = 0.06  # M☉; over this distance a parabola gives the maximum to about 0.01 M☉
_APART = 0.1  # in ln Λ, between the points of that parabola, so that rounding does not bend it
_LIGHTEST_BRANCH = 0.35  # M☉; lighter branches are white dwarfs, or artefacts of a crust
_MOST_TWINS = 6  # stable stars of one mass; models with two phase transitions have three
_NEXT_STEP = 1.2  # times the last step in mass: where the star that a code left out would have been
_RADIUS_ROUNDING = 1e-4  # a radius must grow by this share to count as growing
_WIGGLE_SPAN, _WIGGLE_GAIN = 2e-3, 1e-3  # M☉; a branch must span the first, or pass the last maximum by the second


def _summit(stars: Array) -> Array | None:
    """The heaviest star, as a row of mass, radius and Λ, of a curve that ends as it levels off. Else none.

    Near a maximum, the mass is close to a parabola in Λ^(−1/4). Many codes write only the stars below it, so the vertex
    may lie up to one more step ahead.
    """
    mass, radius, deformability = stars.T
    # Near the maximum, Λ goes roughly as the compactness to the power −7.
    x = np.log(deformability) if np.isfinite(deformability[-1]) else 7 * np.log(radius / mass)
    rows = [len(x) - 1]
    for row in range(len(x) - 2, -1, -1):
        if x[row] > x[rows[-1]] + _APART:
            rows.append(row)
        if len(rows) == 3:
            break
    else:
        return None
    x = 1 - np.exp((x[-1] - x) / 4)  # on LAL's curves, this power leaves the vertex unbiased
    curvature, slope, _ = np.polyfit(x[rows], mass[rows], 2)
    if curvature >= 0:
        return None
    ahead = min(0.0, -slope / (2 * curvature))
    gain = -curvature * ahead**2
    if gain > np.clip(_NEXT_STEP * (mass[-1] - mass[-2]), LEVEL, FARTHEST):
        return None
    trend = np.log(stars[-1] / stars[rows[1]]) / (x[-1] - x[rows[1]])
    return np.r_[mass[-1] + gain, (stars[-1] * np.exp(trend * ahead))[1:]] if gain > LEVEL / 2 else stars[-1]


def stable_stretches(mass: Array, radius: Array) -> list[slice]:
    """At each turn in mass a radial mode changes stability, as the radius tells (Bardeen, Thorne, Meltzer 1966)."""
    rising = np.diff(mass) > 0
    turns = [0, *(np.flatnonzero(np.diff(rising)) + 1), len(mass) - 1]
    stretches, unstable_modes = [], int(not rising[0])
    for start, end in pairwise(turns):
        if start:
            shrinking = not radius[min(start + 1, end)] > radius[start - 1] * (1 + _RADIUS_ROUNDING)
            # A maximum with shrinking radius loses a mode, and a minimum regains it; a growing radius reverses both.
            unstable_modes = max(0, unstable_modes + (1 if shrinking != rising[start] else -1))
            unstable_modes = int(not rising[start]) if mass[: start + 1].max() < _LIGHTEST_BRANCH else unstable_modes
        if rising[start] and unstable_modes == 0 and mass[end] > _LIGHTEST_BRANCH:
            stretches.append(slice(start, end + 1))
    return stretches


def family_of(name: str, mass: Array, radius: Array, deformability: Array, notes: tuple[str, ...] = ()) -> Family:
    """From stars in order of central density. It `collapses` if they pass a maximum, or end as they level off."""
    stretches = stable_stretches(mass, radius) if len(mass) > 1 else []
    if not stretches:
        raise TidingsError(f"{name} has no stable star above {_LIGHTEST_BRANCH} M☉.")
    # A wiggle within rounding of an earlier maximum is no branch of its own.
    branches: list[Branch] = []
    for part in stretches:
        if not branches or np.ptp(mass[part]) > _WIGGLE_SPAN or mass[part][-1] > branches[-1].mass[-1] + _WIGGLE_GAIN:
            branches.append(Branch(mass[part], radius[part], deformability[part]))
    if max(sum(b.mass[0] <= one.mass[0] <= b.mass[-1] for b in branches) for one in branches) > _MOST_TWINS:
        raise TidingsError(f"{name} is scattered points, not a curve of stars. A pulsar's samples go with --nicer.")
    last = stretches[-1]
    summit = _summit(np.transpose([mass, radius, deformability])[last]) if last.stop == len(mass) else None
    collapses = last.stop < len(mass) or summit is not None
    if summit is not None and summit[0] > mass[-1]:
        branches[-1] = Branch(*(np.append(values, end) for values, end in zip(branches[-1], summit, strict=True)))
        notes += (f"it ends at {mass[-1]:.3f} M☉ as it levels off, and is continued to its maximum",)
    if len(branches) > 1:
        ranges = ", ".join(f"{branch.mass[0]:.3f} to {branch.mass[-1]:.3f}" for branch in branches)
        notes += (f"it has {len(branches)} stable branches ({ranges} M☉); stars of one mass count equally",)
    if not collapses:
        notes += (f"it ends at {mass[-1]:.3f} M☉ without showing a maximum mass",)
    return Family(name, tuple(branches), collapses, notes)
