"""The options of one build, and how they combine with the settings that the data set remembers."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Failure, InputError, attach_error_path
from ..runtime.records import validate_record
from .config import RAISE_LONG_SIDE, PairConfig, PairOptions, omit_none, parse_recipe
from .groups import match_groups, read_group_table
from .importers.benchmark_layouts import import_benchmarks
from .importers.raise_csv import is_raise_table, read_raise_table
from .manifest import DOWNLOADS_NAME, MANIFEST_NAME, RESETTABLE_OPTIONS, SPLITS, Split
from .manifest_row import ManifestRow
from .settings import DatasetSettings, from_relative_path, to_relative_path
from .sources import Source, find_sources
from .splits import SplitRule

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildRequest:
    """The arguments of `gmdata.build`, which documents them. None or empty means that an option was not given.

    `pair_options` holds the given fields of `PairConfig`, and `rule_options` those of `SplitRule`.
    """

    paths: list[Path]
    root: Path
    pair_options: PairOptions
    rule_options: dict[str, int | float]
    split: Split | None
    groups: Path | None
    sdr: Path | None
    downloads: Path | None
    cameras: list[str]
    keywords: list[str]
    reset: frozenset[str]
    overwrite: bool

    def __post_init__(self) -> None:
        if self.split is not None and self.split not in SPLITS:
            raise InputError(f"--split must be one of {', '.join(SPLITS)}, got {self.split!r}")
        if self.split is not None and self.has_split_sizes:
            raise InputError(f"--split {self.split} cannot be combined with --test or --val")
        if (self.cameras or self.keywords) and not any(map(is_raise_table, self.paths)):
            raise InputError("--camera and --keyword filter a RAISE table, but no source is a table")
        for name in sorted(self.reset):
            if name not in RESETTABLE_OPTIONS:
                raise InputError(f"--reset must be one of {', '.join(RESETTABLE_OPTIONS)}, got {name!r}")
        validate_record(PairConfig, self.pair_options)

    @property
    def has_split_sizes(self) -> bool:
        """Whether --test or --val was given."""
        return "test" in self.rule_options or "val" in self.rule_options

    def override_options(self, options: PairOptions) -> PairOptions:
        """Return `options` without those that this request resets, and with those that it gives."""
        kept = {key: value for key, value in options.items() if key.replace("_", "-") not in self.reset}
        return kept | self.pair_options


def resolve_split_rule(request: BuildRequest, settings: DatasetSettings, has_pairs: bool) -> SplitRule:
    """Combine the given split options with the stored ones, which cannot change once the data set has pairs."""
    stored = omit_none({"test": settings.test, "val": settings.val, "seed": settings.seed})
    for name, value in request.rule_options.items():
        if has_pairs and stored.get(name, value) != value:
            raise InputError(
                f"was split with --{name} {stored[name]}, and splits never change: to use --{name} {value},"
                " build into a new directory",
                request.root,
            )
    return validate_record(SplitRule, stored | request.rule_options)


def collect_sources(request: BuildRequest, settings: DatasetSettings) -> tuple[list[Source], list[Failure]]:
    """List the sources of all requested paths, sorted by path, and record the RAISE options in `settings`."""
    download_directory = _resolve_download_directory(request, settings)
    sources: list[Source] = []
    failures: list[Failure] = []
    for path in request.paths:
        if is_raise_table(path):
            stored = settings.get_collection(path.resolve())
            stored.cameras = request.cameras or ([] if "camera" in request.reset else stored.cameras)
            stored.keywords = request.keywords or ([] if "keyword" in request.reset else stored.keywords)
            sources += read_raise_table(path, download_directory, stored.cameras, stored.keywords)
        else:
            path_sources, path_failures = find_sources(path, request.root)
            has_remembered_sdr = "sdr" not in request.reset and settings.get_collection(path.resolve()).sdr
            if not request.sdr and not has_remembered_sdr:
                path_sources, layout_failures = import_benchmarks(path_sources)
                failures += layout_failures
            sources += path_sources
            failures += path_failures
    colour_options = [f"--{name}" for name in ("transfer", "primaries", "unit") if name in request.pair_options]
    if colour_options and (benchmark_count := sum(source.benchmark is not None for source in sources)):
        logger.warning(
            "Ignoring %s for %d images in a benchmark's layout. If they have another encoding, pair them with --sdr.",
            " and ".join(colour_options),
            benchmark_count,
        )
    # If several arguments include a file, the longest label is kept.
    unique = {source.origin: source for source in sorted(sources, key=lambda source: len(source.label))}
    return sorted(unique.values(), key=lambda source: source.path), sorted(set(failures))


def _resolve_download_directory(request: BuildRequest, settings: DatasetSettings) -> Path:
    root = request.root.resolve()
    if request.downloads:
        settings.downloads = to_relative_path(request.downloads, root)
        return request.downloads.resolve()
    if "downloads" in request.reset:
        settings.downloads = None
    # If the data set has moved, the relative path can point anywhere, so it is used only where it fits.
    if settings.downloads and (directory := from_relative_path(settings.downloads, root)).is_dir():
        return directory
    return root / DOWNLOADS_NAME


def resolve_splits(request: BuildRequest, settings: DatasetSettings, sources: Sequence[Source]) -> dict[str, Split]:
    """Return by origin the splits that the split rule does not decide: --split, or else a benchmark's own."""
    chosen_splits = _resolve_split_option(request, settings, sources)
    official_splits = omit_none({source.origin: source.benchmark.split for source in sources if source.benchmark})
    if moved_count := sum(chosen_splits.get(origin, split) != split for origin, split in official_splits.items()):
        logger.warning("--split overrides the official split of %d benchmark images.", moved_count)
    if official_splits and request.has_split_sizes:
        logger.warning("--test and --val do not apply to %d images with an official split.", len(official_splits))
    return official_splits | chosen_splits


