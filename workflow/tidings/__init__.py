"""From binary neutron star gravitational waves to a ranking of equations of state.

The public functions and classes can be imported from here. Each is loaded on first use, so the command starts quickly.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"
FORMAT_VERSION = 3  # of the files that Tidings stores and reads again

_HOMES = {
    "errors": ["TidingsError"],
    "settings": ["Run", "Facts", "read_run"],
    "eos.sources": ["load_family"],
    "inference.run": ["sample", "prepare"],
    "inference.result": ["read_result"],
    "evidence.posterior": ["read_event"],
    "evidence.ranking": ["rank"],
    "bias.settings": ["Analysis"],
    "bias.setup": ["Sources"],
    "bias.methods": ["predict_bias"],
    "constraints.observations": ["Observations"],
    "constraints.parametric": ["infer"],
    "constraints.ensemble": ["weigh"],
    "forecast.settings": ["Forecast"],
    "studies.forecasts": ["run_forecast"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tidings.{module}"), name)
    raise AttributeError(f"module 'tidings' has no attribute '{name}'")
