"""Redshift from luminosity distance, in Planck15 as Bilby has it."""

from functools import cache

import numpy as np

from tidings.arrays import Array, Numeric


@cache
def hubble_diagram() -> tuple[Array, Array]:
    """Luminosity distances (Mpc) and their redshifts, dense enough for linear interpolation."""
    from astropy.cosmology import Planck15  # slow to import, and not needed where the redshift is given

    redshifts = np.concatenate([[0], np.geomspace(1e-4, 30, 400)])
    return Planck15.luminosity_distance(redshifts).value, redshifts


def redshift_at(distance: Numeric) -> Numeric:
    return np.interp(distance, *hubble_diagram())
