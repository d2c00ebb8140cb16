"""The ids of pairs. An id is a base id, followed by `_vN` if the source has variants."""

from collections import Counter
from collections.abc import Mapping

from ..runtime.paths import normalise_name
from .manifest import UNSAFE_IN_ID
from .manifest_row import ManifestRow
from .sources import Source
from .tasks import BuildOutputs

_MAX_STEM_BYTES = 180


def _has_variants(row: ManifestRow) -> bool:
    return "variants=" in row.recipe


def get_base_id(row: ManifestRow) -> str:
    """Return the row's id without its variant number."""
    return row.id.removesuffix(f"_v{row.variant}") if _has_variants(row) else row.id


def get_safe_stem(source: Source) -> str:
    """Return the stem of the source's file name, shortened and with unsafe characters replaced."""
    name = source.benchmark.name if source.benchmark else source.path.stem
    stem = name.encode(errors="replace")[:_MAX_STEM_BYTES].decode(errors="ignore")
    return UNSAFE_IN_ID.sub("_", stem) or "_"


def assign_base_ids(
    old_rows: list[ManifestRow], outputs: BuildOutputs, previous_rows: Mapping[str, ManifestRow]
) -> list[str]:
    """Return a base id for each output: its previous one, or its stem, plus part of its SHA-256 on a collision.

    Args:
        old_rows: The current manifest.
        outputs: The sources that have new pairs.
        previous_rows: For the origin of each source that replaces pairs, one of their rows.
    """
    stems = [get_safe_stem(task.source) for task, _ in outputs]
    variant_stems = {normalise_name(get_base_id(row)) for row in old_rows if _has_variants(row)}
    variant_stems |= {normalise_name(get_safe_stem(task.source)) for task, _ in outputs if task.config.variants}

    def get_collision_key(name: str) -> str:
        """Map names that could collide once variants are numbered to the same key."""
        stem, separator, number = normalise_name(name).rpartition("_v")
        return stem if separator and number.isdigit() and stem in variant_stems else normalise_name(name)

    used_keys = {get_collision_key(get_base_id(row)) for row in old_rows}
    new_key_counts = Counter(
        get_collision_key(stem)
        for stem, (task, _) in zip(stems, outputs, strict=True)
        if task.source.origin not in previous_rows
    )
    base_ids = []
    for stem, (task, records) in zip(stems, outputs, strict=True):
        base_id = stem
        if previous_row := previous_rows.get(task.source.origin):
            base_id = get_base_id(previous_row)
        elif get_collision_key(stem) in used_keys or new_key_counts[get_collision_key(stem)] > 1:
            base_id = f"{stem}-{records[0]['source_sha256'][:8]}"
            while get_collision_key(base_id) in used_keys or get_collision_key(base_id) in new_key_counts:
                base_id += "+"
        used_keys.add(get_collision_key(base_id))
        base_ids.append(base_id)
    return base_ids
