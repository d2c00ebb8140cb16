"""Checkpoints of github.com/qtlark/GMNet."""

from .spec import Arrays, Importer, Options, Release, get_axis_length, map_residual_blocks, map_stack


def _map_layers() -> dict[str, str]:
    layers = {
        **map_stack("context_stem.0", "down1.conv", 3),
        **map_stack("context_stem.1", "down2.conv", 3),
        **map_residual_blocks("context", "res_y", 5),
        **map_stack("stem", "down_x.conv", 3),
        **map_stack("mask", "mask_est", 2),
        "tail.0.0": "upconv",
        "tail.1.0": "HRconv",
        "tail.2": "conv_last",
    }
    for level in (1, 2, 3):
        layers |= map_residual_blocks(f"trunk{level}", f"res{level}", 5)
    for head, official_head in (("kernels", "sq_ker"), ("gates", "sq_chn"), ("qmax", "sq_qmax")):
        for layer, official_index in (("1.0", 0), ("2.0", 2), ("3", 4)):
            layers[f"{head}.{layer}"] = f"{official_head}.conv.{official_index}"
    return layers


def _infer_options(arrays: Arrays) -> Options:
    return {"channels": get_axis_length(arrays, "conv_last.weight", 0)}


IMPORTER = Importer(
    marker="sq_qmax.conv.0.weight",
    encoding="gmnet-synthetic",
    layers=_map_layers(),
    releases={
        "7b2654752d533af1": Release("checkpoints/G_synthetic.pth"),
        "de742a5592c51fc7": Release("checkpoints/G_realworld.pth", {"encoding": "gmnet-real"}),
    },
    infer_options=_infer_options,
)
