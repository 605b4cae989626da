"""Tables of numbers in text files, as programs, people and spreadsheets save them.

NumPy or pandas parses the cells. This module finds what they must be told: the separator and the decimal mark, the row
at which the data start, and the line above it that names the columns. No row is dropped without a word.
"""

import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.errors import OpenQuestionError, TidingsError
from tidings.files import atomic, reading
from tidings.progress import log

MAX_BYTES = 2**31
_SAMPLE_LINES = 500  # the table must start within these
_TYPICAL_LINES = 9  # the last of those, which lie below any titles, show its layout
_SMALL = 100_000  # rows, up to which NumPy parses sooner than pandas
_COMMENT = "#%!"
_EMPTY = ' \t,;|"\xa0\x1a\x0c' + "NaNn"  # a row of only these is empty, or padding
_NUMBER = {
    mark: re.compile(rf"[+-]?((\d+[{mark}]?\d*|[{mark}]\d+)([ed][+-]?\d+)?|nan|inf)", re.IGNORECASE) for mark in ".,"
}
_SPREADSHEET_ERROR = re.compile(r"#(N/A\b|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)")
_BRACKETS = re.compile(r"\(.*\)|\[.*\]")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WIDE_GAP = re.compile(r"\s{2,}|\t|(?<=[)\]])\s(?![(\[])")  # between names that have spaces in them
_UNIT = re.compile(r"([MG]eV|g|kg|dyne?|erg|J|1)/.+|fm\^?-\d|km|Pa|Mpc")  # none of which is a name
_INLINE_COMMENT = re.compile(r"\s#.*")
_SIGNATURES = {
    b"\x89HDF": "an HDF5 file",
    b"PK\x03\x04": "a zip archive, such as a spreadsheet (save that as 'CSV UTF-8') or NumPy's .npz",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as 'CSV UTF-8'",
    b"\x1f\x8b": "compressed with gzip. End its name in .gz",
    b"\x93NUMPY": "a NumPy array with no names. Save its columns with numpy.savez",
    b"IGWD": "a frame of strain (GWF)",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a PNG picture",
    b"\x80": "a pickle, which can run code and is never read",
    b"\xff\xfe": "UTF-16 text. Save it as 'CSV UTF-8'",
    b"\xfe\xff": "UTF-16 text. Save it as 'CSV UTF-8'",
}
_WORD_WITH_UNIT = re.compile(r"[^\s(\[]+(?:\s*(?:\([^)]*\)|\[[^\]]*\]))?")


def plain(name: str) -> str:
    """A column's name without its unit, letter case and punctuation: 'Mass 1 (Msun)' is 'mass1'."""
    frame = "source" if re.search("source|src", bracketed(name)) else ""  # part of the name: 'm1 (source frame)'
    return re.sub(r"[\W_]", "", _BRACKETS.sub("", name).lower()) + frame


def bracketed(name: str) -> str:
    """What a column's name has in brackets, usually a unit: 'λ (km^5)' gives 'km5'."""
    text = "".join(_BRACKETS.findall(name)).lower().translate(str.maketrans("²⁵☉⊙", "25oo"))
    return re.sub(r"[\W_]", "", text)


def _gap(path: Path, row: int, fault: str) -> OpenQuestionError:
    return OpenQuestionError(f"{path}: data row {row + 1} {fault}. Mend or remove the row.")


