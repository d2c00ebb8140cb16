"""Demuxing and decoding of a video file. Importing this module needs PyAV."""

import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.filter import Graph
from av.stream import Stream

from ..errors import InputError, attach_error_path, translate_decoder_errors
from .yuv import HDR_TRANSFERS

_DEFAULT_FRAME_RATE = 25  # as in FFmpeg
_DURATION_TOLERANCE_SECONDS = 0.25
Item = av.VideoFrame | av.Packet  # a decoded frame, or a packet of another stream


@contextmanager
def open_video(path: Path) -> Iterator["VideoReader"]:
    """Open a video file for the duration of the block.

    Raises:
        InputError: The file is unreadable, or has no video frames.
    """
    with attach_error_path(path):
        path.open("rb").close()  # reports a missing or unreadable file as such
        with translate_decoder_errors("video"):
            # The whitelist prevents a playlist with a video's suffix from opening network connections.
            container = av.open(path.absolute(), "r", container_options={"protocol_whitelist": "file"})
    with container:
        yield VideoReader(container, path)


def count_common_frames(first: Path, second: Path) -> int:
    """Return the number of frames of two videos, by decoding them, because edit lists make headers unreliable.

    Raises:
        InputError: A file is truncated, or the numbers differ.
    """
    counts = []
    for path in (first, second):
        with open_video(path) as reader:
            counts.append(sum(1 for _ in reader.read_frames()))
            if reader.is_truncated:
                raise InputError(f"is truncated after {counts[-1]} frames", path)
    if counts[0] != counts[1]:
        raise InputError(f"has {counts[0]} frames, but {second.name} has {counts[1]}", first)
    return counts[0]


class VideoReader:
    """Decodes the main video stream of a file, once and in order.

    Attributes:
        container: The open file.
        path: Its path.
        stream: The video stream that FFmpeg ranks first.
        frame_rate: Mean frames per second.
        first_frame: The first decoded frame.
        is_truncated: Whether the file has less data than its header states. It is valid after the last frame.
    """

    def __init__(self, container: InputContainer, path: Path) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.cctx is None:
            raise InputError("has no video stream that can be decoded", path)
        self.container, self.path, self.stream = container, path, stream
        rate = stream.average_rate or stream.guessed_rate or Fraction(_DEFAULT_FRAME_RATE)
        self.frame_rate = Fraction(rate.numerator, rate.denominator)
        self.is_truncated = False
        stream.cctx.thread_type = "AUTO"
        items, buffered = self._decode_items(), deque[Item]()
        for item in items:
            buffered.append(item)
            if isinstance(item, av.VideoFrame):
                self.first_frame = item
                break
        else:
            raise InputError("has no video frames", path)
        self._items = itertools.chain(buffered, items)

    @property
    def is_hdr(self) -> bool:
        """Whether the stream is PQ or HLG, or untagged Dolby Vision."""
        return self.first_frame.color_trc in HDR_TRANSFERS or (
            self.first_frame.color_trc == 2 and "dovi_conf" in self.stream.cctx.coded_side_data
        )

    def read_items(self) -> Iterator[Item]:
        """Yield frames, and the packets of other streams. Interlaced frames are deinterlaced, one for one."""
        for item in self._items:
            if isinstance(item, av.VideoFrame) and item.interlaced_frame:
                yield from _deinterlace(item, self._items)
            else:
                yield item

    def read_frames(self) -> Iterator[av.VideoFrame]:
        """Yield the frames of `read_items`."""
        return (item for item in self.read_items() if isinstance(item, av.VideoFrame))

    def skip_to_end(self) -> None:
        """Read the remaining packets without decoding them, which makes `is_truncated` valid."""
        with attach_error_path(self.path):
            deque(self._packets, maxlen=0)

    def _demux_packets(self) -> Iterator[av.Packet[Stream]]:
        packets, end_seconds, is_last_corrupt = self.container.demux(), 0.0, False
        while True:
            with translate_decoder_errors("video"):
                packet = next(packets, None)
            if packet is None:
                break
            if packet.size:  # an empty packet only flushes a decoder
                end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                end_seconds, is_last_corrupt = max(end_seconds, float(end * packet.time_base)), packet.is_corrupt
                yield packet
        missing_seconds = (self.container.duration or 0) / av.time_base - end_seconds
        self.is_truncated = is_last_corrupt or missing_seconds > _DURATION_TOLERANCE_SECONDS + 1 / self.frame_rate

    def _decode_items(self) -> Iterator[Item]:
        """Give every frame a duration, and a timestamp that is later than the previous one."""
        self._packets = self._demux_packets()
        first = previous = None
        with attach_error_path(self.path):
            for packet in itertools.chain(self._packets, [None]):
                if packet is not None and packet.stream_index != self.stream.index:
                    yield packet
                    continue
                with translate_decoder_errors("video"):
                    frames = self.stream.decode(packet)
                for frame in frames:
                    first = first or frame
                    if (frame.width, frame.height) != (first.width, first.height):
                        frame = frame.reformat(first.width, first.height)
                    frame.time_base = self.stream.time_base
                    frame.duration = frame.duration or max(1, round(1 / (self.frame_rate * frame.time_base)))
                    frame.pts = frame.best_effort_timestamp
                    if previous is None:
                        frame.pts = frame.pts or 0
                    elif frame.pts is None or frame.pts <= previous[0]:
                        frame.pts = sum(previous)
                    previous = frame.pts, frame.duration
                    yield frame


def _deinterlace(first_frame: av.VideoFrame, items: Iterator[Item]) -> Iterator[Item]:
    """Pass `first_frame` and all frames of `items` through FFmpeg's bwdif, and keep their timestamps."""
    graph, timings = Graph(), deque[tuple[int | None, int]]()
    with translate_decoder_errors("interlaced video"):
        deinterlacer = graph.add("bwdif", "mode=send_frame:deint=interlaced")
        graph.link_nodes(graph.add_buffer(first_frame), deinterlacer, graph.add("buffersink")).configure()
    for item in itertools.chain([first_frame], items, [None]):
        if isinstance(item, av.Packet):
            yield item
            continue
        if item is not None:
            timings.append((item.pts, item.duration))
        graph.vpush(item)
        while len(timings) > (item is not None):  # the filter delays its output by one frame
            frame = graph.vpull()
            frame.time_base = first_frame.time_base
            frame.pts, frame.duration = timings.popleft()
            yield frame
