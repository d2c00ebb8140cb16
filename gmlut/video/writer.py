"""Encoding and muxing of a converted video. Importing this module needs PyAV."""

import os
from fractions import Fraction

import av
from av.container import OutputContainer
from av.stream import Stream

from gmdata.errors import InputError, translate_decoder_errors
from gmdata.video.reader import Item, VideoReader
from gmdata.video.yuv import BT2020, LIMITED_RANGE, TOP_LEFT, get_display_matrix

from .encoding import ENCODERS, VIDEO_FORMATS, VideoEncoding

_MIN_SIDE, _MAX_SIDE = 16, 8192  # smaller frames abort SVT-AV1; the upper limit is that of HEVC level 6.2
_MAX_FRAME_RATE = Fraction(240)  # of SVT-AV1. The nominal rate affects only rate control.
_AAC_SAMPLE_RATE = 48000
_STALE_TAG_PREFIXES = ("encoder", "BPS", "NUMBER_OF_", "_STATISTICS_")  # they describe the input's bitstream


class VideoWriter:
    """Writes converted frames, and copies the other streams of the input.

    Args:
        container: The output, which has no streams yet.
        reader: The input.
        encoding: Of the video stream.
        peak_nits: MaxCLL, in cd/m².

    Attributes:
        warnings: A message for each stream that is not copied unchanged, except for data streams.
    """

    def __init__(
        self, container: OutputContainer, reader: VideoReader, encoding: VideoEncoding, peak_nits: float
    ) -> None:
        self.warnings: list[str] = []
        self._container = container
        self._copies: dict[int, Stream] = {}  # by input stream index
        self._audio_encoders: dict[int, av.AudioStream] = {}
        self._durations: dict[int | None, int] = {}  # of the frames in the encoder, by timestamp
        container.metadata.update(reader.container.metadata)
        container.set_chapters(reader.container.chapters())
        for source in reader.container.streams:
            stream: Stream | None
            if source.index == reader.stream.index:
                stream = self._video = self._add_video_stream(reader, encoding, peak_nits)
            else:
                stream = self._add_other_stream(source)
            if stream is not None:
                stream.metadata.update(source.metadata)
                stream.disposition = source.disposition
            if stream is not None and source.index not in self._copies:
                for key in [key for key in stream.metadata if key.startswith(_STALE_TAG_PREFIXES)]:
                    del stream.metadata[key]
        container.start_encoding()

    def write(self, item: Item) -> None:
        """Encode a converted frame, or copy a packet of the input."""
        if isinstance(item, av.VideoFrame):
            self._durations[item.pts] = item.duration
            self._encode_frame(item)
        elif (stream := self._copies.get(item.stream_index)) is not None:
            item.stream = stream
            self._container.mux(item)
        elif encoder := self._audio_encoders.get(item.stream_index):
            with translate_decoder_errors("audio"):
                frames = item.decode()
            for frame in frames:
                assert isinstance(frame, av.AudioFrame)
                self._container.mux(encoder.encode(frame))

    def flush(self) -> None:
        """Write the frames that the encoders still hold."""
        self._encode_frame(None)
        for encoder in self._audio_encoders.values():
            self._container.mux(encoder.encode(None))

    def _encode_frame(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)

    def _add_video_stream(self, reader: VideoReader, encoding: VideoEncoding, peak_nits: float) -> av.VideoStream:
        frame = reader.first_frame
        if min(frame.width, frame.height) < _MIN_SIDE or max(frame.width, frame.height) > _MAX_SIDE:
            raise InputError(
                f"width and height must be from {_MIN_SIDE} to {_MAX_SIDE} pixels, got {frame.width} x {frame.height}"
            )
        os.environ.setdefault("SVT_LOG", "1")  # errors only
        rate, options = min(reader.frame_rate, _MAX_FRAME_RATE), encoding.create_encoder_options(peak_nits)
        stream = self._container.add_stream(ENCODERS[encoding.codec], rate, options)
        assert isinstance(stream, av.VideoStream)
        context = stream.cctx
        context.width, context.height = frame.width + frame.width % 2, frame.height + frame.height % 2
        context.pix_fmt = "yuv420p10le"
        context.color_primaries = context.colorspace = BT2020
        context.color_trc = VIDEO_FORMATS[encoding.format]
        context.color_range, context.chroma_sample_location = LIMITED_RANGE, TOP_LEFT
        context.time_base = stream.time_base = reader.stream.time_base
        context.thread_type = "AUTO"
        if aspect_ratio := reader.stream.sample_aspect_ratio or reader.stream.cctx.sample_aspect_ratio:
            context.sample_aspect_ratio = aspect_ratio
        if encoding.codec == "hevc" and self._container.format.name == "mp4":
            context.codec_tag = "hvc1"  # Apple's players reject the default, hev1
        stream.set_display_matrix(get_display_matrix(frame))
        return stream

    def _add_other_stream(self, source: Stream) -> Stream | None:
        if source.type in ("data", "unknown"):
            return None
        if source.type == "attachment" and self._container.format.name == "matroska":
            return self._container.add_stream_from_template(source)
        codec = source.cctx.codec.canonical_name if source.cctx else "unknown"
        description = f"{source.type} stream {source.index} ({codec})"
        if source.type == "video":
            self.warnings.append(f"{description} was omitted, because only the main video stream is converted")
        elif source.cctx and {codec, source.cctx.name} & self._container.supported_codecs:
            self._copies[source.index] = self._container.add_stream_from_template(source, opaque=True)
            return self._copies[source.index]
        elif isinstance(source, av.AudioStream) and source.cctx:
            self.warnings.append(f"{description} was converted to AAC, because the container cannot hold it")
            encoder = self._container.add_stream("aac", _AAC_SAMPLE_RATE)
            encoder.cctx.layout = f"{source.cctx.layout.nb_channels}c"  # the default layout for that count
            self._audio_encoders[source.index] = encoder
            return encoder
        else:
            self.warnings.append(f"{description} was omitted, because the container cannot hold it")
        return None
