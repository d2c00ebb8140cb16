"""Video conversion against FFmpeg on the same cores. It needs the "video" extra, Linux, and `ffmpeg` with zscale.

    python benchmarks/video.py [CLIP]
    python benchmarks/video.py --memory

CLIP is 1080p SDR video, whose first 72 frames are used. The default is a pan across a synthetic scene.
"""

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from measure import measure_peak_gigabytes, measure_seconds, print_row, render_noisy_scene, run_command

import gmlut
from gmlut.video.encoding import VideoEncoding

FRAME_COUNT, FRAME_RATE, LOOP_COUNT = 72, 24, 2
ZSCALE = "zscale=min=709:pin=709:tin=709:rin=limited:m=2020_ncl:p=2020:t=smpte2084:r=limited:npl=203,format=yuv420p10le"
# The same decoder, encoder and settings as the command, and no conversion except to 10 bits
TRANSCODE = """
import av
with av.open({source!r}) as source, av.open({target!r}, "w") as target:
    video = source.streams.video[0]
    stream = target.add_stream("libx265", video.average_rate, {options!r})
    stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = video.cctx.width, video.cctx.height, "yuv420p10le"
    stream.cctx.color_primaries, stream.cctx.color_trc, stream.cctx.colorspace = 9, 16, 9
    stream.cctx.thread_type = video.cctx.thread_type = "AUTO"
    for frame in source.decode(video):
        frame.pict_type = 0
        target.mux(stream.encode(frame))
    target.mux(stream.encode(None))
"""


def generate_frames() -> Iterable[av.VideoFrame]:
    """Yield the 1080p frames of CLIP, or of the synthetic scene."""
    if len(sys.argv) > 1:
        with av.open(sys.argv[1]) as container:
            yield from itertools.islice(container.decode(video=0), FRAME_COUNT)
        return
    linear = render_noisy_scene(0, (1080, 1920 + 4 * FRAME_COUNT)).pixels.clip(0)
    codes = (255 * (linear / (linear + 0.5)) ** (1 / 2.4)).astype(np.uint8)
    for index in range(FRAME_COUNT):
        frame = av.VideoFrame.from_ndarray(codes[:, 4 * index : 4 * index + 1920].copy())
        yield frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")


def run_ffmpeg(*arguments: object) -> None:
    """Run the system's FFmpeg."""
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)


def measure_conversion(frames: list[av.VideoFrame], raw_input: list[object]) -> None:
    """Time all the work between decoder and encoder. FFmpeg's start-up and reading are subtracted from its time."""
    predictor = gmlut.VideoPredictor(frame_rate=FRAME_RATE)

    def convert_frames() -> None:
        for frame in frames:
            predictor.convert_frame(frame)

    def measure_filter(graph: str) -> float:
        arguments = ["-stream_loop", LOOP_COUNT - 1, *raw_input, "-vf", graph, "-f", "null", "-"]
        return measure_seconds(lambda: run_ffmpeg(*arguments), 3, warm_up=False) / LOOP_COUNT

    seconds, peer_seconds = measure_seconds(convert_frames, 3), measure_filter(ZSCALE) - measure_filter("null")
    job = "Convert a 1080p video frame to PQ"
    print_row(job, seconds / len(frames), peer_seconds / len(frames), "at most 2x", "FFmpeg's zscale")


def measure_command(clip: Path) -> None:
    """Time `gmlut predict` and a plain transcode. Both include the start of the interpreter."""
    options = VideoEncoding().create_encoder_options(1000)
    code = TRANSCODE.format(source=str(clip), target=str(clip.with_name("plain.mp4")), options=options)
    seconds = measure_seconds(lambda: run_command("gmlut", "predict", clip, "--overwrite"), 1, warm_up=False)
    peer_seconds = measure_seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True), 1, warm_up=False)
    job = f"`gmlut predict`, {FRAME_COUNT} frames of 1080p"
    print_row(job, seconds, peer_seconds, "at most 1.3x", "a plain x265 transcode with the same settings")


def measure_memory(directory: Path) -> None:
    """Print the peak memory for one and for ten minutes of video with audio. Small frames keep this short."""
    sources = ["-f", "lavfi", "-i", "testsrc2=s=128x72:r=24", "-f", "lavfi", "-i", "sine=r=8000"]
    peaks = []
    for minutes in (1, 10):
        clip = directory / f"{minutes}.mp4"
        run_ffmpeg(*sources, "-t", 60 * minutes, "-preset", "ultrafast", clip)
        peaks.append(1000 * measure_peak_gigabytes(f"import gmlut; gmlut.predict_files({str(clip)!r}, quality='low')"))
    print(f"Peak memory at 128 x 72 and 24 frames/s: {peaks[0]:.0f} MB for 1 minute, {peaks[1]:.0f} MB for 10 minutes")


def main() -> None:
    """Print the rows of the speed table, or the memory, which takes minutes."""
    if sys.argv[1:] == ["--memory"]:
        with tempfile.TemporaryDirectory() as name:
            measure_memory(Path(name))
        return
    frames = list(generate_frames())
    with tempfile.TemporaryDirectory() as name:
        raw, clip = Path(name, "frames.yuv"), Path(name, "clip.mp4")
        raw.write_bytes(b"".join(frame.to_ndarray(format="yuv420p").tobytes() for frame in frames))
        raw_input: list[object] = ["-f", "rawvideo", "-s", "1920x1080", "-r", FRAME_RATE, "-i", raw]
        measure_conversion(frames, raw_input)
        run_ffmpeg(*raw_input, "-preset", "superfast", "-crf", 20, clip)
        run_ffmpeg("-i", clip, "-frames:v", 1, clip.with_name("first.mp4"))
        run_command("gmlut", "predict", clip.with_name("first.mp4"))  # compiles any kernel that is not cached
        measure_command(clip)


if __name__ == "__main__":
    main()
