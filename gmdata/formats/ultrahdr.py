"""Writing Ultra HDR JPEG: an unmodified base image, and a colour gain map with XMP and ISO metadata."""

import io
import math

import imagecodecs
import numpy as np
from PIL import Image

from ..errors import InputError
from ..gain import compute_gain
from ..image import HdrImage, SdrImage
from ..kernels.jit import clamp, f32, i32, kernel
from ..kernels.pointwise import apply_matrix, compute_min_max, flatten_rows
from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import run_bands
from . import icc, jpeg, xmp
from . import jpeg_segments as segments
from .exif import undo_orientation
from .gain_metadata import GainMetadata, encode_iso_record
from .image_file import ImageFile
from .jpeg_metadata import encode_metadata_segments
from .jpeg_rate_control import encode_within_size
from .metadata import ImageMetadata

BASE_QUALITY = 95
MAP_QUALITY = 98
MAP_OFFSET = 1 / 2048  # the usual 1/64 quantises the shadows too coarsely with 8 bits
_MAX_SIDE = 65500
_METADATA_BYTES = 2048  # upper bound on the segments that describe the gain map
_MIN_MAP_BYTES = 4096  # a thumbnail's share of its own size would not hold a usable map
_MIN_RANGE = 1 / 64  # stops: decoders reject a map whose range or headroom is zero


def encode_base(sdr: SdrImage, metadata: ImageMetadata | None = None) -> bytes:
    """Encode `sdr` as an 8-bit JPEG with an ICC profile, and with the `metadata` of its input."""
    if max(sdr.pixels.shape) > _MAX_SIDE:
        raise InputError(f"a JPEG cannot be more than {_MAX_SIDE} pixels on a side, got shape {sdr.pixels.shape}")
    stream = io.BytesIO()
    Image.fromarray(sdr.to_uint8().pixels).save(
        stream,
        "JPEG",
        quality=BASE_QUALITY,
        subsampling="4:4:4",
        icc_profile=icc.create_srgb_curve_profile(sdr.primaries),
    )
    head, _, tail = _split_jpeg(stream.getvalue())
    return b"".join([head, encode_metadata_segments(metadata), tail])


def can_be_base(image_file: ImageFile) -> bool:
    """Return whether the file is a JPEG to which viewers will apply a gain map without re-encoding."""
    has_sdr_curve = image_file.encoding.transfer in (None, "srgb", "curves")
    is_tagged = not image_file.exif.is_adobe_rgb or b"ICC_PROFILE" in (image_file.jpeg or b"")
    return image_file.jpeg is not None and image_file.base.bits == 8 and has_sdr_curve and is_tagged


def encode_ultrahdr(
    base_jpeg: bytes,
    hdr: HdrImage,
    codes: np.ndarray | None = None,
    comment: str = "",
    *,
    consume: bool = False,
    max_growth: float | None = None,
) -> bytes:
    """Append to a JPEG the gain map from which viewers reconstruct `hdr`.

    Args:
        base_jpeg: The SDR base image. Its pixel data is copied unchanged.
        hdr: HDR image with the size of the base in display orientation.
        codes: Pixels of the base as stored, shape (H, W, 3), uint8, if the caller has already decoded them.
        comment: Text for a comment segment of the gain map.
        consume: Allow overwriting the pixels of `hdr`, which is faster.
        max_growth: Lower the map's quality until it adds at most this fraction to the size of `base_jpeg`.
    """
    base = jpeg.read_jpeg(base_jpeg)
    linear_rgb = hdr.to(base.encoding.output_primaries).pixels
    minimum, peak = compute_min_max(linear_rgb)
    if not math.isfinite(minimum + peak):
        finite = hdr.to(base.encoding.output_primaries).replace_non_finite()
        return encode_ultrahdr(base_jpeg, finite, codes, comment, max_growth=max_growth)
    if base.encoding.matrix is not None:
        linear_rgb = apply_matrix(linear_rgb, np.linalg.inv(base.encoding.matrix))
    linear_rgb = undo_orientation(linear_rgb, base.orientation)
    gain = compute_gain(
        base.base.decode_rgb() if codes is None else codes,
        base.encoding.compute_table(8),
        linear_rgb,
        MAP_OFFSET,
        in_place=consume,
    )
    return _append_gain_map(base_jpeg, gain, peak, comment, max_growth)


def _append_gain_map(base_jpeg: bytes, gain: np.ndarray, peak: float, comment: str, max_growth: float | None) -> bytes:
    """Encode `gain`: stops with `MAP_OFFSET`, in stored orientation. `peak` is the HDR image's maximum."""
    minimum, maximum = compute_min_max(gain)
    low = math.floor(min(minimum, 0) * 1024) / 1024
    high = math.ceil(max(maximum, _MIN_RANGE) * 1024) / 1024
    headroom = math.ceil(max(math.log2(max(peak, 1)), _MIN_RANGE) * 1024) / 1024
    offsets = (MAP_OFFSET,) * 3
    metadata = GainMetadata("iso", (low,) * 3, (high,) * 3, (1.0,) * 3, offsets, offsets, 0.0, headroom)

    codes = allocate_buffer(gain.shape, np.uint8)
    run_bands(_quantise_rows, gain.shape, flatten_rows(gain), f32(low), f32(255 / (high - low)), flatten_rows(codes))
    if max_growth is None:
        map_jpeg = bytes(imagecodecs.jpeg8_encode(codes, MAP_QUALITY, subsampling="444"))
    else:  # for the same number of bytes, a lower quality is more accurate than a lower resolution
        max_bytes = int(max_growth * len(base_jpeg)) - _METADATA_BYTES
        map_jpeg = encode_within_size(codes, max(max_bytes, _MIN_MAP_BYTES))
    head, _, tail = _split_jpeg(map_jpeg)
    metadata_segments = segments.encode_segment(segments.XMP, xmp.encode_hdrgm(metadata))
    metadata_segments += segments.encode_segment(segments.ISO, encode_iso_record(metadata))
    if comment:
        metadata_segments += segments.encode_segment(segments.COMMENT, comment.encode())
    gain_map = head + metadata_segments + tail

    head, packet, tail = _split_jpeg(base_jpeg)
    packet = xmp.declare_gain_map(packet, len(gain_map))
    head += segments.encode_segment(segments.XMP, packet) + segments.encode_segment(segments.ISO, bytes(4))
    return b"".join([head, segments.encode_mpf_segment(len(head), len(tail), len(gain_map)), tail, gain_map])


def _split_jpeg(data: bytes) -> tuple[bytes, bytes | None, bytes]:
    """Return SOI with JFIF and EXIF; the XMP packet; and the remainder without ISO and MPF segments."""
    image = segments.parse_segments(data)
    head, tail, offset = [segments.SOI], [], 2
    for segment in image.segments:
        if segment.marker == segments.SOS:
            break
        content, offset = data[segment.start : segment.end], segment.end
        if segment.marker == segments.APP0 or image.has_type(segment, segments.EXIF):
            head.append(content)
        elif not any(
            image.has_type(segment, segment_type) for segment_type in (segments.XMP, segments.ISO, segments.MPF)
        ):
            tail.append(content)
    return b"".join(head), image.get_payload(segments.XMP), b"".join([*tail, data[offset : image.end]])


@kernel
def _quantise_rows(gain: np.ndarray, low: float, scale: float, codes: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        row, out = gain[y], codes[y]
        for i in range(row.size):
            out[i] = i32(clamp((row[i] - low) * scale + f32(0.5), 0, 255))
