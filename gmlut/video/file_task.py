"""Prediction for one video file: decode, convert, encode and write. Importing this module needs PyAV."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import av
from tqdm import tqdm

from gmdata.errors import InputError
from gmdata.runtime.atomic_io import write_atomically
from gmdata.runtime.outputs import is_owned_file, match_marker
from gmdata.video.reader import VideoReader, open_video

from ..inference.file_task import FileTask, PredictionSettings, create_output_markers
from .encoding import VideoEncoding
from .predictor import VideoPredictor
from .writer import VideoWriter

_MAX_QUEUED_ITEMS = 8


def predict_video_file(settings: PredictionSettings, encoding: VideoEncoding, task: FileTask) -> str | None:
    """Write the output of `task` unless it is up to date. Return a warning for the user, or None."""
    with open_video(task.input_path) as reader:
        if reader.is_hdr:
            raise InputError("is already HDR (PQ, HLG or Dolby Vision), and only SDR video can be converted")
        markers = create_output_markers(settings, task.input_path, encoding)
        if not settings.overwrite and _is_up_to_date(task.target, markers.result):
            return None
        options = settings.options
        predictor = VideoPredictor(
            settings.weights, model=settings.model, max_gain=options.max_gain, headroom=options.headroom
        )
        muxer, muxer_options = ("mp4", {"movflags": "+faststart"}) if task.target.suffix == ".mp4" else ("matroska", {})
        try:
            with (
                write_atomically(task.target) as partial,
                av.open(partial, "w", muxer, container_options=muxer_options) as container,
            ):
                comments = [reader.container.metadata.pop(key, "") for key in ("comment", "COMMENT")]
                container.metadata["comment"] = "; ".join(filter(None, [*comments, *markers]))
                writer = VideoWriter(container, reader, encoding, predictor.peak_nits)
                _convert_items(reader, predictor, encoding.format, writer)
        except av.FFmpegError as error:  # not an I/O error, which `write_atomically` raises as a plain OSError
            raise InputError(f"its streams cannot be written as {encoding.codec} in {muxer} ({error})") from error
    truncation = ["is truncated: only the frames that it contains were converted"] if reader.is_truncated else []
    return "; ".join(truncation + writer.warnings) or None


def _convert_items(reader: VideoReader, predictor: VideoPredictor, format: str, writer: VideoWriter) -> None:
    """Convert on this thread, while FFmpeg's threads decode and another thread encodes."""
    duration_seconds = (reader.container.duration or 0) / av.time_base
    frame_count = reader.stream.frames or round(duration_seconds * reader.frame_rate) or None
    queued = deque[Future[None]]()
    with (
        ThreadPoolExecutor(1, "gmlut-encoder") as executor,
        tqdm(total=frame_count, desc=reader.path.name, unit="frame", disable=None, leave=False) as progress,
    ):
        for item in reader.read_items():
            if isinstance(item, av.VideoFrame):
                item = predictor.convert_frame(item, format)
                progress.update()
            queued.append(executor.submit(writer.write, item))
            if len(queued) > _MAX_QUEUED_ITEMS:
                queued.popleft().result()
        for future in queued:
            future.result()
        writer.flush()


def _is_up_to_date(path: Path, result_marker: str) -> bool:
    if not is_owned_file(path, match_marker(result_marker)):
        return False
    try:
        with open_video(path) as reader:
            reader.skip_to_end()
    except InputError:  # corrupt since it was written
        return False
    return not reader.is_truncated
