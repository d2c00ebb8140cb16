"""The scores of one method on one test set, and the CSV file that stores them.

The protocol is repeated on every row, so that any CSV reader can open the file and filtering cannot remove it.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Required, TypedDict, cast

from gmdata.errors import Failure, InputError, attach_error_path
from gmdata.runtime.csv_io import parse_number, read_table, write_table
from gmdata.runtime.paths import PathLike
from gmdata.runtime.records import check_version

from .metrics import METRICS, list_score_columns
from .protocol import PROTOCOL_COLUMNS, check_track, list_protocol_differences
from .source_paths import decode_source_path, encode_source_path

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
_IMAGE_COLUMNS = ("width", "height", "gt_fingerprint", "error")
_PATH_COLUMNS = ("predictions", "references")
_METADATA_COLUMNS = (
    *("method", "dataset", *_PATH_COLUMNS, "split"),
    *("pred_untagged", "gt_untagged", "gmeval_version"),
)


class UnitError(InputError):
    """The predictions and references seem to have different units, so no score is valid."""


class ScoreRow(TypedDict, total=False):
    """The result for one image. A scored row also has one float for each score column, such as `psnr_pq`.

    Attributes:
        name: Name of the reference.
        width: Image width in pixels.
        height: Image height in pixels.
        gt_fingerprint: Digest of the reference's content.
        group: Group of the reference, if it is in a data set. Images of one group are not independent.
        temporal_error: Flicker since the previous frame of a video, in stops, if enough of the reference is static.
        error: Why the image has no scores. A row with this key has no other key except `name`.
    """

    name: Required[str]
    width: int
    height: int
    gt_fingerprint: str
    group: str
    temporal_error: float
    error: str


def get_score(row: Mapping[str, object], column: str) -> float:
    """Return a score of a row. The score columns depend on the metrics, so row types cannot declare them."""
    return cast(float, row[column])


def list_extra_columns(metrics: tuple[str, ...]) -> list[str]:
    """Return the score columns that accompany `metrics` but are not ranked, such as `hdrvdp3_q`."""
    return [column for name in metrics for column in METRICS[name].extra_columns]


@dataclass(frozen=True)
class ScoreSet:
    """The per-image scores of one method on one test set.

    Attributes:
        metrics: Keys of `METRICS`.
        rows: One row for each reference.
        protocol: Result of `Protocol.to_columns`.
        metadata: What was scored and by which version, keyed by column name.
        path: The score file, if there is one.

    Example:
        >>> import gmeval
        >>> rows = [{"name": "a", "psnr_pq": 30.0}, {"name": "b", "psnr_pq": 40.0}]
        >>> gmeval.ScoreSet(("psnr_pq",), rows, gmeval.Protocol().to_columns()).means()
        {'psnr_pq': 35.0}
    """

    metrics: tuple[str, ...]
    rows: list[ScoreRow]
    protocol: dict[str, str]
    metadata: dict[str, str] = field(default_factory=dict)
    path: Path | None = None

    @property
    def failures(self) -> list[Failure]:
        """The images that have no scores."""
        return [Failure(row["name"], row["error"]) for row in self.rows if row.get("error")]

    @property
    def track(self) -> str:
        """One of `TRACKS`: whether the method was given the maximum gain of each reference."""
        return self.metadata.get("track", "blind")

    def check_complete(self) -> None:
        """Raise `InputError` unless every image has scores."""
        if failures := self.failures:
            raise InputError(f"{len(failures)} of {len(self.rows)} images have no score ({failures[0]})", self.path)

    def means(self) -> dict[str, float]:
        """Return the mean of each score column. The result does not depend on the order of the rows.

        Raises:
            InputError: An image has no scores.
        """
        self.check_complete()
        means = {}
        for column in list_score_columns(self.metrics):
            scores = [get_score(row, column) for row in self.rows]
            try:
                means[column] = math.fsum(scores) / len(scores)
            except (OverflowError, ValueError) as error:
                raise InputError(f"{column} has no mean ({error})", self.path) from error
        return means

    def list_temporal_errors(self) -> list[float]:
        """Return the temporal error, in stops, of each frame of a video that has one."""
        return [row["temporal_error"] for row in self.rows if "temporal_error" in row]

    def to_frame(self) -> "pd.DataFrame":
        """Return `rows` as a pandas DataFrame, with NaN for missing scores."""
        import pandas as pd  # scoring does not need it, and it takes 0.4 s

        return pd.DataFrame(self.rows)

    def list_columns(self) -> list[str]:
        """Return the header of the score file. The columns after `format_version` are optional."""
        columns = ["name", *self.metrics, *list_extra_columns(self.metrics), *_IMAGE_COLUMNS]
        columns += [*PROTOCOL_COLUMNS, *_METADATA_COLUMNS, "format_version"]
        if any("group" in row for row in self.rows):
            columns.append("group")
        if self.list_temporal_errors():
            columns.append("temporal_error")
        if "preset" in self.protocol:
            columns.append("preset")
        if "track" in self.metadata:
            columns.append("track")
        return columns

    def write(self, path: PathLike) -> None:
        """Write the score file, replacing any file at `path`."""
        path = Path(path)
        constant_cells = self.protocol | self.metadata | {"format_version": str(FORMAT_VERSION)}
        for column in _PATH_COLUMNS:
            constant_cells[column] = encode_source_path(self.metadata.get(column, ""), path)
        write_table(path, self.list_columns(), ({**row, **constant_cells} for row in self.rows))

    @classmethod
    def read(cls, path: PathLike) -> "ScoreSet":
        """Read a score file, which a spreadsheet may have saved in another CSV dialect.

        Raises:
            InputError: The file is not a valid score file.
        """
        path = Path(path)
        records = list(read_table(path, ["name", "format_version"]))
        with attach_error_path(path):
            if not records:
                raise InputError("has no rows")
            check_version(_parse_integer(records[0], "format_version"), FORMAT_VERSION)
            metrics = tuple(name for name in METRICS if name in records[0])
            _check_records(records, metrics)
            rows = [_parse_row(record, metrics) for record in records]
            return cls(metrics, rows, _parse_protocol(records[0]), _parse_metadata(records[0], path), path)


def _check_records(records: list[dict[str, str]], metrics: tuple[str, ...]) -> None:
    """Check the header, and that the rows can belong to one run."""
    if not metrics:
        raise InputError("has no column of a known metric")
    for column in (*PROTOCOL_COLUMNS, *_IMAGE_COLUMNS, *list_score_columns(metrics)):
        if column not in records[0]:
            raise InputError(f"has no {column} column")
    protocol = _parse_protocol(records[0])
    for record in records:
        for column, value, expected in list_protocol_differences(_parse_protocol(record), protocol):
            raise InputError(
                f"has rows with different protocols: {column} is {expected!r} in the first row,"
                f" and {value!r} for name={record['name']!r}"
            )
    if len(tracks := {record.get("track") for record in records}) > 1:
        raise InputError(f"has rows with different tracks: {', '.join(sorted(map(repr, tracks)))}")
    name, count = Counter(record["name"] for record in records).most_common(1)[0]
    if count > 1:
        raise InputError(f"name={name!r} occurs in {count} rows")


def _parse_protocol(record: dict[str, str]) -> dict[str, str]:
    """Return the protocol cells with numbers in canonical form, because spreadsheets reformat them."""
    protocol = {
        column: f"{parse_number(record[column]):.6g}" if record[column][:1].isdigit() else record[column]
        for column in PROTOCOL_COLUMNS
    }
    return protocol | ({"preset": record["preset"]} if record.get("preset") else {})


def _parse_metadata(record: dict[str, str], score_file: Path) -> dict[str, str]:
    metadata = {column: record.get(column, "") for column in _METADATA_COLUMNS}
    for column in _PATH_COLUMNS:
        if "\0" in metadata[column]:
            raise InputError(f"{column} must be a path, got {metadata[column]!r}")
        metadata[column] = decode_source_path(metadata[column], score_file)
    return metadata | ({"track": check_track(record["track"])} if record.get("track") else {})


def _parse_row(record: dict[str, str], metrics: tuple[str, ...]) -> ScoreRow:
    if record["error"]:
        return ScoreRow(name=record["name"], error=record["error"])
    if not record["gt_fingerprint"]:
        raise InputError(f"name={record['name']!r}: gt_fingerprint is empty")
    row = ScoreRow(
        name=record["name"],
        width=_parse_integer(record, "width"),
        height=_parse_integer(record, "height"),
        gt_fingerprint=record["gt_fingerprint"],
    )
    if record.get("group"):
        row["group"] = record["group"]
    if record.get("temporal_error"):
        row["temporal_error"] = _parse_float(record, "temporal_error")
    scores = {column: _parse_float(record, column) for column in list_score_columns(metrics)}
    return cast(ScoreRow, {**row, **scores})


def _parse_float(record: dict[str, str], column: str) -> float:
    try:
        value = parse_number(record[column])
    except InputError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"name={record['name']!r}: {column} must be a number, got {record[column]!r}")
    return value


def _parse_integer(record: dict[str, str], column: str) -> int:
    value = _parse_float(record, column)
    if not value.is_integer():
        raise InputError(f"name={record['name']!r}: {column} must be an integer, got {record[column]!r}")
    return int(value)
