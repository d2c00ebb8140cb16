"""Prediction for one array with the fused numba kernel. This module does not import torch."""

from collections.abc import Callable

import numpy as np

from gmdata.gain import apply_gain, create_thumbnail
from gmdata.image import compute_signal_levels, get_max_code
from gmdata.kernels.resample import resize

from ...ops import cpu
from ...ops.lookup_tables import LookupTables
from ..options import PredictionOptions


def predict_with_kernel(
    pixels: np.ndarray,
    options: PredictionOptions,
    predict_tables: Callable[[np.ndarray, float | None], LookupTables[np.ndarray]],
    linearise: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return a table model's prediction, before its strength is adjusted: float32 linear RGB, shape (H, W, 3).

    Args:
        pixels: Validated code values, shape (H, W, 3).
        options: Of the prediction.
        predict_tables: The thumbnail network. It takes a float32 thumbnail (1, 3, 256, 256) and `max_gain`.
        linearise: The transfer function of the model's gain domain, for a signal from 0 to 1.
    """
    gain_size = options.get_gain_size(pixels.shape[:2])
    resized = resize(pixels, gain_size, "area", gain=1 / get_max_code(pixels)) if gain_size else pixels
    thumbnail = np.moveaxis(create_thumbnail(resized), -1, 0)[None].astype(np.float32, order="C") / 255
    tables = predict_tables(thumbnail, options.max_gain)
    if pixels.dtype.kind == "f":  # the kernel linearises code values with a table, which needs integers
        gain = cpu.apply_tables(tables, resized)
        return apply_gain(linearise(pixels), None, resize(gain, pixels.shape[:2], "bilinear") if gain_size else gain)
    curve = linearise(compute_signal_levels(pixels))
    if gain_size:
        return cpu.upsample_and_apply_gain(cpu.apply_tables(tables, resized), pixels, curve)
    return cpu.apply_tables(tables, pixels, curve)
