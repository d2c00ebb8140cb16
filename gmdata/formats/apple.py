"""Apple's gain maps, whose headroom is in the gain map's XMP or in the base image's maker note."""

import math
import struct

from ..errors import InputError, NoGainMapError
from .gain_metadata import GainMetadata
from .xmp import APPLE_GAIN_MAP, read_properties

AUXILIARY_TYPE = "urn:com:apple:photo:2020:aux:hdrgainmap"
_RATIONAL_FORMATS = {5: ">II", 10: ">ii"}  # by TIFF field type
_HEADROOM_TAG, _GAIN_TAG = 33, 48


def has_gain_map_version(packet: bytes) -> bool:
    """Return whether the XMP `packet` identifies its image as an Apple gain map."""
    return "HDRGainMapVersion" in read_properties(packet, APPLE_GAIN_MAP)


def parse_apple_metadata(packet: bytes, maker_note: bytes) -> GainMetadata:
    """Read the metadata from the gain map's XMP `packet`, or else from the EXIF `maker_note`."""
    headroom = read_properties(packet, APPLE_GAIN_MAP).get("HDRGainMapHeadroom")
    try:
        stops = max(math.log2(float(headroom[0])) if headroom else _parse_maker_note_headroom(maker_note), 0.0)
    except NoGainMapError:  # a subclass of ValueError
        raise
    except (ValueError, ZeroDivisionError, struct.error) as error:
        raise InputError(f"the Apple gain map's headroom is corrupt ({error})") from error
    zeros = (0.0,) * 3
    return GainMetadata("apple", zeros, (stops,) * 3, (1.0,) * 3, zeros, zeros, 0.0, stops)


def _parse_maker_note_headroom(maker_note: bytes) -> float:
    """Return the headroom in stops."""
    tags = {}
    if maker_note.startswith(b"Apple iOS\0"):
        (tag_count,) = struct.unpack_from(">H", maker_note, 14)
        for tag, field_type, _, offset in struct.iter_unpack(">HHII", maker_note[16 : 16 + 12 * tag_count]):
            if tag in (_HEADROOM_TAG, _GAIN_TAG) and field_type in _RATIONAL_FORMATS:
                numerator, denominator = struct.unpack_from(_RATIONAL_FORMATS[field_type], maker_note, offset)
                tags[tag] = numerator / denominator
    if _HEADROOM_TAG not in tags:
        raise NoGainMapError("the headroom of its Apple gain map is missing from the EXIF maker note")
    gain = tags.get(_GAIN_TAG, 0.0)  # iOS 16 can omit this tag
    if tags[_HEADROOM_TAG] < 1:
        return 1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain
    return 3.0 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain
