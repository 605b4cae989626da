"""A source as the compiled code holds it: one row of numbers, called a point.

Names are Bilby's, except that two angles are stored as their sine or cosine, and time is counted from the epoch.
"""

from collections.abc import Mapping

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.waveforms import binary, taylorf2
from tidings.waveforms.taylorf2 import TaylorF2

MASSES = ("chirp_mass", "mass_ratio", "mass_1", "mass_2", "total_mass")
SPINS = ("chi_1", "chi_2", "chi_eff")
TIDES = ("lambda_1", "lambda_2", "lambda_tilde", "delta_lambda_tilde")
EXTRINSIC = ("luminosity_distance", "cos_theta_jn", "psi", "ra", "sin_dec")
NAMES = (*MASSES, *SPINS, *TIDES, "eccentricity", *EXTRINSIC, "time")
CHIRP_MASS, MASS_RATIO, MASS_1, MASS_2, TOTAL_MASS, CHI_1, CHI_2, CHI_EFF = range(8)
LAMBDA_1, LAMBDA_2, LAMBDA_TILDE, DELTA_LAMBDA_TILDE, ECCENTRICITY = range(8, 13)
DISTANCE, COS_THETA_JN, PSI, RA, SIN_DEC, TIME = range(13, 19)


def to_points(parameters: Mapping[str, Numeric], epoch: float) -> Array:
    """Points of shape (n, len(NAMES)), from either form of the masses, tides, angles and time."""
    p = {"eccentricity": 0.0, **parameters}
    if "mass_1" in p and "mass_2" in p:
        p["chirp_mass"], p["mass_ratio"] = binary.chirp_mass(p["mass_1"], p["mass_2"]), p["mass_2"] / p["mass_1"]
    else:
        if "mass_ratio" not in p:
            p["mass_ratio"] = binary.mass_ratio(p["symmetric_mass_ratio"])
        p["mass_1"], p["mass_2"] = binary.component_masses(p["chirp_mass"], p["mass_ratio"])
    q = p["mass_ratio"]
    p["total_mass"] = p["mass_1"] + p["mass_2"]
    p["chi_eff"] = (p["chi_1"] + q * p["chi_2"]) / (1 + q)
    if "lambda_1" in p:
        p["lambda_tilde"], p["delta_lambda_tilde"] = binary.tides_to_tilde(p["lambda_1"], p["lambda_2"], q)
    else:
        p["lambda_1"], p["lambda_2"] = binary.tides_from_tilde(p["lambda_tilde"], p["delta_lambda_tilde"], q)
    if "theta_jn" in p:
        p["cos_theta_jn"] = np.cos(p["theta_jn"])
    if "dec" in p:
        p["sin_dec"] = np.sin(p["dec"])
    if "geocent_time" in p:
        p["time"] = p["geocent_time"] - epoch
    return np.column_stack(np.broadcast_arrays(*(np.asarray(p[name], float) for name in NAMES)))


def from_points(points: Array, epoch: float) -> dict[str, Array]:
    """The parameters of points, under Bilby's names."""
    p = dict(zip(NAMES, points.T, strict=True))
    p["symmetric_mass_ratio"] = binary.symmetric_mass_ratio(p["mass_ratio"])
    p["theta_jn"] = np.arccos(p["cos_theta_jn"])
    p["dec"] = np.arcsin(p.pop("sin_dec"))
    p["geocent_time"] = epoch + p.pop("time")
    return p


def coefficients_of(model: TaylorF2, points: Array) -> Array:
    """Phase coefficients: shape (TERMS,) for one point, (TERMS, n) for many."""
    p = points.T
    return taylorf2.coefficients(
        model, (p[MASS_1], p[MASS_2]), (p[CHI_1], p[CHI_2]), (p[LAMBDA_1], p[LAMBDA_2]), p[ECCENTRICITY]
    )
