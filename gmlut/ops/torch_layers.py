"""The PyTorch implementation of `Layers`."""

import operator

import torch
from torch import Tensor, nn
from torch.nn import functional


class TorchLayers:
    """`Layers` that call the submodules of `module`, so that autograd, autocast and hooks apply."""

    xp = torch
    relu = staticmethod(functional.relu)
    average_pool = staticmethod(functional.avg_pool2d)
    max_pool = staticmethod(functional.max_pool2d)

    def __init__(self, module: nn.Module) -> None:
        self._module = module

    def get_array(self, name: str) -> Tensor:
        """Return a parameter or a buffer."""
        return operator.attrgetter(name)(self._module)

    def apply_linear(self, name: str, features: Tensor) -> Tensor:
        """Apply the `nn.Linear` called `name`."""
        return self._module.get_submodule(name)(features)

    def convolve(self, name: str, image: Tensor, stride: int = 1) -> Tensor:
        """Apply the `nn.Conv2d` called `name`, which must have been created with `stride`."""
        layer = self._module.get_submodule(name)
        assert layer.stride == (stride, stride)
        return layer(image)

    def upsample_trilinear(self, tables: Tensor, size: int) -> Tensor:
        """Interpolate `tables` from (B, C, N, N, N) to (B, C, size, size, size), with the end nodes aligned."""
        return functional.interpolate(tables, [size] * 3, mode="trilinear", align_corners=True)

    def to_float32(self, values: Tensor) -> Tensor:
        """Undo the reduced precision of mixed-precision training."""
        return values.float()
