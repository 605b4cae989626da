"""The published numbers of resources/published.yaml, and the rows of agreement.csv that set ours beside them."""

from typing import Any

import pandas as pd
from pydantic import Field, NonNegativeFloat

from tidings.files import BUNDLE
from tidings.settings import Strict
from tidings.settings_files import read_yaml

_COLUMNS = ["quantity", "published", "ours", "tolerance", "note"]


def published_table(name: str) -> pd.DataFrame:
    """A paper's table from resources/, indexed by its first column."""
    return pd.read_csv(BUNDLE / "resources" / f"{name}.csv", comment="#", index_col=0)


def _paired(ours: Any, theirs: Any) -> list[tuple]:
    if not isinstance(theirs, dict):
        return [(ours, theirs)]
    return [(key, *rest) for key in theirs if key in ours for rest in _paired(ours[key], theirs[key])]


class Published(Strict):
    """One entry of resources/published.yaml, whose head describes the keys."""

    quantity: str
    value: Any = None
    table: str | None = None
    columns: list[str] = []
    relative: NonNegativeFloat = 0
    absolute: NonNegativeFloat = 0
    reason: str = Field(min_length=1)
    note: str = ""
    notes: dict[Any, str] = {}

    def beside(self, ours: Any) -> list[tuple]:
        """(keys..., ours, published) for each number that `ours` has too, under the same keys in dicts or tables."""
        return _paired(ours, published_table(self.table)[self.columns].to_dict() if self.table else self.value)


PUBLISHED = {name: Published(**entry) for name, entry in read_yaml(BUNDLE / "resources" / "published.yaml").items()}


class Agreement:
    """Gathers one step's rows of agreement.csv."""

    def __init__(self, study: str) -> None:
        self.study = study
        self.rows: list[tuple] = []

    def add(self, name: str, ours: Any, caveat: str = "", **words: object) -> None:
        """Compare with the entry `name`, whose quantity and note take `words`.

        `ours` is laid out like the entry's value, with NaN where the data at hand cannot give a number. A caveat says
        why the two need not agree this time: it replaces the note, and the rows are not judged.
        """
        entry = PUBLISHED[name]
        is_judged = (entry.relative or entry.absolute) and not caveat
        for *keys, value, theirs in entry.beside(ours):
            tolerance = entry.relative * abs(theirs) + entry.absolute if is_judged else None
            note = caveat or (keys and entry.notes.get(keys[0])) or entry.note.format(**words)
            self.rows.append((entry.quantity.format(*keys, **words), theirs, value, tolerance, note))

    def table(self) -> pd.DataFrame:
        """The rows so far. `agrees` is blank without a number of ours, or without a tolerance."""
        table = pd.DataFrame(self.rows, columns=_COLUMNS).astype({"ours": float, "tolerance": float})
        room = table["tolerance"] - (table["ours"] - table["published"]).abs()
        table.insert(4, "agrees", (room >= 0).where(room.notna(), None))
        table.insert(0, "study", self.study)
        return table
