"""The content of `dataset.json`: the settings that a data set remembers between builds."""

import json
import os
from pathlib import Path

from pydantic import BaseModel

from ..errors import attach_error_path
from ..runtime.hashing import compute_digest
from ..runtime.records import read_versioned_json, validate_record, write_json
from .config import PairOptions
from .manifest import FORMAT_VERSION, MANIFEST_NAME, SETTINGS_NAME, Split


class CollectionSettings(BaseModel):
    """The options that were given with one source directory or RAISE table. Field names are stored keys.

    Attributes:
        split: The split of new sources.
        sdr: Directory of the SDR images, relative to the collection.
        groups: Path of the groups table, relative to the collection.
        cameras: Filter of a RAISE table.
        keywords: Filter of a RAISE table.
    """

    split: Split | None = None
    sdr: str | None = None
    groups: str | None = None
    cameras: list[str] = []
    keywords: list[str] = []


class DatasetSettings(BaseModel, extra="allow"):
    """The content of `dataset.json`. Field names are stored keys, and keys that a user adds are preserved.

    Attributes:
        format_version: Version of the stored format.
        test: As in `SplitRule`, or None if no build has fixed it.
        val: As in `SplitRule`, or None if no build has fixed it.
        seed: As in `SplitRule`, or None if no build has fixed it.
        pair_options: Options for new sources. None in a data set that release 0.1.0 wrote.
        collections: Settings by the digest of a collection's path.
        groups: The rows of all groups tables so far, from `read_group_table`.
        downloads: Directory of the RAISE files, relative to the data set.
        unchecked_origins: Sources from release 0.1.0, which did not check for predictions, clipped colours or
            a wrong unit. A build checks those that it is given.
    """

    format_version: int = FORMAT_VERSION
    test: int | float | None = None
    val: int | float | None = None
    seed: int | None = None
    pair_options: PairOptions | None = None
    collections: dict[str, CollectionSettings] = {}
    groups: dict[str, str] = {}
    downloads: str | None = None
    unchecked_origins: list[str] = []

    def get_collection(self, collection: Path) -> CollectionSettings:
        """Return the mutable settings of `collection`, which are created on first use."""
        return self.collections.setdefault(compute_digest(collection), CollectionSettings())


def is_settings_file(path: Path) -> bool:
    """Return whether a build wrote the file `path`. Other programs also use the name `dataset.json`."""
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    if not isinstance(record, dict) or "format_version" not in record:
        return False
    return path.with_name(MANIFEST_NAME).exists() or record.keys() <= DatasetSettings.model_fields.keys()


def read_settings(root: Path) -> DatasetSettings:
    """Read `dataset.json` in the directory `root`."""
    path = root / SETTINGS_NAME
    with attach_error_path(path):
        return validate_record(DatasetSettings, read_versioned_json(path, FORMAT_VERSION))


def write_settings(root: Path, settings: DatasetSettings) -> None:
    """Write `dataset.json` in the directory `root`, without the values that are defaults."""
    collections = {key: value for key, value in settings.collections.items() if value != CollectionSettings()}
    record = settings.model_copy(update={"collections": collections}).model_dump(exclude_defaults=True)
    write_json(root / SETTINGS_NAME, {"format_version": FORMAT_VERSION, **record})


def to_relative_path(path: Path, start: Path) -> str | None:
    """Return `path` relative to the resolved path `start`, or None if they are on different Windows drives."""
    resolved = path.resolve()
    return resolved.relative_to(start, walk_up=True).as_posix() if resolved.anchor == start.anchor else None


def from_relative_path(relative_path: str, start: Path) -> Path:
    """Invert `to_relative_path`."""
    return Path(os.path.normpath(start / relative_path))
