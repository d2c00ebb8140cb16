"""Reading HEIC and AVIF files and their gain maps: ISO `tmap` items, and auxiliary images."""

import struct
from dataclasses import replace

import imagecodecs
import numpy as np

from ..errors import InputError, NoGainMapError, import_extra, translate_decoder_errors
from ..runtime.threads import get_thread_count
from . import apple, icc, xmp
from .colour_encoding import ColourEncoding
from .exif import ORIENTATIONS, Exif, find_exif_block, read_exif
from .gain_metadata import parse_iso_record
from .heif_boxes import HeifFile
from .image_file import GainMap, ImageFile, LazyPixels, check_image_size, find_gain_map
from .metadata import ImageMetadata
from .xmp_packet import RDF


def read_heif(data: bytes) -> ImageFile:
    """Parse a HEIC or AVIF file and locate its gain map, without decoding pixels."""
    file = HeifFile(data)
    base = file.primary
    if file.get_item(base).item_type == b"tmap":
        base = next(iter(file.get_targets(b"dimg", base)), base)
    metadata = ImageMetadata(find_exif_block(_read_metadata_item(file, base, b"Exif")), _read_xmp(file, base))
    exif = read_exif(metadata.exif)
    gain_map, gain_map_error = find_gain_map(lambda: _search_gain_map(file, base, exif))
    return ImageFile(
        "AVIF" if _is_avif(file, base) else "HEIC",
        _create_lazy_pixels(file, base),
        _read_encoding(file, base),
        _read_orientation(file, base),  # the EXIF orientation duplicates this, and is ignored
        exif,
        metadata,
        gain_map,
        gain_map_error,
    )


def _read_metadata_item(file: HeifFile, image_id: int, item_type: bytes, signature: bytes = b"") -> bytes:
    """Return the content of the first item of `item_type` that describes the image and contains `signature`."""
    for item_id in file.get_sources(b"cdsc", image_id):
        if file.get_item(item_id).item_type == item_type and signature in (content := file.read_content(item_id)):
            return content
    return b""


def _read_xmp(file: HeifFile, image_id: int) -> bytes:
    return _read_metadata_item(file, image_id, b"mime", RDF.encode())


def _get_coded_item(file: HeifFile, item_id: int) -> int:
    """Return `item_id` or, for a grid, the ID of its first tile."""
    return next(iter(file.get_targets(b"dimg", item_id)), item_id)


def _is_avif(file: HeifFile, item_id: int) -> bool:
    return file.get_item(_get_coded_item(file, item_id)).item_type == b"av01"


def _get_bit_depth(file: HeifFile, item_id: int) -> int:
    for box_type, content in file.get_properties(_get_coded_item(file, item_id), b"av1C", b"hvcC"):
        if box_type == b"av1C" and len(content) > 2:
            if not content[2] & 0x40:  # high_bitdepth
                return 8
            return 12 if content[2] & 0x20 else 10
        if len(content) > 17:
            return 8 + (content[17] & 7)
    raise InputError("contains an image that is neither AV1 nor HEVC")


def _create_lazy_pixels(file: HeifFile, item_id: int) -> LazyPixels:
    check_image_size(*file.get_size(item_id))
    rows, columns = _read_clean_aperture(file, item_id)

    def decode() -> np.ndarray:
        data = file.select_primary_item(item_id)
        if _is_avif(file, item_id):
            with translate_decoder_errors("AVIF"):
                pixels = imagecodecs.avif_decode(data, 0, numthreads=get_thread_count())
            return pixels[rows.start : rows.stop, columns.start : columns.stop]  # libavif leaves this to its caller
        pillow_heif = import_extra("pillow_heif", "heic")
        with translate_decoder_errors("HEIC"):
            return np.asarray(pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False))

    return LazyPixels(len(columns), len(rows), _get_bit_depth(file, item_id), decode)


def _read_clean_aperture(file: HeifFile, item_id: int) -> tuple[range, range]:
    """Return the rows and the columns that the `clap` property selects, or else all."""
    columns, rows = map(range, file.get_size(item_id))
    for _, content in file.get_properties(item_id, b"clap"):
        try:
            fractions = struct.iter_unpack(">iI", content[:32])
            width, height, x_offset, y_offset = [numerator / denominator for numerator, denominator in fractions]
        except (struct.error, ValueError, ZeroDivisionError) as error:
            raise InputError(f"the HEIF clap box is corrupt ({error})") from error
        left = max(0, round((len(columns) - width) / 2 + x_offset))
        top = max(0, round((len(rows) - height) / 2 + y_offset))
        return rows[top : top + max(0, round(height))], columns[left : left + max(0, round(width))]
    return rows, columns


