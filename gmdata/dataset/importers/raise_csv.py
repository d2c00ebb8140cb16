"""The CSV table of download links that the RAISE web site exports."""

from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...runtime.csv_io import read_table
from ...runtime.paths import normalise_name
from ..manifest import UNSAFE_IN_ID
from ..sources import Source

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def is_raise_table(path: Path) -> bool:
    """Return whether `path` is a file with the suffix of a table."""
    return path.suffix.lower() in _TABLE_SUFFIXES and path.is_file()


def read_raise_table(
    table: Path, download_directory: Path, cameras: Sequence[str] = (), keywords: Sequence[str] = ()
) -> list[Source]:
    """List the NEF files of a table. Only names and links are kept: other columns identify owners and locations.

    Args:
        table: CSV file with the columns `File` and `NEF`.
        download_directory: Where the files will be stored.
        cameras: If not empty, keep the rows whose `Device` contains one of these as whole words.
        keywords: If not empty, keep the rows whose `Keywords` include one of these.

    Raises:
        InputError: A row is invalid, or no row passes the filters.
    """
    rows = list(read_table(table, ["file", "nef"]))
    if not rows:
        raise InputError("has no rows", table)
    for column, requested in (("device", cameras), ("keywords", keywords)):
        if requested and column not in rows[0]:
            raise InputError(f"has no {column} column to filter by", table)
    requested_cameras = [f" {normalise_name(camera.strip())} " for camera in cameras]
    requested_keywords = {normalise_name(keyword.strip()) for keyword in keywords}

    collection = table.resolve()
    sources = []
    for row in rows:
        if UNSAFE_IN_ID.search(row["file"]):
            raise InputError(f"file must be a plain file name, got {row['file']!r}", table)
        if not row["nef"].lower().startswith(("http://", "https://")):
            raise InputError(f"file={row['file']!r}: nef must be an HTTP link, got {row['nef']!r}", table)
        row_camera = f" {normalise_name(row.get('device', ''))} "
        row_keywords = {normalise_name(keyword.strip()) for keyword in row.get("keywords", "").split(";")}
        if cameras and not any(camera in row_camera for camera in requested_cameras):
            continue
        if keywords and row_keywords.isdisjoint(requested_keywords):
            continue
        name = f"{row['file']}.NEF"
        sources.append(Source(download_directory / name, name, collection, url=row["nef"]))
    if not sources:
        raise InputError(f"no row matches cameras={list(cameras)} and keywords={list(keywords)}", table)
    return sources
