"""Prediction for arrays and tensors. A backend, selected when the model is loaded, does the computation."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict, TypeGuard, Unpack, overload

import numpy as np

from gmdata.colour import check_primaries
from gmdata.errors import InputError
from gmdata.image import HdrImage, SdrImage
from gmdata.runtime.paths import PathLike

from ..checkpoints.safetensors_io import read_model
from ..models import create_model, resolve_model_class
from .backends import create_backend, selects_cpu
from .backends.shipped import ShippedBackend
from .options import PredictionOptions, check_code_range

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from ..models.base import Model
    from .backends.eager import EagerBackend


class _Keywords(TypedDict, total=False):
    """The keyword parameters of `Predictor.predict`, for its overloads."""

    max_gain: float | None
    headroom: float | None
    gain_side: int | None
    dtype: torch.dtype | None


def load(
    weights: PathLike | None = None, device: str | torch.device | None = None, *, model: str | None = None
) -> Predictor:
    """Load a model for prediction.

    Args:
        weights: A run directory or a weight file. None selects the shipped weights.
        device: A torch device. None selects a CUDA device if there is one, and otherwise the CPU.
        model: Either a model that has no weights ("sdr" or "bt2446a"), or the "package.module:Class" that
            `weights` belongs to. A weight file cannot cause an import unless the class is named here.

    Example:
        >>> load(device="cpu").predict(np.zeros((4, 6, 3), np.uint8)).pixels.shape
        (4, 6, 3)
    """
    if weights is None and model is None:
        return Predictor(None, device)
    if weights is None and model and not resolve_model_class(model).learned:
        baseline = create_model(model)
        if baseline.count_parameters() == 0:
            return Predictor(baseline, device)
    return Predictor(read_model(weights, model)[0], device)


class Predictor:
    """Converts SDR images to HDR with one model on one device.

    Args:
        model: It is moved to `device`, and set to evaluation mode. None selects the shipped model, which
            converts arrays on the CPU without importing torch.
        device: As for `load`.

    Attributes:
        backend: The implementation for this model and device.
    """

    def __init__(self, model: Model | None, device: str | torch.device | None = None) -> None:
        self.backend: EagerBackend | ShippedBackend
        if model is None and selects_cpu(device):
            self.backend = ShippedBackend()
        else:
            self.backend = create_backend(read_model(None)[0] if model is None else model, device)

    @property
    def model(self) -> Model:
        """The torch module."""
        return self.backend.torch_backend.model

    @property
    def device(self) -> torch.device:
        """The device on which the model runs."""
        return self.backend.torch_backend.device

    @overload
    def predict(self, sdr: np.ndarray | SdrImage, primaries: str = ..., **options: Unpack[_Keywords]) -> HdrImage: ...
    @overload
    def predict(self, sdr: Tensor, primaries: str = ..., **options: Unpack[_Keywords]) -> Tensor: ...
    @overload
    def predict(
        self, sdr: Sequence[np.ndarray | SdrImage], primaries: str = ..., **options: Unpack[_Keywords]
    ) -> list[HdrImage]: ...

    def predict(
        self,
        sdr: object,
        primaries: str = "bt709",
        *,
        max_gain: float | None = None,
        headroom: float | None = None,
        gain_side: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> object:
        """Predict linear RGB, with SDR white at 1, in the primaries of the input.

        Args:
            sdr: Code values on the sRGB curve, as uint8, uint16, or floating point from 0 to 1. An `SdrImage`
                or an array of shape (H, W, 3) gives an `HdrImage`. A list, or an array of shape (B, H, W, 3),
                gives a list. A tensor of shape (3, H, W) or (B, 3, H, W) gives a tensor of that shape on the
                same device.
            primaries: Primaries of an array or a tensor. An `SdrImage` has its own.
            max_gain: The strength: the result's maximum gain (see `gmdata.gain.compute_max_gain`), from 0.3 to 4
                stops. A model that has this input receives it, and the gain of any model is then scaled to match.
                None uses the model's own estimate.
            headroom: Scale the gain down until the peak is at most this many stops above SDR white.
            gain_side: Compute the gain at this long side in pixels, such as 2048 or 1024, and upsample it.
            dtype: Type of a tensor result. None is float32.

        Raises:
            InputError: The shape, type or value range of `sdr` is invalid. For a floating-point tensor on a
                GPU, only the first call waits for the range check. After that, an invalid tensor gives a result
                filled with NaN, and a later call raises the error.

        Example:
            >>> white = np.full((4, 6, 3), 255, np.uint8)
            >>> round(float(load(device="cpu").predict(white, max_gain=2, headroom=1).pixels.max()), 3)
            2.0
        """
        return self._predict(sdr, check_primaries(primaries), PredictionOptions(headroom, gain_side, max_gain), dtype)

    def eager(self, codes: Tensor, primaries: str = "bt709", gain_side: int | None = None) -> Tensor:
        """Compute `predict` in plain PyTorch, for `codes` of shape (B, 3, H, W) on the model's device."""
        return self.backend.torch_backend.predict_eagerly(codes, primaries, PredictionOptions(gain_side=gain_side))

    def _predict(self, sdr: object, primaries: str, options: PredictionOptions, dtype: torch.dtype | None) -> object:
        if _is_tensor(sdr):
            return self.backend.torch_backend.predict_tensor(sdr, primaries, options, dtype)
        if isinstance(sdr, str):
            raise InputError("sdr must be pixels, not a path: use gmdata.read_sdr or gmlut.predict_files")
        if isinstance(sdr, Sequence) or (isinstance(sdr, np.ndarray) and sdr.ndim == 4):
            return [self._predict(image, primaries, options, dtype) for image in sdr]
        if dtype is not None:
            raise InputError("dtype applies only to tensors: an HdrImage is always float32")
        if isinstance(sdr, SdrImage):
            pixels, primaries = sdr.pixels, sdr.primaries
        else:
            pixels = _validate_array(np.asarray(sdr))
        return HdrImage(self.backend.predict_array(pixels, primaries, options), primaries)


def _is_tensor(value: object) -> TypeGuard[Tensor]:
    """Test the type without importing torch. If it has not been imported, no tensor exists."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _validate_array(pixels: np.ndarray) -> np.ndarray:
    """Return C-contiguous code values of shape (H, W, 3): uint8, uint16, or float32 from 0 to 1."""
    if pixels.dtype.kind != "f":
        return SdrImage(pixels).pixels
    pixels = HdrImage(pixels).pixels  # checks the shape, and converts to float32
    minimum, maximum = float(pixels.min()), float(pixels.max())
    check_code_range(minimum, maximum)
    return pixels if minimum >= 0 and maximum <= 1 else pixels.clip(0, 1)
