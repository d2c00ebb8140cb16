"""PNG with its colour chunks. It is decoded with imagecodecs, because Pillow reads 16-bit RGB as 8-bit."""

import struct
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np

from ..constants import SDR_WHITE_NITS
from ..errors import InputError, NoGainMapError, translate_decoder_errors
from ..image import HdrImage, SdrImage
from ..kernels.pointwise import encode_pq_codes
from . import icc
from .colour_encoding import ColourEncoding
from .exif import find_exif_block, read_exif
from .gain_metadata import ISO_VERSION_BYTES, parse_iso_record
from .image_file import GainMap, ImageFile, LazyPixels, find_gain_map
from .iptc import find_iptc_resource
from .metadata import ImageMetadata, prepare_metadata

_HEADER_BYTES = 33
_MAX_PROFILE_BYTES = 1 << 24
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_RAW_PROFILE = b"Raw profile type "  # ImageMagick's keywords for hexadecimal metadata
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_CICP_BT2020_PQ = bytes([9, 16, 0, 1])
_CHUNK_SIZES = {b"IHDR": 13, b"cICP": 4, b"gAMA": 4, b"cHRM": 32}
# libpng verifies the CRC of the pixel data, but silently skips these chunks if they are corrupt.
_METADATA_CHUNKS = (b"cICP", b"iCCP", b"gAMA", b"cHRM", b"eXIf", b"gmAP")


def _read_chunks(data: bytes) -> dict[bytes, bytes]:
    """Return the content of each chunk except IDAT by type. The key of a text chunk is its type and its keyword."""
    chunks: dict[bytes, bytes] = {}
    offset = 8
    while offset + 12 <= len(data):
        size, chunk_type = struct.unpack_from(">I4s", data, offset)
        if chunk_type == b"IEND":
            return chunks
        end = offset + 8 + size
        if size != _CHUNK_SIZES.get(chunk_type, size):
            raise InputError(
                f"the PNG chunk {chunk_type.decode()} must have {_CHUNK_SIZES[chunk_type]} bytes, got {size}"
            )
        if chunk_type in _METADATA_CHUNKS and zlib.crc32(data[offset + 4 : end]).to_bytes(4) != data[end : end + 4]:
            raise InputError(f"the PNG chunk {chunk_type.decode()} is corrupt or truncated: its CRC does not match")
        if chunk_type in _TEXT_CHUNKS:
            keyword, _, content = data[offset + 8 : end].partition(b"\0")
            chunks[chunk_type + keyword] = content
        elif chunk_type != b"IDAT":
            chunks[chunk_type] = data[offset + 8 : end]
        offset = end + 4
    raise InputError("the PNG is truncated")


def _decompress(content: bytes) -> bytes:
    """Return the zlib stream `content` up to the size limit, or b"" if it is corrupt."""
    try:
        return zlib.decompressobj().decompress(content, _MAX_PROFILE_BYTES)
    except zlib.error:
        return b""


def _read_text(chunks: dict[bytes, bytes], keyword: bytes) -> bytes:
    if content := chunks.get(b"iTXt" + keyword):
        text = content[2:].split(b"\0", 2)[-1]  # after the language tag and the translated keyword
        return _decompress(text) if content[0] else text
    if content := chunks.get(b"zTXt" + keyword):
        return _decompress(content[1:])
    return chunks.get(b"tEXt" + keyword, b"")


def _read_raw_profile(chunks: dict[bytes, bytes], name: bytes) -> bytes:
    """Decode a text of three lines (empty, the name, the size) and hexadecimal digits. Corrupt text gives b""."""
    try:
        return bytes.fromhex(_read_text(chunks, _RAW_PROFILE + name).split(b"\n", 3)[-1].decode())
    except ValueError:
        return b""


def _read_metadata(chunks: dict[bytes, bytes]) -> ImageMetadata:
    exif = chunks.get(b"eXIf") or _read_raw_profile(chunks, b"exif") or _read_raw_profile(chunks, b"APP1")
    packet = _read_text(chunks, _XMP_KEYWORD) or _read_raw_profile(chunks, b"xmp")
    iptc = _read_raw_profile(chunks, b"iptc") or _read_raw_profile(chunks, b"8bim")
    return ImageMetadata(find_exif_block(exif), packet, find_iptc_resource(iptc) if iptc.startswith(b"8BIM") else iptc)


def _read_encoding(chunks: dict[bytes, bytes]) -> ColourEncoding:
    """Interpret the colour chunks in the order of precedence of the PNG specification, third edition."""
    if cicp := chunks.get(b"cICP"):
        return replace(ColourEncoding.from_cicp(cicp[0], cicp[1]), narrow_range=not cicp[3])
    name, _, profile = chunks.get(b"iCCP", b"").partition(b"\0")
    if name == b"ITUR_2100_PQ_FULL":  # the W3C's convention for PQ before cICP
        return ColourEncoding("pq", "bt2020")
    encoding = icc.parse_embedded_profile(_decompress(profile[1:]) or profile)  # corrupt data is an unusable profile
    return encoding if encoding.transfer else replace(_read_basic_encoding(chunks), ignored_tag=encoding.ignored_tag)


