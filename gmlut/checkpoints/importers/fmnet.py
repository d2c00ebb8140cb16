"""Checkpoints of github.com/MCG-NKU/FMNet."""

from .spec import Importer, Release, map_residual_blocks

IMPORTER = Importer(
    marker="recon_trunk_fm.0.conv1_f.weight",
    encoding="hdrtv",
    layers={
        "head.0": "conv_first",
        **map_residual_blocks("trunk.0", "recon_trunk_res", 15),
        "trunk.1.reduce": "recon_trunk_fm.0.down",
        "trunk.1.frequencies": "recon_trunk_fm.0.conv1_f",
        "trunk.1.mix": "recon_trunk_fm.0.conv1_w",
        "trunk.1.expand.0": "recon_trunk_fm.0.conv2",
        "trunk.1.expand.1": "recon_trunk_fm.0.up",
        "tail.0.0": "upconv",
        "tail.1.0": "HRconv",
        "tail.2": "conv_last",
    },
    releases={"88dad03557d5d3bd": Release("checkpoints/fmnet_final.pth")},
)
