"""The units in which tables give pressure and energy density, each as its value in km⁻²."""

import re
from functools import cache

from tidings.constants import LIGHT_SPEED
from tidings.eos.family import SOLAR_RADIUS_KM
from tidings.errors import TidingsError

GRAVITATION = 6.6743e-11  # SI
PER_M2 = 1e6
PASCAL = GRAVITATION / LIGHT_SPEED**4 * PER_M2
GRAM_PER_CM3 = 1e3 * LIGHT_SPEED**2 * PASCAL
MEV_PER_FM3 = 1.602176634e32 * PASCAL

UNITS = {
    "MeV/fm³": MEV_PER_FM3,
    "GeV/fm³": 1e3 * MEV_PER_FM3,
    "fm⁻⁴": 197.3269804 * MEV_PER_FM3,
    "g/cm³": GRAM_PER_CM3,
    "dyn/cm²": 0.1 * PASCAL,
    "erg/cm³": 0.1 * PASCAL,
    "kg/m³": 1e-3 * GRAM_PER_CM3,
    "Pa": PASCAL,
    "J/m³": PASCAL,
    "m⁻²": PER_M2,
    "cm⁻²": 1e10,
    "km⁻²": 1.0,
    "M☉⁻²": SOLAR_RADIUS_KM**-2,
}
# The pairs (pressure, energy density) that each name for a system may stand for.
SYSTEMS = {
    "cgs": [("dyn/cm²", "g/cm³"), ("g/cm³", "g/cm³"), ("dyn/cm²", "erg/cm³")],
    "MeV/fm3": [("MeV/fm³", "MeV/fm³")],
    "SI": [("Pa", "J/m³"), ("Pa", "kg/m³")],
    "geometric": [(unit, unit) for unit in ("m⁻²", "km⁻²", "cm⁻²", "M☉⁻²")],
    "fm-4": [("fm⁻⁴", "fm⁻⁴")],
    "km-2": [("km⁻²", "km⁻²")],
    "solar": [("M☉⁻²", "M☉⁻²")],
}
# Other ways to write a unit, in lower case and without punctuation.
_SPELLINGS = {"g/cm³": "gcm3|gcc", "dyn/cm²": "dyne?s?cm2", "erg/cm³": "ergs?cm3", "Pa": "pa|pascal"}


def _squeezed(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower().translate(str.maketrans("²³⁴", "234")))


@cache
def split_unit(label: str) -> tuple[str, str | None]:
    """'P [MeV fm^-3]' and 'p_MeV_fm3' both give ('p', 'MeV/fm³')."""
    match = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]\s*", label)
    cuts = [match.groups()] if match else [(label[:i], label[i:]) for i, mark in enumerate(label) if mark in "_/ "]
    for name, written in cuts:
        for unit in UNITS:
            if re.fullmatch(f"(in|1)?({_SPELLINGS.get(unit, _squeezed(unit))})", _squeezed(written)):
                return name, unit
    return (match[1] if match else label), None


def pairs_of(system: str | None) -> list[tuple[str, str]]:
    """The units of pressure and density that a system may mean. With no system, all that are known."""
    if system is None:
        return list(dict.fromkeys(pair for pairs in SYSTEMS.values() for pair in pairs))
    for name, pairs in SYSTEMS.items():
        if _squeezed(system) in (_squeezed(name), "mev" * (name == "MeV/fm3") or name):
            return pairs
    raise TidingsError(f"'{system}' is not a system of units. Choose from {', '.join(SYSTEMS)}.")
