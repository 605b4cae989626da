"""The table of a source's parameters.

Compiled code holds a source as one row of numbers, called a point, so that `point[at.mass_1]` is the heavier mass.
Names are Bilby's, except that two angles are stored as their sine or cosine, and time is counted from the epoch.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.jit import formula
from tidings.waveforms import binary


class Columns(NamedTuple):
    """Where each parameter lies in a point. Nothing else knows their order."""

    chirp_mass: int  # all masses are in M☉, in the detector frame
    mass_ratio: int  # m2 / m1
    mass_1: int
    mass_2: int
    total_mass: int
    chi_1: int  # spins along the orbit's axis
    chi_2: int
    chi_eff: int
    lambda_1: int  # dimensionless tidal deformabilities
    lambda_2: int
    lambda_tilde: int
    delta_lambda_tilde: int
    eccentricity: int  # at the waveform's eccentricity frequency
    luminosity_distance: int  # Mpc
    cos_theta_jn: int
    psi: int
    ra: int
    sin_dec: int
    time: int  # of the merger at the geocentre, in seconds from the epoch


NAMES = Columns._fields
at = Columns(*range(len(NAMES)))
MASSES = ("chirp_mass", "mass_ratio", "mass_1", "mass_2", "total_mass")
SPINS = ("chi_1", "chi_2", "chi_eff")
COMPONENT_TIDES, TILDE_TIDES = ("lambda_1", "lambda_2"), ("lambda_tilde", "delta_lambda_tilde")
TIDES = (*COMPONENT_TIDES, *TILDE_TIDES)
EXTRINSIC = ("luminosity_distance", "cos_theta_jn", "psi", "ra", "sin_dec")
# What a waveform does not depend on: it is given face-on at 1 Mpc, merging at time 0.
UNPLACED = dict.fromkeys((*EXTRINSIC, "time"), 0.0)


class Form(NamedTuple):
    """How a point holds one of Bilby's parameters."""

    name: str
    forward: Callable[[Numeric], Numeric] = np.asarray  # from Bilby's value
    back: Callable[[Numeric], Numeric] = np.asarray


def forms(epoch: float = 0.0) -> dict[str, Form]:
    """Bilby's parameters that a point holds in another form."""
    return {
        "theta_jn": Form("cos_theta_jn", np.cos, np.arccos),
        "dec": Form("sin_dec", np.sin, np.arcsin),
        "geocent_time": Form("time", lambda time: time - epoch, lambda time: time + epoch),
    }


def as_in_bilby(name: str, values: Numeric = 0.0, epoch: float = 0.0) -> tuple[str, Numeric]:
    """One of a point's parameters under the name, and in the form, that users know."""
    others = {form.name: (theirs, form.back) for theirs, form in forms(epoch).items()}
    theirs, back = others.get(name, (name, np.asarray))
    return theirs, back(np.asarray(values))


def columns(names: Iterable[str]) -> list[int]:
    return [NAMES.index(name) for name in names]


def to_points(parameters: Mapping[str, Numeric], epoch: float = 0.0) -> Array:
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
    p["chi_eff"] = binary.effective_spin(p["chi_1"], p["chi_2"], q)
    if "lambda_1" in p:
        p["lambda_tilde"], p["delta_lambda_tilde"] = binary.tides_to_tilde(p["lambda_1"], p["lambda_2"], q)
    else:
        p["lambda_1"], p["lambda_2"] = binary.tides_from_tilde(p["lambda_tilde"], p["delta_lambda_tilde"], q)
    p |= {form.name: form.forward(p[theirs]) for theirs, form in forms(epoch).items() if theirs in p}
    values = [np.asarray(p[name]) for name in NAMES]
    points = np.empty((np.broadcast(*values).size, len(NAMES)), np.result_type(np.float64, *values))  # may be complex
    for column, value in enumerate(values):
        points[:, column] = value
    return points


def from_points(points: Array, epoch: float = 0.0) -> dict[str, Array]:
    """The parameters of points, under Bilby's names."""
    p = dict(zip(NAMES, points.T, strict=True))
    p["symmetric_mass_ratio"] = binary.symmetric_mass_ratio(p["mass_ratio"])
    p |= {theirs: form.back(p[form.name]) for theirs, form in forms(epoch).items()}
    del p["sin_dec"], p["time"]  # Bilby knows neither
    return p


def circular(points: Array) -> Array:
    """The same points with no eccentricity."""
    return points * (np.arange(len(NAMES)) != at.eccentricity)


@formula
def set_masses(point: Array, chirp_mass: float, q: float) -> None:
    mass_1, mass_2 = binary.component_masses(chirp_mass, q)
    point[at.chirp_mass], point[at.mass_ratio] = chirp_mass, q
    point[at.mass_1], point[at.mass_2], point[at.total_mass] = mass_1, mass_2, mass_1 + mass_2


@formula
def set_spins(point: Array, chi_1: float, chi_2: float) -> None:
    """After `set_masses`."""
    point[at.chi_1], point[at.chi_2] = chi_1, chi_2
    point[at.chi_eff] = binary.effective_spin(chi_1, chi_2, point[at.mass_ratio])


@formula
def set_tides(point: Array, lambda_1: float, lambda_2: float) -> None:
    """After `set_masses`."""
    point[at.lambda_1], point[at.lambda_2] = lambda_1, lambda_2
    tilde = binary.tides_to_tilde(lambda_1, lambda_2, point[at.mass_ratio])
    point[at.lambda_tilde], point[at.delta_lambda_tilde] = tilde
