"""A figure for a paper: methods side by side, with enlarged crops and error maps."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.ndimage import uniform_filter

from gmdata.errors import InputError
from gmdata.image import HdrImage, SdrImage
from gmdata.kernels.resample import compute_limited_size, resize
from gmdata.runtime.atomic_io import remove_partial_files, write_atomically
from gmdata.runtime.outputs import check_output, create_marker, match_marker
from gmdata.runtime.paths import PathLike, to_paths

from ..metrics import METRICS
from ..score_file import ScoreRow, get_score
from .grouping import MethodScores, group_score_files
from .latex import TEXT_WIDTH_INCHES
from .ranking import select_ranking_metric
from .scored_images import ERROR_COLOUR_MAP, ERROR_RANGE, find_matches, load_scored_pair

Crop = tuple[int, int, int, int]  # x, y, width and height in pixels
_MARKER = create_marker("figure")
_DOTS_PER_INCH = 300
_MIN_COLUMN_COUNT, _MAX_COLUMN_COUNT = 3, 7
_ZOOM = 4
_PANEL_LONG_SIDE = 720
_GAP_INCHES, _TITLE_INCHES, _FONT_POINTS = 0.03, 0.3, 7
_CROP_COLOUR = "#00e5ff"


class _Column(NamedTuple):
    """The panels of one method or of the reference, which has no error map."""

    title: str
    overview: np.ndarray  # sRGB codes, shape (h, w, 3)
    detail: np.ndarray
    error: np.ndarray | None
    size: tuple[int, int]  # height and width of the full image
    crop: Crop


def plot_comparison(
    score_files: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    images: str | Sequence[str] = (),
    crops: Sequence[Crop] = (),
    metric: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Plot each method's prediction, an enlarged crop and its error map, at the text width of a CVPR page.

    All versions of an image have the same tone mapping to SDR, and all error maps have the same scale.

    Args:
        score_files: Files that `score_folder` wrote for one test set, in the order of the columns. Of several
            seeds of one method, the first is shown.
        out: A .pdf or .png file to write.
        images: Names of images in the first score file. The default is the image whose score, averaged over the
            methods, is the median.
        crops: `(x, y, width, height)` in pixels, one for each image. The default is where the error, averaged over
            the methods, is largest.
        metric: The score to show under each method's name. The default is that of `rank_by` in `build_leaderboard`.
        overwrite: Replace an existing file that is not an earlier figure.

    Raises:
        InputError: The scores cannot be compared, an image or crop does not exist, or `out` must be kept.

    Example:
        >>> import gmdata, gmeval, numpy as np
        >>> gmdata.write_hdr("gt/a.exr", gmdata.HdrImage(np.full((16, 16, 3), 2.0)))
        >>> gmdata.write_hdr("dim/a.exr", gmdata.HdrImage(np.full((16, 16, 3), 1.0)))
        >>> scores = gmeval.score_folder("dim", "gt", "dim.csv", metrics="psnr_pq", workers=gmdata.Workers(0))
        >>> float(gmeval.plot_comparison(scores.path).get_figwidth())
        6.875
    """
    score_paths = to_paths(score_files)
    rankings = list(group_score_files(score_paths, seeds=True).values())
    if len(rankings) > 1:
        raise InputError(f"a figure shows one test set and track, but the score files have {len(rankings)}")
    methods = rankings[0]
    metric = select_ranking_metric(
        metric, [name for name in METRICS if all(name in item.scores.metrics for item in methods)]
    )
    selection = _select_rows(methods, [images] if isinstance(images, str) else images, metric)
    if crops and len(crops) != len(selection):
        raise InputError(f"crops must have one entry for each of the {len(selection)} images, got {len(crops)}")
    if out is not None:
        _check_figure_output(Path(out), score_paths, methods, overwrite)
    figure = _plot_columns(
        [
            _render_columns(methods, rows, metric, crops[index] if crops else None)
            for index, rows in enumerate(selection)
        ]
    )
    if out is not None:
        _write_figure(figure, Path(out))
    return figure


