"""Storage of the prediction and reference paths in a score file, without disclosing absolute paths.

A path is stored relative to the score file. If the two have only the file system root in common, the relative
path would contain the absolute one. The score file then stores an alias, and a hidden file in the same directory
maps the alias to the path.
"""

import os
from pathlib import Path

from gmdata.runtime.hashing import compute_digest
from gmdata.runtime.journal import Journal

_ALIAS_FILE_NAME = ".gmlut-score-paths"
_ALIAS_PREFIX = "external-"


def encode_source_path(source: str, score_file: Path) -> str:
    """Return the cell that represents `source` in `score_file`, and record its alias if it needs one."""
    path = Path(os.path.normpath(Path(source).absolute()))
    directory = Path(os.path.normpath(score_file.absolute().parent))
    if path.parts[:2] == directory.parts[:2]:
        return os.path.relpath(path, directory)
    alias = f"{_ALIAS_PREFIX}{compute_digest(path)}/{path.name}"
    aliases = Journal[str](score_file.with_name(_ALIAS_FILE_NAME))
    if alias not in aliases.records:
        aliases.add(alias, str(path))
    return alias


def decode_source_path(cell: str, score_file: Path) -> str:
    """Return the absolute path that `cell` represents. An unknown alias gives a path that does not exist."""
    if cell.startswith(_ALIAS_PREFIX):
        cell = Journal[str](score_file.with_name(_ALIAS_FILE_NAME)).records.get(cell, cell)
    return os.path.normpath(score_file.absolute().parent / cell)
