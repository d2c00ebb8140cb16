"""EXIF orientation, camera and exposure. The location and the owner are never read."""

import contextlib
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np
from PIL import ExifTags, Image

_Tag = ExifTags.Base
_EXPOSURE_TAGS = {
    "exposure_seconds": _Tag.ExposureTime,
    "f_number": _Tag.FNumber,
    "iso": _Tag.ISOSpeedRatings,
    "focal_length_mm": _Tag.FocalLength,
}
CAPTURE_FIELDS = ("camera", *_EXPOSURE_TAGS)
_TIFF_HEADER = re.compile(rb"II\*\0|MM\0\*")
_MAX_PREFIX_BYTES = 64
_MAIN_TAGS = (_Tag.Orientation, _Tag.Make, _Tag.Model, *_EXPOSURE_TAGS.values())  # TIFF/EP has exposure here


@dataclass(frozen=True)
class Exif:
    """The EXIF values that this package uses.

    Attributes:
        orientation: EXIF orientation, from 1 to 8.
        capture: The known values of `CAPTURE_FIELDS`.
        maker_note: Vendor-specific data.
        is_adobe_rgb: Whether the file has the DCF 2.0 tag for Adobe RGB, which cameras write without a profile.
    """

    orientation: int = 1
    capture: dict[str, str | float] = field(default_factory=dict)
    maker_note: bytes = b""
    is_adobe_rgb: bool = False


def _call_ignoring_errors[T](function: Callable[..., T], *arguments: object) -> T | None:
    """Call Pillow, or return None. It decodes tags lazily, and its exception types vary between releases."""
    with contextlib.suppress(Exception):
        return function(*arguments)
    return None


def find_exif_block(data: bytes | None) -> bytes:
    """Return `data` from its TIFF header on, or b"" if it has none. Containers and writers add various prefixes."""
    header = _TIFF_HEADER.search(data or b"", 0, _MAX_PREFIX_BYTES)
    return data[header.start() :] if data and header else b""


def read_exif(data: bytes | None) -> Exif:
    """Parse a TIFF structure, with or without the `Exif` prefix. Corrupt tags count as absent, as in viewers."""
    if not data:
        return Exif()
    exif = Image.Exif()
    with warnings.catch_warnings(action="ignore"):
        _call_ignoring_errors(exif.load, data)
        main_tags = {tag: value for tag in _MAIN_TAGS if (value := _call_ignoring_errors(exif.get, tag)) is not None}
        exif_ifd = _call_ignoring_errors(exif.get_ifd, ExifTags.IFD.Exif) or {}
        interop = _call_ignoring_errors(exif.get_ifd, ExifTags.IFD.Interop) or {}
    tags = main_tags | exif_ifd
    make, model = (str(tags.get(tag, "")).strip("\0 ") for tag in (_Tag.Make, _Tag.Model))
    camera = model if model.lower().startswith(make.lower().split(" ")[0]) else f"{make} {model}".strip()
    maker_note = tags.get(_Tag.MakerNote)
    return Exif(
        orientation=int(tags[_Tag.Orientation]) if tags.get(_Tag.Orientation) in range(1, 9) else 1,
        capture=parse_capture_metadata(camera, *(tags.get(tag) for tag in _EXPOSURE_TAGS.values())),
        maker_note=maker_note if isinstance(maker_note, bytes) else b"",
        is_adobe_rgb=interop.get(ExifTags.Interop.InteropIndex) == "R03",
    )


def parse_capture_metadata(camera: str, *exposure: SupportsFloat | str | None) -> dict[str, str | float]:
    """Return the valid values, by name, of arguments that are given in the order of `CAPTURE_FIELDS`."""
    capture: dict[str, str | float] = {"camera": camera} if camera else {}
    for name, value in zip(_EXPOSURE_TAGS, exposure, strict=True):
        if value is None:
            continue
        try:
            number = float(value)
        except (TypeError, ValueError):
            continue
        if math.isfinite(number) and number > 0:
            capture[name] = float(f"{number:.5g}")
    return capture


def reset_exif_orientation(data: bytes) -> bytes:
    """Return the EXIF block with orientation 1 and no prefix, or b"" if it is too corrupt to rewrite."""
    data = find_exif_block(data)
    if read_exif(data).orientation == 1:
        return data
    exif = Image.Exif()
    with warnings.catch_warnings(action="ignore"):
        _call_ignoring_errors(exif.load, data)
        exif[_Tag.Orientation] = 1
        return (_call_ignoring_errors(exif.tobytes) or b"").removeprefix(b"Exif\0\0")


# EXIF orientation: the number of 90° anticlockwise rotations, and whether a horizontal mirror precedes them.
ORIENTATIONS = {1: (0, False), 2: (0, True), 3: (2, False), 4: (2, True)}
ORIENTATIONS |= {5: (1, True), 6: (3, False), 7: (3, True), 8: (1, False)}


def apply_orientation(stored: np.ndarray, orientation: int) -> np.ndarray:
    """Rotate and mirror (H, W, C) pixels from stored to display orientation, given the EXIF `orientation`."""
    rotation_count, is_mirrored = ORIENTATIONS[orientation]
    if orientation == 1:
        return stored
    # View each pixel as one element, which NumPy copies several times as fast as three.
    pixels = np.ascontiguousarray(stored).view(f"V{stored.shape[2] * stored.itemsize}")
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if is_mirrored else pixels, rotation_count)).view(stored.dtype)


def undo_orientation(oriented: np.ndarray, orientation: int) -> np.ndarray:
    """Invert `apply_orientation` for (H, W, C) pixels."""
    return apply_orientation(oriented, {6: 8, 8: 6}.get(orientation, orientation))