def _check_figure_output(path: Path, score_paths: list[Path], methods: list[MethodScores], overwrite: bool) -> None:
    if path.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"the suffix of a figure must be .pdf or .png, got {path.suffix!r}", path)
    images = (file for item in methods for match in find_matches(item.scores).values() for file in match.list_files())
    check_output(path, match_marker(_MARKER), overwrite=overwrite, inputs=[*score_paths, *images])


def _write_figure(figure: Figure, path: Path) -> None:
    file_format = path.suffix.lower()[1:]
    metadata = {"Subject": _MARKER, "CreationDate": None} if file_format == "pdf" else {"Comment": _MARKER}
    # Publishers reject Matplotlib's default Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}), write_atomically(path) as partial_path:
        figure.savefig(partial_path, format=file_format, dpi=_DOTS_PER_INCH, metadata=metadata)
    remove_partial_files([path])


def _select_rows(methods: list[MethodScores], names: Sequence[str], metric: str) -> list[tuple[ScoreRow, ...]]:
    """Return each method's row for each selected image. Fingerprints align the rows."""
    sorted_rows = [sorted(item.scores.rows, key=lambda row: (row["gt_fingerprint"], row["name"])) for item in methods]
    rows_by_name = {rows[0]["name"]: rows for rows in zip(*sorted_rows, strict=True)}
    for name in names:
        if name not in rows_by_name:
            examples = ", ".join(sorted(rows_by_name)[:3])
            raise InputError(f"has no image {name!r}: its names are like {examples}", methods[0].scores.path)
    ranked = sorted(rows_by_name.values(), key=lambda rows: sum(get_score(row, metric) for row in rows))
    return [rows_by_name[name] for name in names] or [ranked[len(ranked) // 2]]


def _render_columns(
    methods: list[MethodScores], rows: tuple[ScoreRow, ...], metric: str, crop: Crop | None
) -> list[_Column]:
    """Render one image for every method, and its reference. Only one pair is in memory at a time."""
    sources = [(row, find_matches(item.scores), item.scores) for row, item in zip(rows, methods, strict=True)]
    if crop is None:
        crop = _find_largest_error(np.asarray(sum(load_scored_pair(*source).error for source in sources)))
    columns = []
    for item, row, source in zip(methods, rows, sources, strict=True):
        pair = load_scored_pair(*source)
        _check_crop(crop, pair.error.shape, row["name"])
        peak = max(float(pair.reference.pixels.max()), 1.0)
        title = f"{item.method}\n{METRICS[metric].label} {get_score(row, metric):.{METRICS[metric].digits}f}"
        columns.append(_render_column(title, pair.prediction, pair.error, crop, peak))
    return [*columns, _render_column("Reference\n", pair.reference, None, crop, peak)]


def _find_largest_error(error: np.ndarray) -> Crop:
    """Return the window with the largest mean of `error` (H, W), among those that `_ZOOM` enlarges to its size."""
    height, width = (max(1, length // _ZOOM) for length in error.shape)
    means = uniform_filter(error, (height, width))[height // 2 :, width // 2 :]
    means = means[: error.shape[0] - height + 1, : error.shape[1] - width + 1]
    y, x = np.unravel_index(means.argmax(), means.shape)
    return int(x), int(y), width, height


def _check_crop(crop: Crop, size: tuple[int, ...], name: str) -> None:
    x, y, width, height = crop
    if not (0 <= x < x + width <= size[1] and 0 <= y < y + height <= size[0]):
        raise InputError(
            f"crop must be (x, y, width, height) within {name}, which is {size[1]} x {size[0]}, got {crop}"
        )


def _render_column(title: str, image: HdrImage, error: np.ndarray | None, crop: Crop, peak: float) -> _Column:
    def tone_map(pixels: np.ndarray) -> np.ndarray:
        panel = HdrImage(pixels, image.primaries).limit_size(_PANEL_LONG_SIDE).to("bt709")
        return SdrImage.from_tone_mapping(panel, peak).pixels

    x, y, width, height = crop
    if error is not None:
        error = resize(error, compute_limited_size(error.shape, _PANEL_LONG_SIDE), "area")
    detail = tone_map(np.ascontiguousarray(image.pixels[y : y + height, x : x + width]))
    return _Column(title, tone_map(image.pixels), detail, error, image.pixels.shape[:2], crop)


def _plot_columns(images: list[list[_Column]]) -> Figure:
    """Arrange the columns of each image in bands of at most `_MAX_COLUMN_COUNT`. All lengths are in inches."""
    band_count = math.ceil(len(images[0]) / _MAX_COLUMN_COUNT)
    column_count = math.ceil(len(images[0]) / band_count)
    pitch = TEXT_WIDTH_INCHES / max(column_count, _MIN_COLUMN_COUNT)
    width = pitch - _GAP_INCHES
    bands = [band for columns in images for band in batched(columns, column_count, strict=False)]
    panel_heights = [
        [width * panel.shape[0] / panel.shape[1] for panel in (band[0].overview, band[0].detail, band[0].overview)]
        for band in bands
    ]
    top = figure_height = sum(_TITLE_INCHES + sum(heights) + 3 * _GAP_INCHES for heights in panel_heights)
    figure = Figure(figsize=(TEXT_WIDTH_INCHES, figure_height))
    margin = (TEXT_WIDTH_INCHES - column_count * pitch + _GAP_INCHES) / 2
    for band, heights in zip(bands, panel_heights, strict=True):
        top -= _TITLE_INCHES
        bottoms = top - np.cumsum(heights) - _GAP_INCHES * np.arange(3)
        for index, column in enumerate(band):
            left = margin + index * pitch
            rectangles = np.array([(left, y, width, height) for y, height in zip(bottoms, heights, strict=True)])
            rectangles /= (TEXT_WIDTH_INCHES, figure_height) * 2
            _plot_column(column, *(figure.add_axes(tuple(rectangle)) for rectangle in rectangles))
        top = bottoms[-1] - _GAP_INCHES
    return figure


def _plot_column(column: _Column, overview_axes: Axes, detail_axes: Axes, error_axes: Axes) -> None:
    for axes in (overview_axes, detail_axes, error_axes):
        axes.set_axis_off()
    x, y, width, height = column.crop
    extent = (0, column.size[1], column.size[0], 0)
    overview_axes.imshow(column.overview, extent=extent, aspect="auto")
    overview_axes.add_patch(Rectangle((x, y), width, height, fill=False, edgecolor=_CROP_COLOUR, linewidth=0.7))
    title = overview_axes.set_title(column.title, fontsize=_FONT_POINTS, pad=3, parse_math=False)
    title.set_fontsize(_FONT_POINTS * min(1, overview_axes.bbox.width / title.get_window_extent().width))
    detail_axes.imshow(column.detail, aspect="auto")
    scale = Normalize(0, ERROR_RANGE)
    if column.error is not None:
        error_axes.imshow(column.error, ERROR_COLOUR_MAP, scale, aspect="auto")
        return
    bar_axes = error_axes.inset_axes((0.12, 0.45, 0.76, 0.12))
    bar = error_axes.figure.colorbar(ScalarMappable(scale, ERROR_COLOUR_MAP), bar_axes, orientation="horizontal")
    bar.set_ticks([0, ERROR_RANGE], labels=["0", f"≥{ERROR_RANGE}"])
    bar_axes.tick_params(labelsize=_FONT_POINTS - 1, length=1.5, pad=1)
    bar_axes.set_title("PQ luminance error", fontsize=_FONT_POINTS - 1, pad=2)
