"""The workflow's settings: one strict model over the studies' defaults and the user's changes.

`merging` lays the changes over the defaults, `models` checks the outcome, and `files` lists a step's files.
"""

from typing import Any

from tidings.config.merging import merge, with_defaults
from tidings.config.models import Comparison, Config, Inference, Observation
from tidings.settings_files import validate

__all__ = ["Comparison", "Config", "Inference", "Observation", "load_config", "merge"]


def load_config(changes: dict[str, Any]) -> Config:
    """The studies' defaults with the user's changes. Raises for any unknown key, before a job can start."""
    return validate(Config, with_defaults(changes), "config")
