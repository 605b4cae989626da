"""Lays the user's settings over the studies' defaults, and replaces each `like` by what it names.

Nothing is checked yet, so any value may be of the wrong type. Such a value passes through, for the model to name it.
"""

from functools import reduce
from typing import Any

from tidings.errors import TidingsError
from tidings.files import BUNDLE
from tidings.settings import SAMPLER_KEYS, TAYLORF2_KEYS
from tidings.settings_files import read_yaml

DEFAULTS = [read_yaml(path) for path in sorted((BUNDLE / "config" / "studies").glob("*.yaml"))]
_LONGEST_CHAIN = 20  # of `like`s. The studies need two, so a chain this long is a loop


def merge(base: Any, changes: Any) -> Any:
    """Mappings merge key by key; anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merge(base.get(key), value) for key, value in changes.items()}


def _inherited(base: Any, own: dict[str, Any]) -> Any:
    """An entry that chooses a sampler or an approximant does not inherit the settings of another."""
    if not isinstance(base, dict):
        return base
    chosen = str(own.get("sampler", "")).lower()
    void = [key for sampler, keys in SAMPLER_KEYS.items() if chosen and sampler != chosen for key in keys]
    base = {key: value for key, value in base.items() if key not in void}
    waveform, theirs = own.get("waveform"), base.get("waveform")
    leaves_taylorf2 = isinstance(waveform, dict) and str(waveform.get("approximant", "taylorf2")).lower() != "taylorf2"
    if leaves_taylorf2 and isinstance(theirs, dict):
        base["waveform"] = {key: value for key, value in theirs.items() if key not in TAYLORF2_KEYS}
    if isinstance(own.get("analysis"), dict) and "analysis" in base:  # where a forecast has its waveform
        base["analysis"] = _inherited(base["analysis"], own["analysis"])
    return base


def _expand(entries: Any, templates: dict[str, Any], seed: Any) -> Any:
    """Replace each entry's `like` by the template, or the other entry, that it names. A null entry is dropped."""

    def expand(name: str, entry: Any, depth: int = 0) -> Any:
        if not isinstance(entry, dict) or "like" not in entry:
            return entry
        like = str(entry["like"])
        if like not in known or depth > _LONGEST_CHAIN:
            raise TidingsError(f"config: {name} is like '{like}', which is not defined or leads back to itself.")
        own = {key: value for key, value in entry.items() if key != "like"}
        return merge(_inherited(expand(like, known[like], depth + 1), own), own)

    if not isinstance(entries, dict):
        return entries
    known = entries | templates
    kept = {name: entry for name, entry in entries.items() if entry is not None}
    return {str(name): merge({"seed": seed}, expand(name, entry)) for name, entry in kept.items()}


def with_defaults(changes: dict[str, Any]) -> dict[str, Any]:
    """The whole settings, with every run and forecast spelled out and the templates gone."""
    settings = reduce(merge, [*DEFAULTS, {key: value for key, value in changes.items() if value is not None}])
    templates, seed = settings.pop("templates"), settings.get("seed", 0)
    settings["runs"] = _expand(settings["runs"], templates, seed)
    if isinstance(study := settings["eccentric_eos"], dict):
        forecasts, checked = study["forecasts"], study["checked"]
        dropped = [name for name in forecasts if forecasts[name] is None] if isinstance(forecasts, dict) else []
        checked = [name for name in (checked if isinstance(checked, list) else [checked]) if name not in dropped]
        source = None if study["waveform_source"] in dropped else study["waveform_source"]
        changes = {"forecasts": _expand(forecasts, templates, seed), "checked": checked, "waveform_source": source}
        settings["eccentric_eos"] = study | changes
    return settings
