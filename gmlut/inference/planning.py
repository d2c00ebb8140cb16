"""Expansion of input paths into prediction tasks, each with a unique output path."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gmdata.dataset.manifest import PARTS, is_dataset
from gmdata.dataset.reader import Dataset, StoredPair
from gmdata.errors import Failure, InputError
from gmdata.formats.provenance import is_prediction
from gmdata.formats.suffixes import IMAGE_SUFFIXES, SDR_SUFFIXES, UNSUPPORTED_SUFFIXES, is_video_file
from gmdata.runtime.hashing import compute_digest
from gmdata.runtime.paths import find_files, normalise_name

from .file_task import FileTask

logger = logging.getLogger(__name__)
IN_PLACE_SUFFIX = "_hdr"  # added to the name of an output that is in the directory of its input
# Appended, in this order, to the names of outputs that would otherwise be the same
_DISAMBIGUATORS: tuple[Callable[[Path], str], ...] = (
    lambda path: path.suffix[1:].lower(),
    lambda path: path.parent.name,
    compute_digest,
)


@dataclass(slots=True)
class _OutputName:
    """An output path without its extension, in parts."""

    input_path: Path
    directory: Path
    stem: str
    suffix: str = ""

    @property
    def key(self) -> tuple[Path, str]:
        return self.directory, normalise_name(self.stem + self.suffix)


def plan_tasks(
    inputs: list[Path], output_directory: Path | None, extension: str, *, split: str, preview: bool
) -> tuple[list[FileTask], list[Failure]]:
    """Return a task for each input image, and a failure for each input that cannot be processed.

    Args:
        inputs: Image files, video files, directories and data sets.
        output_directory: Receives the outputs, with the subdirectories of each input directory. With None, each
            output is written next to its input.
        extension: Of the output images, with the leading dot.
        split: The split to predict in data sets.
        preview: Also assign a path for a preview.

    Raises:
        InputError: An output would be inside the stored files of a data set.
    """
    names: dict[Path | StoredPair, _OutputName] = {}
    failures = []
    for path in inputs:
        if is_dataset(path):
            if output_directory is None:
                raise InputError("is a data set: pass --out to name a directory for its predictions", path)
            directory = output_directory.resolve()
            for stored in Dataset(path).require_pairs(split):
                names[stored] = _OutputName(stored.path("sdr"), directory, stored.entry.id)
        elif path.is_dir():
            files, directory_failures = _find_input_files(path, output_directory)
            failures += directory_failures
            for file in files:
                name = _name_output(file, output_directory and output_directory / file.parent.relative_to(path))
                names[name.input_path] = name
        elif path.exists():
            name = _name_output(path, output_directory)
            names[name.input_path] = name
        else:
            failures.append(Failure(str(path), "no such file or directory"))

    for directory in {name.directory for name in names.values()}:
        if directory.name in PARTS and is_dataset(directory.parent):
            raise InputError("is part of a data set: pass --out to name another output directory", directory)
    _make_names_unique(list(names.values()))
    tasks = []
    for source, name in names.items():
        target = name.directory / f"{name.stem}{name.suffix}{_select_extension(name.input_path, extension)}"
        tasks.append(FileTask(source, target, target.with_suffix(".preview.jpg") if preview else None))
    tasks, overwrite_failures = _reject_input_overwrites(tasks)
    return tasks, failures + overwrite_failures


def _select_extension(input_path: Path, image_extension: str) -> str:
    """Matroska input gives Matroska output, because MP4 cannot hold its usual subtitle formats."""
    if not is_video_file(input_path):
        return image_extension
    return ".mkv" if input_path.suffix.lower() in (".mkv", ".webm") else ".mp4"


def _find_input_files(directory: Path, output_directory: Path | None) -> tuple[list[Path], list[Failure]]:
    """Return the SDR images below `directory`, except earlier predictions. Report every other image file."""
    files, failures = [], []
    for path in find_files(directory, IMAGE_SUFFIXES | UNSUPPORTED_SUFFIXES, output_directory, _skip_dataset):
        if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
            failures.append(Failure(str(path), f"the {path.suffix} format is not supported: convert it to PNG"))
        elif _is_earlier_prediction(path):
            continue
        elif path.suffix.lower() in SDR_SUFFIXES:
            files.append(path)
        else:
            logger.warning("%s: skipped, because it is a RAW or HDR file", path)
    if not files and not failures:
        failures.append(Failure(str(directory), "contains no SDR images"))
    return files, failures


def _skip_dataset(directory: Path) -> bool:
    if not is_dataset(directory):
        return False
    logger.warning("%s: skipped, because it is a data set. Pass it as an input to predict its pairs", directory)
    return True


def _is_earlier_prediction(path: Path) -> bool:
    try:
        return is_prediction(path)
    except InputError:  # unreadable: its task reports the error
        return False


def _name_output(file: Path, output_directory: Path | None) -> _OutputName:
    input_directory = file.parent.resolve()
    directory = output_directory.resolve() if output_directory else input_directory
    suffix = IN_PLACE_SUFFIX if directory == input_directory else ""
    return _OutputName(input_directory / file.name, directory, file.stem, suffix)


def _make_names_unique(names: list[_OutputName]) -> None:
    for get_disambiguator in _DISAMBIGUATORS:
        counts = Counter(name.key for name in names)
        for name in names:
            if counts[name.key] > 1:
                name.stem += f"-{get_disambiguator(name.input_path)}"


def _reject_input_overwrites(tasks: list[FileTask]) -> tuple[list[FileTask], list[Failure]]:
    """Return the tasks that overwrite no task's input, and a failure for each of the others."""

    def get_file_id(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    input_ids = {get_file_id(task.input_path) for task in tasks if task.input_path.exists()}
    accepted, failures = [], []
    for task in tasks:
        if conflicts := [path for path in task.output_paths if path.exists() and get_file_id(path) in input_ids]:
            reason = f"its prediction would overwrite the input {conflicts[0]}: pass another --out"
            failures.append(Failure(str(task.input_path), reason))
        else:
            accepted.append(task)
    return accepted, failures
