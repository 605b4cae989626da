"""From what the user names to a family of stars."""

import difflib

from tidings.eos.family import BBH, Family
from tidings.eos.named import NAMES, named_family
from tidings.errors import TidingsError


def load_family(source: str) -> Family:
    name = source.upper()
    if name == BBH.name:
        return BBH
    if name in NAMES:
        return named_family(name)
    close = difflib.get_close_matches(name, NAMES, 3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise TidingsError(f"'{source}' is neither a file nor a model of LALSimulation.{hint}")
