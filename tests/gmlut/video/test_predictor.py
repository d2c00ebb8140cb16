import itertools

import av
import numpy as np
import pytest

from gmdata import HdrImage
from gmdata.errors import InputError
from gmdata.gain import compute_max_gain
from gmdata.video.yuv import YuvFrame
from gmlut import VideoPredictor
from gmlut.checkpoints.safetensors_io import SHIPPED_WEIGHTS
from gmlut.ops.lookup_tables import LookupTables
from tests.gmlut.video.support import (
    compute_block_luminance,
    compute_pq_psnr,
    create_frame,
    create_scene,
    decode_frames,
    measure_flicker,
    write_clip,
)


def predict_test_tables(thumbnail, max_gain):
    """Return tables whose gain depends strongly on the thumbnail's mean, and rises towards the top right."""
    ramp = np.linspace(0, 1, 8)
    grid = np.eye(3)[..., None, None, None] * ramp[:, None, None] * (1 - 0.3 * ramp[:, None]) * (0.9 + 0.1 * ramp)
    lut = (np.indices((17, 17, 17))[::-1] / 16) ** (8 * thumbnail.mean() ** 2)
    return LookupTables(*(np.asarray([array], np.float32) for array in (grid, lut, 2)))


def create_predictor(**options):
    predictor = VideoPredictor(frame_rate=24, **options)
    predictor._predict_tables = predict_test_tables
    return predictor


def measure_worst_flicker(frames, predict):
    sdr = [compute_block_luminance((frame / 255) ** 2.4) for frame in frames]
    flicker = measure_flicker(sdr, [compute_block_luminance(predict(frame).pixels) for frame in frames])
    assert len(flicker) == len(frames) - 1
    return max(flicker.values())


@pytest.mark.parametrize("speed", [8, 64])
def test_bright_object_causes_no_flicker(speed):
    frames = np.repeat(create_scene(0)[None], 14, axis=0)
    for index, frame in enumerate(frames):
        frame[4:60, : min(speed * index, 64)] = 255
    assert measure_worst_flicker(frames, lambda frame: create_predictor().predict(frame)) > 0.03
    assert measure_worst_flicker(frames, create_predictor().predict) < 0.01
    assert measure_worst_flicker(frames, VideoPredictor(frame_rate=24).predict) < 0.01


def test_tables_converge_to_those_of_the_frame():
    first, second = create_scene(0), create_scene(0)
    second[:6, :6] = 255
    predictor, expected = create_predictor(), create_predictor().predict(second).pixels
    predictor.predict(first)
    errors = [np.abs(predictor.predict(second, time=0.1 * n).pixels - expected).max() for n in range(1, 60)]
    assert errors[-1] < errors[0] / 20


def test_frame_after_a_cut_equals_that_frame_alone():
    predictor, cuts = VideoPredictor(), []
    for frame in [create_scene(0)] * 3 + [create_scene(1)]:
        result = predictor.predict(frame)
        cuts.append(predictor.is_cut)
    assert cuts == [True, False, False, True]
    np.testing.assert_array_equal(result.pixels, VideoPredictor().predict(frame).pixels)


def test_pan_is_not_a_cut():
    scene, predictor = create_scene(0, (64, 192)), create_predictor()
    for left in (0, 1, 3, 7, 14, 24, 36, 48):
        predictor.predict(scene[:, left : left + 96])
        assert predictor.is_cut == (left == 0)


@pytest.mark.parametrize("bars", [((12, 12), (0, 0)), ((0, 0), (20, 20))])
def test_bars_stay_black_and_do_not_affect_the_image(bars):
    scene = create_scene(0)
    padded, is_image = np.pad(scene, (*bars, (0, 0)), constant_values=2), np.pad(np.ones((64, 96), bool), bars)
    result = create_predictor().predict(padded).pixels
    np.testing.assert_array_equal(result[is_image].reshape(scene.shape), create_predictor().predict(scene).pixels)
    assert not result[~is_image].any()
    signal = YuvFrame.from_av(create_predictor().convert_frame(create_frame(padded))).planes[0]
    assert (signal[:, : padded.shape[1]][~is_image] == 64).all()


