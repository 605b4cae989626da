"""From what the user names to a family of stars."""

import difflib
from dataclasses import replace
from pathlib import Path

import numpy as np

from tidings.eos.family import BBH, Branch, Family
from tidings.eos.named import NAMES, named_family
from tidings.errors import TidingsError, UnusedSettingError
from tidings.settings import EosSource, TableFacts

_MAX_ENERGY = 1e6  # km⁻²; parameters that reach this have overflowed
_MASS_ROUNDING = 0.02  # M☉; by this much a stated maximum mass may pass the end of a curve


def _from_parameters(source: str) -> Family | None:
    """None unless it starts with the name of a parametrization, as 'spectral:0.9,0.1,0,0' does."""
    from tidings.eos.barotrope import solve  # loads the solver, which named models do not need
    from tidings.eos.parametric import PARAMETRIZATIONS

    kind, _, text = source.lower().partition(":")
    if (form := PARAMETRIZATIONS.get(kind)) is None:
        return None
    try:
        parameters = np.array(text.split(","), float).reshape(len(form.names))
    except ValueError:
        raise TidingsError(f"'{source}' needs {len(form.names)} numbers, as {kind}:{','.join(form.names)}.") from None
    with np.errstate(all="ignore"):
        pressure, energy = form.matter(parameters)
    if not np.isfinite([pressure, energy]).all() or (np.diff(pressure) <= 0).any() or energy[-1] > _MAX_ENERGY:
        raise TidingsError(f"'{source}' gives no stable matter. Usual values run from {form.low} to {form.high}.")
    return solve(source, pressure, energy, twins=False)


def _with_maximum(family: Family, max_mass: float) -> Family:
    if not family.min_mass < max_mass <= family.max_mass + _MASS_ROUNDING:
        raise TidingsError(
            f"{family.name} runs from {family.min_mass:.3f} to {family.max_mass:.3f} M☉, so it does not say what Λ is "
            f"up to a maximum mass of {max_mass:g}. Extend it."
        )
    branches = []
    for branch in (branch for branch in family.branches if branch.mass[0] < max_mass):
        if max_mass < branch.mass[-1] or branch.mass[-1] == family.max_mass:
            mass = np.append(branch.mass[branch.mass < max_mass], max_mass)
            branch = Branch(mass, *(np.interp(mass, branch.mass, values) for values in branch[1:]))
        branches.append(branch)
    notes = (*family.notes, "its maximum mass is as stated")
    return replace(family, branches=tuple(branches), collapses=True, notes=notes)


def _resolve(source: str, facts: TableFacts) -> Family:
    # A bare name means LAL's model even beside a file of that name; './SLY' is the file.
    name = source.upper()
    family = BBH if name == BBH.name else named_family(name) if name in NAMES else None
    if family := family or (_from_parameters(source) if ":" in source else None):
        if facts.stated:
            raise UnusedSettingError(f"{source} is not a table", facts.stated[0])
        return family
    if Path(source).exists():
        from tidings.eos.files import read_family  # loads the solver too

        return read_family(Path(source), facts)
    close = difflib.get_close_matches(name, NAMES, 3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise TidingsError(f"'{source}' is neither a file nor a model of LALSimulation.{hint}")


def load_family(source: str | EosSource) -> Family:
    """The stable stars of an equation of state.

    Args:
        source: A LALSimulation name in any letter case, "BBH", the path of a table, a curve or a CompOSE folder, or
            parameters such as "spectral:0.9,0.1,0,0". A `settings.EosSource` can add a `name`, a `max_mass` (M☉), and
            the `units` and the kind of `density` of a table. docs/eos.md lists the layouts.

    Returns:
        The family. Its `notes` say how a file was read, and whether a crust was added.

    Raises:
        TidingsError: The source is not known, gives no neutron stars, can be read in several ways, or has no use for
            something that was stated.
    """
    if isinstance(source, str):
        return _resolve(source, TableFacts())
    family = _resolve(source.source, source)
    family = family if source.max_mass is None else _with_maximum(family, source.max_mass)
    return family if source.name is None else replace(family, name=source.name)
