"""The source files of a build, and their discovery in directories."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ..errors import Failure
from ..formats.suffixes import IMAGE_SUFFIXES, UNSUPPORTED_SUFFIXES
from ..runtime.hashing import compute_digest, get_file_signature
from ..runtime.paths import find_files
from .manifest import SETTINGS_NAME, Split, is_dataset

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class BenchmarkSample:
    """The role of a source in a public benchmark.

    Attributes:
        benchmark: One of `BENCHMARK_KINDS`.
        name: The name from which the pair's id is derived.
        split: The official split, or None if the layout does not give one.
        companions: The sample's other files. HDRTV1K has the SDR image, GMNet the gain map and the metadata, and
            NTIRE the SDR image and the alignment ratio.
    """

    benchmark: str
    name: str
    split: Split | None
    companions: tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class Source:
    """One image from which pairs are generated.

    Attributes:
        path: Absolute path of the file.
        label: The path from the directory that the user named. Its parents could identify the user.
        collection: Absolute path of that directory, of the RAISE table, or of a named file's directory. The
            data set stores settings for each collection.
        is_named: Whether the user named this file itself.
        url: Address from which the file is downloaded, if it is a row of a RAISE table.
        sdr: Path of the user's SDR rendition of the image.
        benchmark: The sample that the file represents, if it is in the layout of a public benchmark.
    """

    path: Path
    label: str
    collection: Path
    is_named: bool = False
    url: str | None = None
    sdr: Path | None = None
    benchmark: BenchmarkSample | None = None

    @property
    def input_paths(self) -> list[Path]:
        """All files from which the pairs are generated."""
        return [self.path, *filter(None, [self.sdr]), *(self.benchmark.companions if self.benchmark else ())]

    @property
    def origin(self) -> str:
        """The digest that identifies the source in later builds."""
        return compute_digest(self.label if self.url else self.path)

    def get_signatures(self) -> list[str]:
        """Return strings that change when an input file changes. A download is assumed never to change."""
        if self.url:
            return [self.label]
        return [get_file_signature(path) for path in self.input_paths]

    def __str__(self) -> str:
        return self.label if self.url else str(self.path)


def find_sources(path: Path, dataset_root: Path) -> tuple[list[Source], list[Failure]]:
    """List the image `path`, or the images below the directory `path` that are outside any data set.

    Returns:
        The sources, and a failure for each path that cannot be used.
    """
    if is_dataset(path):
        return [], [Failure(str(path), f"is a data set already: it contains {SETTINGS_NAME}")]
    if not path.exists():
        return [], [Failure(str(path), "no such file or directory")]
    if not path.is_dir():
        directory = path.parent.resolve()
        return [Source(directory / path.name, path.name, directory, is_named=True)], []

    directory = path.resolve()
    sources, failures = [], []
    for file in find_images(directory, dataset_root):
        if file.suffix.lower() in UNSUPPORTED_SUFFIXES:
            failures.append(Failure(str(file), f"the image format {file.suffix.lower()} is not supported"))
        else:
            sources.append(Source(file, file.relative_to(directory.parent).as_posix(), directory))
    if not sources and not failures:
        failures.append(Failure(str(path), "contains no images"))
    return sources, failures


def find_images(directory: Path, dataset_root: Path) -> list[Path]:
    """List supported and unsupported image files recursively, without entering `dataset_root` or any data set."""

    def is_excluded(subdirectory: Path) -> bool:
        if not is_dataset(subdirectory):
            return False
        if subdirectory.resolve() != dataset_root.resolve():
            logger.info("Skipping %s, which is a data set: it contains %s.", subdirectory, SETTINGS_NAME)
        return True

    return find_files(directory, IMAGE_SUFFIXES | UNSUPPORTED_SUFFIXES, dataset_root, is_excluded)
