"""Prediction for the frames of a video, one at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from gmdata.colour import check_primaries
from gmdata.constants import HLG_PEAK_NITS, PQ_PEAK_NITS, SDR_WHITE_NITS
from gmdata.errors import InputError
from gmdata.formats.colour_encoding import ColourEncoding
from gmdata.gain import THUMBNAIL_SIZE, apply_gain
from gmdata.image import HdrImage, SdrImage, compute_signal_levels
from gmdata.kernels.pointwise import apply_matrix
from gmdata.runtime.paths import PathLike
from gmdata.video.yuv import BT2020, LIMITED_RANGE, TOP_LEFT, Region, YuvFrame, get_planes

from ..inference.backends.shipped import ShippedBackend
from ..inference.options import PredictionOptions
from ..inference.predictor import load
from ..inference.strength import compute_peak_gain, solve_max_gain_weight
from ..ops.cpu import apply_tables
from .encoding import VIDEO_FORMATS, check_choice
from .fused import BT1886_GAMMA, convert_planes
from .shots import SAMPLE_SIDE, Frame, FrameChange, RgbFrame, find_active_region
from .smoothing import Tables, advance_tables, extend_tables

if TYPE_CHECKING:
    from av import VideoFrame

    from ..inference.backends.cpu import CpuBackend

DEFAULT_MAX_GAIN = 1.5
DEFAULT_HEADROOM = math.log2(HLG_PEAK_NITS / SDR_WHITE_NITS)
_NETWORK_INTERVAL_SECONDS = 0.24  # the filter would remove faster changes of the network's output


@dataclass
class _Shot:
    """The state since the last cut. All of it describes the latest frame, except `target` and `target_time`."""

    size: tuple[int, int]
    time: float
    region: Region
    sample: np.ndarray
    difference: float
    tables: Tables
    target: Tables
    target_time: float


class VideoPredictor:
    """Converts the frames of one SDR video to HDR, in order, on the CPU.

    The lookup tables are smoothed over time, and start again at each cut. Letterbox bars stay black, and are not
    part of the network's input. Frames are linearised with BT.1886. No frame is delayed.

    Args:
        weights: As for `load`. The model must predict lookup tables, as the GMLUT models do.
        model: As for `load`.
        max_gain: The maximum gain of the video, from 0.3 to 4 stops. None is 1.5. A model that has this input
            receives it, and a larger gain of any model is scaled down.
        headroom: Limit on the peak, in stops above SDR white. None is 2.3 stops, or 1000 cd/m².
        frame_rate: Frames per second, for frames that have no timestamp.

    Attributes:
        peak_nits: The limit that `headroom` gives, in cd/m².
        is_cut: Whether the latest frame started a shot.

    Example:
        >>> predictor = VideoPredictor(frame_rate=24)
        >>> frames = np.full((3, 48, 64, 3), 200, np.uint8)
        >>> [(predictor.predict(frame).pixels.shape, predictor.is_cut) for frame in frames[:2]]
        [((48, 64, 3), True), ((48, 64, 3), False)]
    """

    def __init__(
        self,
        weights: PathLike | None = None,
        *,
        model: str | None = None,
        max_gain: float | None = None,
        headroom: float | None = None,
        frame_rate: float = 30,
    ) -> None:
        PredictionOptions(headroom=headroom, max_gain=max_gain)  # validates both
        if not 0 < frame_rate < math.inf:
            raise InputError(f"frame_rate must be positive and finite, got {frame_rate}")
        backend = load(weights, "cpu", model=model).backend
        if not isinstance(backend, ShippedBackend) and backend.table_model is None:
            raise InputError(f"video needs a model with lookup tables, got {type(backend.model).__name__}")
        self._predict_tables = cast("ShippedBackend | CpuBackend", backend).predict_array_tables
        self._max_gain = DEFAULT_MAX_GAIN if max_gain is None else max_gain
        self._frame_seconds = 1 / float(frame_rate)
        self._shot: _Shot | None = None
        self.peak_nits = min(SDR_WHITE_NITS * 2 ** (DEFAULT_HEADROOM if headroom is None else headroom), PQ_PEAK_NITS)
        self.is_cut = False

    def reset(self) -> None:
        """Treat the next frame as the start of a shot, for example after seeking."""
        self._shot = None

    def predict(self, frame: np.ndarray | VideoFrame, primaries: str = "bt709", time: float | None = None) -> HdrImage:
        """Return the next frame as linear RGB, with SDR white at 1.

        Args:
            frame: Full-range R'G'B' code values of shape (H, W, 3), as uint8 or uint16, or a PyAV frame. The
                result for a PyAV frame keeps its stored orientation.
            primaries: Primaries of an array. A PyAV frame has its own.
            time: Presentation time in seconds. None uses the timestamp of a PyAV frame, or else `frame_rate`.
        """
        source: Frame
        if isinstance(frame, np.ndarray):
            source = RgbFrame(SdrImage(frame).pixels, ColourEncoding(primaries=check_primaries(primaries)))
        else:
            source, time = _read_sdr_frame(frame), frame.time if time is None else time
        shot = self._update_shot(source, time)
        codes = np.ascontiguousarray(source.to_rgb()[shot.region])
        hdr = apply_tables(shot.tables, codes, compute_signal_levels(codes) ** BT1886_GAMMA)
        if source.colour.matrix is not None:
            hdr = apply_matrix(hdr, source.colour.matrix)
        np.minimum(hdr, self.peak_nits / SDR_WHITE_NITS, out=hdr)
        if hdr.shape[:2] != source.size:
            active, hdr = hdr, np.zeros((*source.size, 3), np.float32)
            hdr[shot.region] = active
        return HdrImage(hdr, source.colour.output_primaries)

    def convert_frame(self, frame: VideoFrame, format: str = "hdr10") -> VideoFrame:
        """Return the next frame as tagged 10-bit 4:2:0 BT.2020, for an encoder or a display, in one fused pass.

        Args:
            frame: A PyAV frame. The result has its timestamp and stored orientation, and its size rounded up to
                even numbers.
            format: "hdr10" or "hlg". HLG is clipped at 1000 cd/m².
        """
        from av import VideoFrame

        check_choice("format", format, tuple(VIDEO_FORMATS))
        source = _read_sdr_frame(frame)
        shot = self._update_shot(source, frame.time)
        result = VideoFrame(frame.width + frame.width % 2, frame.height + frame.height % 2, "yuv420p10le")
        convert_planes(source, shot.tables, shot.region, self.peak_nits, format, get_planes(result))
        result.pts, result.duration = frame.pts, frame.duration
        if frame.time_base:
            result.time_base = frame.time_base
        result.color_primaries = result.colorspace = BT2020
        result.color_trc, result.color_range, result.chroma_location = VIDEO_FORMATS[format], LIMITED_RANGE, TOP_LEFT
        return result

    def _update_shot(self, frame: Frame, time: float | None) -> _Shot:
        shot = self._shot
        if time is None:
            time = shot.time + self._frame_seconds if shot else 0.0
        if shot is None or shot.size != frame.size or time < shot.time:
            return self._start_shot(frame, time, 0.0)
        sample = frame.resize(shot.region, SAMPLE_SIDE)
        change = FrameChange.measure(shot.sample, sample)
        if change.is_cut(shot.difference):
            return self._start_shot(frame, time, change.mean_difference)
        region = find_active_region(frame, shot.region)
        if time - shot.target_time >= _NETWORK_INTERVAL_SECONDS:
            shot.target, shot.target_time = self._predict_target(frame, shot.region), time
        shot.tables = advance_tables(shot.tables, shot.target, time - shot.time, sample, change.is_static)
        if region != shot.region:
            shot.tables, shot.target = (extend_tables(old, shot.region, region) for old in (shot.tables, shot.target))
            sample = frame.resize(region, SAMPLE_SIDE)
        shot.time, shot.region, shot.sample, shot.difference = time, region, sample, change.mean_difference
        self.is_cut = False
        return shot

    def _start_shot(self, frame: Frame, time: float, difference: float) -> _Shot:
        region = find_active_region(frame, None)
        tables = self._predict_target(frame, region)
        sample = frame.resize(region, SAMPLE_SIDE)
        self._shot, self.is_cut = _Shot(frame.size, time, region, sample, difference, tables, tables, time), True
        return self._shot

    def _predict_target(self, frame: Frame, region: Region) -> Tables:
        """Return the tables of `frame` alone, in its stored orientation, limited to the maximum gain and the peak."""
        thumbnail = frame.resize(region, THUMBNAIL_SIZE)
        upright = np.ascontiguousarray(frame.orientation.apply(np.moveaxis(thumbnail, -1, 0)))
        tables = self._predict_tables(upright[None], self._max_gain)
        tables = tables._replace(grid=frame.orientation.revert(tables.grid))
        sample = np.ascontiguousarray(thumbnail[::2, ::2])
        sdr, gain = sample**BT1886_GAMMA, apply_tables(tables, sample)
        hdr, primaries = apply_gain(sdr, None, gain.copy()), frame.colour.output_primaries
        # The gain is never raised: a thumbnail lacks small highlights, and a steeper curve amplifies temporal noise.
        weight = min(solve_max_gain_weight(sdr, hdr, primaries, self._max_gain), 1.0)
        peak, limit = float(apply_gain(sdr, None, gain * weight).max()), self.peak_nits / SDR_WHITE_NITS
        if peak > limit:
            weight *= compute_peak_gain(limit) / compute_peak_gain(peak)
        return tables._replace(scale=tables.scale * weight)


def _read_sdr_frame(frame: VideoFrame) -> YuvFrame:
    if not hasattr(frame, "planes"):
        raise InputError(f"frame must be an av.VideoFrame or, for predict, a NumPy array, got {type(frame).__name__}")
    source = YuvFrame.from_av(frame)
    if source.colour.transfer is not None:
        raise InputError(f"the frame is already HDR: its transfer function is {source.colour.transfer.upper()}")
    return source
