"""The interface between the thumbnail network and the full-resolution operator."""

from typing import NamedTuple

GRID_SIZE, LUT_SIZE = 8, 17  # nodes on each axis, as in the paper


class LookupTables[Array](NamedTuple):
    """The tables of a batch of images, as torch tensors or NumPy arrays.

    For a pixel `p` at position `(x, y)`, all from 0 to 1, with nodes at both ends of every axis:

        warped = clamp(sum over channels c of grid[c](x, y, p[c]), 0, 1)
        gain   = scale * tanh(lut(warped))

    GMLUT's 1x1 fusion is folded into `grid`, and its modulator into `lut`. Both are linear, so this is exact.

    Attributes:
        grid: Bilateral grids, shape (B, 3 guide channels, 3 outputs, range, rows, columns).
        lut: 3D lookup tables, shape (B, 3 outputs, blue, green, red).
        scale: Largest possible gain in stops, shape (B,).
    """

    grid: Array
    lut: Array
    scale: Array