def _read_basic_encoding(chunks: dict[bytes, bytes]) -> ColourEncoding:
    if b"sRGB" in chunks:
        return ColourEncoding("srgb", "bt709")
    encoding = ColourEncoding()
    exponent = int.from_bytes(chunks.get(b"gAMA", b"")) / 100_000
    if exponent and abs(exponent - 1 / 2.2) > 0.01:  # encoders write 1/2.2 regardless of the content
        encoding = ColourEncoding("linear") if exponent == 1 else ColourEncoding.from_gamma(1 / exponent)
    if b"cHRM" in chunks:
        white_x, white_y, *rgb = [value / 100_000 for value in struct.unpack(">8I", chunks[b"cHRM"])]
        return encoding.with_primaries((*rgb, white_x, white_y))
    return encoding


def _create_lazy_pixels(data: bytes, chunks: dict[bytes, bytes]) -> LazyPixels:
    if b"IHDR" not in chunks:
        raise InputError("the PNG has no IHDR chunk")

    def decode() -> np.ndarray:
        with translate_decoder_errors("PNG"):
            return imagecodecs.png_decode(data)

    width, height, bits = struct.unpack_from(">IIB", chunks[b"IHDR"])
    return LazyPixels(width, height, max(bits, 8), decode)


def _read_gain_map(chunks: dict[bytes, bytes]) -> GainMap | None:
    """Read Skia's layout: `gdAT` holds the gain map as a PNG, whose `gmAP` holds the ISO 21496-1 record."""
    if b"gdAT" not in chunks:
        if b"gmAP" in chunks:
            raise NoGainMapError("it has a gmAP chunk but no gdAT chunk")
        return None
    map_chunks = _read_chunks(chunks[b"gdAT"])
    record = max(map_chunks.get(b"gmAP", b""), chunks.get(b"gmAP", b""), key=lambda item: len(item) > ISO_VERSION_BYTES)
    if not record:
        raise NoGainMapError("it has a gdAT chunk but no gmAP chunk")
    metadata = parse_iso_record(record)
    alternate = ColourEncoding() if metadata.use_base_space else _read_encoding(map_chunks)
    return GainMap(
        _create_lazy_pixels(chunks[b"gdAT"], map_chunks), metadata, alternate if alternate.primaries else None
    )


def read_png(data: bytes) -> ImageFile:
    """Parse a PNG file and locate its gain map, without decoding pixels."""
    chunks = _read_chunks(data)
    pixels = _create_lazy_pixels(data, chunks)
    gain_map, gain_map_error = find_gain_map(lambda: _read_gain_map(chunks))
    metadata = _read_metadata(chunks)
    exif = read_exif(chunks.get(b"eXIf"))  # viewers ignore the orientation in a text chunk
    return ImageFile("PNG", pixels, _read_encoding(chunks), exif.orientation, exif, metadata, gain_map, gain_map_error)


def _encode_png(codes: np.ndarray, chunks: dict[bytes, bytes]) -> bytes:
    settings = imagecodecs.PNG
    data = bytes(imagecodecs.png_encode(codes, 1, strategy=settings.STRATEGY.RLE, filter=settings.FILTER.UP))
    encoded_chunks = (
        len(body).to_bytes(4) + chunk_type + body + zlib.crc32(chunk_type + body).to_bytes(4)
        for chunk_type, body in chunks.items()
    )
    return b"".join([data[:_HEADER_BYTES], *encoded_chunks, data[_HEADER_BYTES:]])


def encode_pq_png(image: HdrImage, comment: str = "", metadata: ImageMetadata | None = None) -> bytes:
    """Encode `image` as 16-bit PQ in BT.2020, tagged with cICP and clipped to 0 to 10,000 cd/m²."""
    chunks = {b"cICP": _CICP_BT2020_PQ}
    if comment:
        chunks[b"tEXt"] = b"Comment\0" + comment.encode()
    metadata = prepare_metadata(metadata, has_iptc=False)
    if metadata.exif:
        chunks[b"eXIf"] = metadata.exif
    if metadata.xmp:
        chunks[b"iTXt"] = _XMP_KEYWORD + bytes(5) + metadata.xmp  # uncompressed, with no language
    return _encode_png(encode_pq_codes(image.replace_non_finite().to("bt2020").pixels, SDR_WHITE_NITS), chunks)


def encode_sdr_png(image: SdrImage) -> bytes:
    """Encode `image` losslessly, with an ICC profile for its primaries."""
    profile = zlib.compress(icc.create_srgb_curve_profile(image.primaries))
    return _encode_png(image.pixels, {b"iCCP": image.primaries.encode() + b"\0\0" + profile})
