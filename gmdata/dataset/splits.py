"""Assignment of pairs to the training, validation and test splits, without leakage between them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, model_validator

from ..errors import Failure
from ..runtime.hashing import compute_digest
from .manifest import Split
from .manifest_row import ManifestRow
from .perceptual_hash import decode_hashes, find_near_duplicates
from .raw_exports import find_raw_exports

logger = logging.getLogger(__name__)


class SplitRule(BaseModel, frozen=True):
    """The sizes of the splits.

    Attributes:
        test: Number of test sources if an integer, or their fraction of all sources if a float.
        val: The same for validation sources.
        seed: Seed of the assignment.
    """

    test: int | float = 0.1
    val: int | float = 0.1
    seed: int = 0

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        total_fraction = sum(size for size in (self.test, self.val) if isinstance(size, float))
        if not (self.test >= 0 and self.val >= 0 and total_fraction <= 1):
            raise ValueError(
                "--test and --val must not be negative, and as fractions must not exceed 1 together,"
                f" got {self.test} and {self.val}"
            )
        return self

    def get_counts(self) -> dict[Split, int]:
        """Return the number of sources of each split whose size is an integer."""
        sizes: dict[Split, int | float] = {"test": self.test, "val": self.val}
        return {split: size for split, size in sizes.items() if isinstance(size, int)}

    def select_by_fraction(self, group: str) -> Split:
        """Return the split of `group` according to the fractional sizes. No other group affects it."""
        sample = int(compute_digest(self.seed, group), 16) / 2**64
        if isinstance(self.test, float) and sample < self.test:
            return "test"
        return "val" if isinstance(self.val, float) and sample >= 1 - self.val else "train"


def get_default_group(source_sha256: str) -> str:
    """Return the group of a source that no groups table lists."""
    return f"sha-{source_sha256[:16]}"


def has_named_group(row: ManifestRow) -> bool:
    """Return whether the row's group comes from a groups table."""
    return row.group != get_default_group(row.source_sha256)


def count_sources(rows: Iterable[ManifestRow], split: str) -> int:
    """Return the number of sources that have pairs in `split`."""
    return len({row.origin for row in rows if row.split == split})


def find_components(rows: Sequence[ManifestRow], first_new: int, *, use_groups: bool = True) -> list[list[int]]:
    """Partition rows into components that must stay in one split.

    Two rows are connected if they have the same source file, show the same image, or have the same group.

    Args:
        rows: Rows of one or more manifests.
        first_new: The images of rows with lower indices are not compared with each other.
        use_groups: Whether equal group names connect rows.

    Returns:
        The ascending row indices of each component.
    """
    indices_by_file = defaultdict(list)
    for index, row in enumerate(rows):
        indices_by_file[row.source_sha256].append(index)
    files = list(indices_by_file.values())
    file_rows = [rows[indices[0]] for indices in files]
    blocks = decode_hashes([row.perceptual_hash for row in file_rows])
    first_new_file = sum(indices[0] < first_new for indices in files)

    links = [
        *find_near_duplicates(blocks, first_new_file),
        *find_raw_exports(file_rows, blocks, first_new_file),
    ]
    if use_groups:
        links += _link_groups(rows, files)
    if not links:
        return files
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    components = DisjointSet(range(len(files)))
    for first, second in links:
        components.merge(first, second)
    return sorted(sorted(index for file in subset for index in files[file]) for subset in components.subsets())


def _link_groups(rows: Sequence[ManifestRow], files: list[list[int]]) -> Iterator[tuple[int, int]]:
    """Yield links between files with the same group. `files` holds the row indices of each file."""
    first_by_group: dict[str, int] = {}
    for file, indices in enumerate(files):
        for index in indices:
            first = first_by_group.setdefault(rows[index].group.casefold(), file)
            if first != file:
                yield first, file


