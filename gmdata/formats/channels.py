"""Conversion of a decoder's channels to the layouts of `LazyPixels`."""

import numpy as np

from ..errors import InputError
from ..image import get_max_code
from . import icc
from .colour_encoding import ColourEncoding


def select_channels(pixels: np.ndarray, colour_count: int, alpha_index: int | None) -> np.ndarray:
    """Keep the first `colour_count` channels of (H, W, C) `pixels`, and the extra channel `alpha_index` if any."""
    indices = [*range(colour_count), *([] if alpha_index is None else [colour_count + alpha_index])]
    if indices[-1] >= pixels.shape[2]:
        raise InputError(f"the header specifies {indices[-1] + 1} channels, but the data has {pixels.shape[2]}")
    return pixels if len(indices) == pixels.shape[2] else pixels[..., indices]


def parse_cmyk_profile(profile: bytes) -> tuple[bytes, ColourEncoding]:
    """Return `profile`, or b"" if it is not a usable CMYK profile, and the encoding that `convert_cmyk` gives."""
    if not profile:
        return b"", ColourEncoding("srgb", "bt709")
    try:
        icc.convert_cmyk_to_bt2020(np.zeros((1, 1, 4), np.uint8), profile)
    except InputError as error:
        return b"", ColourEncoding("srgb", "bt709", ignored_tag=f"ICC profile: {error.reason}")
    return profile, ColourEncoding("srgb", "bt2020")


def convert_cmyk(inks: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert ink coverage to RGB.

    Args:
        inks: CMYK and optionally alpha, shape (H, W, 4 or 5), uint8 or uint16; 0 is no ink.
        profile: From `parse_cmyk_profile`. Without one, the inks are complements of sRGB, as in browsers.

    Returns:
        Code values with the sRGB transfer function, and the alpha channel: shape (H, W, 3 or 4), uint16.
    """
    max_code = get_max_code(inks)
    if profile:
        rgb = icc.convert_cmyk_to_bt2020(inks[..., :4], profile)
    else:
        black_scale = (max_code - inks[..., 3:4]) * np.float32(65535 / max_code**2)
        rgb = np.rint((max_code - inks[..., :3]) * black_scale).astype(np.uint16)
    return np.dstack([rgb, inks[..., 4:] * np.uint16(65535 // max_code)])
