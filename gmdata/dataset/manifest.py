"""The names and paths in a data set directory. This module is quick to import; `manifest_row` parses rows."""

import re
from pathlib import Path
from typing import Literal

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.csv"
SETTINGS_NAME = "dataset.json"
FAILURES_NAME = "failures.csv"
DOWNLOADS_NAME = "downloads"
STAGING_NAME = ".gmlut-staging"
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
BENCHMARK_KINDS = ("hdrtv1k", "gmnet", "ntire2021")  # values of the manifest's `kind` column
PARTS = {"sdr": ".tif", "gain": ".tif", "thumbnail": ".png"}  # the subdirectory and suffix of a pair's files
UNSAFE_IN_ID = re.compile(r'^[.\s]+|[.\s]+$|[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')
# The options of `gmdata build` that a data set remembers, and that --reset accepts.
RESETTABLE_OPTIONS = (
    *("long-side", "variants", "gain-bits", "transfer", "primaries", "unit"),
    *("phone-percent", "page-percent", "portrait-percent"),
    *("sdr", "groups", "split", "downloads", "camera", "keyword"),
)


def is_dataset(path: Path) -> bool:
    """Return whether `path` is a directory that contains `dataset.json`."""
    return (path / SETTINGS_NAME).is_file()


def get_part_path(root: Path, pair_id: str, part: str) -> Path:
    """Return the path of one file of a pair, where `part` is a key of `PARTS`."""
    return root / part / f"{pair_id}{PARTS[part]}"


def get_stored_size(root: Path, pair_id: str) -> int:
    """Return the total size in bytes of those files of a pair that exist."""
    paths = (get_part_path(root, pair_id, part) for part in PARTS)
    return sum(path.stat().st_size for path in paths if path.is_file())
