"""Checkpoints of github.com/WontaeaeKim/LUTwithBGrid."""

from gmdata.errors import InputError

from .spec import Arrays, Importer, Options, Release, get_axis_length

# The authors' encoder starts with a layer that resizes the image. SVDLUT has the same one.
ENCODER_LAYERS = {f"encoder.{index}": f"backbone.model.{index + 1}" for index in range(13)}


def map_generator(name: str, official_name: str, bank_name: str = "basis_luts_bank") -> dict[str, str]:
    """Map the two layers of a `TableGenerator`."""
    return {f"{name}.mix": f"{official_name}.weights_generator", f"{name}.bases": f"{official_name}.{bank_name}"}


def check_encoder(arrays: Arrays) -> None:
    """Raise `InputError` if the checkpoint has the authors' other encoder."""
    if "backbone.model.conv1.weight" in arrays:
        raise InputError("has the ResNet-18 encoder of the PPR10K checkpoints, but only the small encoder is supported")


def _infer_options(arrays: Arrays) -> Options:
    check_encoder(arrays)
    return {
        "nodes": round((get_axis_length(arrays, "gen_3d_lut.basis_luts_bank.weight", 0) / 3) ** (1 / 3)),
        "rank": get_axis_length(arrays, "gen_3d_lut.basis_luts_bank.weight", 1),
        "grids": get_axis_length(arrays, "slice.conv_1d.weight", 1) // 3 - 1,
        "floored_positions": True,
    }


IMPORTER = Importer(
    marker="gen_3d_lut.basis_luts_bank.weight",
    encoding="srgb",
    layers={
        **ENCODER_LAYERS,
        **map_generator("lut", "gen_3d_lut"),
        **map_generator("grids", "gen_bilateral", "basis_grids_bank"),
        "fusion": "slice.conv_1d",
    },
    releases={
        "7c4a198967b8c17a": Release("pretrained/FiveK_sRGB.pth"),
        "1fada458b80cc7d3": Release("pretrained/FiveK_XYZ.pth", {"encoding": "zyx"}),
    },
    infer_options=_infer_options,
)
