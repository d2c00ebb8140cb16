"""Sampling of frames from an SDR and an HDR version of one clip. Importing this module needs PyAV."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError, attach_error_path
from ..image import HdrImage, SdrImage
from ..video.reader import count_common_frames, open_video
from ..video.yuv import YuvFrame
from .alignment import check_alignment

_MIN_MEAN_CODE = 12  # darker frames, as in fades, hold mostly compression noise, which fails the alignment check


def sample_renditions(sdr_path: Path, hdr_path: Path, count: int) -> Iterator[tuple[SdrImage, HdrImage]]:
    """Yield both upright renditions of the middle frame of each of `count` equal parts, or of all frames if fewer.

    Frames that are almost black are omitted.
    """
    frame_count = count_common_frames(hdr_path, sdr_path)
    indices = {(2 * part + 1) * frame_count // (2 * count) for part in range(count)}
    is_empty = True
    with open_video(sdr_path) as sdr_reader, open_video(hdr_path) as hdr_reader:
        if sdr_reader.is_hdr:
            raise InputError("is HDR, but the clip in the --sdr directory must be SDR", sdr_path)
        frames = zip(sdr_reader.read_frames(), hdr_reader.read_frames(), strict=True)
        for index, (sdr_frame, hdr_frame) in enumerate(frames):
            if index not in indices:
                continue
            with attach_error_path(sdr_path):
                sdr = YuvFrame.from_av(sdr_frame).to_sdr()
            if sdr.pixels.mean() < _MIN_MEAN_CODE:
                continue
            hdr = YuvFrame.from_av(hdr_frame).to_hdr()
            try:
                check_alignment(sdr, hdr)
            except InputError as error:
                raise InputError(f"frame {index}: {error.reason}") from error
            is_empty = False
            yield sdr, hdr
    if is_empty:
        raise InputError(f"every sampled frame has a mean SDR code value below {_MIN_MEAN_CODE}: raise --variants")
