"""The charts of a report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ..metrics import METRICS
from ..score_file import get_score
from .grouping import MethodScores
from .rows import LeaderboardRow

_MEDIAN_COLOUR = "#666666"
_POINT_COLOUR = "#2a6fbb"
_POINT_RADIUS_PIXELS = 3
_LABEL_OFFSETS = ((6, 3), (6, -10), (-6, 3), (-6, -10), (6, 13), (6, -20), (6, 23))  # (x, y) in points
_MAX_VECTOR_POINTS = 500


def plot_quality_against_speed(rows: Sequence[LeaderboardRow], metric: str) -> Figure | None:
    """Plot each method's mean `metric` against its time for a 4K image, in ms on a logarithmic axis.

    Returns:
        The figure, or None if no row has both a time and a finite score.
    """
    rows = [row for row in rows if metric in row and "quoted" not in row]
    points = {row["method"]: (get_score(row, "ms_4k"), get_score(row, metric)) for row in rows if "ms_4k" in row}
    points = {method: (time, score) for method, (time, score) in points.items() if time > 0 and np.isfinite(score)}
    if not points:
        return None
    coordinates = np.array(list(points.values()))
    figure, axes = _create_figure(6.4, 4.2)
    axes.scatter(coordinates[:, 0], coordinates[:, 1], color=_POINT_COLOUR)
    axes.set(xscale="log", xlabel="Time for a 4K image (ms)", ylabel=METRICS[metric].label)
    axes.margins(0.18, 0.1)
    figure.draw_without_rendering()
    occupied = [
        Bbox([centre - _POINT_RADIUS_PIXELS, centre + _POINT_RADIUS_PIXELS])
        for centre in axes.transData.transform(coordinates)
    ]
    for method, point in points.items():
        occupied.append(_add_label(axes, method, point, occupied))
    return figure


def _add_label(axes: Axes, text: str, point: tuple[float, float], occupied: list[Bbox]) -> Bbox:
    """Label `point` at the first offset that overlaps nothing, or else at the last. Return the label's box."""
    label = axes.annotate(text, point, _LABEL_OFFSETS[0], textcoords="offset points", size=9, parse_math=False)
    for offset in _LABEL_OFFSETS:
        label.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right")
        if not label.get_window_extent().count_overlaps(occupied):
            break
    return label.get_window_extent()


def plot_score_distribution(methods: Sequence[MethodScores], metric: str) -> Figure:
    """Plot one point for each image over a box plot for each method. Infinite scores are omitted."""
    figure, axes = _create_figure(6.4, 1.1 + 0.34 * len(methods))
    for index, item in enumerate(methods):
        scores = np.array([get_score(row, metric) for row in item.scores.rows])
        scores = scores[np.isfinite(scores)]
        if not scores.size:
            continue
        axes.boxplot(
            scores,
            positions=[index],
            orientation="horizontal",
            widths=0.6,
            showfliers=False,
            medianprops={"color": _MEDIAN_COLOUR},
        )
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, scores.size)
        axes.scatter(
            scores,
            index + jitter,
            s=9,
            color=_POINT_COLOUR,
            alpha=0.6,
            linewidths=0,
            rasterized=scores.size > _MAX_VECTOR_POINTS,
        )
    axes.set_yticks(range(len(methods)), [item.method for item in methods], parse_math=False)
    axes.set(xlabel=f"{METRICS[metric].label} of each image", ylim=(len(methods) - 0.4, -0.6))
    return figure


def _create_figure(width_inches: float, height_inches: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width_inches, height_inches), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e6e6")
    axes.set_axisbelow(True)
    return figure, axes
