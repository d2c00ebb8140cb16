"""The parameters of a file's gain map, and their ISO 21496-1 record."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..errors import InputError, NoGainMapError

Triple = tuple[float, ...]
ISO_VERSION_BYTES = 4  # the record of a base image has only the version fields
MAX_STOPS = 64  # larger gains overflow float32
APPLE_POWER = 1.961  # matches Chromium, and Apple's own ISO records; see docs/formats.md
_THREE_CHANNELS, _USE_BASE_SPACE, _COMMON_DENOMINATOR, _DRAFT_HDR_BASE = 0x80, 0x40, 0x08, 0x04
_RESERVED_FLAGS = 0x3F
_STANDARD_SIZES = (61, 141)  # bytes, for one and three channels; the draft layout has 37 or 77
_MAX_DENOMINATOR = 1 << 24


@dataclass(frozen=True)
class GainMetadata:
    """Parameters for applying a gain map. Triples are (R, G, B).

    Attributes:
        standard: Source of the values: "iso", "xmp" or "apple".
        min: Gain of the lowest code, in stops.
        max: Gain of the highest code, in stops.
        gamma: Exponent with which the normalised gain was encoded.
        base_offset: Linear offset of the base rendition.
        alternate_offset: Linear offset of the alternate rendition.
        base_headroom: Headroom of the base rendition, in stops.
        alternate_headroom: Headroom of the alternate rendition, in stops.
        use_base_space: Whether the gain applies in the primaries of the base, or else of the alternate.
    """

    standard: str
    min: Triple
    max: Triple
    gamma: Triple
    base_offset: Triple
    alternate_offset: Triple
    base_headroom: float
    alternate_headroom: float
    use_base_space: bool = True

    def __post_init__(self) -> None:
        values = (*self.min, *self.max, *self.gamma, *self.base_offset, *self.alternate_offset)
        if not all(map(math.isfinite, (*values, self.base_headroom, self.alternate_headroom))):
            raise InputError("the gain-map metadata holds a value that is not finite")
        if min(self.gamma) <= 0:
            raise InputError(f"the gain map's gamma must be positive, got {self.gamma}")
        if any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise InputError(f"the gain map's minimum {self.min} is above its maximum {self.max}")
        if max(map(abs, (*self.min, *self.max))) > MAX_STOPS or max(map(abs, values)) > 1e9:
            raise InputError(f"the gain-map metadata is out of range (the limit is {MAX_STOPS} stops)")

    @property
    def base_is_hdr(self) -> bool:
        """Whether the base is the HDR rendition, so that the gain map gives the SDR rendition."""
        return self.base_headroom > self.alternate_headroom

    def compute_stops_table(self, bits: int) -> np.ndarray:
        """Return log2(HDR / SDR) for each code of the gain map, shape (3, 2**bits)."""
        level = np.linspace(0, 1, 1 << bits)
        low, high, gamma = (np.array(values)[:, None] for values in (self.min, self.max, self.gamma))
        if self.standard == "apple":
            return np.log2(1 + (2**high - 1) * level**APPLE_POWER)
        return low + (high - low) * level ** (1 / gamma)


def parse_iso_record(record: bytes, *, strict: bool = False) -> GainMetadata:
    """Read an ISO 21496-1 record, or the draft layout that libultrahdr wrote up to version 2.0.

    Reserved flags and extra bytes are ignored, as in libultrahdr. With `strict`, as in libavif, extra bytes are an
    error unless a later writer version or a reserved flag explains them.
    """
    if len(record) < 5:
        raise InputError(f"the ISO gain-map record is truncated: it has {len(record)} bytes")
    minimum_version, writer_version, flags = struct.unpack_from(">HHB", record)
    if minimum_version:
        raise NoGainMapError(f"its gain map needs version {minimum_version} of ISO 21496-1")
    field_formats = "II" + "iiIii" * (3 if flags & _THREE_CHANNELS else 1)
    has_common_denominator = flags & _COMMON_DENOMINATOR and len(record) not in _STANDARD_SIZES
    layout = struct.Struct(
        ">I" + field_formats
        if has_common_denominator
        else ">" + "".join(field_format + "I" for field_format in field_formats)
    )
    if len(record) < 5 + layout.size:
        raise InputError(f"the ISO gain-map record is truncated: it has {len(record)} bytes")
    if strict and len(record) > 5 + layout.size and not (writer_version or flags & _RESERVED_FLAGS):
        raise InputError("the ISO gain-map record has extra bytes")
    numbers = layout.unpack_from(record, 5)
    numerators, denominators = (
        (numbers[1:], numbers[:1] * len(field_formats)) if has_common_denominator else (numbers[::2], numbers[1::2])
    )
    if 0 in denominators:
        raise InputError("the ISO gain-map record has a zero denominator")
    values = [numerator / denominator for numerator, denominator in zip(numerators, denominators, strict=True)]
    base, alternate = values[:2]  # headrooms, followed by five values for each channel
    channels = [values[2:7], values[7:12], values[12:]] if flags & _THREE_CHANNELS else [values[2:]] * 3
    low, high, gamma, base_offset, alternate_offset = zip(*channels, strict=True)
    if flags & _DRAFT_HDR_BASE and base < alternate:
        base, alternate = alternate, base
    use_base_space = bool(flags & _USE_BASE_SPACE)
    return GainMetadata("iso", low, high, gamma, base_offset, alternate_offset, base, alternate, use_base_space)


def encode_iso_record(metadata: GainMetadata) -> bytes:
    """Encode an ISO 21496-1 record in the three-channel layout. Chromium displays the draft layout as SDR."""
    columns = (metadata.min, metadata.max, metadata.gamma, metadata.base_offset, metadata.alternate_offset)
    values = [metadata.base_headroom, metadata.alternate_headroom]
    values += [value for channel in zip(*columns, strict=True) for value in channel]
    fractions = [Fraction(value).limit_denominator(_MAX_DENOMINATOR) for value in values]
    flags = _THREE_CHANNELS | (_USE_BASE_SPACE if metadata.use_base_space else 0)
    header = struct.pack(">HHB", 0, 0, flags)
    return header + b"".join(struct.pack(">iI", *value.as_integer_ratio()) for value in fractions)
