"""Checkpoints of github.com/wanghu178/KUNet."""

from .spec import Arrays, Importer, Options, Release, get_axis_length


def _map_layers() -> dict[str, str]:
    layers = {
        "scale": "alpha",
        "shift": "belta",
        "first.0": "conv_first",
        "shared": "conv_2",
        "entry.0": "HR_conv1",
        "down1.0": "down_conv1",
        "down2.0": "down_conv2",
        "up1": "up_conv1",
        "up2": "up_conv2",
        "last.0.0": "HR_conv2",
        "last.1": "conv_last",
    }
    for level in (1, 2, 3):
        layers |= {
            f"dense{level}.unit.0.0.0": f"recon_trunk{level}.rdb.layer.0.conv.conv",
            f"dense{level}.unit.1.0.0": f"recon_trunk{level}.rdb.layer.1.conv.conv",
            f"dense{level}.unit.2": f"recon_trunk{level}.rdb.conv1x1.conv",
            f"dense{level}.mix": f"recon_trunk{level}.conv1x1.conv",
            f"skip{level}.twice.0": f"gammma{level}.denosing.conv.conv",
            f"skip{level}.probe.0.0": f"gammma{level}.tmo.0.conv",
            f"skip{level}.probe.1.0": f"gammma{level}.tmo.1.conv",
            f"skip{level}.mix": f"gammma{level}.refin",
        }
    return layers


def _infer_options(arrays: Arrays) -> Options:
    return {"variant": "mask" if get_axis_length(arrays, "alpha.0.weight", 2) == 3 else "base"}


IMPORTER = Importer(
    marker="gammma1.tmo.0.conv.weight",
    encoding="ntire",
    layers=_map_layers(),
    releases={
        "792d676dd81571a5": Release("models/KIB/latest_G.pth"),
        "945e8fdef24bf7b1": Release("models/KIB_mask/latest_G.pth"),
        "dcc2d7823bfa0257": Release("models/hdrtv_fine/latest_G.pth", {"encoding": "hdrtv"}),
    },
    infer_options=_infer_options,
    unused_prefixes=("up_KIB", "restoration"),  # the auxiliary heads of the mask loss
)
