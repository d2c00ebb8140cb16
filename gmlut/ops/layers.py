"""The operations that a thumbnail network needs from an array library, and their NumPy implementation.

A network that is written against `Layers` trains in PyTorch, and predicts without importing it.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Layers[Array](Protocol):
    """A network's weights, and the operations whose names differ between NumPy and PyTorch.

    Layers and arrays are named as in the model's `state_dict`. Images have shape (B, C, H, W).
    """

    @property
    def xp(self) -> ModuleType:
        """`numpy` or `torch`, for the functions that both have."""

    def get_array(self, name: str) -> Array:
        """Return a parameter or a constant."""

    def apply_linear(self, name: str, features: Array) -> Array:
        """Apply a fully connected layer to `features` of shape (B, C)."""

    def convolve(self, name: str, image: Array, stride: int = 1) -> Array:
        """Apply a convolution whose zero padding preserves the height and width at stride 1."""

    def relu(self, values: Array) -> Array:
        """Return `max(values, 0)`."""

    def average_pool(self, image: Array, factor: int) -> Array:
        """Return the mean of each block of `factor` x `factor` pixels."""

    def max_pool(self, image: Array, factor: int) -> Array:
        """Return the maximum of each block of `factor` x `factor` pixels."""

    def upsample_trilinear(self, tables: Array, size: int) -> Array:
        """Interpolate `tables` from (B, C, N, N, N) to (B, C, size, size, size), with the end nodes aligned."""

    def to_float32(self, values: Array) -> Array:
        """Undo the reduced precision of mixed-precision training."""


class NumpyLayers:
    """`Layers` for prediction.

    Args:
        arrays: Float32 parameters and constants by name.
    """

    xp = np

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays

    def get_array(self, name: str) -> np.ndarray:
        """Return a parameter or a constant."""
        return self._arrays[name]

    def apply_linear(self, name: str, features: np.ndarray) -> np.ndarray:
        """Apply a fully connected layer to the last axis of `features`."""
        weight = self._arrays[f"{name}.weight"]
        return features @ weight.reshape(len(weight), -1).T + self._arrays[f"{name}.bias"]

    def convolve(self, name: str, image: np.ndarray, stride: int = 1) -> np.ndarray:
        """Apply a convolution as a fully connected layer on each window of `image`."""
        size = self._arrays[f"{name}.weight"].shape[-1]
        padded = np.pad(image, [(0, 0)] * 2 + [(size // 2, size // 2)] * 2)
        windows = np.moveaxis(sliding_window_view(padded, (size, size), axis=(2, 3))[:, :, ::stride, ::stride], 1, 3)
        rows = self.apply_linear(name, windows.reshape(-1, image.shape[1] * size * size))
        return np.moveaxis(rows.reshape(*windows.shape[:3], -1), 3, 1)

    def relu(self, values: np.ndarray) -> np.ndarray:
        """Return `max(values, 0)`."""
        return np.maximum(values, 0)

    def average_pool(self, image: np.ndarray, factor: int) -> np.ndarray:
        """Return the mean of each block of `factor` x `factor` pixels."""
        return _reduce_blocks(np.add, image, factor) / factor**2

    def max_pool(self, image: np.ndarray, factor: int) -> np.ndarray:
        """Return the maximum of each block of `factor` x `factor` pixels."""
        return _reduce_blocks(np.maximum, image, factor)

    def upsample_trilinear(self, tables: np.ndarray, size: int) -> np.ndarray:
        """Interpolate `tables` from (B, C, N, N, N) to (B, C, size, size, size), with the end nodes aligned."""
        node_count = tables.shape[-1]
        distances = np.linspace(0, node_count - 1, size) - np.arange(node_count)[:, None]
        weights = np.maximum(1 - np.abs(distances), 0).astype(np.float32)
        for _ in range(3):
            tables = np.moveaxis(tables @ weights, -1, 2)
        return tables

    def to_float32(self, values: np.ndarray) -> np.ndarray:
        """Return `values` as float32."""
        return values.astype(np.float32, copy=False)


def _reduce_blocks(operator: np.ufunc, image: np.ndarray, factor: int) -> np.ndarray:
    """Reduce strided views, which is much faster than reducing a short innermost axis."""
    rows = operator.reduce([image[:, :, offset::factor] for offset in range(factor)])
    return operator.reduce([rows[..., offset::factor] for offset in range(factor)])
