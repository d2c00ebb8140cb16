"""Decoding of DNG files in floating point, for the features of the specification that LibRaw ignores or misreads."""

from collections.abc import Sequence

import numpy as np
from tifffile import COMPRESSION, PLANARCONFIG

from ..errors import InputError
from ..kernels.resample import resize
from .dng_colour import blend_highlights, compute_camera_to_rgb_matrix, compute_white_balance
from .dng_demosaic import LIBRAW_MIN_SIDE, can_libraw_demosaic, demosaic
from .dng_opcodes import MapPolynomial, Opcode, parse_opcode_list
from .dng_samples import decode_samples, linearise_samples
from .dng_tags import DngFile, Tag, get_region_size

_OPCODE_TAGS = (Tag.OpcodeList1, Tag.OpcodeList2, Tag.OpcodeList3)
_LIBRAW_COMPRESSIONS = (COMPRESSION.NONE, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY)


def _read_opcode_lists(dng: DngFile) -> list[Sequence[Opcode]]:
    return [parse_opcode_list(dng.read_bytes(tag)) for tag in _OPCODE_TAGS]


def has_rectangular_layout(dng: DngFile) -> bool:
    """Return whether the pixels form a grid with one exposure each. Only Fujifilm's SuperCCD sensors differ."""
    return dng.cfa_pattern is None or (dng.shape[2] == 1 and dng.read_numbers(Tag.CFALayout, (1,), 1).item() == 1)


def is_libraw_sufficient(dng: DngFile) -> bool:
    """Return whether LibRaw, which is faster, decodes `dng` correctly apart from its default crop and exposure."""
    return _has_libraw_storage(dng) and _has_libraw_geometry(dng) and _has_libraw_levels(dng)


def _has_libraw_storage(dng: DngFile) -> bool:
    return (
        not dng.is_float
        and dng.bits <= 16
        and not dng.page.parent.is_bigtiff
        and dng.page.compression in _LIBRAW_COMPRESSIONS
        and (dng.shape[2] == 1 or dng.page.planarconfig == PLANARCONFIG.CONTIG)
        and all(dng.read_numbers(tag, (1,), 1) == 1 for tag in (Tag.RowInterleaveFactor, Tag.ColumnInterleaveFactor))
    )


def _has_libraw_geometry(dng: DngFile) -> bool:
    pattern, size = dng.cfa_pattern, get_region_size(dng.active_area)
    if dng.plane_count != 3 or dng.final_size != get_region_size(dng.default_crop):
        return False
    if pattern is None:
        return min(size) >= LIBRAW_MIN_SIDE
    return can_libraw_demosaic(pattern, size) and all(axis.start % len(pattern) == 0 for axis in dng.active_area)


def _has_libraw_levels(dng: DngFile) -> bool:
    opcodes = [opcode for opcodes in _read_opcode_lists(dng) for opcode in opcodes]
    if dng.page.compression == COMPRESSION.JPEG_LOSSY:  # LibRaw maps the full range of codes by the polynomials
        is_full_range = not (Tag.BlackLevel in dng and dng.read_numbers(Tag.BlackLevel, (-1,)).any())
        is_full_range &= bool((dng.read_numbers(Tag.WhiteLevel, dng.shape[2:], 255) == 255).all())
        has_libraw_opcodes = is_full_range and {type(opcode) for opcode in opcodes} == {MapPolynomial}
    else:
        has_libraw_opcodes = not opcodes
    uniform_tags = [Tag.WhiteLevel, Tag.BlackLevelDeltaH, Tag.BlackLevelDeltaV]
    uniform_tags += [Tag.BlackLevel] if dng.cfa_pattern is None else []
    return (
        has_libraw_opcodes
        and not any(np.ptp(dng.read_numbers(tag, (-1,))) for tag in uniform_tags if tag in dng)
        and Tag.AsShotWhiteXY not in dng
    )


def decode_dng(dng: DngFile, primaries: str) -> np.ndarray:
    """Decode the default crop of a DNG file that has a rectangular layout.

    Args:
        dng: The file.
        primaries: Primaries of the result.

    Returns:
        Non-negative scene-linear RGB in stored orientation, shape (*dng.final_size, 3), float32. Before the baseline
        exposure, 1.0 is the neutral at which the first plane reaches the white level.

    Raises:
        InputError: The file is corrupt or unsupported.
    """
    with np.errstate(all="ignore"):  # a corrupt file can overflow at any step, which the final test detects
        multipliers = compute_white_balance(dng)
        matrix = compute_camera_to_rgb_matrix(dng, primaries) * multipliers * dng.exposure_scale
        camera = _decode_camera_values(dng, multipliers)
        linear_rgb = (camera.reshape(-1, dng.plane_count) @ matrix.T.astype(np.float32)).reshape(*camera.shape[:2], 3)
        if linear_rgb.shape[:2] != dng.final_size:
            linear_rgb = resize(linear_rgb, dng.final_size, "bilinear")
        _check_finite(np.maximum(linear_rgb, 0, out=linear_rgb))
    return linear_rgb


def _decode_camera_values(dng: DngFile, multipliers: np.ndarray) -> np.ndarray:
    """Return the default crop before white balance, shape (H, W, planes), float32; 1 is the white level."""
    stored_opcodes, linear_opcodes, demosaiced_opcodes = _read_opcode_lists(dng)
    max_stored, max_linear = (np.inf, np.inf) if dng.is_float else (2.0 ** max(dng.bits, 16) - 1, 1.0)
    image = decode_samples(dng)
    if dng.is_float and not np.isfinite(image).all():
        peak = image.max(where=np.isfinite(image), initial=0)
        np.nan_to_num(image, copy=False, nan=0, posinf=peak, neginf=0)
    for opcode in stored_opcodes:
        opcode.apply(image, max_stored)
    image = linearise_samples(dng, image)
    exceeds_white_level = dng.is_float and image.max() > 1.01  # the white level is then only a unit
    for opcode in linear_opcodes:
        opcode.apply(image, max_linear)
    if dng.cfa_pattern is not None:
        _check_finite(image)
        image = demosaic(image[..., 0], dng.cfa_pattern, multipliers, wide_range=dng.bits > 16 or dng.is_float)
    # Saturation is detected at the value 1. Integers are clipped there again by each opcode, but floats are not.
    if dng.is_float and dng.plane_count > 1 and not exceeds_white_level and not linear_opcodes:
        blend_highlights(image, multipliers)
    for opcode in demosaiced_opcodes:
        opcode.apply(image, max_linear)
    image = image[dng.default_crop]
    if not dng.is_float and dng.plane_count > 1:
        blend_highlights(image, multipliers)
    return image


def _check_finite(values: np.ndarray) -> None:
    if not np.isfinite(values.max()):
        raise InputError("the DNG is corrupt: its levels or opcodes give values that are not finite")
