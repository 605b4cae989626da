"""The sources for which a bias is computed."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.waveforms import binary
from tidings.waveforms.parameters import UNPLACED, at, circular, to_points


@dataclass(frozen=True)
class Sources:
    """Arrays of one length. Masses are in the detector frame, with star 1 the heavier."""

    mass_1: Array
    mass_2: Array
    lambda_1: Array
    lambda_2: Array
    eccentricity: Array
    snr: Array
    chi_1: Array
    chi_2: Array

    @classmethod
    def of(
        cls,
        masses: tuple[Numeric, Numeric],
        tides: tuple[Numeric, Numeric],
        eccentricity: Numeric,
        snr: Numeric,
        spins: tuple[Numeric, Numeric] = (0.0, 0.0),
    ) -> Self:
        """Sources from numbers or arrays, which broadcast. The stars may come in either order.

        Args:
            masses: of the two stars, in M☉ and in the detector frame.
            tides: their dimensionless deformabilities Λ.
            eccentricity: at the analysis's `eccentricity_frequency`.
            snr: the optimal one, in the whole network.
            spins: their dimensionless spins along the orbit's axis.
        """
        swap = np.less(*masses)
        ordered = [np.where(swap, pair[1 - i], pair[i]) for pair in (masses, tides, spins) for i in (0, 1)]
        columns = np.broadcast_arrays(*ordered[:4], eccentricity, snr, *ordered[4:])
        return cls(*(np.array(column, float).ravel() for column in columns))

    def __len__(self) -> int:
        return len(self.snr)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def points(self) -> Array:
        return to_points({field.name: getattr(self, field.name) for field in fields(self)} | UNPLACED)

    @property
    def circular_points(self) -> Array:
        return circular(self.points)

    @cached_property
    def truth(self) -> dict[str, Array]:
        """The parameters in which biases are given."""
        names = ("chirp_mass", "lambda_tilde", "delta_lambda_tilde", "chi_1", "chi_2")
        eta = np.minimum(binary.symmetric_mass_ratio(self.mass_2 / self.mass_1), 0.25)
        return {name: self.points[:, getattr(at, name)] for name in names} | {"symmetric_mass_ratio": eta}

    def mass_bounds(self) -> tuple[Array, Array]:
        """Of the recovered stars: the eccentricity paper's 0.5 to 2.5 M☉, or as much more as holds the source well."""
        return np.minimum(0.5, 0.7 * self.mass_2), np.maximum(2.5, 1.25 * self.mass_1)

    def tidal_bounds(self, stated: float | None) -> Array:
        """Of the recovered Λ1 and Λ2: as stated, or the paper's 5000, doubled until it is twice the source's."""
        doublings = np.ceil(np.log2(np.clip(2 * np.maximum(self.lambda_1, self.lambda_2) / 5000, 1, None)))
        return np.full(len(self), stated) if stated else 5000 * 2**doublings
