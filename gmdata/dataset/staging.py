"""The staging directory, and the only code that replaces or deletes the files of pairs.

Workers write pairs to the staging directory, and a journal records each finished source. A pair file in the data
set belongs to the build if the manifest lists its id, or if an interrupted `commit_pairs` recorded that id.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import Failure, InputError
from ..runtime.executor import Workers, run_tasks
from ..runtime.journal import Journal
from ..runtime.outputs import check_output
from .manifest import PARTS, STAGING_NAME, get_part_path, get_stored_size
from .manifest_row import ManifestRow, write_manifest
from .pair_ids import get_base_id, get_safe_stem
from .planning import create_failure
from .tasks import BuildOutputs, BuildTask, PairRecord, get_staged_id

_COLLISION_SUFFIX = re.compile(r"-[0-9a-f]{8}\+*$")


def stage_pairs(root: Path, tasks: Sequence[BuildTask], workers: Workers | None) -> tuple[BuildOutputs, list[Failure]]:
    """Run the tasks that an interrupted build has not finished, and return the outputs in the order of `tasks`."""
    directory = root / STAGING_NAME
    journal: Journal[list[PairRecord]] = Journal(directory / "journal")
    records_by_key = {
        key: records
        for key, records in journal.records.items()
        if all(
            get_stored_size(directory, get_staged_id(key, record["variant"])) == record["stored_bytes"]
            for record in records
        )
    }
    failures = []
    pending_tasks = [task for task in tasks if task.key not in records_by_key]
    for task, result in run_tasks(_run_task, pending_tasks, workers, "building"):
        if isinstance(result, InputError):
            failures.append(create_failure(task.source, result))
        else:
            journal.add(task.key, result)
            records_by_key[task.key] = result
    return [(task, records_by_key[task.key]) for task in tasks if task.key in records_by_key], failures


def _run_task(task: BuildTask) -> list[PairRecord]:
    from .pair_generation import generate_pairs  # only workers need the decoders and kernels

    return generate_pairs(task)


def _open_id_journal(root: Path) -> Journal[list[str]]:
    return Journal(root / STAGING_NAME / "committed-ids")


def _get_owned_ids(root: Path, old_rows: Iterable[ManifestRow]) -> set[str]:
    return {row.id for row in old_rows}.union(*_open_id_journal(root).records.values())


def check_pair_outputs(
    root: Path,
    tasks: Sequence[BuildTask],
    old_rows: Sequence[ManifestRow],
    previous_rows: Mapping[str, ManifestRow],
    inputs: Collection[Path],
    overwrite: bool,
) -> None:
    """Raise `InputError` if a task could replace a file that does not belong to the build.

    Final ids depend on the checksums of the sources, so this checks every id that a task could receive.

    Args:
        root: Directory of the data set.
        tasks: The planned tasks.
        old_rows: The current manifest.
        previous_rows: One stored row for the origin of each task that replaces pairs.
        inputs: Resolved paths of the input files, which are never replaced.
        overwrite: Allow replacing other files.
    """
    variant_counts = defaultdict(set)
    for task in tasks:
        row = previous_rows.get(task.source.origin)
        variant_counts[get_base_id(row) if row else get_safe_stem(task.source)].add(task.config.variants or 0)

    def get_variant_counts(base_id: str) -> set[int]:
        return variant_counts[base_id] | variant_counts[_COLLISION_SUFFIX.sub("", base_id)]

    def is_possible_id(pair_id: str) -> bool:
        base_id, _, number = pair_id.rpartition("_v")
        is_variant = number.isdecimal() and int(number) < max(get_variant_counts(base_id), default=0)
        return is_variant or 0 in get_variant_counts(pair_id)

    owned_ids = _get_owned_ids(root, old_rows)
    for part, suffix in PARTS.items():
        if (root / part).exists() and not (root / part).is_dir():
            raise InputError("is a file, but the data set needs a directory with this name", root / part)
        for path in (root / part).glob(f"*{suffix}") if tasks else ():
            if path.stem not in owned_ids and is_possible_id(path.stem):
                check_output(path, overwrite=overwrite, inputs=[path] if path.resolve() in inputs else [])


def commit_pairs(
    root: Path,
    old_rows: Sequence[ManifestRow],
    new_rows: Sequence[ManifestRow],
    obsolete_origins: Collection[str],
    overwrite: bool,
) -> list[ManifestRow]:
    """Move staged pairs into the data set, write the manifest, and delete obsolete pairs and the staging directory.

    Args:
        root: Directory of the data set.
        old_rows: The current manifest.
        new_rows: Rows of the staged pairs.
        obsolete_origins: The old sources whose pairs are replaced or removed.
        overwrite: Allow replacing files that do not belong to the build.

    Returns:
        The rows of the new manifest.
    """
    owned_ids = _get_owned_ids(root, old_rows)
    for row in new_rows:
        for part in PARTS if row.id not in owned_ids else ():
            check_output(get_part_path(root, row.id, part), overwrite=overwrite)  # it may have appeared meanwhile
    if new_rows or obsolete_origins:
        owned_ids.update(row.id for row in new_rows)
        _open_id_journal(root).add("ids", sorted(owned_ids))
    if obsolete_origins:  # invalidate these rows first, so that a kill cannot leave new files with an old Qmax
        write_manifest(
            root,
            [replace(row, stored_bytes=0) if row.origin in obsolete_origins else row for row in old_rows],
        )
    for part in PARTS if new_rows else ():
        (root / part).mkdir(exist_ok=True)
        for row in new_rows:
            staged_path = get_part_path(root / STAGING_NAME, get_staged_id(row.inputs, row.variant), part)
            staged_path.replace(get_part_path(root, row.id, part))

    rows = [*(row for row in old_rows if row.origin not in obsolete_origins), *new_rows]
    write_manifest(root, rows)
    for pair_id in owned_ids - {row.id for row in rows}:
        for part in PARTS:
            get_part_path(root, pair_id, part).unlink(missing_ok=True)
    shutil.rmtree(root / STAGING_NAME, ignore_errors=True)
    return rows
