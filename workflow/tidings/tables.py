"""Tables of numbers in text files, as programs, people and spreadsheets save them."""

import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice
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
_SPREADSHEET_ERROR = re.compile(r"#(N/A\b|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)")
_BRACKETS = re.compile(r"\(.*\)|\[.*\]")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WORD_WITH_UNIT = re.compile(r"[^\s(\[]+(?:\s*(?:\([^)]*\)|\[[^\]]*\]))?")


def plain(name: str) -> str:
    """A column's name without its unit, letter case and punctuation: 'Mass 1 (Msun)' is 'mass1'."""
    frame = "source" if re.search("source|src", bracketed(name)) else ""  # part of the name: 'm1 (source frame)'
    return re.sub(r"[\W_]", "", _BRACKETS.sub("", name).lower()) + frame


def bracketed(name: str) -> str:
    """What a column's name has in brackets, usually a unit: 'λ (km^5)' gives 'km5'."""
    text = "".join(_BRACKETS.findall(name)).lower().translate(str.maketrans("²⁵☉⊙", "25oo"))
    return re.sub(r"[\W_]", "", text)


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # as written; empty if the file has none
    columns: list[Array]  # of numbers where every cell is one, else of text
    decimal: str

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
        text = pd.Series(self.text(column)).str.lower().str.replace("d", "e").str.replace("−", "-")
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
            raise TidingsError(f"{self.path}: data row {row + 1} has {found} in column {name}. Mend or remove the row.")
        return numbers

    def text(self, column: int) -> list[str]:
        return pd.Series(self.columns[column]).fillna("").astype(str).str.strip().tolist()


def read_text(path: Path) -> str:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig", errors="replace") as f:
        try:
            text = "".join(islice(iter(lambda: f.read(2**20), ""), MAX_BYTES // 2**20 + 1))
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
    lines = lines[-9:]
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


def _cells(path: Path, lines: list[str], separator: str, decimal: str, width: int) -> list[Array]:
    if decimal == "." and len(lines) < 100_000:
        with suppress(ValueError):  # plain numbers, which NumPy reads ten times sooner in a small file
            return list(np.loadtxt(lines, delimiter=separator.strip(" ") or None, ndmin=2).T)
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            cells = pd.read_csv(
                io.BytesIO("\n".join(lines).encode()), sep=r"\s+" if separator == " " else separator, decimal=decimal,
                comment="#" if "#" in lines[0] else None, names=range(width), index_col=False,
                skipinitialspace=separator != "\t", float_precision="round_trip",
            )  # fmt: skip
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise TidingsError(f"{path}: the rows differ in length ({str(error).strip()}). Mend them.") from error
    if (
        separator == " "
        and (short := cells[width - 1].isna()).any()
        and len(lines[int(short.argmax())].split()) < width
    ):
        # With no mark for an empty cell, a short row puts its values under the wrong columns.
        raise TidingsError(f"{path}: data row {short.argmax() + 1} lacks a number. Mend or remove the row.")
    return [cells[column].to_numpy() for column in cells]


def read_table(path: Path) -> Table:
    text = _SPREADSHEET_ERROR.sub("nan", read_text(path))  # they would pass for comments
    lines = [line for line in text.splitlines() if line.strip(' \t,;|"\xa0\x1a')]
    sample = {i: line.split("#")[0] for i, line in enumerate(lines[:_SAMPLE_LINES]) if line.lstrip()[0] not in _COMMENT}
    separator, decimal, numbers = _dialect(list(sample.values()))
    if not numbers:
        raise TidingsError(f"{path}: found no rows with two or more numbers. Is this the right file?")

    def is_data(row: list[str]) -> bool:
        found, fields = _count_numbers(row, decimal), sum(map(bool, row))
        is_count = fields < numbers and found == 1 and (separator == " " or row[0].isdigit())  # as RNS tables start
        return found >= numbers or (found >= max(1, fields / 2) and not is_count)

    first = next(i for i, line in sample.items() if is_data(_split(line, separator)))
    body = [line for line in lines[first:] if line.lstrip()[0] not in _COMMENT]
    if (label := plain(_split(body[-1], separator)[0])) in ("total", "totals", "sum", "mean", "average"):
        raise TidingsError(f"{path}: its last row is a {label}, not data. Remove it.")
    if decimal == ",":
        with_comma = [field for line in body[:_SAMPLE_LINES] for field in _split(line, separator) if "," in field]
        if with_comma and all(_THOUSANDS.fullmatch(field) for field in with_comma):
            raise TidingsError(f"{path}: is the comma in '{with_comma[0]}' a decimal mark? Save with decimal points.")
    width = Counter(len(_split(line.split(" #")[0], separator)) for line in body[:9]).most_common(1)[0][0]
    columns = _cells(path, body, separator, decimal, width)
    filled = [not pd.isna(column).all() for column in columns]
    header = _header(lines[:first], separator, decimal, filled)
    return Table(path, list(compress(header, filled)), list(compress(columns, filled)), decimal)


def write_csv(table: pd.DataFrame, path: Path | str) -> None:
    def as_text(cell: object) -> object:
        # A spreadsheet would run a name such as '=cmd' as a formula.
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = {name: table[name].map(as_text) for name in table if table[name].dtype.kind not in "fiub"}
    with atomic(path) as draft:
        table.assign(**text).rename(columns=as_text).to_csv(draft, index=False, float_format="%.8g")