def assign_splits(
    old_rows: list[ManifestRow],
    new_rows: list[ManifestRow],
    rule: SplitRule,
    required_splits: Mapping[str, Split],
) -> tuple[list[ManifestRow], list[Failure]]:
    """Assign new rows to splits. Old rows never move, so a new row that would connect two splits is rejected.

    The exception is a benchmark whose own splits have near-duplicates: its rows are accepted with a warning.

    Args:
        old_rows: Rows whose splits are fixed.
        new_rows: Rows whose `split` is ignored.
        rule: Selects the split of each component that nothing else constrains.
        required_splits: The split that some of the new rows must have, by origin.

    Returns:
        The accepted new rows with their splits, and a failure for each rejected source.
    """
    if not new_rows:
        return [], []
    rows = old_rows + new_rows
    accepted: list[ManifestRow] = []
    failures: list[Failure] = []
    unconstrained: dict[str, list[ManifestRow]] = {}
    official_conflicts = []
    for component in find_components(rows, len(old_rows)):
        members = [rows[index] for index in component if index >= len(old_rows)]
        constraints = {required_splits[row.origin]: row for row in members if row.origin in required_splits}
        constraints |= {rows[index].split: rows[index] for index in component if index < len(old_rows)}
        if len(constraints) > 1:
            conflicts = " and ".join(f"{row.source} in {split}" for split, row in sorted(constraints.items()))
            other_splits = {rows[i].split for i in component if i < len(old_rows) and not rows[i].is_benchmark}
            official_rows = [
                replace(row, split=split)
                for row in members
                if row.is_benchmark and (split := required_splits.get(row.origin)) and other_splits <= {split}
            ]
            accepted += official_rows
            official_conflicts += [conflicts] if official_rows else []
            official_origins = {row.origin for row in official_rows}
            rejected_sources = {row.source for row in members if row.origin not in official_origins}
            reason = f"would leak between splits: the same image or group connects {conflicts}"
            failures += [Failure(source, reason) for source in sorted(rejected_sources)]
        elif constraints:
            accepted += [replace(row, split=min(constraints)) for row in members]
        else:
            named_groups = [row.group for row in members if has_named_group(row)]
            unconstrained[min(named_groups or [row.group for row in members])] = members
    if official_conflicts:
        logger.warning(
            "The benchmark's official splits are kept, although near-duplicate images or groups connect them,"
            " which can inflate test scores. Sets of connected images: %d, such as %s.",
            len(official_conflicts),
            official_conflicts[0],
        )

    # A count that has been reached is frozen. One that failed downloads left short is filled from new sources.
    shortfalls = {
        split: count - count_sources(old_rows + accepted, split) for split, count in rule.get_counts().items()
    }
    for group in sorted(unconstrained, key=lambda group: compute_digest(rule.seed, "count", group)):
        split = rule.select_by_fraction(group)
        source_count = len({row.origin for row in unconstrained[group]})
        open_splits = [name for name, shortfall in shortfalls.items() if source_count <= shortfall]
        if split == "train" and open_splits:
            split = open_splits[0]
            shortfalls[split] -= source_count
        accepted += [replace(row, split=split) for row in unconstrained[group]]
    return accepted, failures


def find_split_leaks(rows: Iterable[ManifestRow]) -> list[str]:
    """Return a message for each group and each source file that is in more than one split, except within benchmarks."""
    rows_by_name = defaultdict(list)
    for row in rows:
        rows_by_name[f"the group {row.group}"].append(row)
        rows_by_name[f"the source with SHA-256 {row.source_sha256}"].append(row)
    return [
        f"{name} is in {' and '.join(sorted(splits))}"
        for name, members in rows_by_name.items()
        if len(splits := {row.split for row in members}) > 1 and not all(row.is_benchmark for row in members)
    ]


def find_test_leaks(
    training_rows: Sequence[ManifestRow], test_rows: Sequence[ManifestRow], *, include_official: bool = False
) -> list[tuple[ManifestRow, ManifestRow]]:
    """Return `(test row, training row)` for each test row whose image is also a training image.

    The rows may come from different data sets. Group names are local to a data set, and are therefore ignored.
    Different files of one benchmark count only with `include_official`, because published scores use its splits.
    """
    rows = [*training_rows, *test_rows]
    first_test = len(training_rows)
    leaks = []
    for component in find_components(rows, first_test, use_groups=False):
        training_members = [rows[index] for index in component if index < first_test]
        for test_row in (rows[index] for index in component if index >= first_test):
            matches = (row for row in training_members if include_official or not _is_official_overlap(test_row, row))
            if match := next(matches, None):
                leaks.append((test_row, match))
    return leaks


def _is_official_overlap(first: ManifestRow, second: ManifestRow) -> bool:
    return first.is_benchmark and first.kind == second.kind and first.source_sha256 != second.source_sha256