def _resolve_split_option(
    request: BuildRequest, settings: DatasetSettings, sources: Sequence[Source]
) -> dict[str, Split]:
    """Return the given or remembered --split by origin, and record a given one for the named directories."""
    if request.split or request.has_split_sizes or "split" in request.reset:
        for collection in {source.collection for source in sources if not source.is_named}:
            settings.get_collection(collection).split = request.split
    if request.has_split_sizes or (not request.split and "split" in request.reset):
        return {}
    splits = {
        collection: request.split or settings.get_collection(collection).split
        for collection in {source.collection for source in sources}
    }
    return omit_none({source.origin: splits[source.collection] for source in sources})


def resolve_groups(
    request: BuildRequest, settings: DatasetSettings, sources: Sequence[Source], new_origins: Collection[str]
) -> dict[str, str]:
    """Return groups by origin, and record the table in `settings`.

    A given table applies to all sources. The remembered rows apply only to new sources, because the manifest
    has the groups of the others.
    """
    collections = sorted({source.collection for source in sources})
    if "groups" in request.reset:
        settings.groups = {}
        for stored in settings.collections.values():
            stored.groups = None
    # The user may have added rows for new sources to a remembered table.
    for table in sorted(_find_remembered_tables(settings, collections)) if new_origins else ():
        settings.groups |= read_group_table(table)[0]
    if not request.groups:
        return match_groups(settings.groups, sources, new_origins)[0] if settings.groups and new_origins else {}

    groups, files = read_group_table(request.groups)
    with attach_error_path(request.groups):
        given_groups, unmatched_keys = match_groups(groups, sources, {source.origin for source in sources})
        if not given_groups:
            raise InputError("assigns none of the sources to a group")
    if unmatched_keys:
        example = files[unmatched_keys[0]]
        logger.warning("%s: %d rows match no source, such as %s", request.groups, len(unmatched_keys), example)
    for collection in collections:
        settings.get_collection(collection).groups = to_relative_path(request.groups, collection)
    earlier_groups = {key: group for key, group in settings.groups.items() if key not in groups}
    settings.groups |= groups
    if not earlier_groups:
        return given_groups
    return match_groups(earlier_groups, sources, set(new_origins) - given_groups.keys())[0] | given_groups


def _find_remembered_tables(settings: DatasetSettings, collections: Iterable[Path]) -> set[Path]:
    tables = set()
    for collection in collections:
        if relative_path := settings.get_collection(collection).groups:
            tables.add(from_relative_path(relative_path, collection))
    return {table for table in tables if table.is_file()}


def infer_pair_options(rows: Iterable[ManifestRow]) -> PairOptions:
    """Return the options with which most of the sources of `rows` were built, without the seed."""
    rows_by_origin = {row.origin: row for row in rows}
    counts = Counter((row.recipe, row.is_download) for row in rows_by_origin.values())
    if not counts:
        return {}
    recipe, is_download = counts.most_common(1)[0][0]
    with attach_error_path(MANIFEST_NAME):
        options = parse_recipe(recipe).to_options()
    del options["seed"]
    if is_download and options.get("long_side") == RAISE_LONG_SIDE:
        del options["long_side"]  # the default of RAISE files, which does not apply to other sources
    return options


def resolve_configs(
    request: BuildRequest,
    settings: DatasetSettings,
    sources: Sequence[Source],
    previous_rows: Mapping[str, ManifestRow],
    seed: int,
) -> dict[str, PairConfig]:
    """Return the `PairConfig` of each source by origin, and record the given options in `settings`.

    An option that was neither given nor reset comes from the first of these that exists: the source's own pairs,
    the pairs of the other sources in its collection, and the options of earlier builds.
    """
    settings.pair_options = request.override_options(settings.pair_options or {})
    rows_by_collection: dict[Path, list[ManifestRow]] = {source.collection: [] for source in sources}
    for source in sources:
        if row := previous_rows.get(source.origin):
            rows_by_collection[source.collection].append(row)

    def create_config(source: Source, row: ManifestRow | None) -> PairConfig:
        if row:
            with attach_error_path(request.root / MANIFEST_NAME):
                options = request.override_options(parse_recipe(row.recipe).to_options())
            if "seed" in request.rule_options:
                options["seed"] = seed
        else:
            sibling_rows = rows_by_collection[source.collection]
            remembered = infer_pair_options(sibling_rows) if sibling_rows else settings.pair_options
            options = request.override_options(remembered or {})
            _log_remembered_options(source.collection, options, request.pair_options)
            options["seed"] = seed
        if source.url:
            options.setdefault("long_side", RAISE_LONG_SIDE)
        return validate_record(PairConfig, options)

    cache: dict[tuple[Path, str | None], PairConfig] = {}
    configs = {}
    for source in sources:
        row = previous_rows.get(source.origin)
        key = source.collection, row.recipe if row else None
        if key not in cache:
            cache[key] = create_config(source, row)
        configs[source.origin] = cache[key]
    return configs


def _log_remembered_options(collection: Path, options: PairOptions, given_options: PairOptions) -> None:
    defaults = PairConfig().to_options()
    arguments = [
        f"--{key.replace('_', '-')} {value}"
        for key, value in options.items()
        if key not in given_options and value != defaults.get(key)
    ]
    if arguments:
        logger.info("New sources in %s use the remembered %s.", collection, " ".join(arguments))
