"""Selection of the test sets of a comparison, which must not contain training or validation images."""

from pathlib import Path

from gmdata.dataset.manifest import is_dataset
from gmdata.dataset.reader import Dataset
from gmdata.dataset.splits import find_test_leaks
from gmdata.errors import InputError

_MAX_LISTED_LEAKS = 20


def select_test_sets(dataset: Dataset, extra_paths: list[Path]) -> dict[str, Path]:
    """Return the directories of the test sets by name.

    Args:
        dataset: The data set that is trained on. Its own test split is included, and may be empty only if
            there are `extra_paths`.
        extra_paths: Further data sets, whose test splits are used.

    Raises:
        InputError: A test set is invalid, has the same name as another, or contains an image of the train or
            val split of `dataset`, even re-encoded, resized, rotated or mirrored.
    """
    for path in extra_paths:
        if not is_dataset(path):
            raise InputError("is not a data set: create one with `gmdata build --split test`", path)
    paths = [dataset.root, *extra_paths] if dataset.pairs("test") or not extra_paths else extra_paths
    test_sets: dict[str, Path] = {}
    for path in paths:
        _check_leaks(dataset, Dataset(path))
        same_name = test_sets.setdefault(path.resolve().name, path)
        if same_name.resolve() != path.resolve():
            raise InputError(f"has the same directory name as the test set {same_name}: rename one", path)
    return test_sets


def _check_leaks(dataset: Dataset, test_set: Dataset) -> None:
    training_rows = [row for row in dataset.entries if row.split != "test"]
    test_rows = [stored.entry for stored in test_set.require_pairs("test")]
    descriptions = {
        f"{test_row.source} is the same image as {training_row.source}"
        f" in the {training_row.split} split of {dataset.root}"
        for test_row, training_row in find_test_leaks(training_rows, test_rows)
    }
    if descriptions:
        lines = "\n".join(sorted(descriptions)[:_MAX_LISTED_LEAKS])
        raise InputError(
            f"the test split contains training data ({len(descriptions)} matches); remove it:\n{lines}",
            test_set.root,
        )
