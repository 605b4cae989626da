"""The stable stars of one equation of state."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.errors import NoMaximumError, OpenQuestionError

SOLAR_RADIUS_KM = 1.4766250380501247  # G M☉ / c²


class Branch(NamedTuple):
    """Stable stars in order of rising mass, dense enough for linear interpolation."""

    mass: Array  # M☉
    radius: Array  # km; NaN if unknown
    deformability: Array  # Λ; NaN if unknown


class Layers(NamedTuple):
    """Single-valued curves on one grid. At each mass, every stable star fills an equal number of them."""

    mass: Array
    ln_deformability: Array  # (layers, masses)
    radius: Array  # (layers, masses)


def mass_grid(lightest: float, heaviest: float, points: int = 200) -> Array:
    """Denser towards the top, where radius and Λ vary as the square root of the distance from it."""
    return heaviest - (heaviest - lightest) * np.linspace(1, 0, points) ** 2


def deformability_of(mass: Numeric, radius: Numeric, love_number: Numeric) -> Numeric:
    """Λ = (2/3) k2 (R c² / G M)⁵, from M☉ and km."""
    return 2 / 3 * love_number * (radius / (mass * SOLAR_RADIUS_KM)) ** 5


@dataclass(frozen=True, eq=False)
class Family:
    """The stable stars of one equation of state, as `load_family` gives them. Masses are in M☉, in the source frame.

    Radius and ln Λ are linear in mass between the stars of a branch. Below the lightest star they keep its values:
    `require_tides` refuses such masses. Where branches overlap, twin stars have one mass.
    """

    name: str
    branches: tuple[Branch, ...]  # in order of central density
    collapses: bool = True  # heavier stars are black holes; otherwise the curve merely stops
    notes: tuple[str, ...] = ()  # for the user: how it was read, and what was added
    # Where Tidings solved the table itself: pressure and energy density (km⁻²), the greatest energy density in a
    # stable star, and the greatest sound speed (in c) up to there.
    matter: tuple[Array, Array] | None = None
    densest: float = np.nan
    sound_speed: float = np.nan

    @cached_property
    def min_mass(self) -> float:
        """The lightest star on the curve."""
        return float(min(branch.mass[0] for branch in self.branches))

    @cached_property
    def max_mass(self) -> float:
        """The heaviest star on the curve, which is the model's maximum mass if it `collapses`."""
        return float(max(branch.mass[-1] for branch in self.branches))

    @cached_property
    def layers(self) -> Layers:
        """The branches as single-valued curves: one, unless there are twin stars."""
        if len(self.branches) == 1:
            (only,) = self.branches
            return Layers(only.mass, np.log(only.deformability)[None], only.radius[None])
        # Points just outside each branch make the jumps sharp, so nothing is interpolated between branches.
        outside = [end for branch in self.branches for end in (branch.mass[0] - 1e-9, branch.mass[-1] + 1e-9)]
        mass = np.unique(np.concatenate([outside, *(branch.mass for branch in self.branches)]))
        present = np.array([(branch.mass[0] <= mass) & (mass <= branch.mass[-1]) for branch in self.branches])
        mass, present = mass[present.any(0)], present[:, present.any(0)]
        stars = present.sum(0)
        turn = np.arange(np.lcm.reduce(stars))[:, None] % stars
        chosen = np.take_along_axis(np.argsort(~present, axis=0, kind="stable"), turn, axis=0)
        ln_deformability = np.array([np.interp(mass, b.mass, np.log(b.deformability)) for b in self.branches])
        radius = np.array([np.interp(mass, b.mass, b.radius) for b in self.branches])
        return Layers(mass, *(np.take_along_axis(values, chosen, axis=0) for values in (ln_deformability, radius)))

    def _on_layer(self, values: Array, mass: Numeric, pick: Numeric, above: float) -> Numeric:
        curves = [np.interp(mass, self.layers.mass, layer, right=above) for layer in values]
        return curves[0] if len(curves) == 1 else np.choose((np.asarray(pick) * len(curves)).astype(int), curves)

    def deformability(self, mass: Numeric, pick: Numeric = 0.0) -> Numeric:
        """The dimensionless tidal deformability.

        Args:
            mass: In M☉; a number or an array.
            pick: From 0 to below 1, one or for each mass. It chooses among twin stars, each with an equal share.

        Returns:
            Λ, in the shape of `mass`. It is 0 above `max_mass`, and NaN if the source gave no tides.
        """
        return np.exp(self._on_layer(self.layers.ln_deformability, mass, pick, -np.inf))

    def radius(self, mass: Numeric, pick: Numeric = 0.0) -> Numeric:
        """The circumferential radius.

        Args:
            mass: In M☉; a number or an array.
            pick: As for `deformability`.

        Returns:
            Kilometres, in the shape of `mass`. It is NaN above `max_mass`, and if the source gave no radii.
        """
        return self._on_layer(self.layers.radius, mass, pick, np.nan)

    def require_tides(self, masses: Numeric, event: str) -> None:
        """Refuse masses (M☉) for which the curve does not say what Λ is. `event` names their owner in the error.

        Raises:
            OpenQuestionError: The curve has no Λ, starts above a mass, or stops below one before it shows a maximum.
        """
        self.require_range(np.min(masses), np.max(masses), event)

    def require_range(self, lightest: float, heaviest: float, event: str) -> None:
        """As `require_tides`, for all masses between two."""
        if np.isnan(self.layers.ln_deformability).any():
            raise OpenQuestionError(f"{self.name} gives no tidal deformability. Give its Λ, its k2 or its EOS table.")
        if lightest < self.min_mass:
            raise OpenQuestionError(
                f"{event} has stars as light as {lightest:.3f} M☉, but {self.name} starts at "
                f"{self.min_mass:.3f} M☉. Extend the curve to lighter stars."
            )
        if heaviest > self.max_mass and not self.collapses:
            raise NoMaximumError(
                f"{event} has stars as heavy as {heaviest:.3f} M☉, but {self.name} stops at "
                f"{self.max_mass:.3f} M☉ before reaching a maximum. Extend it; or, if that is its maximum, say so with "
                "--max-mass (max_mass in a config)."
            )

    def summary(self) -> dict[str, object]:
        """The row of `tidings eos`.

        Returns:
            `name`, `max_mass` (M☉), `radius_1_4` (km), `lambda_1_4` and `notes`. What the curve does not give is None.
        """

        def known(value: float, condition: bool) -> float | None:
            return float(value) if condition and np.isfinite(value) else None

        holds_1_4 = self.min_mass <= 1.4 <= self.max_mass
        return {
            "name": self.name,
            "max_mass": known(self.max_mass, self.collapses),
            "radius_1_4": known(self.radius(1.4), holds_1_4),
            "lambda_1_4": known(self.deformability(1.4), holds_1_4),
            "notes": list(self.notes),
        }


# No tides at any mass: every star lies above this curve.
BBH = Family("BBH", (Branch(np.array([0.0, 1e-9]), np.full(2, np.nan), np.ones(2)),))
