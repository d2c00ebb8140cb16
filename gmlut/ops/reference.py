"""Table lookups in plain PyTorch. The kernels are tested against these, and the baselines are built from them.

Images have shape (B, C, H, W). Coordinates run from 0 at the first node of a table to 1 at the last.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gmdata.gain import THUMBNAIL_ROUNDING, THUMBNAIL_SIZE

from .lookup_tables import LookupTables


def interpolate(table: Tensor, *coordinates: Tensor) -> Tensor:
    """Interpolate two- or three-dimensional tables linearly. Coordinates outside 0 to 1 are clamped.

    Args:
        table: Shape (B, C, N, M) or (B, C, N, M, K).
        *coordinates: One tensor of shape (B, H, W) for each table axis, starting with the last axis.

    Returns:
        Shape (B, C, H, W), float32.
    """
    points = torch.stack(coordinates, dim=-1).float() * 2 - 1
    points = points[:, None] if len(coordinates) == 3 else points
    values = functional.grid_sample(table.float(), points, padding_mode="border", align_corners=True)
    return values[:, :, 0] if len(coordinates) == 3 else values


def look_up_trilinear(lut: Tensor, rgb: Tensor) -> Tensor:
    """Interpolate `lut`, shape (B, C, blue, green, red), at `rgb`, shape (B, 3, H, W), giving (B, C, H, W)."""
    return interpolate(lut, *rgb.unbind(1))


def look_up_tetrahedral(lut: Tensor, rgb: Tensor) -> Tensor:
    """Like `look_up_trilinear`, with tetrahedral interpolation.

    The path starts at the cell's lowest corner, and steps along each axis in order of decreasing fraction.
    """
    size = lut.shape[-1]
    scaled = rgb.float().flatten(2).clamp(0, 1) * (size - 1)
    cell = scaled.detach().floor().clamp(max=size - 2)
    fractions, axes = (scaled - cell).sort(dim=1, descending=True)
    strides = size ** torch.arange(3, device=lut.device)

    def gather_nodes(index: Tensor) -> Tensor:
        return lut.flatten(2).float().gather(2, index.expand(-1, lut.shape[1], -1))

    index = (cell.long() * strides[:, None]).sum(dim=1, keepdim=True)
    result = corner = gather_nodes(index)
    for step in range(3):
        index = index + strides[axes[:, step, None]]
        corner, previous_corner = gather_nodes(index), corner
        result = result + fractions[:, step, None] * (corner - previous_corner)
    return result.unflatten(2, rgb.shape[2:])


def slice_grids(grids: Tensor, pixels: Tensor, position: Tensor) -> list[Tensor]:
    """Slice each colour channel's bilateral grids, with that channel as the guide.

    Args:
        grids: Shape (B, 3, K, range, rows, columns).
        pixels: Code values from 0 to 1, shape (B, 3, H, W).
        position: x and y from 0 to 1, shape (B, 2, H, W).

    Returns:
        Three tensors of shape (B, K, H, W).
    """
    x, y = position.unbind(1)
    return [interpolate(grids[:, channel], x, y, pixels[:, channel]) for channel in range(3)]


def warp_colours(grid: Tensor, pixels: Tensor, position: Tensor) -> Tensor:
    """Return the LUT coordinates, shape (B, 3, H, W), from 0 to 1. Arguments are as for `slice_grids`."""
    red, green, blue = slice_grids(grid, pixels, position)
    return (red + green + blue).clamp(0, 1)


def compute_normalised_gain(grid: Tensor, lut: Tensor, pixels: Tensor, position: Tensor) -> Tensor:
    """Return the gain divided by its scale, shape (B, 3, H, W), from -1 to 1. See `LookupTables`."""
    return look_up_trilinear(lut, warp_colours(grid, pixels, position)).tanh()


def compute_gain(tables: LookupTables[Tensor], pixels: Tensor) -> Tensor:
    """Return the gain in stops of whole images, whose `pixels` have shape (B, 3, H, W) and range 0 to 1."""
    normalised = compute_normalised_gain(tables.grid, tables.lut, pixels, create_positions(pixels))
    return tables.scale[:, None, None, None] * normalised


def create_positions(pixels: Tensor) -> Tensor:
    """Return x and y from 0 to 1, shape (B, 2, H, W), for whole images of shape (B, C, H, W)."""
    batch_size, _, height, width = pixels.shape
    x = torch.arange(width, device=pixels.device, dtype=torch.float32)
    y = torch.arange(height, device=pixels.device, dtype=torch.float32)
    # Tensor operations, so that ONNX sizes stay dynamic.
    x, y = (
        x / x[-1].clamp(min=1),
        y / y[-1].clamp(min=1),
    )
    return torch.stack([x.expand(height, width), y[:, None].expand(height, width)]).expand(batch_size, -1, -1, -1)


def resize_area(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize images of shape (B, C, H, W) to `size` (height, width) with gmdata's area filter."""
    device = torch.device("cpu") if pixels.device.type == "mps" else pixels.device  # MPS has no float64

    def compute_weights(input_length: int, output_length: int) -> Tensor:
        samples = torch.arange(input_length, device=device, dtype=torch.float64)
        step = (samples[-1] + 1) / output_length
        centres = (torch.arange(output_length, device=device, dtype=torch.float64)[:, None] + 0.5) * step - 0.5
        overlap = ((step.clamp(min=1) + 1) / 2 - (samples - centres).abs()).clamp(0, 1)
        return (overlap / overlap.sum(dim=1, keepdim=True)).float().to(pixels.device)

    return compute_weights(pixels.shape[2], size[0]) @ pixels @ compute_weights(pixels.shape[3], size[1]).T


def resize_bilinear(pixels: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize images of shape (B, C, H, W) to `size` (height, width), with pixel centres aligned."""
    return functional.interpolate(pixels, size, mode="bilinear", align_corners=False)


def create_thumbnail(pixels: Tensor) -> Tensor:
    """Return the thumbnails, shape (B, 3, 256, 256), of code values from 0 to 1 with shape (B, 3, H, W)."""
    return quantise_thumbnail(resize_area(pixels, (THUMBNAIL_SIZE, THUMBNAIL_SIZE)))


def quantise_thumbnail(thumbnail: Tensor) -> Tensor:
    """Round values from 0 to 1 to 8 bits, as data sets store thumbnails."""
    return (thumbnail * 255 + THUMBNAIL_ROUNDING).floor() / 255


def to_batch(codes: np.ndarray) -> Tensor:
    """Convert code values of shape (H, W, 3) to float32 from 0 to 1, shape (1, 3, H, W)."""
    return normalise_codes(torch.from_numpy(codes)).permute(2, 0, 1)[None]


def normalise_codes(codes: Tensor) -> Tensor:
    """Convert uint8, uint16 or floating-point code values to float32, clamped to 0 to 1. NaN becomes 0."""
    if codes.is_floating_point():
        return codes.float().nan_to_num(0).clamp(0, 1)
    return codes.float() / torch.iinfo(codes.dtype).max
