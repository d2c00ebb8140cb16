"""Digests of files and of settings."""

import hashlib
import json
from pathlib import Path

from ..errors import attach_error_path


def compute_sha256(path: Path) -> str:
    """Return the SHA-256 of a file's content, as 64 hexadecimal digits."""
    with attach_error_path(path), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def get_file_signature(path: Path) -> str:
    """Return a string that changes whenever the file is modified or replaced. The file is not read."""
    with attach_error_path(path):
        status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def compute_digest(*values: object) -> str:
    """Return 16 hexadecimal digits that identify `values` on any machine.

    Values that JSON cannot represent are converted with `str`. Stored files contain these digests, so the
    algorithm must not change.

    Example:
        >>> compute_digest(0, "group")
        '2d3e1f99d08747c0'
    """
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
