"""The masses of posterior samples, in the source frame: m_source = m_detector / (1 + z).

Arrays of masses have the shape (2, samples), in M☉ and in the file's order of the two stars.
"""

import re

import numpy as np

from tidings.arrays import Array
from tidings.formats.samples import Samples
from tidings.waveforms import binary
from tidings.waveforms.cosmology import redshift_at

_NEAREST = 2.0  # Mpc; no merger is expected so near, so smaller distances are likely to be in Gpc
_IN_MPC = {"": 1e-6, "k": 1e-3, "g": 1e3}  # pc, kpc and Gpc


def convert_distances(samples: Samples) -> None:
    """To Mpc, if the column's name gives another unit."""
    if unit := re.search(r"[(\[]\s*([kg]?)pc", samples.written.get("luminosity_distance", "").lower()):
        samples.columns["luminosity_distance"] = samples.columns["luminosity_distance"] * _IN_MPC[unit[1]]


def _components(c: dict[str, Array], suffix: str) -> Array | None:
    if f"mass_1{suffix}" in c and f"mass_2{suffix}" in c:
        return np.array([c[f"mass_1{suffix}"], c[f"mass_2{suffix}"]])
    if f"chirp_mass{suffix}" not in c or not c.keys() & {"mass_ratio", "symmetric_mass_ratio"}:
        return None
    q = c["mass_ratio"] if "mass_ratio" in c else binary.mass_ratio(c["symmetric_mass_ratio"].clip(0, 0.25))
    q = 1 / q if q.min() >= 1 else q  # PyCBC's q is m1 / m2
    with np.errstate(all="ignore"):
        return np.array(binary.component_masses(c[f"chirp_mass{suffix}"], q))


def detector_masses(c: dict[str, Array]) -> Array | None:
    """None if these columns do not give them."""
    detector, source = _components(c, ""), _components(c, "_source")
    return source * (1 + c["redshift"]) if detector is None and source is not None and "redshift" in c else detector


def source_masses(samples: Samples, redshift: float | None) -> Array:
    """By the stated redshift; else as the file has them; else by each sample's redshift, or that of its distance."""
    c = samples.columns
    source, detector = _components(c, "_source"), detector_masses(c)
    if source is not None and redshift is None:
        return source
    if source is not None and detector is None:
        raise samples.error("it has only source-frame masses, so no redshift applies. Leave out --redshift.")
    if detector is None:
        found = ", ".join(samples.names[:12])
        raise samples.error(f"found no masses (mass_1 and mass_2, or chirp_mass and mass_ratio) among: {found}.")
    if redshift is not None or "redshift" in c:
        return detector / (1 + (c["redshift"] if redshift is None else redshift))
    if not c.keys() & {"luminosity_distance", "log_distance"}:
        raise samples.error(
            "its masses are taken to be in the detector frame, and it has no distances. Give --redshift "
            "(0 if they are source-frame masses)."
        )
    distance = c["luminosity_distance"] if "luminosity_distance" in c else np.exp(c["log_distance"])
    if (median := np.median(distance)) < _NEAREST:
        raise samples.error(
            f"its distances are near {median:.2g}. If they are in Gpc, name the column 'distance [Gpc]'. "
            "If in Mpc, give --redshift."
        )
    samples.notes.append(f"redshifts are from each sample's distance, near {median:.0f} Mpc (Planck15)")
    return detector / (1 + redshift_at(distance))
