"""From what the user names to a family of stars."""

import difflib
from dataclasses import replace
from pathlib import Path

import numpy as np

from tidings.eos.family import BBH, Branch, Family
from tidings.eos.named import NAMES, named_family
from tidings.errors import TidingsError, UnusedSettingError
from tidings.settings import EosSource, TableFacts


def _from_parameters(source: str) -> Family:
    from tidings.eos.barotrope import solve
    from tidings.eos.parametric import PARAMETRIZATIONS

    kind, _, text = source.lower().partition(":")
    form = PARAMETRIZATIONS[kind]
    try:
        parameters = np.array([float(part) for part in text.split(",")]).reshape(len(form.names))
    except ValueError:
        raise TidingsError(f"'{source}' needs four numbers, as {kind}:{','.join(form.names)}.") from None
    with np.errstate(all="ignore"):
        pressure, energy = form.matter(parameters)
    if not np.isfinite([pressure, energy]).all() or (np.diff(pressure) <= 0).any() or energy[-1] > 1e6:
        raise TidingsError(f"'{source}' gives no stable matter. Usual values run from {form.low} to {form.high}.")
    return solve(source, pressure, energy, twins=False)


def _with_maximum(family: Family, max_mass: float) -> Family:
    if not family.min_mass < max_mass <= family.max_mass + 0.02:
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
    is_named = source.upper() in (BBH.name, *NAMES) or source.lower().startswith(("spectral:", "polytrope:"))
    if is_named and facts.stated:
        raise UnusedSettingError(f"{source} is not a table, so it takes no {facts.stated[0]}. Leave that out.")
    # A bare name means LAL's model even beside a file of that name; './SLY' is the file.
    if source.upper() == BBH.name:
        return BBH
    if source.upper() in NAMES:
        return named_family(source.upper())
    if source.lower().startswith(("spectral:", "polytrope:")):
        return _from_parameters(source)
    if Path(source).exists():
        from tidings.eos.files import read_family  # loads the solver, which named models do not need

        return read_family(Path(source), facts)
    close = difflib.get_close_matches(source.upper(), NAMES, 3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise TidingsError(f"'{source}' is neither a file nor a model of LALSimulation.{hint}")


def load_family(source: str | EosSource) -> Family:
    """A LALSimulation name, BBH, a file, a CompOSE folder, or parameters such as 'spectral:0.9,0.1,0,0'."""
    if isinstance(source, str):
        return _resolve(source, TableFacts())
    family = _resolve(source.source, source)
    family = family if source.max_mass is None else _with_maximum(family, source.max_mass)
    return family if source.name is None else replace(family, name=source.name)
