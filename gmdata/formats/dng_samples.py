"""The stored samples of a DNG file, and their mapping to linear values by DNG 1.7, chapter 5."""

import math

import imagecodecs
import numpy as np
import tifffile
from tifffile import PREDICTOR

from ..errors import InputError, translate_decoder_errors
from ..runtime.threads import get_thread_count
from .dng_tags import DngFile, Tag
from .image_file import check_image_size

# The distance in pixels over which each floating-point predictor takes differences.
_FLOAT_PREDICTORS: dict[int, int] = {
    PREDICTOR.FLOATINGPOINT: 1,
    PREDICTOR.FLOATINGPOINTX2: 2,
    PREDICTOR.FLOATINGPOINTX4: 4,
}


def decode_samples(dng: DngFile) -> np.ndarray:
    """Decode the raw IFD to its stored values, shape (H, W, samples), float32."""
    page = dng.page
    with translate_decoder_errors("DNG"):
        segments = [
            (int(offset), int(size)) for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True)
        ]
        segment_count = math.prod(page.chunked)
        tile_height, tile_width = int(page.tilelength), int(page.tilewidth)
        distance = _FLOAT_PREDICTORS.get(page.predictor)
    check_image_size(tile_width or 1, tile_height or 1)
    # tifffile would decode a missing strip or tile as zeros.
    present_count = sum(0 < offset < offset + size <= len(dng.data) for offset, size in segments)
    if present_count != len(segments) or (present_count != segment_count and not page.is_contiguous):
        raise InputError(f"the DNG is truncated or corrupt: it has {present_count} of {segment_count} strips or tiles")
    with translate_decoder_errors("DNG"):
        if distance and dng.is_float:
            planes = _decode_predicted_floats(dng, segments, distance)
        else:
            planes = page.asarray(maxworkers=get_thread_count(), squeeze=False)[:, 0]  # planes, H, W, samples
        stored = np.moveaxis(planes, 0, 2).reshape(dng.shape)
    samples = np.array(stored, np.float32, order="C")
    for axis, tag in enumerate((Tag.RowInterleaveFactor, Tag.ColumnInterleaveFactor)):
        if 1 < (factor := int(dng.read_numbers(tag, (1,), 1).item())) < samples.shape[axis]:
            final_indices = np.argsort(np.arange(samples.shape[axis]) % factor, kind="stable")
            samples = samples.take(np.argsort(final_indices), axis)
    return samples


def _decode_predicted_floats(dng: DngFile, segments: list[tuple[int, int]], distance: int) -> np.ndarray:
    """Decode floats that have a predictor to shape (planes, H, W, samples). tifffile rejects the 24-bit ones."""
    page = dng.page
    plane_count, _, height, width, sample_count = page.shaped
    segment_height, segment_width = page.tilelength or page.rowsperstrip, page.tilewidth or width
    planes = np.zeros((plane_count, height, width, sample_count), np.float32)
    origins = np.ndindex(plane_count, -(-height // segment_height), -(-width // segment_width))
    for (plane, row, column), (offset, size) in zip(origins, segments, strict=True):
        byte_count = segment_height * segment_width * sample_count * dng.bits // 8
        data = tifffile.TIFF.DECOMPRESSORS[page.compression](dng.data[offset : offset + size], out=byte_count)
        # Each row holds differences of bytes, with the most significant bytes of all its samples first.
        differences = np.frombuffer(data, np.uint8).reshape(-1, segment_width * sample_count * dng.bits // 8)
        row_bytes, stride = np.empty_like(differences), distance * sample_count
        for start in range(stride):
            np.cumsum(differences[:, start::stride], axis=1, dtype=np.uint8, out=row_bytes[:, start::stride])
        big_endian = row_bytes.reshape(len(row_bytes), dng.bits // 8, -1).swapaxes(1, 2).tobytes()
        if dng.bits == 24:
            values = imagecodecs.float24_decode(big_endian, byteorder=">")
        else:
            values = np.frombuffer(big_endian, f">f{dng.bits // 8}")
        target = planes[plane, row * segment_height :, column * segment_width :][:segment_height, :segment_width]
        values = values.reshape(-1, segment_width, sample_count)[: target.shape[0], : target.shape[1]]
        target[:] = values.reshape(target.shape)
    return planes


def linearise_samples(dng: DngFile, stored: np.ndarray) -> np.ndarray:
    """Map the active area of `stored` to values where 0 is the black level and 1 is the white level.

    Args:
        dng: The file.
        stored: From `decode_samples`, shape (H, W, samples), float32. It may be overwritten.

    Returns:
        Linear values, shape (active height, active width, samples), float32. Only floats can exceed 1.
    """
    samples = stored[dng.active_area]
    height, width, sample_count = samples.shape
    if Tag.LinearizationTable in dng and not dng.is_float:
        table = dng.read_numbers(Tag.LinearizationTable, (-1,)).astype(np.float32)
        samples = table.take(np.rint(samples).astype(np.int32), mode="clip")

    pattern_height, pattern_width = dng.read_pattern_size(Tag.BlackLevelRepeatDim)
    black_pattern = dng.read_numbers(Tag.BlackLevel, (pattern_height, pattern_width, sample_count))
    column_deltas = dng.read_numbers(Tag.BlackLevelDeltaH, (width,))
    row_deltas = dng.read_numbers(Tag.BlackLevelDeltaV, (height,))
    max_black = np.full(sample_count, -np.inf)
    for row in range(min(pattern_height, height)):
        black_row = black_pattern[row, np.arange(width) % pattern_width] + column_deltas[:, None]
        samples[row::pattern_height] -= black_row.astype(np.float32)
        max_black = np.maximum(max_black, black_row.max(axis=0) + row_deltas[row::pattern_height].max())
    if row_deltas.any():
        samples -= row_deltas.astype(np.float32)[:, None, None]

    white = dng.read_numbers(Tag.WhiteLevel, (sample_count,), 1 if dng.is_float else (1 << dng.bits) - 1)
    if (white <= max_black).any():
        raise InputError(
            f"the DNG tag WhiteLevel must exceed the black level {max_black.tolist()}, got {white.tolist()}"
        )
    samples *= (1 / (white - max_black)).astype(np.float32)
    return np.clip(samples, 0, np.inf if dng.is_float else 1, out=samples)
