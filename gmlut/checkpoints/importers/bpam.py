"""Checkpoints of github.com/LabShuHangGU/BPAM."""

from itertools import product

from gmdata.errors import InputError

from .spec import Arrays, Importer, Options, Release, get_axis_length

_BLOCK_LAYERS = {
    "spread.0": "conv1",
    "spread.1": "conv2",
    "attend": "sca.1",
    "project1": "conv3",
    "expand": "conv4",
    "project2": "conv5",
}


def _map_layers() -> dict[str, str]:
    layers = {
        "entry": "model.intro",
        "downs": "model.downs",
        "ups": "model.ups",
        "grid1": "model.ending",
        "grid2": "model.ending2",
    }
    stages = {f"{side}.{level}": f"model.{side}.{level}" for side in ("encoders", "decoders") for level in range(3)}
    for stage, official_stage in (stages | {"bottom": "model.middle_blks"}).items():
        layers[stage] = official_stage
        for block, layer in product(range(2), _BLOCK_LAYERS):
            layers[f"{stage}.{block}.{layer}"] = f"{official_stage}.{block}.{_BLOCK_LAYERS[layer]}"
    for guide, index in product((1, 2), range(4)):  # each layer is a convolution, or a convolution with a ReLU
        official_layer = f"mlp.context{guide}.guide_net.{2 * index}"
        layers[f"guide{guide}.{index}"] = layers[f"guide{guide}.{index}.0"] = official_layer
    return layers


def _infer_options(arrays: Arrays) -> Options:
    if get_axis_length(arrays, "model.intro.weight", 1) == 4:
        raise InputError(
            "takes a portrait mask as a fourth input, as the PPR10K checkpoints do, which is not supported"
        )
    return {"setting": "480p" if get_axis_length(arrays, "mlp.context1.guide_net.0.weight", 2) == 3 else "4k"}


IMPORTER = Importer(
    marker="mlp.context1.guide_net.0.weight",
    encoding="srgb",
    layers=_map_layers(),
    releases={
        "5f135d832d2683d1": Release("pretrained/FiveK_retouching.pth"),
        "35194c2e3d14f7ca": Release("pretrained/FiveK_tonemapping_480p.pth", {"encoding": "xyz"}),
        "a99229f76dbec7a3": Release("pretrained/FiveK_tonemapping_4K.pth", {"encoding": "srgb-scaled"}),
        "9bc6dd465bf19677": Release("pretrained/lcdp.pth", {"setting": "lcdp"}),
    },
    infer_options=_infer_options,
)
