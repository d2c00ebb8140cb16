"""In-memory images: pixel arrays with their colour primaries."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .colour import check_primaries, compute_conversion_matrix, decode_srgb
from .errors import InputError
from .kernels.jit import f32, i32, kernel
from .kernels.pointwise import (
    apply_matrix,
    apply_table,
    compute_min_max,
    encode_srgb_codes,
    encode_srgb_scalar,
    flatten_rows,
    to_float32,
)
from .kernels.resample import compute_limited_size, resize
from .runtime.buffer_pool import allocate_buffer
from .runtime.threads import run_bands


def _check_shape(pixels: np.ndarray) -> None:
    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.size == 0:
        raise InputError(f"pixels must have the shape height x width x 3, got {pixels.shape}")


@dataclass(frozen=True, eq=False)
class HdrImage:
    """An HDR image in display orientation.

    Attributes:
        pixels: Linear RGB, shape (H, W, 3), converted to float32; 1.0 is SDR white, 203 cd/m².
        primaries: "bt709", "display-p3" or "bt2020".

    Example:
        >>> red = HdrImage(np.array([[[1.0, 0.0, 0.0]]]), "bt709")
        >>> red.to("bt2020").pixels.astype(float).round(3).tolist()
        [[[0.627, 0.069, 0.016]]]
    """

    pixels: np.ndarray
    primaries: str = "bt709"

    def __post_init__(self) -> None:
        pixels = np.asarray(self.pixels)
        _check_shape(pixels)
        if pixels.dtype.kind != "f":
            raise InputError(f"HDR pixels are linear RGB and must be floating point, got {pixels.dtype}")
        check_primaries(self.primaries)
        object.__setattr__(self, "pixels", to_float32(pixels))

    def to(self, primaries: str) -> "HdrImage":
        """Convert to other primaries. Colours outside the new gamut get negative values."""
        if primaries == self.primaries:
            return self
        matrix = compute_conversion_matrix(self.primaries, primaries)
        return HdrImage(apply_matrix(self.pixels, matrix), primaries)

    def replace_non_finite(self) -> "HdrImage":
        """Replace NaN and -inf with 0, and +inf (an overflowed half float) with the largest finite value."""
        if np.isfinite(compute_min_max(self.pixels)).all():
            return self
        peak = float(self.pixels.max(where=np.isfinite(self.pixels), initial=0))
        return HdrImage(np.nan_to_num(self.pixels, nan=0, posinf=peak, neginf=0), self.primaries)

    def limit_size(self, long_side: int | None) -> "HdrImage":
        """Downscale by area averaging so that no side exceeds `long_side` pixels. None means no limit."""
        size = compute_limited_size(self.pixels.shape, long_side)
        if size == self.pixels.shape[:2]:
            return self
        return HdrImage(resize(self.pixels, size, "area"), self.primaries)


@dataclass(frozen=True, eq=False)
class SdrImage:
    """An SDR image in display orientation.

    Attributes:
        pixels: Code values with the sRGB transfer function, shape (H, W, 3), uint8 or uint16.
        primaries: "bt709", "display-p3" or "bt2020".

    Example:
        >>> grey = SdrImage(np.full((1, 1, 3), 128, np.uint8))
        >>> round(float(grey.to_linear().pixels[0, 0, 0]), 3)
        0.216
    """

    pixels: np.ndarray
    primaries: str = "bt709"

    def __post_init__(self) -> None:
        _check_shape(self.pixels)
        if self.pixels.dtype not in (np.uint8, np.uint16):
            raise InputError(f"SDR pixels must be uint8 or uint16, got {self.pixels.dtype}")
        check_primaries(self.primaries)
        object.__setattr__(self, "pixels", np.ascontiguousarray(self.pixels))

    @classmethod
    def from_linear(cls, image: HdrImage, bits: Literal[8, 16] = 8) -> "SdrImage":
        """Clip `image` to SDR white, and encode it with 8 or 16 `bits`."""
        if bits == 8:
            return cls(encode_srgb_codes(image.pixels), image.primaries)
        codes = allocate_buffer(image.pixels.shape, np.uint16)
        run_bands(_encode_sixteen_bit_rows, codes.shape, flatten_rows(image.pixels), flatten_rows(codes))
        return cls(codes, image.primaries)

    @classmethod
    def from_tone_mapping(cls, image: HdrImage, peak: float | None = None) -> "SdrImage":
        """Tone-map an already graded image to 8 bits: keep its exposure, and compress its highlights.

        Args:
            image: HDR image.
            peak: Linear value that maps to SDR white. By default, the maximum of `image`, and at least 1.
        """
        pixels = image.replace_non_finite().pixels
        max_rgb = np.clip(np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]), 0, 1e9)
        peak = peak or max(float(max_rgb.max()), 1.0)
        # Reinhard's curve with a white point, applied to squared values so that it preserves mid-tones.
        scale = np.sqrt((1 + (max_rgb / peak**2) ** 2) / (1 + max_rgb**2))
        return cls(encode_srgb_codes(pixels * scale[..., None]), image.primaries)

    def to_linear(self) -> HdrImage:
        """Decode to linear RGB from 0 to 1, without any gain."""
        table = decode_srgb(compute_signal_levels(self.pixels))
        return HdrImage(apply_table(self.pixels, table), self.primaries)

    def to_uint8(self) -> "SdrImage":
        """Round 16-bit code values to 8 bits."""
        if self.pixels.dtype == np.uint8:
            return self
        return SdrImage(((self.pixels.astype(np.uint32) + 128) // 257).astype(np.uint8), self.primaries)

    def limit_size(self, long_side: int | None) -> "SdrImage":
        """Downscale in linear RGB so that no side exceeds `long_side` pixels. A downscaled image has 8 bits."""
        if compute_limited_size(self.pixels.shape, long_side) == self.pixels.shape[:2]:
            return self
        return SdrImage.from_linear(self.to_linear().limit_size(long_side))


@kernel
def _encode_sixteen_bit_rows(linear_rgb: np.ndarray, codes: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        row, out = linear_rgb[y], codes[y]
        for i in range(row.size):
            out[i] = min(i32(encode_srgb_scalar(row[i]) * f32(65535) + f32(0.5)), 65535)


def compute_signal_levels(codes: np.ndarray) -> np.ndarray:
    """Return the signal from 0 to 1 for each value of the dtype of `codes`: shape (256,) or (65536,)."""
    return np.linspace(0, 1, get_max_code(codes) + 1)


def get_max_code(codes: np.ndarray) -> int:
    """Return the code value of white for the dtype of `codes`: 255, 65535, or 1 for floating point."""
    return 1 if codes.dtype.kind == "f" else np.iinfo(codes.dtype).max
