"""Synthetic clips, and measures that are independent of the code under test."""

import json
import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.ndimage import zoom

from gmdata.colour import encode_pq, get_luminance_weights


def create_scene(seed, size=(64, 96)):
    """Return a smooth, coloured uint8 image."""
    generator = np.random.default_rng(seed)
    nodes = generator.uniform(40, 200, (4, 6, 1)) + generator.uniform(-20, 20, (4, 6, 3))
    return np.ascontiguousarray(zoom(nodes, (size[0] / 4, size[1] / 6, 1), order=1).astype(np.uint8))


def create_frame(pixels, format="yuv420p", matrix="ITU709", color_range="MPEG"):
    """Convert uint8 RGB with FFmpeg's swscale."""
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
    return frame.reformat(format=format, dst_colorspace=matrix, dst_color_range=color_range)


def write_clip(path, frames, timestamps=None, *, codec="libx264", audio_codec=None, rotation=0, **context):
    """Write PyAV frames with timestamps in milliseconds. `context` sets fields of the encoder."""
    timestamps = timestamps or range(0, 40 * len(frames), 40)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, {"crf": "8", "bf": "0"} if codec == "libx264" else {})
        first = frames[0]
        fields = {"width": first.width, "height": first.height, "pix_fmt": first.format.name, "colorspace": 1}
        for name, value in (fields | {"time_base": Fraction(1, 1000)} | context).items():
            setattr(stream.cctx, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if audio_codec:
            audio = container.add_stream(audio_codec, 8000, layout="mono")
            audio.metadata["language"] = "fra"
            samples = (8000 * np.sin(np.arange(320 * len(frames)) / 3)).astype(np.int16)
            sound = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            sound.sample_rate, sound.pts = 8000, 0
            container.mux(audio.encode(sound) + audio.encode(None))
        packets = []
        for frame, timestamp in zip(frames, timestamps, strict=True):
            frame.pts, frame.time_base = timestamp, Fraction(1, 1000)
            packets += stream.encode(frame)
        for packet in packets + stream.encode(None):
            packet.duration = 40
            container.mux(packet)
    return path


def decode_frames(path):
    with av.open(path) as container:
        return list(container.decode(container.streams.best("video")))


def run_ffprobe(path, *options):
    if not (program := shutil.which("ffprobe")):
        pytest.skip("ffprobe is not installed")
    command = [program, "-v", "error", "-of", "json", *options, path]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def compute_pq_psnr(first, second):
    """Compare two `HdrImage`s in BT.2020."""
    signals = [encode_pq(203.0 * image.to("bt2020").pixels.clip(0)) for image in (first, second)]
    return -10 * np.log10(np.mean(np.square(signals[0] - signals[1])) + 1e-20)


def compute_block_luminance(linear):
    side = round(min(linear.shape[:2]) / 32)
    rows, columns = (length // side for length in linear.shape[:2])
    luminance = linear[: rows * side, : columns * side] @ get_luminance_weights("bt709").astype(np.float32)
    return luminance.reshape(rows, side, columns, side).mean(axis=(1, 3))


def measure_flicker(sdr_blocks, hdr_blocks):
    """Return the mean change of gain in static blocks, in stops, by frame index, if at least 5% are static."""
    sdr = np.log2(np.array(sdr_blocks) + 1 / 64)
    change = np.abs(np.diff(np.log2(np.array(hdr_blocks) + 1 / 64) - sdr, axis=0))
    is_static = (np.abs(np.diff(sdr, axis=0)) < 0.02) & (np.array(sdr_blocks)[1:] > 1 / 64)
    return {index + 1: change[index][mask].mean() for index, mask in enumerate(is_static) if mask.mean() >= 0.05}
