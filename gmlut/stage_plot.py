"""A plot of GMLUT's intermediate results, like Figure 8 of its paper."""

from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor

from gmdata.formats.reader import open_image
from gmdata.gain import create_thumbnail
from gmdata.runtime.atomic_io import write_atomically
from gmdata.runtime.outputs import check_output, create_marker, match_marker
from gmdata.runtime.paths import PathLike

from .checkpoints.safetensors_io import resolve_weights_path
from .inference.predictor import load
from .models.gmlut import Gmlut
from .ops import reference
from .ops.domains import DOMAINS

_PANEL_LONG_SIDE = 720  # pixels
_PANEL_INCHES = 4


def plot_stages(image: PathLike, out: PathLike, weights: PathLike | None = None, *, overwrite: bool = False) -> Figure:
    """Plot the output of each stage of a GMLUT model, and the reference gain if `image` has a gain map.

    Args:
        image: An SDR or gain-map image file.
        out: Path of the PNG to write.
        weights: A run directory or a weight file. None selects the shipped weights.
        overwrite: Replace `out` even if it is not an earlier plot of `image`.

    Example:
        >>> from PIL import Image
        >>> Image.new("RGB", (64, 48), "grey").save("a.png")
        >>> plot_stages("a.png", "stages.png").axes[0].get_title()
        'SDR'
    """
    marker = create_marker("stage plot", Path(image))
    inputs = [Path(image), resolve_weights_path(weights)]
    check_output(Path(out), match_marker(marker), overwrite=overwrite, inputs=inputs)
    panels = _compute_panels(image, weights)

    column_count = -(-len(panels) // 2)
    height, width = panels["SDR"].shape[2:]
    row_inches = _PANEL_INCHES * min(height / width, 2) + 0.4
    figure = Figure(figsize=(_PANEL_INCHES * column_count, 2 * row_inches), layout="constrained")
    for index, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(2, column_count, index, title=title)
        axes.imshow(panel[0].permute(1, 2, 0).clamp(0, 1).numpy())
        axes.set_axis_off()
    with write_atomically(Path(out)) as partial:
        figure.savefig(partial, format="png", dpi=90, metadata={"Comment": marker})
    return figure


@torch.no_grad()
def _compute_panels(image: PathLike, weights: PathLike | None) -> dict[str, Tensor]:
    """Return each panel by title, with shape (1, 3, H, W) and a display range of 0 to 1."""
    predictor, image_file = load(weights, "cpu"), open_image(image)
    full_size = image_file.sdr()
    thumbnail = reference.to_batch(create_thumbnail(full_size.pixels))
    sdr = reference.to_batch(full_size.limit_size(_PANEL_LONG_SIDE).pixels)
    model, tables = predictor.model, predictor.backend.torch_backend.predict_tables(thumbnail)
    warped = reference.warp_colours(tables.grid, sdr, reference.create_positions(sdr))
    normalised = reference.look_up_trilinear(tables.lut, warped).tanh()

    def scale_gain(hdr: Tensor) -> Tensor:
        return (DOMAINS["gain"].from_hdr(hdr, sdr) + 1) / 4

    panels = {"SDR": sdr, "After the grids": warped, "Change by the grids (x4)": 0.5 + 4 * (warped - sdr)}
    if isinstance(model, Gmlut):
        unmodulated_lut = model.predict_components(thumbnail)[1]
        panels["After the LUT (-1 to 1)"] = (reference.look_up_trilinear(unmodulated_lut, warped) + 1) / 2
    panels["Normalised gain (-1 to 1)"] = (normalised + 1) / 2
    panels["Predicted gain (-1 to 3 stops)"] = scale_gain(model.to_hdr(tables.scale * normalised, sdr))
    if image_file.gain_map:
        hdr = image_file.hdr().limit_size(_PANEL_LONG_SIDE).pixels
        panels["Reference gain (-1 to 3 stops)"] = scale_gain(torch.from_numpy(hdr).permute(2, 0, 1)[None])
    return panels
