"""The files that a step of the workflow reads and writes."""

from pathlib import Path
from typing import Any

from tidings.config.models import Inference, Observation
from tidings.files import BUNDLE
from tidings.forecast.settings import Forecast
from tidings.settings import EosSource, Run
from tidings.settings_files import read_yaml

# For each step: the files that it writes in its folder, and their captions.
OUTPUTS: dict[str, dict[str, str | None]] = read_yaml(BUNDLE / "resources" / "outputs.yaml")


def files_read(arguments: Any) -> list[Path]:
    """Every Path among a step's arguments, at any depth, and the files that the settings among them name."""
    match arguments:
        case Path():
            return [arguments]
        case dict():
            return files_read(list(arguments.values()))
        case list():
            return [path for value in arguments for path in files_read(value)]
        case Run() | Forecast() | Inference():
            return arguments.input_files()
        case EosSource():
            return arguments.files()
        case Observation():
            return [Path(arguments.file)]
    return []
