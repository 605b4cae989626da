"""Tables of numbers in text files, as programs, people and spreadsheets save them."""

import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.files import atomic

MAX_BYTES = 2**31
_SAMPLE_LINES = 500  # the table must start within these
_COMMENT = "#%!"
_NUMBER = {
    mark: re.compile(rf"[+-]?((\d+[{mark}]?\d*|[{mark}]\d+)([ed][+-]?\d+)?|nan|inf)", re.IGNORECASE) for mark in ".,"
}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WORD_WITH_UNIT = re.compile(r"[^\s(\[]+(?:\s*(?:\([^)]*\)|\[[^\]]*\]))?")


def plain(name: str) -> str:
    """A column's name without its unit, letter case and punctuation: 'Mass 1 (Msun)' is 'mass1'."""
    return re.sub(r"[\W_]", "", re.sub(r"\(.*\)|\[.*\]", "", name).lower())


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # as written; empty if the file has none
    preamble: list[str]  # every line above the first row of numbers
    cells: pd.DataFrame
    decimal: str

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of these names that the header has."""
        present = [plain(name) for name in self.header]
        for name in map(plain, names):
            if present.count(name) > 1:
                raise TidingsError(f"{self.path}: two columns are named '{name}'. Rename or remove one.")
            if name in present:
                return present.index(name)
        return None

    def numbers(self, column: int) -> Array:
        cells = values = self.cells.iloc[:, column]
        if cells.dtype.kind not in "fiu":
            text = cells.astype(str).str.strip().str.lower().str.replace("d", "e").str.replace("−", "-")
            swap = str.maketrans(",.", ".,") if self.decimal == "," else {}
            values = pd.to_numeric(text.str.translate(swap), errors="coerce")
        numbers = values.to_numpy(float)
        if not np.isfinite(numbers).all():
            row = int(np.argmin(np.isfinite(numbers)))
            name = f"'{self.header[column]}'" if self.header else column + 1
            found = "no number" if pd.isna(cells.iloc[row]) else f"'{str(cells.iloc[row])[:40]}'"
            raise TidingsError(f"{self.path}: data row {row + 1} has {found} in column {name}. Mend or remove the row.")
        return numbers

    def text(self, column: int) -> list[str]:
        return self.cells.iloc[:, column].fillna("").astype(str).str.strip().tolist()


def read_text(path: Path) -> str:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig", errors="replace") as f:
        try:
            text = f.read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError) as error:
            raise TidingsError(f"{path}: the gzip file is damaged ({error}). Copy it again.") from error
    if len(text) > MAX_BYTES:
        raise TidingsError(f"{path}: a text file may hold up to 2 GiB. Thin it, or drop unused columns.")
    if "\0" in text[:4096]:
        raise TidingsError(f"{path}: this is not UTF-8 text. From a spreadsheet, save it as 'CSV UTF-8'.")
    return text


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [field.strip() for field in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))]


def _count_numbers(fields: list[str], decimal: str) -> int:
    return sum(bool(_NUMBER[decimal].fullmatch(field.replace("−", "-"))) for field in fields)


def _dialect(lines: list[str]) -> tuple[str, str, int]:
    """The separator and decimal mark under which a typical line is most wholly numbers, and how many it then has."""
    best, best_score = (" ", ".", 0), (0.0, 0, 0)
    for separator in ",;\t| ":
        rows = [[field for field in _split(line, separator) if field] for line in lines[-40:]]
        for decimal in ".,":
            counts = [(_count_numbers(row, decimal), len(row)) for row in rows]
            shapes = Counter(shape for shape in counts if shape[0] >= 2)
            if shapes:
                (numbers, fields), _ = max(shapes.items(), key=lambda item: (item[1], item[0]))
                score = (numbers / fields, numbers, sum(count for count, _ in counts))
                if score > best_score:
                    best, best_score = (separator, decimal, numbers), score
    return best


def _header(preamble: list[str], separator: str, decimal: str, filled: list[bool]) -> list[str]:
    """The names of the columns, from the last line above them that has one for each. A row of units joins them."""
    units = [""] * len(filled)
    for line in reversed(preamble):
        line = line.lstrip(" ").lstrip(_COMMENT)
        for names in (_split(line, separator), _WORD_WITH_UNIT.findall(line)):
            names = (names + [""] * len(filled))[: max(len(names), len(filled))]
            # The first name may be blank, above an index.
            fits = all(name or not used for name, used in zip(names[1:], filled[1:], strict=False))
            if not fits or any(names[len(filled) :]) or _count_numbers(names, decimal):
                continue
            if any(plain(name) for name in names):
                return [f"{name} {unit}".strip() for name, unit in zip(names, units, strict=False)]
            units = [name.strip("-=") for name in names]
    return []


def read_table(path: Path, skip_lines: int = 0) -> Table:
    lines = read_text(path).splitlines()[skip_lines:]
    lines = [line for line in lines if line.strip(' \t,;|"\xa0\x1a')]
    sample = {i: line for i, line in enumerate(lines[:_SAMPLE_LINES]) if line.lstrip()[0] not in _COMMENT}
    separator, decimal, numbers = _dialect([line.split("#")[0] for line in sample.values()])
    if not numbers:
        raise TidingsError(f"{path}: found no rows with two or more numbers. Is this the right file?")
    rows = {i: _split(line.split("#")[0], separator) for i, line in sample.items()}

    def is_data(row: list[str]) -> bool:
        found, fields = _count_numbers(row, decimal), sum(map(bool, row))
        return found >= numbers or found >= max(1 + (fields < numbers), fields / 2)

    first = next(i for i, row in rows.items() if is_data(row))
    rows = {i: row for i, row in rows.items() if i >= first}
    with_comma = [field for row in rows.values() for field in row if "," in field]
    if decimal == "," and with_comma and all(_THOUSANDS.fullmatch(field) for field in with_comma):
        raise TidingsError(f"{path}: is the comma in '{with_comma[0]}' a decimal mark? Save with decimal points.")

    body = "\n".join(line for line in lines[first:] if line.lstrip()[0] not in _COMMENT).encode()
    preamble, width = lines[:first], Counter(map(len, rows.values())).most_common(1)[0][0]
    del lines
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            cells = pd.read_csv(
                io.BytesIO(body), sep=r"\s+" if separator == " " else separator, decimal=decimal, comment="#",
                names=range(width), index_col=False, skipinitialspace=separator != "\t", float_precision="round_trip",
            )  # fmt: skip
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise TidingsError(f"{path}: the rows differ in length ({str(error).strip()}). Mend them.") from error
    filled = cells.notna().any().tolist()
    if separator == " " and cells.iloc[:, -1].isna().any():
        # With no mark for an empty cell, a short row puts its values under the wrong columns.
        row = int(cells.iloc[:, -1].isna().argmax()) + 1
        raise TidingsError(f"{path}: data row {row} lacks a number. Mend or remove the row.")
    header = _header(preamble, separator, decimal, filled)
    header = [name for name, used in zip(header, filled, strict=False) if used]
    return Table(path, header, preamble, cells.loc[:, filled], decimal)


def write_csv(table: pd.DataFrame, path: Path | str) -> None:
    def as_text(cell: object) -> object:
        # A spreadsheet would run a name such as '=cmd' as a formula.
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = {name: table[name].map(as_text) for name in table if table[name].dtype.kind not in "fiub"}
    with atomic(path) as draft:
        table.assign(**text).rename(columns=as_text).to_csv(draft, index=False, float_format="%.8g")
