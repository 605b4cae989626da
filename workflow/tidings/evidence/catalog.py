"""Public events by name. Each name stands for one published analysis."""

from pathlib import Path
from typing import Any, NamedTuple

from tidings.downloads import fetch, local_copy
from tidings.files import BUNDLE
from tidings.progress import log
from tidings.settings_files import read_yaml


class PublicEvent(NamedTuple):
    name: str
    analysis: str  # its description
    file: str  # as resources/downloads.yaml names it
    facts: dict[str, Any]
    extract: str | None = None  # a small local file that serves in its place

    @property
    def known_facts(self) -> dict[str, Any]:
        """An extract holds one analysis, which needs no label."""
        return {name: value for name, value in self.facts.items() if name != "label" or not self.local_extract()}

    @property
    def event(self) -> str:
        return self.name.split("-")[0]

    def local_extract(self) -> Path | None:
        return local_copy(self.extract) if self.extract else None

    def fetch(self) -> Path:
        log.info("%s is %s", self.name, self.analysis)
        return self.local_extract() or fetch(self.file)


def public_event(name: str) -> PublicEvent | None:
    entries = read_yaml(BUNDLE / "resources" / "public-events.yaml")
    return next((PublicEvent(key, **entry) for key, entry in entries.items() if key.lower() == name.lower()), None)
