"""Analysis of SDR frames: letterbox bars, cuts and static areas."""

from dataclasses import dataclass

import numpy as np

from gmdata.formats.colour_encoding import ColourEncoding
from gmdata.image import get_max_code
from gmdata.kernels.resample import resize
from gmdata.video.yuv import Orientation, Region, YuvFrame

SAMPLE_SIDE = 32  # frames are compared by this many block means on each axis
_BAR_SIGNAL = 0.02  # 0.02 cd/m², which allows for compression noise
_MAX_BAR_FRACTION = 0.35  # a 9:16 image in a 16:9 frame has bars of 0.342
_BAR_ASYMMETRY = 0.02  # fraction of the frame by which opposite bars may differ
# Thresholds on signals from 0 to 1
_DARK_SIGNAL, _STATIC_DIFFERENCE, _CUT_DIFFERENCE = 0.1, 0.006, 0.06
_CUT_RATIO = 2.5  # to the previous difference, which is also large during fast motion
_MAX_STATIC_FRACTION_AT_CUT = 0.15


@dataclass(frozen=True, eq=False)
class RgbFrame:
    """Upright R'G'B' code values of shape (H, W, 3), with the methods of `YuvFrame` that the analysis needs."""

    codes: np.ndarray
    colour: ColourEncoding
    orientation = Orientation()

    @property
    def size(self) -> tuple[int, int]:
        """(height, width) in pixels."""
        return self.codes.shape[0], self.codes.shape[1]

    def find_signal(self, region: Region, threshold: float) -> np.ndarray:
        """Return a mask with the shape of `region`: whether a channel is above `threshold`, from 0 to 1."""
        red, green, blue = np.moveaxis(self.codes[region], -1, 0)
        return np.maximum(np.maximum(red, green), blue) > int(threshold * get_max_code(self.codes))

    def resize(self, region: Region, side: int) -> np.ndarray:
        """Return area averages of `region`: float32 R'G'B' from 0 to 1, shape (side, side, 3)."""
        return resize(self.codes[region], (side, side), "area", gain=1 / get_max_code(self.codes)).clip(0, 1)

    def to_rgb(self) -> np.ndarray:
        """Return the code values."""
        return self.codes


Frame = YuvFrame | RgbFrame


def find_active_region(frame: Frame, previous: Region | None) -> Region:
    """Return the frame without its black bars. The result contains `previous`, the region of the shot so far."""
    height, width = frame.size
    rows = _find_active_range(frame, 0, slice(0, width), previous[0] if previous else None)
    return rows, _find_active_range(frame, 1, slice(0, height), previous[1] if previous else None)


def _find_active_range(frame: Frame, axis: int, other_axis: slice, previous: slice | None) -> slice:
    length = frame.size[axis]
    limit = int(length * _MAX_BAR_FRACTION)
    start, stop = (previous.start, previous.stop) if previous else (limit, length - limit)

    def find_active_lines(lines: slice) -> np.ndarray:
        region = (lines, other_axis) if axis == 0 else (other_axis, lines)
        return lines.start + np.flatnonzero(frame.find_signal(region, _BAR_SIGNAL).any(axis=1 - axis))

    first_bar = int(find_active_lines(slice(0, start)).min(initial=start))
    last_bar = length - 1 - int(find_active_lines(slice(stop, length)).max(initial=stop - 1))
    longest_bar = min(first_bar, last_bar) + int(length * _BAR_ASYMMETRY)  # a dark area on one side is not a bar
    return slice(min(first_bar, longest_bar), length - min(last_bar, longest_bar))


@dataclass(frozen=True, eq=False)
class FrameChange:
    """The difference between the samples of two consecutive frames.

    Attributes:
        mean_difference: Of the signals, over the blocks that are not dark in both frames.
        static_fraction: The fraction of those blocks that is unchanged.
        is_static: Mask of the unchanged blocks that are not dark, shape (SAMPLE_SIDE, SAMPLE_SIDE).
    """

    mean_difference: float
    static_fraction: float
    is_static: np.ndarray

    @classmethod
    def measure(cls, previous: np.ndarray, current: np.ndarray) -> "FrameChange":
        """Compare two samples of R'G'B' from 0 to 1, shape (SAMPLE_SIDE, SAMPLE_SIDE, 3)."""
        is_visible = np.maximum(previous, current).max(axis=2) > _DARK_SIGNAL
        difference = np.abs(current - previous).mean(axis=2)
        is_static = is_visible & (difference < _STATIC_DIFFERENCE)
        count = max(int(is_visible.sum()), SAMPLE_SIDE)  # a few blocks cannot establish a cut
        return cls(float(difference[is_visible].sum()) / count, int(is_static.sum()) / count, is_static)

    def is_cut(self, previous_difference: float) -> bool:
        """Return whether almost all blocks changed, and by much more than between the two frames before."""
        threshold = max(_CUT_DIFFERENCE, _CUT_RATIO * previous_difference)
        return self.mean_difference > threshold and self.static_fraction < _MAX_STATIC_FRACTION_AT_CUT