def _read_bitstream_cicp(file: HeifFile, item_id: int) -> tuple[int, int]:
    """Return the primaries and the transfer characteristics in the AV1 sequence header, or 2 for unspecified."""
    if file.get_item(item_id).item_type == b"tmap" or not _is_avif(file, item_id):
        return 2, 2
    data = file.select_primary_item(item_id)
    with translate_decoder_errors("AVIF"):
        info = imagecodecs.avif_info(data, 0)
    return int(info["primaries"]), int(info["transfer"])


def _read_encoding(file: HeifFile, item_id: int) -> ColourEncoding:
    """An ICC profile takes precedence over `nclx`, unless that is PQ or HLG. Without `nclx`, AV1 tags apply."""
    boxes = file.get_properties(item_id, b"colr") or file.get_properties(_get_coded_item(file, item_id), b"colr")
    contents = {content[:4]: content[4:] for _, content in boxes}
    nclx = contents.get(b"nclx", b"")
    cicp = struct.unpack_from(">HH", nclx) if len(nclx) >= 4 else _read_bitstream_cicp(file, item_id)
    encoding = ColourEncoding()
    if cicp[1] not in (16, 18):
        encoding = icc.parse_embedded_profile(contents.get(b"prof") or contents.get(b"rICC", b""))
    return encoding if encoding.transfer else replace(ColourEncoding.from_cicp(*cicp), ignored_tag=encoding.ignored_tag)


def _read_orientation(file: HeifFile, item_id: int) -> int:
    """Combine the `irot` and `imir` properties into an EXIF orientation."""
    rotation_count, is_mirrored = 0, False
    for box_type, content in file.get_properties(item_id, b"irot", b"imir"):
        value = int.from_bytes(content[:1])
        if box_type == b"irot":
            rotation_count += value & 3
        else:  # 1 exchanges left and right, 0 top and bottom; both negate earlier rotations
            rotation_count, is_mirrored = (0 if value & 1 else 2) - rotation_count, not is_mirrored
    return next(value for value, transform in ORIENTATIONS.items() if transform == (rotation_count % 4, is_mirrored))


def _search_gain_map(file: HeifFile, base: int, exif: Exif) -> GainMap | None:
    try:
        gain_map = _find_iso_gain_map(file, base)
    except InputError:
        if gain_map := _find_auxiliary_gain_map(file, base, exif):
            return gain_map
        raise
    return gain_map or _find_auxiliary_gain_map(file, base, exif)


def _find_iso_gain_map(file: HeifFile, base: int) -> GainMap | None:
    for item_id in file.get_sources(b"dimg", base):
        inputs = file.get_targets(b"dimg", item_id)
        if file.get_item(item_id).item_type != b"tmap" or len(inputs) != 2 or inputs[0] != base:
            continue
        if b"tmap" not in file.brands:
            raise NoGainMapError("it has a tmap item but not the tmap brand, so viewers ignore the map")
        groups = (group for group in file.alternatives if item_id in group and base in group)
        if item_id != file.primary and not any(group.index(item_id) < group.index(base) for group in groups):
            raise NoGainMapError("no altr group prefers its tmap item, so viewers ignore the map")
        record = file.read_content(item_id)
        if record[:1] != b"\0":
            raise NoGainMapError(f"its tmap item has version {int.from_bytes(record[:1])}")
        metadata = parse_iso_record(record[1:], strict=True)
        alternate = None if metadata.use_base_space else _read_encoding(file, item_id)
        gain_map = GainMap(_create_lazy_pixels(file, inputs[1]), metadata)
        return replace(gain_map, alternate=alternate) if alternate and alternate.primaries else gain_map
    return None


def _find_auxiliary_gain_map(file: HeifFile, base: int, exif: Exif) -> GainMap | None:
    for item_id in file.get_sources(b"auxl", base):
        auxiliary_type = b"".join(content for _, content in file.get_properties(item_id, b"auxC"))
        if b"hdrgainmap" not in auxiliary_type:
            continue
        packet = _read_xmp(file, item_id)
        if metadata := xmp.parse_hdrgm(packet):
            return GainMap(_create_lazy_pixels(file, item_id), metadata)
        if apple.AUXILIARY_TYPE.encode() in auxiliary_type:
            return GainMap(_create_lazy_pixels(file, item_id), apple.parse_apple_metadata(packet, exif.maker_note))
        raise NoGainMapError("its auxiliary gain image has no metadata")
    return None
