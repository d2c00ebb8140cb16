"""An overview figure of a data set: sample pairs, and the distribution of Qmax."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..kernels.resample import compute_limited_size, resize
from ..runtime.atomic_io import remove_partial_files, write_atomically
from ..runtime.outputs import check_output, create_marker, match_marker
from ..runtime.paths import PathLike
from .manifest import MANIFEST_NAME, PARTS, SETTINGS_NAME, SPLITS, get_part_path
from .reader import Dataset, StoredPair

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMN_COUNT = 4
_GAIN_RANGE = (-1.0, 3.0)  # the stops that are shown as black and as white, for every pair
_CELL_LONG_SIDE = 320


def plot_contact_sheet(root: PathLike, out: PathLike, count: int = 24, *, overwrite: bool = False) -> "Figure":
    """Write a PNG that shows the SDR image and the gain of sample pairs, and a histogram of Qmax in stops.

    Args:
        root: Directory of the data set.
        out: Path of the PNG file.
        count: Maximum number of pairs. They are evenly spaced in order of Qmax.
        overwrite: Replace `out` even if it is not a contact sheet of this data set.

    Returns:
        The figure that was written.

    Example:
        >>> import gmdata
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (24, 32)))
        >>> _ = gmdata.build("scene.exr", "data", workers=gmdata.Workers(0))
        >>> gmdata.plot_contact_sheet("data", "sheet.png").axes[-1].get_ylabel()
        'pairs'
    """
    from matplotlib.figure import Figure  # slow to import

    if count < 1:
        raise InputError(f"count must be at least 1, got {count}")
    dataset, output_path = Dataset(root), Path(out)
    pairs = sorted(dataset.pairs(), key=lambda stored: stored.entry.qmax)
    if not pairs:
        raise InputError("has no pairs", root)
    marker = create_marker("sheet", dataset.root)
    inputs = [dataset.root / MANIFEST_NAME, dataset.root / SETTINGS_NAME]
    inputs += [get_part_path(dataset.root, row.id, part) for row in dataset.entries for part in PARTS]
    check_output(output_path, match_marker(marker), overwrite=overwrite, inputs=inputs)

    sample_indices = np.unique(np.linspace(0, len(pairs) - 1, count).round().astype(int))
    row_count = math.ceil(len(sample_indices) / _COLUMN_COUNT)
    figure = Figure(figsize=(4.5 * _COLUMN_COUNT, 1.9 * row_count + 2.2), layout="constrained")
    grid = figure.add_gridspec(row_count + 1, _COLUMN_COUNT)
    for cell_index, pair_index in enumerate(sample_indices):
        row = pairs[pair_index].entry
        axes = figure.add_subplot(grid[divmod(cell_index, _COLUMN_COUNT)])
        axes.imshow(_render_cell(pairs[pair_index]))
        axes.set_title(f"{row.id[:40]} ({row.split}), Qmax {row.qmax:.2f}", fontsize=9, parse_math=False)
        axes.set_axis_off()

    axes = figure.add_subplot(grid[row_count, :])
    qmax_by_split = [[row.qmax for row in dataset.entries if row.split == split] for split in SPLITS]
    axes.hist(qmax_by_split, bins=40, stacked=True, label=list(SPLITS))
    axes.set(xlabel="Qmax in stops. Gain is shown from -1 (black) to 3 (white).", ylabel="pairs")
    axes.legend()
    remove_partial_files([output_path])
    with write_atomically(output_path) as partial:
        figure.savefig(partial, format="png", dpi=100, metadata={"Comment": marker})
    return figure


def _render_cell(stored: StoredPair) -> np.ndarray:
    """Return the SDR image with the gain to its right, shape (H, 2 * W, 3), with values from 0 to 1."""
    pair = stored.pair()
    size = compute_limited_size(pair.gain.shape, _CELL_LONG_SIDE)
    sdr = np.clip(resize(pair.sdr.pixels, size, "area") / 255, 0, 1)
    gain = np.interp(resize(pair.gain, size, "area"), _GAIN_RANGE, (0, 1))
    return np.hstack([sdr, gain])
