"""Checkpoints of github.com/WontaeaeKim/SVDLUT."""

import numpy as np

from .lutwithgrid import ENCODER_LAYERS, check_encoder, map_generator
from .spec import Arrays, Importer, Options, Release, get_axis_length

# The authors' grids have the axes (channel, grid, plane, node), and the baseline's (channel, plane, grid, node).
_GRID_ORDER = np.arange(3 * 2 * 3 * 17 * 17).reshape(3, 2, 3, -1).swapaxes(1, 2).flatten()
# The authors have two rows of nine weights and three biases. The baseline has three weights and a bias for each grid.
_MIX_INDICES = np.arange(24).reshape(2, 12)
_MIX_ORDER = np.hstack([_MIX_INDICES[:, :9].reshape(6, 3), _MIX_INDICES[:, 9:].reshape(6, 1)]).flatten()


def _infer_options(arrays: Arrays) -> Options:
    check_encoder(arrays)
    plane_size = get_axis_length(arrays, "gen_2d_lut.basis_luts_bank.weight", 0) // 9
    return {
        "nodes": (plane_size - 8) // 16,  # U and V have 8 values for each node, and there are 8 singular values
        "rank": get_axis_length(arrays, "gen_2d_lut.basis_luts_bank.weight", 1),
        "floored_positions": True,
    }


IMPORTER = Importer(
    marker="gen_2d_lut.basis_luts_bank.weight",
    encoding="srgb",
    layers={
        **ENCODER_LAYERS,
        **map_generator("factors", "gen_2d_lut"),
        **map_generator("lut_mix", "gen_2d_lut_weight_bias"),
        **map_generator("grids", "gen_2d_bilateral", "basis_grids_bank"),
        **map_generator("grid_mix", "gen_2d_grid_weight_bias"),
    },
    releases={
        "864630c1da09b9e4": Release("pretrained/fiveK_sRGB.pth"),
        "924518060546f27f": Release("pretrained/fiveK_XYZ.pth", {"encoding": "zyx"}),
    },
    infer_options=_infer_options,
    row_orders={
        "gen_2d_bilateral.basis_grids_bank": _GRID_ORDER,
        "gen_2d_grid_weight_bias.basis_luts_bank": _MIX_ORDER,
    },
)
