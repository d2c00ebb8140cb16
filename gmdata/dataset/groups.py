"""The user's table of sources that must stay in one split."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from ..errors import InputError
from ..runtime.csv_io import read_table
from ..runtime.hashing import compute_digest
from ..runtime.paths import normalise_name
from .sources import Source


def _normalise_text(text: str) -> str:
    return normalise_name(" ".join(text.split()))


def _hash_tails(path: str) -> list[str]:
    """Return a digest of each tail of `path`, from the whole path to its last component. Both slashes separate."""
    components = PureWindowsPath(_normalise_text(path)).parts
    return [compute_digest(components[start:]) for start in range(len(components))]


def read_group_table(table: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Read a table with the columns `file` and `group`.

    Returns:
        The group and the `file` cell of each row that has a group. The key of both is the digests of the path's
        tails, so that a data set can store the groups without disclosing the paths.

    Raises:
        InputError: The table is invalid, or lists one path with two groups.
    """
    groups: dict[str, str] = {}
    files = {}
    spellings: dict[str, str] = {}
    for row in read_table(table, ["file", "group"], may_be_empty=["group"]):
        if not row["group"]:
            continue
        key = " ".join(_hash_tails(row["file"]))
        group = spellings.setdefault(_normalise_text(row["group"]), row["group"])
        if groups.setdefault(key, group) != group:
            raise InputError(f"assigns {row['file']} to two groups: {groups[key]} and {group}", table)
        files[key] = row["file"]
    return groups, files


def match_groups(
    groups: Mapping[str, str], sources: Sequence[Source], origins: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """Find the group of each source.

    A row names a file with or without its suffix. Its directories only distinguish sources with the same name,
    so a table from another machine still matches. A row that matches several sources applies to all of them.

    Args:
        groups: From `read_group_table`.
        sources: All sources of the build.
        origins: The sources whose groups are requested.

    Returns:
        The groups by origin, and the keys of the rows that match no source.

    Raises:
        InputError: Rows with different groups match a requested source equally well.
    """
    sources_by_tail = defaultdict(list)
    for source in sources:
        for tail in {*_hash_tails(str(source.path)), *_hash_tails(str(source.path.with_suffix("")))}:
            sources_by_tail[tail].append(source)

    groups_by_length: dict[Source, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    unmatched_keys = []
    for key, group in groups.items():
        matching_tails = [tail for tail in key.split() if tail in sources_by_tail]
        if not matching_tails:
            unmatched_keys.append(key)
            continue
        for source in sources_by_tail[matching_tails[0]]:
            groups_by_length[source][len(matching_tails)].add(group)

    groups_by_origin = {}
    for source, candidates in groups_by_length.items():
        if source.origin in origins:
            best_groups = sorted(candidates[max(candidates)])
            if len(best_groups) > 1:
                raise InputError(f"--groups assigns {source.label} to two groups: {' and '.join(best_groups[:2])}")
            groups_by_origin[source.origin] = best_groups[0]
    return groups_by_origin, unmatched_keys
