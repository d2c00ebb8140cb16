"""The predictions and score files of a comparison, for each run, test set and track."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import gmeval
from gmdata import __version__
from gmdata.dataset.reader import Dataset
from gmdata.errors import Failure, InputError
from gmdata.formats.suffixes import IMAGE_SUFFIXES
from gmdata.runtime.executor import Workers
from gmdata.runtime.hashing import compute_digest, get_file_signature
from gmdata.runtime.journal import Journal
from gmdata.runtime.paths import find_files

logger = logging.getLogger(__name__)
_MAX_LISTED_FAILURES = 20


@dataclass(frozen=True)
class Evaluation:
    """The scoring of one run of a method on one test set.

    Attributes:
        method: Name on the leaderboard, which all seeds have in common.
        test_set: Directory of the data set.
        track: One of `gmeval.protocol.TRACKS`.
        predictions: The directory that is scored.
        score_file: Path of the result.
        unscaled_predictions: Another method's directory, if `predictions` holds scaled copies of its images.
    """

    method: str
    test_set: Path
    track: str
    predictions: Path
    score_file: Path
    unscaled_predictions: Path | None = None


def get_file_stem(name: str) -> str:
    """Replace the characters of a run's name that a file name cannot portably have."""
    return re.sub(r"[^\w.-]", "_", name)


def list_model_evaluations(
    model: str, run_name: str, test_sets: dict[str, Path], tracks: list[str], root: Path
) -> list[Evaluation]:
    """List the evaluations of one run in the comparison `root`."""
    stem = get_file_stem(run_name)
    return [
        Evaluation(model, path, track, *_get_output_paths(root, track, name, stem))
        for name, path in test_sets.items()
        for track in tracks
    ]


def list_external_evaluations(
    directory: Path, test_sets: dict[str, Path], tracks: list[str], root: Path
) -> list[Evaluation]:
    """List the evaluations of a directory of predictions, which is named after its method."""
    if not directory.is_dir():
        raise InputError("is not a directory of predictions", directory)
    method = directory.resolve().name
    evaluations = []
    for name, path in test_sets.items():
        predictions = directory / name if (directory / name).is_dir() else directory
        for track in tracks:
            scaled_predictions, score_file = _get_output_paths(root, track, name, method)
            if track == "blind":
                evaluations.append(Evaluation(method, path, track, predictions, score_file))
            else:
                evaluations.append(Evaluation(method, path, track, scaled_predictions, score_file, predictions))
    return evaluations


def _get_output_paths(root: Path, track: str, test_set: str, stem: str) -> tuple[Path, Path]:
    """Return the directory of predictions and the score file."""
    directory = root if track == "blind" else root / track
    return directory / "predictions" / stem / test_set, directory / "scores" / test_set / f"{stem}.csv"


def raise_on_failures(method: str, failures: list[Failure]) -> None:
    """Raise one `InputError` that lists the first `failures`, if there are any."""
    if failures:
        lines = "\n".join(str(failure) for failure in failures[:_MAX_LISTED_FAILURES])
        raise InputError(f"{method} failed on {len(failures)} images:\n{lines}")


def score_predictions(
    item: Evaluation,
    metrics: tuple[str, ...],
    journal: Journal[bool],
    workers: Workers | None,
    overwrite: bool,
) -> None:
    """Write the score file, unless the journal shows that it is unchanged and its inputs are too."""

    def compute_key() -> str:
        return compute_digest(
            [get_file_signature(path) for path in find_files(item.predictions, IMAGE_SUFFIXES)],
            Dataset(item.test_set).pairs("test"),
            metrics,
            __version__,
            get_file_signature(item.score_file) if item.score_file.exists() else None,
        )

    if compute_key() in journal.records:
        return
    logger.info("%s: scoring on %s", item.method, item.test_set.resolve().name)
    scores = gmeval.score_folder(
        item.predictions,
        item.test_set,
        item.score_file,
        metrics=metrics,
        method=item.method,
        track=item.track,
        workers=workers,
        overwrite=overwrite,
    )
    raise_on_failures(item.method, scores.failures)
    journal.add(compute_key(), True)
