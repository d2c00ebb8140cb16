"""Logarithmic gain: the per-channel ratio of an HDR image to an SDR image, in stops.

    HDR = (base + base_offset) * 2^gain - alternate_offset

A pair uses Eq. 2 of the GMLUT paper: the base is SDR^2.2 and both offsets are 1/64. Gain-map files use the
base's actual transfer function and their own offsets, so a gain map is never copied between the two.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .colour import get_luminance_weights
from .errors import InputError
from .image import HdrImage, SdrImage, compute_signal_levels, get_max_code
from .kernels.jit import clamp_min, exp2, f32, kernel, log2
from .kernels.pointwise import apply_table_to_row, compute_min_max, flatten_rows, to_channel_tables
from .kernels.resample import resize
from .runtime.buffer_pool import allocate_buffer
from .runtime.threads import run_bands

GAMMA = 2.2
OFFSET = 1 / 64
MAX_GAIN_QUANTILE = 0.999
MIN_QMAX = 0.01  # stops; keeps g / Qmax defined where HDR and SDR are equal
THUMBNAIL_SIZE = 256
THUMBNAIL_ROUNDING = 0.5 + 1 / 2048  # averages are often exact halves, which all devices must round equally

Offsets = float | tuple[float, ...]


def apply_gain(
    base: np.ndarray,
    curve: np.ndarray | None,
    gain: np.ndarray,
    base_offset: Offsets = OFFSET,
    alternate_offset: Offsets = OFFSET,
    *,
    minimum: float = 0.0,
) -> np.ndarray:
    """Overwrite `gain` with ``(curve[base] + base_offset) * 2**gain - alternate_offset``.

    Args:
        base: Code values, shape (H, W, 3), uint8 or uint16; linear RGB if `curve` is None.
        curve: Linear value of each code, shape (N,) or (3, N).
        gain: Gain in stops, shape (H, W, 3), float32.
        base_offset: One linear value, or one for each channel.
        alternate_offset: One linear value, or one for each channel.
        minimum: Lower bound of the result.

    Returns:
        The array `gain`, which now holds linear RGB.
    """
    row_offsets = [
        np.tile(np.broadcast_to(f32(offset), 3), base.shape[1]) for offset in (base_offset, alternate_offset)
    ]
    tables = None if curve is None else to_channel_tables(curve, base)
    base_rows, gain_rows = flatten_rows(base), flatten_rows(gain)
    run_bands(_apply_gain_to_rows, base.shape, base_rows, tables, *row_offsets, f32(minimum), gain_rows)
    return gain


@kernel
def _linearise_row(base: np.ndarray, tables: np.ndarray | None, out: np.ndarray) -> None:
    if tables is None:
        for i in range(out.size):
            out[i] = base[i]
    else:
        apply_table_to_row(base, tables, out)


@kernel
def _apply_gain_to_rows(
    base: np.ndarray,
    tables: np.ndarray | None,
    base_offset: np.ndarray,
    alternate_offset: np.ndarray,
    minimum: float,
    gain: np.ndarray,
    start: int,
    stop: int,
) -> None:
    linear_rgb = np.empty(base.shape[1], np.float32)
    for y in range(start, stop):
        _linearise_row(base[y], tables, linear_rgb)
        row = gain[y]
        for i in range(row.size):
            row[i] = clamp_min((linear_rgb[i] + base_offset[i]) * exp2(row[i]) - alternate_offset[i], minimum)


def compute_gain(
    base: np.ndarray, curve: np.ndarray, hdr: np.ndarray, offset: float = OFFSET, *, in_place: bool = False
) -> np.ndarray:
    """Compute the per-channel gain ``log2((max(hdr, 0) + offset) / (curve[base] + offset))``.

    Args:
        base: SDR code values, shape (H, W, 3), uint8 or uint16.
        curve: Linear value of each code, shape (N,) or (3, N).
        hdr: Linear RGB, shape (H, W, 3), float32; 1.0 is 203 cd/m².
        offset: Added to both terms, in the unit of ``hdr``.
        in_place: Overwrite ``hdr`` with the result.

    Returns:
        Gain in stops, shape (H, W, 3), float32.

    Example:
        >>> base, hdr = np.ones((1, 1, 3), "u1"), np.full((1, 1, 3), 4, "f4")
        >>> compute_gain(base, np.array([0.0, 1.0]), hdr, offset=0).tolist()
        [[[2.0, 2.0, 2.0]]]
    """
    if base.shape != hdr.shape:
        raise InputError(
            f"the SDR image is {base.shape[1]} x {base.shape[0]} but the HDR image is {hdr.shape[1]} x {hdr.shape[0]}"
        )
    gain = hdr if in_place else allocate_buffer(base.shape)
    tables = to_channel_tables(curve, base)
    base_rows, hdr_rows, gain_rows = flatten_rows(base), flatten_rows(hdr), flatten_rows(gain)
    run_bands(_compute_gain_rows, base.shape, base_rows, tables, hdr_rows, f32(offset), gain_rows)
    return gain


@kernel
def _compute_gain_rows(
    base: np.ndarray,
    tables: np.ndarray,
    hdr: np.ndarray,
    offset: float,
    gain: np.ndarray,
    start: int,
    stop: int,
) -> None:
    row = np.empty(base.shape[1], np.float32)  # a loop whose input aliases its output would not vectorise
    for y in range(start, stop):
        linear_rgb, out = hdr[y], gain[y]
        apply_table_to_row(base[y], tables, row)
        for i in range(row.size):
            row[i] = log2((clamp_min(linear_rgb[i], 0) + offset) / (row[i] + offset))
        for i in range(row.size):
            out[i] = row[i]


def compute_max_gain(sdr_linear: np.ndarray, hdr: np.ndarray, primaries: str) -> float:
    """Return the maximum gain in stops: the 99.9th percentile of ``log2((Y_hdr + 1/64) / (Y_sdr + 1/64))``.

    Args:
        sdr_linear: The SDR image, linearised with its own transfer function, shape (..., 3).
        hdr: Linear RGB of the same shape; 1.0 is SDR white. Negative luminance counts as 0.
        primaries: Primaries of both, which determine the luminance Y.

    Example:
        >>> white = np.ones((4, 4, 3), np.float32)
        >>> round(compute_max_gain(white, 4 * white, "bt709"), 2)
        1.98
    """
    weights = get_luminance_weights(primaries).astype(np.float32)
    ratio = (np.maximum(hdr @ weights, 0) + OFFSET) / (sdr_linear @ weights + OFFSET)
    return float(np.log2(np.quantile(ratio, MAX_GAIN_QUANTILE)))


def compute_gamma_table(codes: np.ndarray) -> np.ndarray:
    """Return SDR^2.2 for each value of the dtype of `codes`: shape (256,) or (65536,), from 0 to 1."""
    return compute_signal_levels(codes) ** GAMMA


def create_thumbnail(codes: np.ndarray) -> np.ndarray:
    """Resize (H, W, 3) code values to (256, 256, 3) uint8 by area averaging, ignoring the aspect ratio."""
    averages = resize(codes, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), "area", gain=255 / get_max_code(codes))
    return (averages + f32(THUMBNAIL_ROUNDING)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Pair:
    """An SDR image and the gain that reconstructs its HDR rendition.

    Attributes:
        sdr: 8-bit SDR image, shape (H, W, 3).
        gain: Gain by Eq. 2 in stops, shape (H, W, 3), float32, in the primaries of `sdr`.

    Example:
        >>> sdr = SdrImage(np.full((2, 2, 3), 255, np.uint8))
        >>> pair = Pair.from_images(sdr, HdrImage(np.full((2, 2, 3), 4.0)))
        >>> round(pair.qmax, 2), round(float(pair.hdr().pixels.max()), 2)
        (1.98, 4.0)
    """

    sdr: SdrImage
    gain: np.ndarray

    @classmethod
    def from_images(cls, sdr: SdrImage, hdr: HdrImage) -> "Pair":
        """Compute the pair of two images of equal size. HDR colours outside the gamut of `sdr` are clipped."""
        sdr = sdr.to_uint8()
        gain = compute_gain(sdr.pixels, compute_gamma_table(sdr.pixels), hdr.to(sdr.primaries).pixels)
        return cls(sdr, gain)

    @cached_property
    def qmax(self) -> float:
        """Largest absolute gain over all pixels and channels, in stops, and at least `MIN_QMAX`."""
        min_gain, max_gain = compute_min_max(self.gain)
        return max(abs(min_gain), abs(max_gain), MIN_QMAX)

    def hdr(self) -> HdrImage:
        """Reconstruct the HDR image, shape (H, W, 3), in the primaries of `sdr`."""
        pixels = allocate_buffer(self.gain.shape)
        pixels[:] = self.gain
        apply_gain(self.sdr.pixels, compute_gamma_table(self.sdr.pixels), pixels)
        return HdrImage(pixels, self.sdr.primaries)
