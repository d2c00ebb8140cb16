"""Selection of the sources whose pairs a build must generate."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ..errors import Failure, InputError
from ..formats.provenance import is_gain_file, is_prediction
from ..formats.suffixes import RAW_SUFFIXES
from ..runtime.hashing import compute_digest, compute_sha256
from .config import PairConfig
from .manifest import STAGING_NAME, get_stored_size
from .manifest_row import ManifestRow
from .request import BuildRequest
from .sdr_matching import SdrMatcher
from .sources import Source
from .tasks import BuildTask

logger = logging.getLogger(__name__)
_PREDICTION_REASON = "is an output of `gmlut predict`, which cannot be a reference image"


@dataclass
class BuildPlan:
    """The work of one build. All sets contain origins.

    Attributes:
        tasks: One for each source whose pairs are missing, truncated, outdated or unchecked.
        failures: The sources that cannot be built.
        predictions: The sources that are skipped because they are predictions.
        rechecked: Sources whose pairs are up to date, and are replaced only if they need wider primaries.
        checked: Sources that need no task and no further check.
        removed: Stored sources that proved to be predictions, and whose pairs are to be deleted.
    """

    tasks: list[BuildTask] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    predictions: list[Source] = field(default_factory=list)
    rechecked: set[str] = field(default_factory=set)
    checked: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)


def find_previous_rows(sources: Sequence[Source], old_rows: Sequence[ManifestRow]) -> dict[str, ManifestRow]:
    """Return one stored row for each source that has any: by its path, or after a move by its name and content."""
    rows_by_origin = {row.origin: row for row in old_rows}
    previous_rows = {
        origin: rows_by_origin.pop(origin) for source in sources if (origin := source.origin) in rows_by_origin
    }
    unclaimed_rows: dict[str, dict[str, ManifestRow]] = defaultdict(dict)
    for row in rows_by_origin.values():
        unclaimed_rows[PurePosixPath(row.source).name][row.source_sha256] = row
    for source in sources:
        rows_by_sha256 = unclaimed_rows.get(source.path.name)
        if rows_by_sha256 and source.origin not in previous_rows:
            try:
                sha256 = compute_sha256(source.path) if source.path.is_file() else ""
            except InputError:
                continue  # the source's task reports the error
            if sha256 in rows_by_sha256:
                previous_rows[source.origin] = rows_by_sha256.pop(sha256)
    return previous_rows


def plan_build(
    request: BuildRequest,
    sources: Sequence[Source],
    configs: Mapping[str, PairConfig],
    sdr_matcher: SdrMatcher,
    old_rows: Sequence[ManifestRow],
    previous_rows: Mapping[str, ManifestRow],
    unchecked_origins: Collection[str],
) -> BuildPlan:
    """Decide what to do with each source. `configs` and `previous_rows` are keyed by the origins of `sources`."""
    rows_by_origin = defaultdict(list)
    for row in old_rows:
        rows_by_origin[row.origin].append(row)
    plan = BuildPlan()
    sources_without_sdr: list[Source] = []

    def plan_source(source: Source) -> None:
        origin = source.origin
        config, row = configs[origin], previous_rows.get(origin)
        is_unchecked = row is not None and row.origin in unchecked_origins
        if (row is None or is_unchecked) and _is_model_output(source):
            skip_prediction(source, row)
            return
        # A file that was stored as an ordinary source may be in another split than its official one.
        official_split = source.benchmark.split if source.benchmark and row and not row.is_benchmark else None
        if row and (split := request.split or official_split or row.split) != row.split:
            raise InputError(f"is in the {row.split} split already, and cannot move to {split}")
        is_intact = row is not None and all(
            get_stored_size(request.root, other.id) == other.stored_bytes for other in rows_by_origin[row.origin]
        )
        try:
            source = sdr_matcher.attach_sdr_image(source, row)
        except InputError:
            # A pair whose SDR image is unavailable is kept, unless it needs to be rebuilt.
            if row and not request.sdr and is_intact and row.recipe == str(config) and _has_content(source, row):
                if is_unchecked:
                    sources_without_sdr.append(source)
                return
            raise

        key = f"k{compute_digest(origin, source.get_signatures(), str(config))}"
        if row and is_intact and row.inputs == key:
            if not (is_unchecked and source.sdr):
                plan.checked.add(origin)
                return
            plan.rechecked.add(origin)
        elif row and _is_model_output(source):
            skip_prediction(source, row)
            return
        plan.tasks.append(BuildTask(source, config, request.root / STAGING_NAME, key))

    def skip_prediction(source: Source, row: ManifestRow | None) -> None:
        if row and _has_content(source, row):
            plan.removed.add(row.origin)
            logger.warning("Removing the pairs of %s, which %s.", source, _PREDICTION_REASON)
        if source.is_named:
            raise InputError(_PREDICTION_REASON)
        logger.warning("Skipping %s, which %s.", source, _PREDICTION_REASON)
        plan.predictions.append(source)

    for source in sources:
        try:
            plan_source(source)
        except InputError as error:
            plan.failures.append(create_failure(source, error))
    plan.failures += sdr_matcher.list_unmatched_images()
    if sources_without_sdr:
        logger.warning(
            "The pairs of %d sources are kept, but release 0.1.0 may have clipped their HDR colours:"
            " pass --sdr DIRECTORY once to check and repair them.",
            len(sources_without_sdr),
        )
    if len(plan.predictions) == len(sources):
        collections = sorted({source.collection for source in sources})
        plan.failures += [Failure(str(path), "contains only outputs of `gmlut predict`") for path in collections]
    return plan


def create_failure(source: Source, error: InputError) -> Failure:
    """Attribute `error` to `source`. The reason names the error's file if that is another one."""
    return Failure(str(source), error.reason if error.file in (None, source.path) else str(error))


def _is_model_output(source: Source) -> bool:
    """Test the file's content. RAW files are not scanned, because a prediction cannot be decoded as one."""
    if source.path.suffix.lower() in RAW_SUFFIXES or not source.path.is_file():
        return False
    return is_gain_file(source.path) or is_prediction(source.path)


def _has_content(source: Source, row: ManifestRow) -> bool:
    return compute_sha256(source.path) == row.source_sha256