@dataclass(frozen=True)
class Table:
    path: Path
    titles: list[str]  # all the lines above the data
    header: list[str]  # as written; empty if the file has none
    columns: list[Array]  # of numbers where every cell is one, else of text
    decimal: str
    as_written: Callable[[], list[Array]]  # the columns as text, which is seldom needed

    @property
    def width(self) -> int:
        return len(self.columns)

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of these names that the header has."""
        present = [plain(name) for name in self.header]
        for name in map(plain, names):
            if present.count(name) > 1:
                raise TidingsError(f"{self.path}: two columns are named '{name}'. Rename or remove one.")
            if name in present:
                return present.index(name)
        return None

    def _parsed(self, column: int) -> Array:
        cells = self.columns[column]
        if cells.dtype.kind in "fiu":
            return np.array(cells, float)
        text = pd.Series(cells).astype(str).str.strip().str.lower().str.replace("d", "e").str.replace("−", "-")
        swap = str.maketrans(",.", ".,") if self.decimal == "," else {}
        return pd.to_numeric(text.str.translate(swap), errors="coerce").to_numpy(float)

    def holds_numbers(self, column: int) -> bool:
        return bool(np.isfinite(self._parsed(column)).mean() > 0.5)

    def numbers(self, column: int, allow_missing: bool = False) -> Array:
        numbers = self._parsed(column)
        if not allow_missing and not np.isfinite(numbers).all():
            row = int(np.argmin(np.isfinite(numbers)))
            name = f"'{self.header[column]}'" if self.header else column + 1
            found = f"'{cell[:40]}'" if (cell := self.text(column)[row]) else "no number"
            raise _gap(self.path, row, f"has {found} in column {name}")
        return numbers

    def text(self, column: int) -> list[str]:
        return pd.Series(self.as_written()[column]).fillna("").str.strip().tolist()


def read_text(path: Path) -> str:
    """The text of a plain or gzipped file. Any other kind of file is refused by its name."""
    with reading(path), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = b"".join(islice(iter(lambda: file.read(2**20), b""), MAX_BYTES // 2**20 + 1))
    if len(content) > MAX_BYTES:
        raise TidingsError(f"{path}: a text file may hold up to 2 GiB. Thin it, or drop unused columns.")
    kinds = [kind for signature, kind in _SIGNATURES.items() if content.startswith(signature)]
    if kinds or b"\0" in content[:4096]:
        raise TidingsError(f"{path}: expected a table as UTF-8 text, but this is {[*kinds, 'binary data'][0]}.")
    return content.decode("utf-8-sig", "replace")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    rows = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in next(rows)]


def _count_numbers(fields: list[str], decimal: str) -> int:
    return sum(bool(_NUMBER[decimal].fullmatch(field.replace("−", "-"))) for field in fields)


def _dialect(lines: list[str]) -> tuple[str, str, int]:
    """The separator and decimal mark under which a typical line is most wholly numbers, and how many it then has."""
    best, best_score = (" ", ".", 0), (0.0, 0, 0)
    marks = set("".join(lines))
    for separator in [mark for mark in ",;\t|" if mark in marks] + [" "]:
        rows = [[field for field in _split(line, separator) if field] for line in lines]
        for decimal in ".," if "," in marks else ".":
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
        for names in (_split(line, separator), _WORD_WITH_UNIT.findall(line), _WIDE_GAP.split(line.strip())):
            names = (names + [""] * len(filled))[: max(len(names), len(filled))]
            # The first name may be blank, above an index.
            fits = all(name or not used for name, used in zip(names[1:], filled[1:], strict=False))
            if not fits or any(names[len(filled) :]) or _count_numbers(names, decimal):
                continue
            if any(map(_UNIT.fullmatch, names)):
                names = [name and f"({name})" for name in names]
            if any(plain(name) for name in names):
                return [f"{name} {unit}".strip() for name, unit in zip(names, units, strict=False)]
            units = [name.strip("-=") or unit for name, unit in zip(names, units, strict=False)]
            break
    return []


def _cells(path: Path, lines: list[str], separator: str, decimal: str, width: int, kind: type | None) -> list[Array]:
    """The columns: as written if `kind` is str, else as numbers where they are."""
    if kind is None and decimal == "." and len(lines) < _SMALL:
        with suppress(ValueError):  # they are not all plain numbers
            return list(np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2).T)
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            cells = pd.read_csv(
                io.BytesIO("\n".join(lines).encode()), sep=r"\s+" if separator == " " else separator, decimal=decimal,
                names=range(width), index_col=False, dtype=kind, keep_default_na=kind is None,
                skipinitialspace=separator != "\t", float_precision="round_trip",
            )  # fmt: skip
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise TidingsError(f"{path}: the rows differ in length ({str(error).strip()}). Mend them.") from error
    if separator == " ":
        # With no mark for an empty cell, a short row puts its values under the wrong columns.
        for row in np.flatnonzero(cells[width - 1].isna()).tolist():
            if len(lines[row].split()) < width:
                raise _gap(path, row, "lacks a number")
    return [cells[column].to_numpy() for column in cells]


def _is_marked(line: str) -> bool:
    return line.lstrip()[0] in _COMMENT and not _SPREADSHEET_ERROR.match(line.lstrip())


class _Rows:
    """Tells the rows of data from titles, headers and comments, by their likeness to a typical row."""

    def __init__(self, path: Path, lines: list[str]) -> None:
        unmarked = [line for line in lines if not _is_marked(line)]
        # Every row may have a name such as #1.
        typical = (unmarked if len(unmarked) > 1 else lines)[-_TYPICAL_LINES:]
        sample = [_INLINE_COMMENT.sub("", line) for line in typical]
        self.separator, self.decimal, self.numbers = _dialect(sample)
        if not self.numbers:
            raise TidingsError(f"{path}: found no rows with two or more numbers. Is this the right file?")
        rows = [_split(line, self.separator) for line in sample]
        rows = [row for row in rows if _count_numbers(row, self.decimal) >= 2]
        self.width = Counter(map(len, rows)).most_common(1)[0][0]
        self.starts_with_names = any(row[0] and not _count_numbers(row[:1], self.decimal) for row in rows)

    def bare(self, line: str) -> str:
        """Without a comment that follows the whole row."""
        before = _INLINE_COMMENT.sub("", line)
        row = _split(before, self.separator)
        # Within a last cell of text, as in 'run #1', the mark starts no comment.
        in_text = self.separator != " " and row and row[-1] and not _count_numbers(row[-1:], self.decimal)
        return before if len(row) >= self.width and not in_text else line

    def is_data(self, line: str) -> bool:
        row = _split(self.bare(line), self.separator)
        found, fields = _count_numbers(row, self.decimal), sum(map(bool, row))
        if _is_marked(line):
            return self.starts_with_names and len(row) == self.width and found >= 2 and bool(row[0][1:2].strip())
        if fields < self.numbers and found == 1 and (self.separator == " " or row[0].isdigit()):
            return False  # the count with which RNS tables start
        if self.separator != " " and len(row) == self.width and found:
            return True  # however many of its cells are empty or words
        return found >= self.numbers or found >= max(1, fields / 2) or (len(row) == self.width and found >= 2)

    def is_commented_out(self, line: str) -> bool:
        row = _split(line.lstrip(" " + _COMMENT), self.separator) if line.strip(" " + _COMMENT) else []
        return len(row) == self.width and _count_numbers(row, self.decimal) >= self.numbers


def read_table(path: Path) -> Table:
    """A table of two or more numbers a row. Titles and a header may stand above it, and comments anywhere."""
    lines = [line for line in read_text(path).splitlines() if line.strip(_EMPTY)]
    rows = _Rows(path, lines[:_SAMPLE_LINES])
    separator, decimal = rows.separator, rows.decimal
    first = next((i for i, line in enumerate(lines[:_SAMPLE_LINES]) if rows.is_data(line)), None)
    if first is None:
        raise TidingsError(f"{path}: all of its rows are commented out.")
    comments = {line for line in lines if _is_marked(line) and not rows.is_data(line)}
    if left_out := [line for line in comments if rows.is_commented_out(line)]:
        log.warning("%s: %d row(s) are commented out and not read, such as '%.60s'", path, len(left_out), min(left_out))
    body = [rows.bare(line) if "#" in line else line for line in lines[first:] if not comments or line not in comments]
    if (label := plain(_split(body[-1], separator)[0])) in ("total", "totals", "sum", "mean", "average"):
        raise TidingsError(f"{path}: its last row is a {label}, not data. Remove it.")
    if decimal == ",":
        with_comma = [field for line in body[:_SAMPLE_LINES] for field in _split(line, separator) if "," in field]
        if with_comma and all(_THOUSANDS.fullmatch(field) for field in with_comma):
            raise TidingsError(f"{path}: is the comma in '{with_comma[0]}' a decimal mark? Save with decimal points.")
    columns = _cells(path, body, separator, decimal, rows.width, None)
    filled = [not pd.isna(column).all() for column in columns]
    header = _header(lines[:first], separator, decimal, filled)
    kept = [has_cells or bool(name) for has_cells, name in zip(filled, header or [""] * len(filled), strict=True)]
    as_written = cache(lambda: list(compress(_cells(path, body, separator, decimal, rows.width, str), kept)))
    return Table(path, lines[:first], list(compress(header, kept)), list(compress(columns, kept)), decimal, as_written)


def write_csv(table: pd.DataFrame, path: Path | str) -> None:
    def as_text(cell: object) -> object:
        # A spreadsheet would run a name such as '=cmd' as a formula.
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = {name: table[name].map(as_text) for name in table if table[name].dtype.kind not in "fiub"}
    with atomic(path) as draft:
        table.assign(**text).rename(columns=as_text).to_csv(draft, index=False, float_format="%.8g")
