"""Errors caused by invalid input.

Only invalid input raises `InputError`. Any other exception is a programming error, and keeps its type and
its traceback.
"""

import errno
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple


class InputError(ValueError):
    """A file, array or setting is invalid.

    Attributes:
        reason: What is wrong, without the path.
        file: Path of the invalid file, or None if the input is not a file.

    Example:
        >>> str(InputError("is empty", "a.exr"))
        'a.exr: is empty'
    """

    def __init__(self, reason: str, file: str | os.PathLike[str] | None = None) -> None:
        super().__init__(reason, file)
        self.reason = reason
        self.file = file

    def __str__(self) -> str:
        return self.reason if self.file is None else f"{self.file}: {self.reason}"


class NoGainMapError(InputError):
    """The image is readable, but has no usable gain map."""


class Failure(NamedTuple):
    """One input of a batch that could not be processed.

    Attributes:
        source: Path or name of the input.
        reason: Error message, without `source`.
    """

    source: str
    reason: str

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


def is_disk_full(error: BaseException) -> bool:
    """Return whether `error` reports a full disk, an exceeded quota or a file size limit."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def attach_error_path(file: str | os.PathLike[str] | None) -> Iterator[None]:
    """Attribute input errors in the block to `file`, unless they already name a file.

    `MemoryError` and `OSError` become `InputError`, except for a full disk, which is no fault of the input.
    Other exceptions propagate unchanged.
    """
    try:
        yield
    except InputError as error:
        if error.file is not None or file is None:
            raise
        raise type(error)(error.reason, file) from error
    except MemoryError as error:
        raise InputError("is too large for the available memory", file) from error
    except OSError as error:
        if is_disk_full(error):
            raise
        raise InputError(error.strerror or str(error), file or error.filename) from error


@contextmanager
def translate_decoder_errors(format_name: str) -> Iterator[None]:
    """Convert the exceptions of a third-party decoder to `InputError`.

    Decoders raise many undocumented exception types for corrupt data, so all types are caught. The block must
    therefore contain the decoder call and nothing else.

    Args:
        format_name: Name of the file format for the error message, such as "PNG".
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"corrupt or unsupported {format_name} data ({error})") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`.

    Raises:
        InputError: The module is missing. The message gives the command that installs `extra`.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'needs the "{extra}" extra ({error}): in the gmlut checkout, run  pip install ".[{extra}]"'
        ) from error
