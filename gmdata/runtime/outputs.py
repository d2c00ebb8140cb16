"""Protection of existing files.

A command replaces a file only if it can prove that it wrote the file for the same purpose. Every command passes
each output path to `check_output` before it starts work, together with one of these ownership tests:

| Output | Test | Written with |
|---|---|---|
| Image or other binary file | `match_marker` | `create_marker`, stored in a comment field |
| Text that users may edit | `match_signature` | `sign_text` |
| CSV table | `match_header` | `csv_io.write_table` |

Working files and directories (locks, journals, caches, staging areas) have "gmlut" in their names. Those
names are reserved for this
package, and need no test.
"""

import mmap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from .hashing import compute_digest

OwnershipTest = Callable[[Path], bool]
_MAX_SIGNED_BYTES = 1 << 30


def check_output(
    path: Path, is_owned: OwnershipTest | None = None, *, overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Check that a command may write the file `path`.

    Args:
        path: Output path.
        is_owned: Returns whether an existing, non-empty regular file is an earlier output with the same
            purpose. With None, no existing file is.
        overwrite: Allow replacing a file that fails `is_owned`.
        inputs: Input files of the command. They are never replaced, even with `overwrite`.

    Raises:
        InputError: Writing would destroy a file that must be kept, or `path` cannot be a regular file.
    """
    if not path.exists() and not path.is_symlink():
        ancestor = next(parent for parent in path.absolute().parents if parent.exists())
        if not ancestor.is_dir():
            raise InputError(f"cannot be written, because {ancestor} is not a directory", path)
        return
    if path.exists() and not path.is_file():
        raise InputError("is a directory or a special file, but the output must be a regular file", path)
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError("is an input, and would be overwritten: choose another output path", path)
    if not overwrite and not (is_owned and is_owned_file(path, is_owned)):
        raise InputError(
            "already exists, and is not a known earlier output of this command for the same input:"
            " choose another output path, or pass --overwrite to replace it",
            path,
        )


def is_owned_file(path: Path, is_owned: OwnershipTest) -> bool:
    """Return whether `path` passes `is_owned`. Links, and missing, empty or unreadable files, never do."""
    try:
        return not path.is_symlink() and path.is_file() and path.stat().st_size > 0 and is_owned(path)
    except (OSError, InputError):
        return False


def create_marker(purpose: str, *sources: Path) -> str:
    """Return the comment that identifies an output as the `purpose` of the files `sources`.

    The marker contains a digest of the resolved paths, so it does not disclose them.
    """
    return f"gmlut {purpose} {compute_digest(*(source.resolve() for source in sources))}"


def match_marker(*markers: str) -> OwnershipTest:
    """Return a test for files that contain at least one of `markers`."""

    def contains_marker(path: Path) -> bool:
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return any(data.find(marker.encode()) >= 0 for marker in markers)

    return contains_marker


def sign_text(text: str, marker: str, comment_format: str) -> bytes:
    """Encode `text` as UTF-8, and append a comment line with `marker` and a checksum of the text.

    Args:
        text: Content of the file, ending in a newline.
        marker: From `create_marker`.
        comment_format: Comment syntax of the file format, with `{}` for the content, such as "<!-- {} -->".
    """
    return f"{text}{comment_format.format(f'{marker} {compute_digest(text)}')}\n".encode()


def match_signature(marker: str) -> OwnershipTest:
    """Return a test for files that `sign_text` produced with `marker`, and that have not been edited since."""

    def has_signature(path: Path) -> bool:
        if path.stat().st_size > _MAX_SIGNED_BYTES:
            return False
        content = path.read_text(encoding="utf-8", errors="replace")
        text, newline, last_line = content.removesuffix("\n").rpartition("\n")
        return f"{marker} {compute_digest(text + newline)}" in last_line

    return has_signature


def match_header(columns: Sequence[str]) -> OwnershipTest:
    """Return a test for CSV files whose first line is exactly the header that `columns` gives."""
    header = f"{','.join(columns)}\n".encode()

    def has_header(path: Path) -> bool:
        with path.open("rb") as stream:
            return stream.read(len(header)) == header

    return has_header
