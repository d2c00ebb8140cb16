"""`failures.csv`, which lists the sources that the latest build could not use."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import Failure
from ..runtime.csv_io import write_table

FAILURE_COLUMNS = ("source", "cause")


def write_failure_report(path: Path, failures: Sequence[Failure], named_paths: Iterable[Path]) -> None:
    """Write `failures` to `path`, or delete that file if there are none.

    Args:
        path: Output path, which the caller has checked.
        failures: Their sources and reasons may contain absolute paths.
        named_paths: The paths that the user named. Their parent directories are removed from all text, because
            they could identify the user when the data set is distributed.
    """
    if not failures:
        path.unlink(missing_ok=True)
        return
    parents = set()
    for named_path in named_paths:
        parents |= {named_path.parent, named_path.parent.resolve(), named_path.resolve().parent}
    prefixes = sorted((str(parent).rstrip(os.sep) + os.sep for parent in parents), key=len, reverse=True)
    parent_pattern = re.compile(rf"(?<![^\s'\"(])(?:{'|'.join(map(re.escape, prefixes))})(?=\S)")
    rows = (
        {"source": parent_pattern.sub("", failure.source), "cause": parent_pattern.sub("", failure.reason)}
        for failure in failures
    )
    write_table(path, FAILURE_COLUMNS, rows)
