"""The rows of `manifest.csv`, and their validation, reading and writing."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, RootModel
from pydantic.dataclasses import dataclass

from ..errors import InputError, attach_error_path
from ..runtime.csv_io import read_table, write_table
from ..runtime.hashing import compute_digest
from ..runtime.records import validate_record
from .config import GainBits, Primaries
from .manifest import BENCHMARK_KINDS, MANIFEST_NAME, UNSAFE_IN_ID, Split

_REQUIRED_COLUMNS = (
    *("id", "split", "source", "group", "kind", "width", "height", "primaries", "qmax", "gain_bits"),
    *("variant", "recipe", "source_sha256", "stored_bytes", "crc32", "origin", "inputs", "likeness"),
)
COLUMNS = (*_REQUIRED_COLUMNS, "camera", "exposure_seconds", "f_number", "iso", "focal_length_mm")


def _check_id(pair_id: str) -> str:
    if UNSAFE_IN_ID.search(pair_id):
        raise ValueError("id must be a plain file name")
    return pair_id


def _replace_decimal_comma(cell: object) -> object:
    return cell.replace(",", ".") if isinstance(cell, str) else cell


_PositiveNumber = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_replace_decimal_comma)]
_RepeatedText = Annotated[str, AfterValidator(sys.intern)]  # most rows have the same value


@dataclass(frozen=True, slots=True, config=ConfigDict(validate_by_name=True))
class ManifestRow:
    """The description of one stored pair.

    Attributes:
        id: Stem of the pair's file names.
        split: "train", "val" or "test".
        source: Path of the source file, starting at the directory that was passed to the build.
        group: Pairs with the same group are in the same split.
        kind: "raw", "scene", "gain-map", "own-pair", or the benchmark "hdrtv1k", "gmnet" or "ntire2021".
        width: In pixels.
        height: In pixels.
        primaries: Colour primaries of the SDR image, in which the gain applies.
        qmax: Largest absolute gain, in stops.
        gain_bits: Bits per stored gain value.
        variant: Index of the pair among those of its source.
        recipe: The `PairConfig`, as text.
        source_sha256: SHA-256 of the source file.
        stored_bytes: Total size of the pair's files, or 0 while a build replaces them.
        crc32: Checksums of the SDR, gain and thumbnail files, separated by spaces.
        origin: Digest of the source's path.
        inputs: Digest of `origin`, the signatures of the input files, and `recipe`.
        perceptual_hash: Hash of the source image, stored in the column `likeness`.
        camera: Make and model from EXIF, or empty.
        exposure_seconds: From EXIF, or None.
        f_number: From EXIF, or None.
        iso: From EXIF, or None.
        focal_length_mm: From EXIF, or None.
    """

    id: Annotated[str, AfterValidator(_check_id)]
    split: Split
    source: str
    group: str
    kind: _RepeatedText
    width: Annotated[int, Field(ge=1)]
    height: Annotated[int, Field(ge=1)]
    primaries: Primaries
    qmax: _PositiveNumber
    gain_bits: GainBits
    variant: int
    recipe: _RepeatedText
    source_sha256: str
    stored_bytes: int
    crc32: Annotated[str, Field(pattern=r"^\w+ \w+ \w+$")]
    origin: str
    inputs: str
    perceptual_hash: Annotated[str, Field(validation_alias="likeness", pattern="^[A-Z2-7]{231}$")]
    camera: str = ""
    exposure_seconds: _PositiveNumber | None = None
    f_number: _PositiveNumber | None = None
    iso: _PositiveNumber | None = None
    focal_length_mm: _PositiveNumber | None = None

    @property
    def is_benchmark(self) -> bool:
        """Whether the source is a sample of a public benchmark."""
        return self.kind in BENCHMARK_KINDS

    @property
    def is_download(self) -> bool:
        """Whether the source is a row of a RAISE table."""
        return self.origin == compute_digest(self.source)

    def to_record(self) -> dict[str, object]:
        """Return the values by stored column name."""
        return {
            "id": self.id,
            "split": self.split,
            "source": self.source,
            "group": self.group,
            "kind": self.kind,
            "width": self.width,
            "height": self.height,
            "primaries": self.primaries,
            "qmax": self.qmax,
            "gain_bits": self.gain_bits,
            "variant": self.variant,
            "recipe": self.recipe,
            "source_sha256": self.source_sha256,
            "stored_bytes": self.stored_bytes,
            "crc32": self.crc32,
            "origin": self.origin,
            "inputs": self.inputs,
            "likeness": self.perceptual_hash,
            "camera": self.camera,
            "exposure_seconds": self.exposure_seconds,
            "f_number": self.f_number,
            "iso": self.iso,
            "focal_length_mm": self.focal_length_mm,
        }


_RowModel = RootModel[ManifestRow]


def parse_manifest_row(record: Mapping[str, object]) -> ManifestRow:
    """Validate values that are keyed by stored column name. An empty cell is a missing value."""
    try:
        return validate_record(_RowModel, {key: value for key, value in record.items() if value != ""}).root
    except InputError as error:
        raise InputError(f"id={record.get('id')!r}: {error.reason}") from None


def read_manifest(root: Path) -> list[ManifestRow]:
    """Read the manifest of the data set in the directory `root`.

    Raises:
        InputError: The file is unreadable, a value is invalid, or an id is repeated.
    """
    path = root / MANIFEST_NAME
    rows: dict[str, ManifestRow] = {}
    with attach_error_path(path):
        for record in read_table(path, _REQUIRED_COLUMNS, is_utf8=True):
            row = parse_manifest_row(record)
            if rows.setdefault(row.id, row) is not row:
                raise InputError(f"id={row.id!r} occurs more than once")
    return list(rows.values())


def find_extra_columns(root: Path) -> list[str]:
    """Return the columns that a user has added to the manifest, which `write_manifest` would discard."""
    first_record = next(read_table(root / MANIFEST_NAME, _REQUIRED_COLUMNS, is_utf8=True), {})
    return [column for column in first_record if column and column not in COLUMNS]


def write_manifest(root: Path, rows: Iterable[ManifestRow]) -> None:
    """Write the manifest of the data set in the directory `root`, sorted by id."""
    records = (row.to_record() for row in sorted(rows, key=lambda row: row.id))
    write_table(root / MANIFEST_NAME, COLUMNS, records)
