"""The description of a baseline's official checkpoints."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gmdata.errors import InputError

Arrays = Mapping[str, np.ndarray]  # by the authors' names
Options = dict[str, object]


class Release(NamedTuple):
    """A checkpoint that the authors released.

    Attributes:
        path: Its path in their repository.
        options: Model options that differ from the importer's defaults, and that the shapes do not determine.
    """

    path: str
    options: Mapping[str, object] = {}


class Importer(NamedTuple):
    """The correspondence between a baseline and the state dict of its official network.

    Attributes:
        marker: Name of a tensor that only this network has.
        encoding: The key of `ENCODINGS` for checkpoints that are not in `releases`.
        layers: The authors' name for each module or parameter of the baseline. The longest matching name applies.
        releases: The released checkpoints, by the digest of their tensors.
        infer_options: Returns the model options that follow from the shapes of the tensors.
        row_orders: For the authors' layers whose outputs are in another order, the index of each of the
            baseline's outputs.
        unused_prefixes: Beginnings of the names of tensors that do not affect the prediction.
    """

    marker: str
    encoding: str
    layers: Mapping[str, str]
    releases: Mapping[str, Release]
    infer_options: Callable[[Arrays], Options] = lambda arrays: {}
    row_orders: Mapping[str, np.ndarray] = {}
    unused_prefixes: tuple[str, ...] = ()

    def get_official_name(self, name: str) -> str:
        """Return the authors' name for the baseline's parameter `name`."""
        layer = max((layer for layer in self.layers if f"{name}.".startswith(f"{layer}.")), key=len)
        return self.layers[layer] + name.removeprefix(layer)


def get_axis_length(arrays: Arrays, name: str, axis: int) -> int:
    """Return the length of an axis of the tensor `name`, and raise `InputError` if there is none."""
    if name not in arrays:
        raise InputError(f"does not match the model: tensor {name!r} is missing")
    if arrays[name].ndim <= axis or arrays[name].size == 0:
        raise InputError(f"does not match the model: tensor {name!r} cannot have shape {arrays[name].shape}")
    return arrays[name].shape[axis]


def map_stack(name: str, official_name: str, layer_count: int) -> dict[str, str]:
    """Map a sequence of `create_conv_relu` layers and a last convolution to a flat sequence of the same modules."""
    hidden_layers = {f"{name}.{index}.0": f"{official_name}.{2 * index}" for index in range(layer_count)}
    return hidden_layers | {f"{name}.{layer_count - 1}": f"{official_name}.{2 * layer_count - 2}"}


def map_residual_blocks(name: str, official_name: str, block_count: int) -> dict[str, str]:
    """Map the result of `create_residual_blocks` to a sequence of BasicSR's residual blocks."""
    return {
        f"{name}.{index}.{layer}": f"{official_name}.{index}.{official_layer}"
        for index in range(block_count)
        for layer, official_layer in (("0.0", "conv1"), ("1", "conv2"))
    }
