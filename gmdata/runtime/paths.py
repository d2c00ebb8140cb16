"""Path arguments, file name comparison and directory traversal."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from ..errors import InputError

PathLike = str | os.PathLike[str]
_IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir")  # hidden files, and macOS and Synology metadata


def to_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Convert one path, or an iterable of paths, to a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def normalise_name(name: str) -> str:
    """Return a comparison key for `name` that ignores letter case and Unicode composition.

    Example:
        >>> normalise_name("IMG_1.JPG")
        'img_1.jpg'
    """
    return unicodedata.normalize("NFC", name).casefold()


def find_files(
    directory: Path,
    suffixes: Collection[str],
    skip: Path | None = None,
    is_excluded: Callable[[Path], bool] | None = None,
) -> list[Path]:
    """List files below `directory` recursively, in sorted order, without hidden files and directories.

    Symbolic links are followed, and each directory is visited once.

    Args:
        directory: Root of the search.
        suffixes: Accepted file name suffixes, in lower case and with the leading dot.
        skip: A subdirectory that is not searched, typically the output directory.
        is_excluded: Called for each subdirectory. If it returns True, the subdirectory is not searched.

    Raises:
        InputError: A directory cannot be listed.
    """
    files = []
    visited = {skip.resolve()} if skip is not None and skip.resolve() != directory.resolve() else set()
    for parent, subdirectories, names in os.walk(directory, followlinks=True, onerror=_raise_input_error):
        if (resolved := Path(parent).resolve()) in visited:
            subdirectories.clear()
            continue
        visited.add(resolved)
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not name.startswith(_IGNORED_PREFIXES) and not (is_excluded and is_excluded(Path(parent, name)))
        ]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        files += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(files)


def _raise_input_error(error: OSError) -> None:
    raise InputError(str(error.strerror), error.filename)
