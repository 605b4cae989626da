"""What commands print. Standard output carries the answer alone."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

_PIPE_WIDTH = 200  # characters, so that a table in a file or a pipe is not folded


class Answer(NamedTuple):
    """What a command returns."""

    data: Any  # for --json; an iterator is printed as a list
    parts: Sequence[Table | str]  # for people: tables, and lines of text

    def print(self, as_json: bool) -> None:
        if as_json:
            return print(json.dumps(self.data, indent=1, allow_nan=False, default=list))
        for part in self.parts:
            if isinstance(part, str):
                print(part)
            else:
                Console(highlight=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(part)


@contextmanager
def chatter_to_stderr() -> Iterator[None]:
    """LAL and Bilby write notes and progress to standard output, LAL from C."""
    import ctypes

    answer = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(answer, 1)
        os.close(answer)


def number(value: Any, form: str = ".4g") -> str:
    return "–" if value is None else format(value, form)


def tabulate(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(*columns, box=None, header_style="bold")
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(Text, row))
    return table
