"""Building a data set, or adding to one.

Workers write pairs to a staging directory. Only when all have finished do the pairs receive their ids and splits
and enter the manifest, so neither the order of the files nor an interruption changes the result.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import Failure, InputError
from ..runtime.atomic_io import lock_directory, remove_partial_files
from ..runtime.executor import Workers
from ..runtime.outputs import check_output, is_owned_file, match_header
from ..runtime.paths import PathLike, to_paths
from .config import omit_none
from .failure_report import FAILURE_COLUMNS, write_failure_report
from .manifest import FAILURES_NAME, MANIFEST_NAME, PARTS, SETTINGS_NAME, Split
from .manifest_row import ManifestRow, find_extra_columns, parse_manifest_row, read_manifest
from .pair_ids import assign_base_ids
from .planning import find_previous_rows, plan_build
from .reader import Dataset
from .request import (
    BuildRequest,
    collect_sources,
    infer_pair_options,
    resolve_configs,
    resolve_groups,
    resolve_split_rule,
    resolve_splits,
)
from .sdr_matching import SdrMatcher
from .settings import DatasetSettings, from_relative_path, is_settings_file, read_settings, write_settings
from .sources import Source
from .splits import (
    SplitRule,
    assign_splits,
    count_sources,
    find_split_leaks,
    get_default_group,
    has_named_group,
)
from .staging import check_pair_outputs, commit_pairs, stage_pairs
from .tasks import BuildOutputs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildResult:
    """The result of `build`.

    Attributes:
        dataset: The whole data set, including the pairs of earlier builds.
        built_count: Number of pairs that this build added or replaced.
        failures: The sources that could not be used.
    """

    dataset: Dataset
    built_count: int
    failures: list[Failure]


def build(
    sources: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    long_side: int | None = None,
    test: int | float | None = None,
    val: int | float | None = None,
    groups: PathLike | None = None,
    split: Split | None = None,
    seed: int | None = None,
    variants: int | None = None,
    phone_percent: int | None = None,
    page_percent: int | None = None,
    portrait_percent: int | None = None,
    gain_bits: int | None = None,
    sdr: PathLike | None = None,
    cameras: Sequence[str] = (),
    keywords: Sequence[str] = (),
    downloads: PathLike | None = None,
    transfer: str | None = None,
    primaries: str | None = None,
    unit: str | None = None,
    reset: Iterable[str] = (),
    overwrite: bool = False,
    workers: Workers | None = None,
) -> BuildResult:
    """Create or extend a data set of SDR and gain-map pairs.

    Sources whose pairs are up to date are skipped. A source that fails is omitted, and the others are built. The
    data set remembers its options: one that is not given keeps its earlier value, or else has its default.

    Args:
        sources: Image files, directories of them, or RAISE tables. A directory in the layout of HDRTV1K, GMNet or
            NTIRE 2021 gives the benchmark's own pairs, in its official splits. An HDR video file, with `sdr`, gives
            `variants` evenly spaced frames.
        out: Directory of the data set.
        long_side: Maximum width and height in pixels. The default is the full size, or 3840 for RAISE.
        test: Number (int) or fraction (float) of the sources in the test split. The default is 0.1.
        val: The same for the validation split.
        groups: Table with the columns `file` and `group`. A group stays in one split.
        split: Put all sources in this split: "train", "val" or "test".
        seed: Seed of the splits and the variants. The default is 0.
        variants: Number of randomised pairs for each source. The default is one pair without randomisation.
        phone_percent: Percentage of the variants that get the simulated gain of a phone. The default is 0.
        page_percent: Percentage of the variants that become documents or screenshots. The default is 0.
        portrait_percent: Percentage of the variants that get synthetic faces and lamps. The default is 0.
        gain_bits: Bits per stored gain value: 8, or the default of 16.
        sdr: Directory of SDR images with the same names as the HDR sources.
        cameras: Keep only the RAISE rows from these cameras.
        keywords: Keep only the RAISE rows with one of these keywords.
        downloads: Directory of the RAISE files. The default is `downloads` in `out`.
        transfer: Transfer function of untagged sources, as in `ColourDefaults`.
        primaries: Primaries of untagged sources, as in `ColourDefaults`.
        unit: Unit of untagged linear sources, as in `ColourDefaults`.
        reset: Names of remembered options that return to their defaults, such as "variants" or "long_side".
        overwrite: Replace files in `out` that no build wrote.
        workers: Where the pairs are generated.

    Raises:
        InputError: An option is invalid, no source exists, or the build would replace a file that it did not write.

    Example:
        >>> import gmdata
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (24, 32)))
        >>> result = gmdata.build("scene.exr", "data", variants=2, workers=gmdata.Workers(0))
        >>> [entry.id for entry in result.dataset.entries]
        ['scene_v0', 'scene_v1']
    """
    pair_options: dict[str, int | str | None] = {
        "long_side": long_side,
        "variants": variants,
        "phone_percent": phone_percent,
        "page_percent": page_percent,
        "portrait_percent": portrait_percent,
        "gain_bits": gain_bits,
        "transfer": transfer,
        "primaries": primaries,
        "unit": unit,
    }
    request = BuildRequest(
        paths=to_paths(sources),
        root=Path(out).absolute(),
        pair_options=omit_none(pair_options),
        rule_options=omit_none({"test": test, "val": val, "seed": seed}),
        split=split,
        groups=Path(groups) if groups else None,
        sdr=None if sdr is None else Path(sdr),
        downloads=Path(downloads) if downloads else None,
        cameras=list(cameras),
        keywords=list(keywords),
        reset=frozenset(name.replace("_", "-") for name in ([reset] if isinstance(reset, str) else reset)),
        overwrite=overwrite,
    )
    # An invalid request must not create the output directory, so the sources are listed before it is locked.
    stored_settings = _read_stored_settings(request)
    settings = stored_settings.model_copy(deep=True) if stored_settings else DatasetSettings(pair_options={})
    resolve_split_rule(request, settings, has_pairs=False)
    found_sources, failures = collect_sources(request, settings)
    if not found_sources:
        raise InputError("\n".join(map(str, failures)) or "no sources were given")

    with lock_directory(request.root):
        if _read_stored_settings(request) != stored_settings:
            raise InputError("another command is writing to this directory", request.root)
        old_rows = _read_old_rows(request) if stored_settings else []
        built_count, build_failures = _update_dataset(request, settings, found_sources, old_rows, workers)
        del old_rows  # before the manifest is read again
        failures = sorted(failures + build_failures)
        named_paths = _list_named_paths(request, settings, found_sources)
        write_failure_report(request.root / FAILURES_NAME, failures, named_paths)
        return BuildResult(Dataset(request.root), built_count, failures)


def _read_stored_settings(request: BuildRequest) -> DatasetSettings | None:
    """Check that the files at the top of the data set may be written. Return None for a new data set."""
    root, overwrite = request.root, request.overwrite
    inputs = [*request.paths, *filter(None, [request.groups])]
    check_output(root / SETTINGS_NAME, is_settings_file, overwrite=overwrite, inputs=inputs)
    exists = is_owned_file(root / SETTINGS_NAME, is_settings_file)
    settings = read_settings(root) if exists else None
    check_output(root / MANIFEST_NAME, overwrite=overwrite or exists, inputs=inputs)  # an existing one is parsed
    is_report = match_header(FAILURE_COLUMNS) if exists else None
    check_output(root / FAILURES_NAME, is_report, overwrite=overwrite, inputs=inputs)
    for part in PARTS:
        if not exists and not overwrite and any((root / part).glob("*")):
            raise InputError(
                f"is not a data set, and a build would overwrite files in its {part} directory:"
                " choose another output directory, or pass --overwrite",
                root,
            )
    return settings


def _read_old_rows(request: BuildRequest) -> list[ManifestRow]:
    path = request.root / MANIFEST_NAME
    if not path.exists():
        return []
    if not request.overwrite and (columns := find_extra_columns(request.root)):
        raise InputError(
            f"has added columns ({', '.join(columns)}), which a build would discard: move them to another file,"
            " or pass --overwrite",
            path,
        )
    return read_manifest(request.root)


def _list_named_paths(request: BuildRequest, settings: DatasetSettings, sources: Sequence[Source]) -> set[Path]:
    """Return the paths that the user named in this build or an earlier one, and that can occur in a failure."""
    paths = {*request.paths, request.root, *filter(None, [request.sdr])}
    paths |= {source.path for source in sources if source.url}
    sdr_paths = {stored.sdr for stored in settings.collections.values() if stored.sdr}
    collections = {source.collection for source in sources}
    return paths | {from_relative_path(path, collection) for path in sdr_paths for collection in collections}


def _update_dataset(
    request: BuildRequest,
    settings: DatasetSettings,
    sources: list[Source],
    old_rows: list[ManifestRow],
    workers: Workers | None,
) -> tuple[int, list[Failure]]:
    """Plan, generate and commit the pairs while the directory is locked. Return their number and the failures."""
    root = request.root
    if settings.pair_options is None:  # written by release 0.1.0
        settings.pair_options = infer_pair_options(old_rows)
        settings.unchecked_origins = sorted({row.origin for row in old_rows if row.kind != "raw"})

    previous_rows = find_previous_rows(sources, old_rows)
    new_origins = {source.origin for source in sources} - previous_rows.keys()
    rule = resolve_split_rule(request, settings, has_pairs=bool(old_rows))
    required_splits = resolve_splits(request, settings, sources)
    uses_rule = len(required_splits) < len(sources)
    if uses_rule:
        _store_split_rule(rule, settings, source_count=None if old_rows else len(sources))
    elif "seed" in request.rule_options:
        settings.seed = rule.seed
    groups = resolve_groups(request, settings, sources, new_origins)
    old_rows = _regroup_rows(old_rows, previous_rows, groups, request.groups)
    configs = resolve_configs(request, settings, sources, previous_rows, rule.seed)
    sdr_matcher = SdrMatcher(request, settings, sources)
    unchecked_origins = set(settings.unchecked_origins)
    plan = plan_build(request, sources, configs, sdr_matcher, old_rows, previous_rows, unchecked_origins)
    if not old_rows and not plan.tasks:
        raise InputError("\n".join(map(str, plan.failures)))
    inputs = {path for task in plan.tasks for path in task.source.input_paths}
    check_pair_outputs(root, plan.tasks, old_rows, previous_rows, inputs, request.overwrite)

    remove_partial_files(root / name for name in (SETTINGS_NAME, MANIFEST_NAME, FAILURES_NAME))
    if not old_rows and request.overwrite:  # an interrupted build must not adopt another program's files
        (root / MANIFEST_NAME).unlink(missing_ok=True)
        (root / FAILURES_NAME).unlink(missing_ok=True)
    write_settings(root, settings)
    outputs, task_failures = stage_pairs(root, plan.tasks, workers)

    unchanged_origins = plan.rechecked & _find_same_primaries(outputs, previous_rows)
    outputs = [(task, records) for task, records in outputs if task.source.origin not in unchanged_origins]
    previous_rows |= _find_moved_downloads(outputs, old_rows, previous_rows)

    new_rows = _create_rows(old_rows, outputs, previous_rows, groups)
    kept_rows = [row for row in old_rows if row.origin not in plan.removed]
    accepted_rows, leak_failures = _assign_splits(kept_rows, new_rows, previous_rows, rule, required_splits)
    obsolete_origins = plan.removed | {
        previous_rows[row.origin].origin for row in accepted_rows if row.origin in previous_rows
    }
    rows = commit_pairs(root, old_rows, accepted_rows, obsolete_origins, request.overwrite)
    if unchecked_origins:
        settings.unchecked_origins = sorted(unchecked_origins - plan.checked - unchanged_origins - obsolete_origins)
        write_settings(root, settings)
    if accepted_rows and uses_rule:
        _log_shortfalls(rows, rule)
    return len(accepted_rows), plan.failures + task_failures + leak_failures


def _store_split_rule(rule: SplitRule, settings: DatasetSettings, source_count: int | None) -> None:
    """Fix `rule` for later builds. `source_count` is the size of a new data set, and None for an existing one."""
    requested_count = sum(rule.get_counts().values())
    if source_count is not None and requested_count > source_count:
        raise InputError(f"--test and --val ask for {requested_count} sources, but there are {source_count}")
    settings.test, settings.val, settings.seed = rule.test, rule.val, rule.seed


def _find_same_primaries(outputs: BuildOutputs, previous_rows: Mapping[str, ManifestRow]) -> set[str]:
    """Return the origins whose staged pairs have the same primaries as their stored pairs."""
    primaries = {task.source.origin: records[0]["primaries"] for task, records in outputs}
    return {origin for origin, row in previous_rows.items() if primaries.get(origin) == row.primaries}


def _find_moved_downloads(
    outputs: BuildOutputs, old_rows: list[ManifestRow], previous_rows: Mapping[str, ManifestRow]
) -> dict[str, ManifestRow]:
    """Match new downloads with stored rows by content, which was unknown when the build was planned."""
    downloads = [task.source for task, _ in outputs if task.source.url and task.source.origin not in previous_rows]
    claimed_origins = {row.origin for row in previous_rows.values()}
    return find_previous_rows(downloads, [row for row in old_rows if row.origin not in claimed_origins])


def _regroup_rows(
    old_rows: list[ManifestRow],
    previous_rows: Mapping[str, ManifestRow],
    groups: Mapping[str, str],
    table: Path | None,
) -> list[ManifestRow]:
    """Apply `groups` to the stored rows, unless a group would then span two splits."""
    new_groups = {row.origin: groups[origin] for origin, row in previous_rows.items() if origin in groups}
    if not new_groups:
        return old_rows
    rows = [replace(row, group=new_groups[row.origin]) if row.origin in new_groups else row for row in old_rows]
    if leaks := find_split_leaks(rows):
        raise InputError(f"{leaks[0]} already, and splits never change: build into a new directory", table)
    return rows


def _create_rows(
    old_rows: list[ManifestRow],
    outputs: BuildOutputs,
    previous_rows: Mapping[str, ManifestRow],
    groups: Mapping[str, str],
) -> list[ManifestRow]:
    """Return the rows of the staged pairs. The split of a new source is provisional."""
    rows = []
    for (task, records), base_id in zip(outputs, assign_base_ids(old_rows, outputs, previous_rows), strict=True):
        origin = task.source.origin
        previous_row = previous_rows.get(origin)
        previous_group = previous_row.group if previous_row and has_named_group(previous_row) else None
        for record in records:
            columns = {
                "id": f"{base_id}_v{record['variant']}" if task.config.variants else base_id,
                "split": previous_row.split if previous_row else "train",
                "source": task.source.label,
                "group": groups.get(origin) or previous_group or get_default_group(record["source_sha256"]),
                "gain_bits": task.config.gain_bits,
                "recipe": str(task.config),
                "origin": origin,
                "inputs": task.key,
            }
            rows.append(parse_manifest_row({**record, **record["capture"], **columns}))
    return rows


def _assign_splits(
    old_rows: list[ManifestRow],
    new_rows: list[ManifestRow],
    previous_rows: Mapping[str, ManifestRow],
    rule: SplitRule,
    required_splits: Mapping[str, Split],
) -> tuple[list[ManifestRow], list[Failure]]:
    """Call `assign_splits` so that a rebuilt source keeps its split, and is checked only if its content changed."""
    replaced = {row.origin: previous_rows[row.origin] for row in new_rows if row.origin in previous_rows}
    rebuilt_rows, changed_rows = [], []
    for row in new_rows:
        is_unchanged = row.origin in replaced and replaced[row.origin].source_sha256 == row.source_sha256
        if is_unchanged:
            rebuilt_rows.append(row)
        else:
            changed_rows.append(row)
    replaced_origins = {row.origin for row in replaced.values()}
    fixed_rows = [row for row in old_rows if row.origin not in replaced_origins] + rebuilt_rows
    splits = {**required_splits, **{origin: row.split for origin, row in replaced.items()}}
    accepted_rows, failures = assign_splits(fixed_rows, changed_rows, rule, splits)
    return rebuilt_rows + accepted_rows, failures


def _log_shortfalls(rows: Sequence[ManifestRow], rule: SplitRule) -> None:
    for split, requested_count in rule.get_counts().items():
        if (count := count_sources(rows, split)) < requested_count:
            logger.warning(
                "The %s split has %d sources instead of %d: no more fit without dividing a group.",
                split,
                count,
                requested_count,
            )
