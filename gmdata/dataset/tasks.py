"""The messages between a build and its workers."""

from pathlib import Path
from typing import NamedTuple, TypedDict

from .config import PairConfig
from .sources import Source


class BuildTask(NamedTuple):
    """A request to generate the pairs of one source.

    Attributes:
        source: The input files.
        config: The settings.
        staging_directory: Where the worker writes the pairs.
        key: Digest of the source's path, its file signatures and `config`: the manifest's `inputs` column.
    """

    source: Source
    config: PairConfig
    staging_directory: Path
    key: str


class PairRecord(TypedDict):
    """The manifest columns that a worker determines for one pair. `capture` holds the EXIF columns."""

    kind: str
    variant: int
    width: int
    height: int
    primaries: str
    qmax: float
    source_sha256: str
    stored_bytes: int
    crc32: str
    likeness: str
    capture: dict[str, object]


BuildOutputs = list[tuple[BuildTask, list[PairRecord]]]


def get_staged_id(key: str, variant: int) -> str:
    """Return the id of a pair in the staging directory."""
    return f"{key}-{variant}"
