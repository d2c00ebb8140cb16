"""Tensor-level wrappers for the kernels in slicing.cu. The caller supplies the launch function."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .lookup_tables import GRID_SIZE, LUT_SIZE, LookupTables

KernelArgument = int | np.integer  # an int is a device address
# Takes the kernel's name, the grid dimensions in blocks, the device and the arguments.
LaunchFunction = Callable[[str, tuple[int, int, int], torch.device, Sequence[KernelArgument]], None]

BLOCK_THREADS = 256
GRID_SHAPE, LUT_SHAPE = (3, 3, *[GRID_SIZE] * 3), (3, *[LUT_SIZE] * 3)
_MAX_BATCH_SIZE = 65535  # CUDA's limit on gridDim.y
# The values of the enums in slicing.cu
_DATA_TYPES = {torch.uint8: 0, torch.float16: 1, torch.float32: 2}
_OUTPUT_MODES = {None: 0, "gain": 1, "srgb-gain": 2}
_BACKWARD_BLOCK_PIXELS = 16 * BLOCK_THREADS  # amortises clearing and flushing the shared-memory accumulator
_BACKWARD_PARTITIONS = 2


def supports_tables(grid: Tensor, lut: Tensor) -> bool:
    """Return whether the shapes are (B, *GRID_SHAPE) and (B, *LUT_SHAPE), for which the kernels are compiled."""
    return grid.shape[1:] == GRID_SHAPE and lut.shape[1:] == LUT_SHAPE and 0 < len(grid) <= _MAX_BATCH_SIZE


def _describe_image(image: Tensor) -> list[KernelArgument]:
    """Return the arguments that `IMAGE_PARAMETERS` declares in slicing.cu."""
    sizes = _DATA_TYPES[image.dtype], *image.shape[2:]
    return [image.data_ptr(), *map(np.int32, sizes), *map(np.int64, image.stride())]


def _pack_tables(grid: Tensor, lut: Tensor, batch_size: int) -> list[Tensor]:
    """Return both tables in the kernels' layout, with four floats for each node."""
    if not supports_tables(grid, lut) or len(grid) != batch_size or len(lut) != batch_size:
        raise ValueError(
            f"expected {batch_size} tables of shapes {GRID_SHAPE} and {LUT_SHAPE}, got {grid.shape} and {lut.shape}"
        )
    permuted = grid.permute(0, 4, 1, 5, 3, 2), lut.permute(0, 2, 3, 4, 1)
    return [functional.pad(table.float(), (0, 1)).contiguous() for table in permuted]


class CudaKernels:
    """The CUDA kernels as operations on tensors.

    Images have shape (B, 3, H, W), any strides, and dtype uint8, or float16 or float32 from 0 to 1. Results have
    the memory layout of the input image.

    Args:
        launch: Starts one kernel: `nvrtc.launch_kernel`, or an emulation on the host in the tests.
    """

    def __init__(self, launch: LaunchFunction) -> None:
        self._launch = launch

    def apply_tables(
        self,
        tables: LookupTables[Tensor],
        pixels: Tensor,
        domain: str | None,
        dtype: torch.dtype = torch.float32,
    ) -> Tensor:
        """Return linear RGB for the gain `domain` or, if it is None, the gain in stops: shape (B, 3, H, W)."""
        result = torch.empty_like(pixels, dtype=dtype)
        inputs = [*_pack_tables(tables.grid, tables.lut, len(pixels)), tables.scale.float().contiguous()]
        addresses = [tensor.data_ptr() for tensor in inputs]
        self._launch_rows("apply_tables", [pixels, result], *addresses, np.int32(_OUTPUT_MODES[domain]))
        return result

    def upsample_and_apply_gain(
        self, gain: Tensor, pixels: Tensor, domain: str | None, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Like `apply_tables`, for a `gain` in stops of shape (B, 3, h, w), which is upsampled bilinearly."""
        result = torch.empty_like(pixels, dtype=dtype)
        self._launch_rows("upsample_and_apply_gain", [gain, pixels, result], np.int32(_OUTPUT_MODES[domain]))
        return result

    def resize_area(self, pixels: Tensor, size: tuple[int, int]) -> Tensor:
        """Compute `reference.resize_area`, giving float32 from 0 to 1 with shape (B, 3, *size)."""
        result = pixels.new_empty((len(pixels), 3, *size), dtype=torch.float32)
        self._launch_rows("resize_area", [pixels, result])
        return result

    def forward(self, grid: Tensor, lut: Tensor, pixels: Tensor, position: Tensor) -> Tensor:
        """Compute `reference.compute_normalised_gain`, giving float32 with shape (B, 3, H, W)."""
        result = pixels.new_empty(pixels.shape, dtype=torch.float32)
        self._launch_samples("forward", BLOCK_THREADS, 1, grid, lut, pixels, position, [result])
        return result

    def backward(
        self, grid: Tensor, lut: Tensor, pixels: Tensor, position: Tensor, output_gradient: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the gradients of `grid` and `lut`, given that of `forward`'s result, shape (B, 3, H, W)."""
        sizes = [grid[0].numel(), lut[0].numel()]
        gradients = grid.new_zeros((len(grid), sum(sizes)), dtype=torch.float32)
        buffers = [output_gradient.float().contiguous(), gradients]
        self._launch_samples(
            "backward", _BACKWARD_BLOCK_PIXELS, _BACKWARD_PARTITIONS, grid, lut, pixels, position, buffers
        )
        grid_gradient, lut_gradient = gradients.split(sizes, dim=1)
        grid_gradient = grid_gradient.unflatten(1, (8, 3, 8, 8, 3)).permute(0, 2, 5, 4, 1, 3)
        lut_gradient = lut_gradient.unflatten(1, (17, 17, 17, 3)).permute(0, 4, 1, 2, 3)
        return grid_gradient.to(grid.dtype).contiguous(), lut_gradient.to(lut.dtype).contiguous()

    def _launch_rows(self, name: str, images: list[Tensor], *arguments: KernelArgument) -> None:
        """Launch one block for each row of the output, which is the last of `images`."""
        output = images[-1]
        image_arguments = [argument for image in images for argument in _describe_image(image)]
        self._launch(name, (output.shape[2], len(output), 1), output.device, [*image_arguments, *arguments])

    def _launch_samples(
        self,
        name: str,
        block_pixels: int,
        partition_count: int,
        grid: Tensor,
        lut: Tensor,
        pixels: Tensor,
        position: Tensor,
        buffers: list[Tensor],
    ) -> None:
        """Launch a training kernel, with `partition_count` blocks for every `block_pixels` pixels of an image."""
        pixel_count = pixels[0, 0].numel()
        inputs = [
            pixels.float().contiguous(),
            position.float().contiguous(),
            *_pack_tables(grid, lut, len(pixels)),
        ]
        arguments: list[KernelArgument] = [tensor.data_ptr() for tensor in inputs]
        arguments += [np.int32(pixel_count), *(tensor.data_ptr() for tensor in buffers)]
        block_counts = -(-pixel_count // block_pixels), len(pixels), partition_count
        self._launch(name, block_counts, pixels.device, arguments)
