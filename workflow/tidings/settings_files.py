"""The strict reading of any settings file: YAML that drops nothing unsaid, checked against a Pydantic model.

The parser is PyYAML, as Snakemake's is, so that a config means the same to both. Others differ on `1e4` and `yes`.
"""

import difflib
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from tidings.errors import TidingsError

MAX_SETTINGS_BYTES = 2**24  # a larger file is data, given by mistake
MAX_SETTINGS_VALUES = 10**6  # aliases can make a small file expand without end
_PROBLEMS_SHOWN = 8


def _all_keys(schema: dict[str, Any]) -> set[str]:
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", {})}


def validate[M: BaseModel](model: type[M], settings: Any, origin: str, folder: Path = Path()) -> M:
    """Check settings against a model; `origin` names them in the error."""
    try:
        return model.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        lines = []
        for problem in error.errors()[:_PROBLEMS_SHOWN]:
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                key = str(problem["loc"][-1])
                close = difflib.get_close_matches(key.lower(), _all_keys(model.model_json_schema()) - {key}, 1)
                message = "unknown key" + (f"; did you mean '{close[0]}'?" if close else "")
            elif isinstance(problem["input"], str | int | float):
                message += f" (found {problem['input']!r:.60})"
            lines.append(f"  {'.'.join(map(str, problem['loc'])) or 'settings'}: {message}")
        raise TidingsError("\n".join([f"{origin}: mend these settings.", *lines])) from None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        # YAML lets the last of two equal keys win, which would drop a setting without a word.
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)
            raise yaml.MarkedYAMLError(problem=f"the key '{twice}' is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    """As `yaml.safe_load`, but a repeated key, or a file beyond the limits above, is an error."""
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise TidingsError(f"{path}: a settings file may hold up to 16 MiB. Is this the right file?")
    try:
        with path.open("rb") as file:
            settings = yaml.load(file, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise TidingsError(f"{path}: this is not valid YAML: {error}") from None
    pending = [settings]
    for _ in range(MAX_SETTINGS_VALUES):
        if not pending:
            return settings
        value = pending.pop()
        pending.extend(value.values() if isinstance(value, dict) else value if isinstance(value, list) else [])
    raise TidingsError(f"{path}: the settings expand to more than {MAX_SETTINGS_VALUES:,} values.")
