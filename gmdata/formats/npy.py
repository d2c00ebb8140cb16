"""NumPy arrays (.npy)."""

import io

import numpy as np

from ..errors import InputError, translate_decoder_errors
from .colour_encoding import ColourEncoding
from .image_file import ImageFile, LazyPixels


def read_npy(data: bytes) -> ImageFile:
    """Read an array of shape (H, W), (H, W, 1 or 3 or 4) or (3, H, W), with an optional batch axis of size 1.

    Floats are linear RGB, and uint8 and uint16 are code values.
    """
    with translate_decoder_errors("NPY"):
        pixels = np.load(io.BytesIO(data), allow_pickle=False)
    shape = pixels.shape
    if pixels.ndim == 4 and shape[0] == 1:
        pixels = pixels[0]
    if pixels.ndim == 3 and pixels.shape[0] == 3 and pixels.shape[2] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] not in (1, 3, 4):
        raise InputError(f"an array of shape {shape} is not an image")
    if pixels.dtype.kind != "f" and pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"holds {pixels.dtype} values: save floats, uint8 or uint16")
    is_float = pixels.dtype.kind == "f"
    base = LazyPixels(pixels.shape[1], pixels.shape[0], 8 * pixels.itemsize, lambda: pixels, is_float=is_float)
    return ImageFile("NPY", base, ColourEncoding("linear" if is_float else None, is_transfer_assumed=is_float))


def encode_npy(pixels: np.ndarray) -> bytes:
    """Encode (H, W, 3) linear RGB."""
    stream = io.BytesIO()
    np.save(stream, pixels)
    return stream.getvalue()
