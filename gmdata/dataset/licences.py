"""The licence and credit of each source of a data set."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ..errors import InputError
from ..runtime.csv_io import read_table
from ..runtime.paths import normalise_name
from .manifest_row import ManifestRow

UNKNOWN_LICENCE = "not stated"


class Attribution(NamedTuple):
    """The terms under which a source may be used, and whom to credit. `credit` may be empty."""

    licence: str
    credit: str = ""


_RAISE_ATTRIBUTION = Attribution(
    "non-commercial research and education only", "RAISE (Dang-Nguyen, Pasquini, Conotter and Boato, ACM MMSys 2015)"
)
_BENCHMARK_ATTRIBUTIONS = {
    "hdrtv1k": Attribution("academic use only", "HDRTV1K (github.com/chxy95/HDRTVNet)"),
    "gmnet": Attribution("", "GMNet (github.com/qtlark/GMNet)"),
    "ntire2021": Attribution("", "NTIRE 2021 HDR challenge"),
}


def resolve_attributions(
    rows: Iterable[ManifestRow], table: Path | None, default_licence: str | None
) -> dict[str, Attribution]:
    """Return the attribution of each source by origin.

    Args:
        rows: Rows of a manifest.
        table: CSV file with the columns `file` and `licence`, and optionally `credit`. It takes precedence. As in a
            groups table, a row names a file with or without its suffix, and directories only distinguish files.
        default_licence: The licence of the sources that are neither in `table` nor from RAISE or HDRTV1K.

    Raises:
        InputError: The table is invalid, matches no source, or has conflicting rows for a source.
    """
    entries_by_name: dict[str, list[tuple[list[str], Attribution]]] = defaultdict(list)
    for record in read_table(table, ["file", "licence"], may_be_empty=["licence"]) if table else ():
        if record["licence"]:
            name, *directories = _split_path_reversed(record["file"])
            entries_by_name[name].append((directories, Attribution(record["licence"], record.get("credit", ""))))

    attributions = {}
    has_match = False
    for row in rows:
        name, *directories = _split_path_reversed(row.source)
        matches: dict[int, set[Attribution]] = defaultdict(set)
        for entry_directories, attribution in entries_by_name.get(name) or entries_by_name[PureWindowsPath(name).stem]:
            common_count = sum(takewhile(bool, map(eq, directories, entry_directories)))
            matches[common_count].add(attribution)
        if matches:
            has_match = True
            attributions[row.origin], *conflicts = sorted(matches[max(matches)])
            if conflicts:
                raise InputError(f"has rows with different licences or credits for {row.source}", table)
        elif row.is_download:
            attributions[row.origin] = _RAISE_ATTRIBUTION
        else:
            licence, credit = _BENCHMARK_ATTRIBUTIONS.get(row.kind, ("", ""))
            attributions[row.origin] = Attribution(licence or default_licence or UNKNOWN_LICENCE, credit)
    if table and not has_match:
        raise InputError("gives a licence for none of the sources: its file column must hold their names", table)
    return attributions


def _split_path_reversed(path: str) -> list[str]:
    """Return the name and then the directories of `path`, normalised for comparison. Both slashes separate."""
    return [*reversed(PureWindowsPath(normalise_name(path)).parts)] or [""]
