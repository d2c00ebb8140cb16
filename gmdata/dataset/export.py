"""Export of a data set as WebDataset shards with a data card."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from ..errors import InputError
from ..runtime.atomic_io import lock_directory, remove_partial_files, write_bytes
from ..runtime.csv_io import write_table
from ..runtime.executor import Workers, run_tasks
from ..runtime.outputs import (
    check_output,
    create_marker,
    is_owned_file,
    match_header,
    match_marker,
    match_signature,
    sign_text,
)
from ..runtime.paths import PathLike
from .data_card import SOURCES_NAME, format_data_card
from .licences import UNKNOWN_LICENCE, resolve_attributions
from .manifest import SPLITS
from .reader import Dataset
from .shards import Shard, plan_shards, write_shard

logger = logging.getLogger(__name__)
CARD_NAME = "README.md"
_SOURCE_COLUMNS = ("file", "source_sha256", "kind", "split", "licence", "credit")


def export_dataset(
    dataset: PathLike,
    out: PathLike,
    *,
    splits: str | Iterable[str] = (),
    shard_size: float = 1000,
    licence: str | None = None,
    attribution: PathLike | None = None,
    overwrite: bool = False,
    workers: Workers | None = None,
) -> list[Path]:
    """Write a data set as WebDataset shards, with the data card `README.md` and the table `sources.csv`.

    An earlier export of the same data set in `out` is replaced, including the shards that are no longer needed.

    Args:
        dataset: Directory of the data set.
        out: Output directory.
        splits: The splits to export. The default is all that have pairs.
        shard_size: Maximum size of a shard's uncompressed pixels, in MB. A shard has at least one pair.
        licence: Licence of the sources that are not in `attribution`, nor from RAISE or HDRTV1K.
        attribution: Table with the columns `file` and `licence`, and optionally `credit`.
        overwrite: Replace files in `out` that are not an earlier export of this data set, or have been edited.
        workers: Where the shards are written.

    Returns:
        The paths of the shards, such as `train-000000.tar`.

    Raises:
        InputError: An option is invalid, a pair is corrupt, or an output would replace another file.

    Example:
        >>> import gmdata
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (24, 32)))
        >>> _ = gmdata.build("scene.exr", "data", split="test", workers=gmdata.Workers(0))
        >>> [path.name for path in gmdata.export_dataset("data", "shards", licence="CC0", workers=gmdata.Workers(0))]
        ['test-000000.tar']
    """
    requested_splits = [splits] if isinstance(splits, str) else list(splits)
    if not set(requested_splits) <= set(SPLITS):
        raise InputError(f"--split must be one of {', '.join(SPLITS)}, got {requested_splits}")
    if not shard_size > 0:
        raise InputError(f"--shard-size must be positive, got {shard_size}")
    source, directory, table = Dataset(dataset), Path(out).absolute(), Path(attribution) if attribution else None
    if not source.entries:
        raise InputError("has no pairs", source.root)
    attributions = resolve_attributions(source.entries, table, licence)
    marker = create_marker("export", source.root)
    shards = []
    for split in SPLITS:
        if split in requested_splits or not requested_splits:
            pairs = source.require_pairs(split) if requested_splits else source.pairs(split)
            shards += plan_shards(pairs, attributions, directory, shard_size * 1e6, marker)

    paths = [shard.path for shard in shards]
    card_path, sources_path = directory / CARD_NAME, directory / SOURCES_NAME
    inputs = [table] if table else []
    check_output(card_path, match_signature(marker), overwrite=overwrite, inputs=inputs)
    check_output(sources_path, match_header(_SOURCE_COLUMNS), overwrite=overwrite, inputs=inputs)
    for path in paths:
        check_output(path, match_marker(marker), overwrite=overwrite, inputs=inputs)

    with lock_directory(directory):
        remove_partial_files([card_path, sources_path, *paths])
        card_path.unlink(missing_ok=True)  # so that an incomplete export has no card
        with closing(run_tasks(write_shard, shards, workers, "exporting")) as results:
            for _, result in results:
                if isinstance(result, InputError):
                    raise result
        for path in {path for split in SPLITS for path in directory.glob(f"{split}-{'[0-9]' * 6}.tar")} - set(paths):
            if is_owned_file(path, match_marker(marker)):
                path.unlink()
        _write_source_table(sources_path, shards)
        card = format_data_card(source.root.resolve().name, shards)
        write_bytes(card_path, sign_text(card, marker, "<!-- {} -->"))
    return paths


def _write_source_table(path: Path, shards: Sequence[Shard]) -> None:
    records = {
        stored.entry.origin: (
            stored.entry.source,
            stored.entry.source_sha256,
            stored.entry.kind,
            shard.split,
            *attribution,
        )
        for shard in shards
        for stored, attribution in shard.samples
    }
    rows = [dict(zip(_SOURCE_COLUMNS, record, strict=True)) for record in sorted(records.values())]
    write_table(path, _SOURCE_COLUMNS, rows)
    if unknown_count := sum(row["licence"] == UNKNOWN_LICENCE for row in rows):
        logger.warning(
            "%d of %d sources have no stated licence: pass --licence or --attribution before you publish the export.",
            unknown_count,
            len(rows),
        )
