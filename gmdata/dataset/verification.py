"""Detection of corrupt or missing files in a data set."""

import logging

from ..errors import Failure, InputError, attach_error_path
from ..runtime.executor import Workers, run_tasks
from ..runtime.paths import PathLike
from .manifest import MANIFEST_NAME, PARTS
from .reader import Dataset, StoredPair
from .splits import find_split_leaks, find_test_leaks

logger = logging.getLogger(__name__)


def verify_dataset(root: PathLike, workers: Workers | None = None) -> list[Failure]:
    """Check the files of a data set against its manifest.

    A test image that only resembles an image of another split is logged as a warning, because similarity is an
    estimate and the splits of an existing data set cannot change.

    Args:
        root: Directory of the data set.
        workers: Where the files are read.

    Returns:
        One failure for each file that is missing, has a wrong checksum or contradicts the manifest, and for each
        group or source file that is in two splits.

    Example:
        >>> import gmdata
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (24, 32)))
        >>> _ = gmdata.build("scene.exr", "data", workers=gmdata.Workers(0))
        >>> gmdata.verify_dataset("data", gmdata.Workers(0))
        []
    """
    dataset = Dataset(root)
    failures = [Failure(str(dataset.root / MANIFEST_NAME), leak) for leak in find_split_leaks(dataset.entries)]
    for stored, result in run_tasks(verify_pair, dataset.pairs(), workers, "verifying"):
        failures += [Failure(stored.entry.id, str(result))] if isinstance(result, InputError) else result

    other_rows = [row for row in dataset.entries if row.split != "test"]
    test_rows = {row.origin: row for row in dataset.entries if row.split == "test"}
    for test_row, other_row in find_test_leaks(other_rows, list(test_rows.values()), include_official=True):
        is_official = test_row.is_benchmark and other_row.is_benchmark
        logger.warning(
            "%s in test appears to be the same image as %s in %s. %s",
            test_row.source,
            other_row.source,
            other_row.split,
            "These are a benchmark's splits." if is_official else "A build into a new directory keeps them together.",
        )
    return sorted(failures)


def verify_pair(stored: StoredPair) -> list[Failure]:
    """Return a failure for each file of one pair that is missing, is corrupt or contradicts the manifest."""
    from .pair_io import compute_crc32, format_description, read_description  # only workers need the decoders

    row = stored.entry
    expected_description = format_description(row.width, row.height, row.primaries, row.qmax, row.gain_bits)
    failures = []
    for part, expected_checksum in zip(PARTS, row.crc32.split(), strict=True):
        try:
            path = stored.path(part)
            with attach_error_path(path):
                if (checksum := compute_crc32(path)) != expected_checksum:
                    raise InputError(
                        f"is corrupt: its checksum must be {expected_checksum}, got {checksum}."
                        " Delete it and build again"
                    )
                if part == "gain" and (description := read_description(path)) != expected_description:
                    raise InputError(f"is {description}, but the manifest says {expected_description}")
        except InputError as error:
            failures.append(Failure(str(error.file), error.reason))
    return failures
