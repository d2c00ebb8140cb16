"""Checkpoints of github.com/chxy95/HDRUNet."""

from itertools import product

from .spec import Importer, Release, map_stack


def _map_modulation(name: str, official_name: str) -> dict[str, str]:
    return {
        f"{name}.{term}.{2 * index}": f"{official_name}.SFT_{term}_conv{index}"
        for term, index in product(("scale", "shift"), range(2))
    }


def _map_layers() -> dict[str, str]:
    layers = {
        "condition": "cond_first",
        "first.0": "conv_first",
        "entry.0": "HR_conv1",
        "down1.0": "down_conv1",
        "down2.0": "down_conv2",
        "up1": "up_conv1",
        "up2": "up_conv2",
        "last.0.0": "HR_conv2",
        "last.1": "conv_last",
        **map_stack("mask", "mask_est", 4),
        **_map_modulation("modulate_in", "SFT_layer1"),
        **_map_modulation("modulate_out", "SFT_layer2"),
    }
    for level, block_count in enumerate((2, 8, 2), start=1):
        layers[f"conditions.{level - 1}"] = f"CondNet{level}"
        for index in range(2 * block_count):
            block, number = f"recon_trunk{level}.{index // 2}", index % 2 + 1
            layers[f"trunk{level}.convolutions.{index}"] = f"{block}.conv{number}"
            layers |= _map_modulation(f"trunk{level}.modulations.{index}", f"{block}.sft{number}")
    return layers


IMPORTER = Importer(
    marker="SFT_layer1.SFT_scale_conv0.weight",
    encoding="ntire",
    layers=_map_layers(),
    releases={"4570f5ce99d95f8e": Release("pretrained_models/pretrained_model.pth")},
)
