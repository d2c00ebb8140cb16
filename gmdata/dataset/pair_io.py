"""The files of one pair: TIFFs from which a crop can be read without decoding the whole image, and a PNG."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile

from ..errors import translate_decoder_errors
from ..formats import icc, png
from ..gain import Pair, compute_gamma_table, create_thumbnail
from ..image import SdrImage
from ..kernels.jit import clamp, f32, i32, kernel
from ..kernels.pointwise import apply_table_to_row, flatten_rows, to_channel_tables
from ..runtime.atomic_io import write_atomically, write_bytes
from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import get_thread_count, run_bands
from .manifest import PARTS, get_part_path

Window = tuple[int, int, int, int]  # top, left, height and width, in pixels
_TILE_SIZE = 256
_MAX_CACHED_HEADERS = 2048  # parsing a header takes as long as decoding two tiles


def compute_gain_levels(bits: int, qmax: float) -> np.ndarray:
    """Return the gain in stops of each stored code, shape (2**bits,), float32. The middle code is exactly 0."""
    middle_code = 1 << (bits - 1)
    return ((np.arange(1 << bits) - middle_code) * (qmax / (middle_code - 1))).astype(np.float32)


def write_pair(pair: Pair, gain_bits: int, root: Path, pair_id: str) -> None:
    """Write the SDR, gain and thumbnail files of `pair` below the directory `root`."""
    sdr = pair.sdr
    height, width = sdr.pixels.shape[:2]
    gain_codes = allocate_buffer(pair.gain.shape, np.uint8 if gain_bits == 8 else np.uint16)
    black_gains = to_channel_tables(np.log2(1 / (64 * compute_gamma_table(sdr.pixels) + 1)), sdr.pixels)
    run_bands(
        _quantise_gain,
        gain_codes.shape,
        flatten_rows(sdr.pixels),
        black_gains,
        flatten_rows(pair.gain),
        f32(1 << (gain_bits - 1)),
        f32(pair.qmax),
        flatten_rows(gain_codes),
    )
    description = format_description(width, height, sdr.primaries, pair.qmax, gain_bits)
    profile = icc.create_srgb_curve_profile(sdr.primaries)
    thumbnail = SdrImage(create_thumbnail(sdr.pixels), sdr.primaries)
    _write_tiff(get_part_path(root, pair_id, "sdr"), sdr.pixels, icc_profile=profile)
    _write_tiff(get_part_path(root, pair_id, "gain"), gain_codes, description=description)
    write_bytes(get_part_path(root, pair_id, "thumbnail"), png.encode_sdr_png(thumbnail))


def compute_crc32(path: Path) -> str:
    """Return the CRC-32 of a file's content, as 8 hexadecimal digits."""
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(1 << 18):
            checksum = imagecodecs.deflate_crc32(block, checksum)
    return f"{checksum:08x}"


def compute_pair_checksums(root: Path, pair_id: str) -> str:
    """Return the manifest's `crc32` column for a stored pair."""
    return " ".join(compute_crc32(get_part_path(root, pair_id, part)) for part in PARTS)


def format_description(width: int, height: int, primaries: str, qmax: float, bits: int) -> str:
    """Return the TIFF description of a gain file, with which `verify_dataset` detects a corrupt manifest."""
    return f"{width} x {height} {bits}-bit gain in {primaries} with Qmax {qmax:.7g}"


def read_description(path: Path) -> str:
    """Return the ImageDescription tag of a TIFF file."""
    with _open_tiff(path) as page:
        return page.description


def read_thumbnail(path: Path) -> np.ndarray:
    """Return the code values of a thumbnail, shape (256, 256, 3), uint8."""
    data = path.read_bytes()
    with translate_decoder_errors("PNG"):
        return imagecodecs.png_decode(data)


def read_codes(path: Path, window: Window | None = None) -> np.ndarray:
    """Return the code values of an SDR or gain file, or of a `window` of it: shape (H, W, 3), uint8 or uint16."""
    if window is None:
        with _open_tiff(path) as page:
            return page.asarray(maxworkers=get_thread_count())
    top, left, height, width = window
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        page = _read_header(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        with translate_decoder_errors("TIFF"):
            if not page.is_final:
                return _decode_tiles(page, stream, window)
            dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
            codes = np.memmap(stream, dtype, "r", page.dataoffsets[0], page.shape)
    return np.array(codes[top : top + height, left : left + width])


@functools.lru_cache(maxsize=_MAX_CACHED_HEADERS)
def _read_header(path: Path, version: tuple[int, ...]) -> tifffile.TiffPage:
    """Return the first page, whose file is closed. `version` must change whenever the file does."""
    with _open_tiff(path) as page:
        return page


@contextmanager
def _open_tiff(path: Path) -> Iterator[tifffile.TiffPage]:
    """Yield the first page. tifffile decodes lazily, so the errors of the block are translated too."""
    with path.open("rb") as stream, translate_decoder_errors("TIFF"), tifffile.TiffFile(stream) as file:
        yield file.pages.first


def _decode_tiles(page: tifffile.TiffPage, stream: BinaryIO, window: Window) -> np.ndarray:
    """Decode only the tiles that overlap `window`, and crop the result to it."""
    top, left, height, width = window
    tile_height, tile_width = page.tilelength, page.tilewidth
    tiles_per_row = -(-page.imagewidth // tile_width)
    bottom, right = min(top + height, page.imagelength), min(left + width, page.imagewidth)
    codes = np.empty((bottom - top, right - left, page.samplesperpixel), page.dtype)
    for y in range(top - top % tile_height, bottom, tile_height):
        for x in range(left - left % tile_width, right, tile_width):
            index = y // tile_height * tiles_per_row + x // tile_width
            stream.seek(page.dataoffsets[index])
            tile = np.asarray(page.decode(stream.read(page.databytecounts[index]), index)[0])[0]
            overlap = tile[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            codes[max(y - top, 0) :, max(x - left, 0) :][: overlap.shape[0], : overlap.shape[1]] = overlap
    return codes


def _write_tiff(
    path: Path, codes: np.ndarray, *, description: str | None = None, icc_profile: bytes | None = None
) -> None:
    # The low bits of 16-bit codes are noise, and compressing them would double the time of a build.
    is_compressed = codes.dtype == np.uint8
    with write_atomically(path) as partial:
        tifffile.imwrite(
            partial,
            codes,
            photometric="rgb",
            metadata=None,
            software="gmdata",
            description=description,
            iccprofile=icc_profile,
            maxworkers=get_thread_count(),
            tile=(_TILE_SIZE, _TILE_SIZE) if is_compressed else None,
            compression="zlib" if is_compressed else None,
            compressionargs={"level": 1} if is_compressed else None,
            predictor=True if is_compressed else None,
        )


@kernel
def _quantise_gain(
    sdr: np.ndarray,
    black_gains: np.ndarray,
    gain: np.ndarray,
    middle_code: float,
    qmax: float,
    codes: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Round to the nearest code, but towards black where the HDR value is 0: PQ magnifies any error there."""
    scale = (middle_code - f32(1)) / qmax
    black_row = np.empty(sdr.shape[1], np.float32)
    for y in range(start, stop):
        apply_table_to_row(sdr[y], black_gains, black_row)
        gain_row, code_row = gain[y], codes[y]
        for i in range(gain_row.size):
            rounding = f32(0.5) if gain_row[i] > black_row[i] + f32(2e-6) else f32(0)
            code = gain_row[i] * scale + rounding + middle_code
            code_row[i] = i32(clamp(code, 0, middle_code + middle_code - f32(1)))
