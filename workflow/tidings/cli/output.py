"""What commands print. Standard output carries the answer alone."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON only.")]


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


def print_json(answer: Any) -> None:
    print(json.dumps(answer, indent=1, allow_nan=False))


def number(value: Any, form: str = ".4g") -> str:
    return "–" if value is None else format(value, form)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[str] = ()) -> None:
    table = Table(*columns, box=None, header_style="bold")
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 200)
    console.print(table)
    for note in notes:
        console.print(Text(note))
