"""The table of each method's size, time and memory."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from gmdata.errors import InputError, attach_error_path
from gmdata.runtime.csv_io import parse_number, read_table

_THOUSANDS_COMMA = re.compile(r",\d{3}$")


class CostColumn(NamedTuple):
    """The presentation of one cost.

    Attributes:
        label: Column heading.
        digits: Number of decimal digits, or None for a text column.
        divisor: Converts the stored value to the unit of `label`.
    """

    label: str
    digits: int | None
    divisor: float = 1


COST_COLUMNS = {
    "parameters": CostColumn("Params (M)", 2, 1e6),
    "ms_4k": CostColumn("4K (ms)", 1),
    "ms_2k": CostColumn("2K (ms)", 1),
    "gmacs_4k": CostColumn("4K (GMAC)", 2),
    "gmacs_2k": CostColumn("2K (GMAC)", 2),
    "memory_mb_4k": CostColumn("4K (MB)", 0),
    "memory_mb_2k": CostColumn("2K (MB)", 0),
    "budget": CostColumn("Budget", None),
}


def read_costs(path: Path) -> dict[str, dict[str, float | str]]:
    """Return the non-empty `COST_COLUMNS` cells of a CSV file, keyed by its `method` column.

    Raises:
        InputError: A method occurs twice, or a number is invalid or ambiguous.
    """
    costs: dict[str, dict[str, float | str]] = {}
    with attach_error_path(path):
        for cells in read_table(path, ["method"]):
            record = {re.sub(r"[-\s]+", "_", heading): cell for heading, cell in cells.items()}
            if record["method"] in costs:
                raise InputError(f"method={record['method']!r} occurs in more than one row")
            costs[record["method"]] = {
                column: _parse_cost(record, column) for column in COST_COLUMNS if record.get(column)
            }
    return costs


def _parse_cost(record: dict[str, str], column: str) -> float | str:
    cell = record[column]
    if COST_COLUMNS[column].digits is None:
        return cell
    subject = f"method={record['method']!r}: {column}"
    if _THOUSANDS_COMMA.search(cell):
        raise InputError(f"{subject} is ambiguous, got {cell!r}: write it with no comma")
    try:
        value = parse_number(cell)
    except InputError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{subject} must be a non-negative number, got {cell!r}")
    if column == "parameters" and not value.is_integer():
        raise InputError(f"{subject} must be an integer count with no separators, got {cell!r}")
    return value
