import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from gmdata.errors import InputError
from gmdata.video.yuv import YuvFrame
from gmlut import VideoPredictor, predict_files
from tests.gmlut.video.support import (
    compute_pq_psnr,
    create_frame,
    create_scene,
    decode_frames,
    run_ffprobe,
    write_clip,
)
from tests.support import encode_jpeg, invoke_command

TIMESTAMPS = [0, 40, 50, 130, 160, 200]


def create_frames(count=6, size=(64, 96), format="yuv420p"):
    return [create_frame(np.roll(create_scene(0, size), index, axis=0), format) for index in range(count)]


def convert_clip(path, **options):
    result = predict_files(path, **{"quality": "low"} | options)
    assert not result.failures
    return result.written[0]


def read_audio_packets(path):
    with av.open(path) as container:
        return [(packet.pts, bytes(packet)) for packet in container.demux(audio=0) if packet.size]


@pytest.fixture
def clip(tmp_path):
    options = {"audio_codec": "aac", "rotation": -90, "sample_aspect_ratio": Fraction(4, 3)}
    return write_clip(tmp_path / "clip.mp4", create_frames(), TIMESTAMPS, **options)


@pytest.mark.parametrize("codec", ["hevc", "av1"])
@pytest.mark.parametrize(("format", "transfer"), [("hdr10", 16), ("hlg", 18)])
def test_only_the_pixels_and_colour_tags_change(clip, codec, format, transfer):
    result = invoke_command("gmlut", "predict", clip, "--format", format, "--codec", codec, "--quality", "low")
    output = clip.with_name("clip_hdr.mp4")
    assert result.stdout.strip() == str(output)
    frames = decode_frames(output)
    assert [round(1000 * frame.time) for frame in frames] == TIMESTAMPS
    first = frames[0]
    assert (first.format.name, first.rotation, first.color_range, first.chroma_location) == ("yuv420p10le", -90, 1, 3)
    assert (first.color_primaries, first.color_trc, first.colorspace) == (9, transfer, 9)
    assert ("CONTENT_LIGHT_LEVEL" in first.side_data) == (format == "hdr10")
    assert read_audio_packets(output) == read_audio_packets(clip)
    with av.open(output) as container, av.open(clip) as source:
        assert container.duration == source.duration
        assert container.streams.video[0].cctx.codec.canonical_name == codec
        assert container.streams.video[0].display_aspect_ratio == 2
        assert container.streams.audio[0].language == "fra"


def test_ffprobe_reads_the_hdr10_metadata(clip):
    report = run_ffprobe(convert_clip(clip, headroom=3), "-show_streams", "-show_frames", "-select_streams", "v")
    (stream,) = report["streams"]
    assert (stream["codec_tag_string"], stream["color_transfer"], stream["nb_frames"]) == ("hvc1", "smpte2084", "6")
    fields = {key: value for entry in report["frames"][0]["side_data_list"] for key, value in entry.items()}
    assert (fields["max_content"], Fraction(fields["max_luminance"])) == (8 * 203, 8 * 203)
    assert Fraction(fields["red_x"]) == Fraction("0.68")


def test_highest_quality_is_close_to_the_predictor(tmp_path):
    clip, predictor = write_clip(tmp_path / "clip.mp4", create_frames()), VideoPredictor()
    for source, frame in zip(decode_frames(clip), decode_frames(convert_clip(clip, quality="highest")), strict=True):
        assert compute_pq_psnr(YuvFrame.from_av(frame).to_hdr(), predictor.predict(source)) > 45


def test_odd_size_is_padded_and_matroska_is_kept(tmp_path):
    output = convert_clip(write_clip(tmp_path / "clip.mkv", create_frames(2, (33, 47), "yuv444p")))
    assert output.name == "clip_hdr.mkv"
    assert [(frame.height, frame.width) for frame in decode_frames(output)] == [(34, 48)] * 2


def test_interlaced_clip_keeps_its_timestamps(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", create_frames(), TIMESTAMPS, flags=av.codec.context.Flags.interlaced_dct)
    assert decode_frames(clip)[0].interlaced_frame
    assert [round(1000 * frame.time) for frame in decode_frames(convert_clip(clip))] == TIMESTAMPS


def test_audio_that_mp4_cannot_hold_becomes_aac(tmp_path, caplog):
    output = convert_clip(write_clip(tmp_path / "clip.mov", create_frames(), audio_codec="pcm_mulaw"))
    assert "was converted to AAC" in caplog.text
    with av.open(output) as container:
        audio = container.streams.audio[0]
        assert (audio.cctx.name, float(audio.duration * audio.time_base)) == ("aac", pytest.approx(0.24, abs=0.03))


def test_output_is_rewritten_only_if_it_is_out_of_date(clip):
    output = convert_clip(clip)
    content, inode = output.read_bytes(), output.stat().st_ino
    assert convert_clip(clip).stat().st_ino == inode
    output.write_bytes(content[:-20])
    assert len(convert_clip(clip).read_bytes()) == len(content)
    assert decode_frames(convert_clip(clip, format="hlg"))[0].color_trc == 18


def test_interruption_leaves_no_file(clip, monkeypatch):
    convert_frame = VideoPredictor.convert_frame

    def interrupt_conversion(self, frame, format):
        if frame.time > 0.1:
            raise KeyboardInterrupt
        return convert_frame(self, frame, format)

    monkeypatch.setattr(VideoPredictor, "convert_frame", interrupt_conversion)
    with pytest.raises(KeyboardInterrupt):
        predict_files(clip)
    assert list(clip.parent.iterdir()) == [clip]


def test_invalid_clips_fail_without_output(clip, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    small = write_clip(tmp_path / "small.mp4", create_frames(1, (8, 8)))
    result = predict_files([convert_clip(clip), small, tmp_path / "text.mp4"], tmp_path / "out")
    for failure, expected in zip(result.failures, ["already HDR", "got 8 x 8", "corrupt or unsupported"], strict=True):
        assert expected in failure.reason
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("seed", range(8))
def test_corrupt_clip_gives_an_output_or_a_failure(clip, seed):
    data, generator = np.frombuffer(clip.read_bytes(), np.uint8).copy(), np.random.default_rng(seed)
    data[generator.integers(len(data), size=12)] = generator.integers(256, size=12)
    clip.write_bytes(data.tobytes())
    result = predict_files(clip, quality="low")
    assert len(result.written) + len(result.failures) == 1
    assert sorted(clip.parent.iterdir()) == [clip, *result.written]


@pytest.mark.parametrize(
    "options", [{"format": "exr"}, {"preview": True}, {"gain_side": 64}, {"device": "cuda"}, {"codec": "vp9"}]
)
def test_options_that_do_not_apply_are_rejected(clip, options):
    with pytest.raises(InputError, match=next(iter(options))):
        predict_files(clip, **options)


def test_missing_extra_gives_the_install_command(clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r'pip install ".\[video\]"'):
        predict_files(clip)


def test_directory_input_skips_videos(clip):
    clip.with_name("image.jpg").write_bytes(encode_jpeg(create_scene(0)))
    assert [path.name for path in predict_files(clip.parent).written] == ["image_hdr.jpg"]
