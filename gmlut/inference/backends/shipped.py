"""Prediction with the shipped weights on the CPU, without importing torch."""

import functools
import threading
from typing import TYPE_CHECKING

import numpy as np

from gmdata.colour import decode_srgb

from ...checkpoints.safetensors_io import SHIPPED_WEIGHTS, read_arrays, read_model, read_model_metadata
from ...models.gmlut_plus_network import GmlutPlusNetwork, create_constants
from ...ops.layers import NumpyLayers
from ...ops.lookup_tables import LookupTables
from ..options import PredictionOptions
from ..strength import adjust_strength
from . import create_backend
from .fused import predict_with_kernel

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

    from .eager import EagerBackend

_BLAS_LOCK = threading.Lock()  # the thread limit is global, so its changes must not interleave


class ShippedBackend:
    """Runs the shipped thumbnail network in NumPy, and its full-resolution operator in `ops.cpu`."""

    is_pointwise = True

    def __init__(self) -> None:
        options = read_model_metadata(SHIPPED_WEIGHTS).options
        layers = NumpyLayers(read_arrays(SHIPPED_WEIGHTS) | create_constants())
        self._network = GmlutPlusNetwork(layers, **options)  # type: ignore[arg-type]

    @functools.cached_property
    def torch_backend(self) -> "EagerBackend":
        """The same model in PyTorch, which is loaded when a caller first needs a tensor or the module."""
        return create_backend(read_model(None)[0], "cpu")

    def predict_array(self, pixels: np.ndarray, primaries: str, options: PredictionOptions) -> np.ndarray:
        """Return float32 linear RGB for validated code values. Both have shape (H, W, 3)."""
        hdr = predict_with_kernel(pixels, options, self.predict_array_tables, decode_srgb)
        return adjust_strength(hdr, pixels, primaries, options)

    def predict_array_tables(self, thumbnail: np.ndarray, max_gain: float | None) -> LookupTables[np.ndarray]:
        """Run the thumbnail network on float32 code values from 0 to 1 with shape (1, 3, 256, 256)."""
        max_gains = None if max_gain is None else np.full(1, max_gain, np.float32)
        # The matrices are too small to gain from threads, which would then spin and slow the numba kernel.
        with _BLAS_LOCK, _find_blas_libraries().limit(limits=1):
            return self._network.predict_output(thumbnail, max_gains).tables


@functools.cache
def _find_blas_libraries() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
