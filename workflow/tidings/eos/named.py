"""LALSimulation's named models. Published Bayes factors rest on LAL's own curves, so ours come from LAL too."""

from functools import cache

import lal
import lalsimulation as lalsim
import numpy as np

from tidings.eos.family import Branch, Family, deformability_of, mass_grid
from tidings.errors import TidingsError

NAMES = frozenset(str(name).upper() for name in lalsim.SimNeutronStarEOSNames)


def _branch(stars: object) -> Branch:
    lightest, heaviest = lalsim.SimNeutronStarFamMinimumMass(stars), lalsim.SimNeutronStarMaximumMass(stars)
    kilograms = mass_grid(lightest, heaviest).clip(lightest, heaviest)
    radius = np.array([lalsim.SimNeutronStarRadius(m, stars) for m in kilograms]) / 1e3
    love = np.array([lalsim.SimNeutronStarLoveNumberK2(m, stars) for m in kilograms])
    mass = kilograms / lal.MSUN_SI
    physical = love > 0  # LAL's interpolation can overshoot among the lightest stars
    return Branch(mass[physical], radius[physical], deformability_of(mass, radius, love)[physical])


@cache
def named_family(name: str) -> Family:
    if name.startswith("SQM"):
        raise TidingsError(f"LALSimulation's curve for the quark star {name} is wrong. Give its table as a file.")
    try:
        stars = lalsim.CreateSimNeutronStarFamily(lalsim.SimNeutronStarEOSByName(name), 1)
        return Family(name, (_branch(stars),))
    except RuntimeError as error:
        raise TidingsError(f"LALSimulation cannot solve {name} ({error}). Give its table as a file.") from error
