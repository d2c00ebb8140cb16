"""A record of finished tasks, from which an interrupted command resumes."""

import json
from pathlib import Path


class Journal[Value]:
    """An append-only file that maps keys to JSON-serialisable results.

    A key must be a digest of everything that its result depends on.

    Attributes:
        path: Location of the file. It is created by the first `add`.
        records: The results that the file contained when it was opened.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: dict[str, Value] = {}
        for line in path.read_bytes().splitlines() if path.exists() else []:
            try:
                key, value = json.loads(line)
            except ValueError:
                continue  # an empty line, or one truncated by a kill or a full disk
            self.records[key] = value

    def add(self, key: str, value: Value) -> None:
        """Append one result to the file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as stream:
            stream.write("\n" + json.dumps([key, value]))

    def remove(self) -> None:
        """Delete the file, if it exists."""
        self.path.unlink(missing_ok=True)
