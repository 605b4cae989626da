"""From an equation of state to the mass, radius and tidal deformability of its stars."""

import os
from importlib.util import find_spec

# LALSuite's wheel does not find its own tables when it is installed under a path with a space.
if (_wheel := find_spec("_lalsuite")) and _wheel.submodule_search_locations:
    _folders = [os.environ.get("LAL_DATA_PATH"), f"{next(iter(_wheel.submodule_search_locations))}/data"]
    os.environ["LAL_DATA_PATH"] = os.pathsep.join(filter(None, _folders))
