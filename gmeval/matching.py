"""Selection of the references and predictions in two paths, and their pairing by name."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gmdata.dataset.manifest import is_dataset
from gmdata.dataset.reader import Dataset, StoredPair
from gmdata.errors import InputError
from gmdata.formats.provenance import GAIN_SUFFIX, is_gain_file, is_prediction
from gmdata.formats.suffixes import IMAGE_SUFFIXES, UNSUPPORTED_SUFFIXES
from gmdata.runtime.paths import find_files, normalise_name

from .name_matching import (
    HDR_SUFFIX,
    PREDICTION_SUFFIX,
    REFERENCE_SUFFIX,
    find_candidates,
    remove_reference_suffix,
)

logger = logging.getLogger(__name__)
_PREVIEW_SUFFIX = ".preview.jpg"
_GAIN_REASON = "holds gain in stops, not linear RGB: use a prediction written with --format exr"
_SAME_FILE_REASON = "is both the prediction and the reference, and an image is never scored against itself"


@dataclass(frozen=True, slots=True)
class Match:
    """A reference and its prediction.

    Attributes:
        name: Name of the row in the score file.
        reference: Absolute path of an image file, or a pair of a data set.
        prediction: Absolute path, or None if the reference cannot be scored.
        reason: Why `prediction` is None.
        reference_sidecars: Further files that a benchmark needs to decode the reference.
        prediction_sidecars: Further files that a benchmark needs to decode the prediction.
    """

    name: str
    reference: Path | StoredPair
    prediction: Path | None
    reason: str = ""
    reference_sidecars: tuple[Path, ...] = ()
    prediction_sidecars: tuple[Path, ...] = ()

    def list_files(self) -> list[Path]:
        """Return the files that scoring reads."""
        files = [self.prediction, *self.prediction_sidecars] if self.prediction else []
        if isinstance(self.reference, Path):
            return [*files, self.reference, *self.reference_sidecars]
        return [*files, self.reference.path("sdr"), self.reference.path("gain")]


class NamedFile(NamedTuple):
    """An image file in a directory of predictions or references."""

    name: str  # path relative to the searched directory, without the extension
    path: Path
    rejection_reason: str  # empty if the file can be scored

    @property
    def key(self) -> str:
        """The name by which files are compared."""
        return normalise_name(self.name)


def match_predictions(predictions: Path, references: Path, split: str = "test") -> list[Match]:
    """Return one `Match` for each reference, including those that cannot be scored.

    Args:
        predictions: A directory, or one file.
        references: A directory or a data set, or one file if `predictions` is one. It may be the same directory
            as `predictions` if suffixes distinguish the roles, as in `1_pd.exr` and `1_gt.exr`.
        split: The split to use if `references` is a data set.

    Raises:
        InputError: A path is missing or has no images, or the two paths give the same files.
    """
    if predictions.is_file() and references.is_file():
        matches = [_match_single_file(predictions, references)]
    elif is_dataset(predictions):
        raise InputError("is a data set: give the predictions first, and the references second", predictions)
    elif is_dataset(references):
        pairs = Dataset(references).require_pairs(split)
        prediction_files = list_images(predictions, skip=references)
        matches = match_names([(stored.entry.id, stored) for stored in pairs], prediction_files)
    else:
        matches = _match_directories(predictions, references)
    _warn_if_swapped(matches[0])
    return matches


def _match_single_file(prediction: Path, reference: Path) -> Match:
    for path in (prediction, reference):
        if is_gain_file(path):
            raise InputError(_GAIN_REASON, path)
    if prediction.samefile(reference):
        raise InputError(_SAME_FILE_REASON, prediction)
    return Match(reference.stem, reference.absolute(), prediction.absolute())


def _match_directories(predictions: Path, references: Path) -> list[Match]:
    reference_files = list_images(references, skip=predictions)
    if predictions.exists() and predictions.samefile(references):
        prediction_files, reference_files = _split_by_role(reference_files, references)
    else:
        prediction_files = list_images(predictions, skip=references)
        reference_files = _exclude_predictions(reference_files)

    usable_files = [file for file in reference_files if not file.rejection_reason]
    matches = match_names([(file.name, file.path) for file in usable_files], prediction_files)
    # A rejected file is a missing reference, unless the same image is also present in a usable file.
    usable_stems = {remove_reference_suffix(file.key) for file in usable_files}
    for file in reference_files:
        if remove_reference_suffix(file.key) not in usable_stems:
            reason = f"the reference {file.path.name} {file.rejection_reason}"
            matches.append(Match(Path(file.name).with_name(file.path.name).as_posix(), file.path, None, reason))
    return matches


def list_images(directory: Path, skip: Path) -> list[NamedFile]:
    """List the image files below `directory`, including those that cannot be scored."""
    if not directory.is_dir():
        raise InputError("is not a directory" if directory.exists() else "no such file or directory", directory)
    files = []
    for path in find_files(directory, IMAGE_SUFFIXES | UNSUPPORTED_SUFFIXES, skip):
        name = path.relative_to(directory).with_suffix("")
        if path.name.lower().endswith((GAIN_SUFFIX, _PREVIEW_SUFFIX)):
            name = name.with_suffix("")
        files.append(NamedFile(name.as_posix(), path.absolute(), _get_rejection_reason(path)))
    if not files:
        raise InputError("contains no images", directory)
    return files


def _get_rejection_reason(path: Path) -> str:
    """Return why the file must not be scored, or an empty string."""
    if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
        return f"has the unsupported file type {path.suffix}: convert it to EXR"
    if path.name.lower().endswith(_PREVIEW_SUFFIX):
        return "is an SDR preview, not an HDR image"
    with suppress(InputError):  # an unreadable file is reported in its own row, when it is decoded
        if is_gain_file(path):
            return _GAIN_REASON
    return ""


def _split_by_role(files: list[NamedFile], directory: Path) -> tuple[list[NamedFile], list[NamedFile]]:
    """Split the files of one directory into `(predictions, references)` by the suffixes of their names."""
    for suffix in (REFERENCE_SUFFIX, PREDICTION_SUFFIX, HDR_SUFFIX):
        with_suffix = [file for file in files if suffix.search(file.key)]
        without_suffix = [file for file in files if not suffix.search(file.key)]
        if with_suffix and without_suffix:
            return (without_suffix, with_suffix) if suffix is REFERENCE_SUFFIX else (with_suffix, without_suffix)
    raise InputError(
        "is given for both the predictions and the references, so each image would be scored against itself:"
        " give two directories, or name the files NAME_pred and NAME_gt",
        directory,
    )


def _exclude_predictions(files: list[NamedFile]) -> list[NamedFile]:
    """Drop the predictions from a reference directory that contains pairs such as `1_pd` and `1_gt`."""
    reference_stems = {REFERENCE_SUFFIX.sub("", file.key) for file in files if REFERENCE_SUFFIX.search(file.key)}
    prediction_stems = {PREDICTION_SUFFIX.sub("", file.key) for file in files if PREDICTION_SUFFIX.search(file.key)}
    if reference_stems.isdisjoint(prediction_stems):
        return files
    return [file for file in files if not PREDICTION_SUFFIX.search(file.key)]


def match_names(references: list[tuple[str, Path | StoredPair]], files: list[NamedFile]) -> list[Match]:
    """Pair each `(name, reference)` with one of the prediction `files`."""
    reference_keys = [normalise_name(name) for name, _ in references]
    prediction_keys = [file.key for file in files]
    base_names = [key.rpartition("/")[2] for key in reference_keys]
    if len(set(base_names)) == len(base_names):  # subdirectories matter only if names repeat
        reference_keys = base_names
        prediction_keys = [key.rpartition("/")[2] for key in prediction_keys]
    candidates = find_candidates(reference_keys, prediction_keys)

    key_counts = Counter(reference_keys)
    matches = []
    for (name, reference), key in zip(references, reference_keys, strict=True):
        if key_counts[key] > 1:
            extension = reference.suffix if isinstance(reference, Path) else ""
            matches.append(Match(name + extension, reference, None, "several references have this name"))
        else:
            matches.append(_select_prediction(name, reference, [files[index] for index in candidates[key]]))

    matched_indices = {index for indices in candidates.values() for index in indices}
    unmatched = [
        file.path
        for index, file in enumerate(files)
        if index not in matched_indices and not file.rejection_reason and not REFERENCE_SUFFIX.search(file.key)
    ]
    if unmatched:
        logger.warning("%d predictions match no reference and are ignored, such as %s", len(unmatched), unmatched[0])
    return matches


def _select_prediction(name: str, reference: Path | StoredPair, candidates: list[NamedFile]) -> Match:
    """Create a match with the only usable candidate, or with the reason why there is none."""
    paths = [file.path for file in candidates if not file.rejection_reason]
    if not candidates:
        reason = "has no prediction"
    elif not paths:
        reason = f"the prediction {candidates[0].path.name} {candidates[0].rejection_reason}"
    elif len(paths) > 1:
        reason = f"is ambiguous: several predictions match ({', '.join(path.name for path in paths)})"
    elif isinstance(reference, Path) and _is_same_file(paths[0], reference):
        reason = f"{paths[0].name} {_SAME_FILE_REASON}"
    else:
        return Match(name, reference, paths[0])
    return Match(name, reference, None, reason)


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False  # a broken link is reported when it is read


def _warn_if_swapped(match: Match) -> None:
    """Warn if only the reference is a model's output. Comparing two predictions is legitimate."""
    with suppress(InputError):
        if (
            match.prediction
            and isinstance(match.reference, Path)
            and is_prediction(match.reference)
            and not is_prediction(match.prediction)
        ):
            logger.warning(
                "The reference %s was written by gmlut predict: check that the predictions are given first",
                match.reference,
            )
