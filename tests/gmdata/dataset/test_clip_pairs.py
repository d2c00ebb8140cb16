import numpy as np
import pytest

import gmdata
import gmlut
from gmdata.video.yuv import YuvFrame
from tests.gmlut.video.support import compute_pq_psnr, create_frame, create_scene, write_clip

TEXTURE = np.random.default_rng(0).integers(20, size=(64, 96, 1), dtype=np.uint8)  # for the alignment check
SCENES = [create_scene(seed) + TEXTURE for seed in range(6)]


@pytest.fixture
def hdr_frames(tmp_path):
    """Write sdr/a.mp4 and hdr/a.mkv, which is lossless, and return the frames of the second."""
    for name in ("sdr", "hdr"):
        (tmp_path / name).mkdir()
    write_clip(tmp_path / "sdr/a.mp4", [create_frame(scene) for scene in SCENES])
    frames = [gmlut.VideoPredictor().convert_frame(create_frame(scene)) for scene in SCENES]
    tags = {"color_trc": 16, "color_primaries": 9, "colorspace": 9, "chroma_sample_location": 3}
    write_clip(tmp_path / "hdr/a.mkv", frames, codec="ffv1", **tags)
    return frames


def build_clip(root, **options):
    return gmdata.build(root / "hdr/a.mkv", root / "data", split="train", workers=gmdata.Workers(0), **options)


def test_frames_are_evenly_spaced_and_form_one_group(hdr_frames, tmp_path):
    dataset = build_clip(tmp_path, sdr=tmp_path / "sdr", variants=2).dataset
    assert [entry.id for entry in dataset.entries] == ["a_v0", "a_v1"]
    assert len({entry.group for entry in dataset.entries}) == 1
    for stored, index in zip(dataset.pairs("train"), [1, 4], strict=True):
        assert np.abs(stored.sdr().pixels.astype(int) - SCENES[index]).mean() < 2
        assert compute_pq_psnr(stored.pair().hdr(), YuvFrame.from_av(hdr_frames[index]).to_hdr()) > 70
    repeated = build_clip(tmp_path)
    assert (repeated.built_count, repeated.failures) == (0, [])


@pytest.mark.parametrize(("scenes", "message"), [(SCENES[:5], "has 6 frames"), ([255 - SCENES[3]] * 6, "frame 3: mis")])
def test_clips_that_do_not_match_fail(hdr_frames, tmp_path, scenes, message):
    write_clip(tmp_path / "sdr/a.mp4", [create_frame(scene) for scene in scenes])
    (failure,) = build_clip(tmp_path, sdr=tmp_path / "sdr").failures
    assert message in failure.reason


def test_dark_frame_is_omitted(hdr_frames, tmp_path):
    write_clip(tmp_path / "sdr/a.mp4", [create_frame(scene) for scene in [*SCENES[:5], TEXTURE.repeat(3, 2) // 2]])
    assert build_clip(tmp_path, sdr=tmp_path / "sdr", variants=6).built_count == 5


def test_clip_needs_an_sdr_version(hdr_frames, tmp_path):
    (failure,) = build_clip(tmp_path).failures
    assert "pass --sdr" in failure.reason
