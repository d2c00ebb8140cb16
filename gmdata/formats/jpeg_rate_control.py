"""JPEG encoding at the highest quality that fits in a given size."""

import bisect

import imagecodecs
import numpy as np

QUALITIES = (10, 15, 20, 25, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98)
_MCU_SIDE = 16  # pixels, with 4:2:0 subsampling
_SAMPLE_BAND_COUNT = 8
_MAX_OPTIMISED_PIXELS = 2_000_000  # optimal Huffman tables double the time, and small images need them most


def encode_within_size(codes: np.ndarray, max_bytes: int) -> bytes:
    """Encode uint8 RGB of shape (H, W, 3) as 4:2:0 JPEG. Only `QUALITIES[0]` may give more than `max_bytes`.

    The quality is chosen on evenly spaced bands of rows, so that the whole image is usually encoded once.
    """
    optimise = codes.shape[0] * codes.shape[1] <= _MAX_OPTIMISED_PIXELS

    def encode(rows: np.ndarray, quality: int) -> bytes:
        return bytes(imagecodecs.jpeg8_encode(rows, quality, subsampling="420", optimize=optimise))

    bands = np.arange(len(codes)) // _MCU_SIDE
    band_step = max(1, len(codes) // (_MCU_SIDE * _SAMPLE_BAND_COUNT))
    sample = codes[bands % band_step == band_step // 2]
    max_sample_bytes = max_bytes * len(sample) / len(codes)
    fitting_count = bisect.bisect(QUALITIES, max_sample_bytes, key=lambda quality: len(encode(sample, quality)))
    for quality in reversed(QUALITIES[: max(fitting_count, 1)]):
        data = encode(codes, quality)
        if len(data) <= max_bytes:
            break
    return data