def test_subtitle_in_a_bar_is_kept():
    frames = np.repeat(np.pad(create_scene(0), ((12, 12), (0, 0), (0, 0)))[None], 2, axis=0)
    frames[1, 80:84, 30:60] = 255
    predictor = create_predictor()
    before, after = (predictor.predict(frame).pixels for frame in frames)
    assert after[80:84, 30:60].min() >= 1
    np.testing.assert_allclose(after[12:76], before[12:76], rtol=0.03)


def test_max_gain_and_headroom_apply():
    scene = create_scene(0)
    hdr = create_predictor(max_gain=0.7).predict(scene).pixels
    assert compute_max_gain((scene / 255) ** 2.4, hdr, "bt709") == pytest.approx(0.7, abs=0.02)
    scene[:20] = 255
    assert create_predictor(max_gain=3, headroom=1).predict(scene).pixels.max() == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(("format", "white_code"), [("hdr10", 573), ("hlg", 721)])  # ITU-R BT.2408
def test_reference_white_has_the_standard_code(format, white_code):
    frame = create_predictor(headroom=0).convert_frame(create_frame(np.full((16, 16, 3), 255, np.uint8)), format)
    luma, cb, cr = YuvFrame.from_av(frame).planes
    assert (luma[5, 5], cb[5, 5], cr[5, 5]) == (white_code, 512, 512)


@pytest.mark.parametrize("format", ["hdr10", "hlg"])
@pytest.mark.parametrize(("size", "primaries"), [((65, 97), 1), ((300, 400), 6)])  # the second has several bands
def test_fused_pass_matches_linear_prediction(format, size, primaries):
    frame = create_frame(create_scene(0, size))
    frame.color_primaries = primaries
    decoded = YuvFrame.from_av(create_predictor().convert_frame(frame, format)).to_hdr()
    cropped = HdrImage(decoded.pixels[: size[0], : size[1]], decoded.primaries)
    assert compute_pq_psnr(cropped, create_predictor().predict(frame)) > 60


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotated_frame_is_predicted_upright(quarter_turns, tmp_path):
    path = write_clip(tmp_path / "a.mp4", [create_frame(create_scene(0))], rotation=90 * quarter_turns)
    (frame,) = decode_frames(path)
    upright = np.rot90(YuvFrame.from_av(frame).to_rgb(), frame.rotation // 90)  # both are counter-clockwise
    result = np.rot90(create_predictor().predict(frame).pixels, frame.rotation // 90)
    np.testing.assert_allclose(result, create_predictor().predict(upright).pixels, rtol=0.02)


def test_weight_file_gives_the_same_frames_as_the_default():
    scene = create_scene(0)
    assert compute_pq_psnr(VideoPredictor(SHIPPED_WEIGHTS).predict(scene), VideoPredictor().predict(scene)) > 80


def test_invalid_arguments_are_rejected():
    frame = create_frame(create_scene(0))
    frame.color_trc = 16
    with pytest.raises(InputError, match="already HDR"):
        VideoPredictor().predict(frame)
    with pytest.raises(InputError, match="frame_rate must be positive"):
        VideoPredictor(frame_rate=0)
    with pytest.raises(InputError, match="needs a model with lookup tables"):
        VideoPredictor(model="sdr")


def test_real_clip_has_one_cut_and_no_flicker(shared):
    predictor, sdr, hdr, cuts = VideoPredictor(max_gain=1), [], [], []
    with av.open(shared / "clips/sdr-small-cuts-subtitles.mp4") as container:
        for index, frame in enumerate(itertools.islice(container.decode(video=0), 180, 230), 180):
            sdr.append(compute_block_luminance((YuvFrame.from_av(frame).to_rgb() / np.float32(65535)) ** 2.4))
            hdr.append(compute_block_luminance(predictor.predict(frame).pixels))
            cuts += [index] * predictor.is_cut
    assert cuts == [180, 202]
    assert max(value for index, value in measure_flicker(sdr, hdr).items() if 180 + index not in cuts) < 0.01
