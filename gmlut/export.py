"""Export of a model to ONNX, and of one image's global colour transform to a .cube LUT."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from gmdata.errors import InputError, import_extra
from gmdata.formats.reader import read_sdr
from gmdata.gain import create_thumbnail
from gmdata.image import HdrImage
from gmdata.runtime.atomic_io import write_bytes
from gmdata.runtime.outputs import check_output, create_marker, match_marker, match_signature, sign_text
from gmdata.runtime.paths import PathLike

from .checkpoints.safetensors_io import resolve_weights_path
from .inference.predictor import load
from .models.base import Model, TableModel, View
from .models.blocks import create_identity_lut
from .ops.domains import encode_hdr_as_pq
from .ops.reference import to_batch

ONNX_OPSET = 20  # the first in which GridSample supports volumes
DEFAULT_CUBE_SIZE, MAX_CUBE_SIZE = 33, 129
_POSITIONS_PER_AXIS = 8  # the .cube averages the model over this many positions in x and in y


class _EndToEndModel(nn.Module):
    """Maps code values to linear RGB, including the computation of the thumbnail."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, sdr: Tensor) -> Tensor:
        return self.model.to_hdr(self.model(View.from_image(sdr)).value, sdr)


def export_onnx(out: PathLike, weights: PathLike | None = None, *, overwrite: bool = False) -> None:
    """Export a GMLUT model to ONNX. This needs the `onnx` extra.

    The input `sdr` is float32 code values from 0 to 1, and the output `hdr` is linear RGB with SDR white at 1. Both
    have shape (1, 3, H, W), with H and W dynamic.

    Args:
        out: Path of the .onnx file.
        weights: A run directory or a weight file. None selects the shipped weights.
        overwrite: Replace `out` even if it is not an earlier export of `weights`.
    """
    import_extra("onnxscript", "onnx")
    weights_file = resolve_weights_path(weights)
    marker = create_marker("ONNX export", weights_file)
    check_output(Path(out), match_marker(marker), overwrite=overwrite, inputs=[weights_file])
    model = load(weights, "cpu").model
    if not isinstance(model, TableModel):
        raise InputError(f"holds {type(model).__name__}, but only the GMLUT models export to ONNX", weights)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _EndToEndModel(model).eval(),
            (torch.rand(1, 3, 300, 420),),
            input_names=["sdr"],
            output_names=["hdr"],
            dynamic_shapes=({2: "height", 3: "width"},),
            opset_version=ONNX_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    proto.doc_string = marker
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, which contain local paths
    write_bytes(Path(out), proto.SerializeToString())


@torch.no_grad()
def export_cube(
    out: PathLike,
    image: PathLike,
    weights: PathLike | None = None,
    size: int = DEFAULT_CUBE_SIZE,
    *,
    overwrite: bool = False,
) -> None:
    """Export the model's colour transform for one image, averaged over position, as a 3D LUT.

    The LUT maps sRGB-encoded values in the image's primaries to PQ in BT.2020, as video editors expect.

    Args:
        out: Path of the .cube file.
        image: The SDR image file on which the transform is conditioned.
        weights: A run directory or a weight file. None selects the shipped weights.
        size: Number of nodes on each axis.
        overwrite: Replace `out` even if it is not an earlier export of `image` and `weights`.

    Example:
        >>> from PIL import Image
        >>> Image.new("RGB", (64, 48), "grey").save("a.png")
        >>> export_cube("a.cube", "a.png", size=2)
        >>> Path("a.cube").read_text().splitlines()[1]
        'LUT_3D_SIZE 2'
    """
    if not 2 <= size <= MAX_CUBE_SIZE:
        raise InputError(f"size must be from 2 to {MAX_CUBE_SIZE}, got {size}")
    inputs = [resolve_weights_path(weights), Path(image)]
    marker = create_marker("LUT export", *inputs)
    check_output(Path(out), match_signature(marker), overwrite=overwrite, inputs=inputs)
    model, sdr = load(weights, "cpu").model, read_sdr(image)
    if not model.pointwise:
        raise InputError(f"holds {type(model).__name__}, which is not pointwise, so no LUT can represent it", weights)

    thumbnail = to_batch(create_thumbnail(sdr.pixels))
    codes = create_identity_lut(size).reshape(1, 3, 1, -1)
    centres = (torch.arange(_POSITIONS_PER_AXIS) + 0.5) / _POSITIONS_PER_AXIS
    positions = torch.cartesian_prod(centres, centres)[:, None, :, None, None].expand(-1, 1, 2, 1, size**3)
    total = torch.zeros_like(codes)
    for position in positions:
        total += model(View(codes, thumbnail, position)).value
    linear_rgb = model.to_hdr(total / len(positions), codes)[0].permute(1, 2, 0).numpy()
    bt2020 = HdrImage(linear_rgb, sdr.primaries).to("bt2020").pixels[0]
    nodes = encode_hdr_as_pq(torch.from_numpy(bt2020).double()).tolist()

    text = f'TITLE "gmlut: {sdr.primaries} SDR to BT.2020 PQ"\nLUT_3D_SIZE {size}\n'
    text += "".join(f"{red:.6f} {green:.6f} {blue:.6f}\n" for red, green, blue in nodes)
    write_bytes(Path(out), sign_text(text, marker, "# {}"))
