"""File writes that a crash or a concurrent writer cannot corrupt."""

import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .hashing import compute_digest

LOCK_NAME = ".gmlut-lock"
_PARTIAL_SUFFIX = ".gmlut-part"


@contextmanager
def write_atomically(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds and is deleted otherwise.

    An existing file is replaced. Commands call `outputs.check_output` first to establish that this is allowed.

    Args:
        path: Destination. Missing parent directories are created.
        durable: Flush the file to the disk before renaming it, so that it survives a power failure.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{compute_digest(path.name)}.{uuid.uuid4().hex}{_PARTIAL_SUFFIX}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as stream:
                os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write `data` to `path` with `write_atomically`."""
    with write_atomically(path, durable=durable) as partial:
        partial.write_bytes(data)


def remove_partial_files(paths: Iterable[Path]) -> None:
    """Delete the temporary files that killed processes left while writing `paths`.

    Temporary files of other destinations are kept, because another command may be writing them.
    """
    digests_by_directory = defaultdict(set)
    for path in paths:
        digests_by_directory[path.parent].add(compute_digest(path.name))
    for directory, digests in digests_by_directory.items():
        for partial in directory.glob(f".*{_PARTIAL_SUFFIX}"):
            if partial.name.split(".")[1] in digests:
                partial.unlink(missing_ok=True)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` if necessary, and hold an exclusive lock on it for the duration of the block.

    Raises:
        InputError: Another process holds the lock, or `directory` is a file.
    """
    from filelock import FileLock, Timeout

    if directory.is_file():
        raise InputError("is a file, but the output must be a directory", directory)
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise InputError("another command is writing to this directory", directory) from None
    with lock:
        yield
