"""CSV tables. Writing escapes spreadsheet formulas, and reading accepts the dialects that spreadsheets save."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ..errors import InputError, attach_error_path
from .atomic_io import write_atomically

if TYPE_CHECKING:
    from _csv import Reader

MAX_TABLE_BYTES = 2**30
_HEADER_SEARCH_ROWS = 30
# A spreadsheet evaluates a cell that starts like a formula, unless an apostrophe precedes it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write `rows` as UTF-8 CSV, atomically. Missing and None values become empty cells."""
    with (
        write_atomically(path, durable=True) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_escape_formula(row.get(column)) for column in columns] for row in rows)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_table(
    path: Path, required: Sequence[str], may_be_empty: Sequence[str] = (), *, is_utf8: bool = False
) -> Iterator[dict[str, str]]:
    """Yield the rows of a CSV file, keyed by lower-case column name, with cells stripped of white space.

    The delimiter may be a comma, semicolon, tab or vertical bar. Title rows above the header, empty rows and
    repeated headers are skipped.

    Args:
        path: File of at most `MAX_TABLE_BYTES`.
        required: Columns that the header must contain, and that every row must fill.
        may_be_empty: The required columns that may have empty cells.
        is_utf8: Stream the file as UTF-8, as this package writes it. Otherwise the file is a user's table in
            UTF-8, UTF-16 or Windows-1252.

    Raises:
        InputError: The file is unreadable, or does not meet these conditions.
    """
    with attach_error_path(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB")
        with path.open(encoding="utf-8-sig") if is_utf8 else _decode_text(path.read_bytes()) as stream:
            try:
                yield from _read_rows(*_find_header(stream, required), required, may_be_empty)
            except (csv.Error, UnicodeDecodeError) as error:
                raise InputError(f"is not a valid CSV file ({error})") from error


def _decode_text(data: bytes) -> TextIO:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)  # prefer UTF-8
    if match is None:
        raise InputError("is not a text file: save it as UTF-8")
    return io.StringIO(str(match), newline=None)


def _find_header(stream: TextIO, required: Sequence[str]) -> tuple["Reader", list[str]]:
    """Return a reader positioned after the header row, and the column names."""
    for delimiter in ",;\t|":
        stream.seek(0)
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        for cells in islice(reader, _HEADER_SEARCH_ROWS):
            header = [cell.strip().lower() for cell in cells]
            if set(required) <= set(header):
                return reader, header
    raise InputError(f"has no header row with the columns {', '.join(required)}")


def _read_rows(
    reader: "Reader", header: list[str], required: Sequence[str], may_be_empty: Sequence[str]
) -> Iterator[dict[str, str]]:
    for name in required:
        if header.count(name) > 1:
            raise InputError(f"has more than one column named {name}")
    for line in reader:
        cells = [cell.strip() for cell in line]
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"line {reader.line_num} has more cells than the header")
        row = dict(zip(header, map(_unescape_formula, cells + [""] * len(header)), strict=False))
        if empty := [name for name in required if not row[name] and name not in may_be_empty]:
            raise InputError(f"line {reader.line_num} has no {empty[0]}")
        yield row


def parse_number(cell: str) -> float:
    """Parse a number with a decimal point or a decimal comma. Thousands separators are not supported.

    Example:
        >>> parse_number("31,5")
        31.5
    """
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"{cell!r} is not a number") from None
