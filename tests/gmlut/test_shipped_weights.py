import numpy as np
import pytest
from PIL import Image, ImageDraw

from gmdata import Pair, read_hdr, read_sdr
from gmdata.constants import SDR_WHITE_NITS
from gmdata.gain import compute_max_gain
from tests.support import compute_max_stops_error, compute_psnr_pq

RAMP = np.tile(np.arange(256, dtype=np.uint8), (200, 1))


def predict_grey(predictor, codes):
    return predictor.predict(codes.astype(np.uint8)[..., None].repeat(3, 2)).pixels


@pytest.mark.parametrize("codes", [RAMP, RAMP.T, np.zeros((9, 9)), np.full((9, 9), 255)])
def test_grey_and_black_are_preserved(shipped_predictor, codes):
    pixels = predict_grey(shipped_predictor, codes)
    assert compute_max_stops_error(pixels.max(axis=2), pixels.min(axis=2)) < 0.01
    assert pixels[codes == 0].max(initial=0) < 1e-4


@pytest.mark.parametrize(("codes", "axis"), [(RAMP, 1), (RAMP.T, 0)])
def test_ramp_stays_strictly_increasing(shipped_predictor, codes, axis):
    assert (np.diff(predict_grey(shipped_predictor, codes)[..., 1], axis=axis) > 0).all()


@pytest.mark.parametrize("code", [30, 128, 220, 255])
def test_uniform_image_stays_nearly_uniform(shipped_predictor, code):
    pixels = predict_grey(shipped_predictor, np.full((90, 120), code))
    assert np.log2(pixels.max() / pixels.min()) < 0.2


@pytest.mark.parametrize("has_toolbar", [False, True])
@pytest.mark.parametrize("line_count", [0, 25])
def test_white_page_stays_below_300_nits(shipped_predictor, line_count, has_toolbar):
    page = Image.new("RGB", (640, 480), "white")
    canvas = ImageDraw.Draw(page)
    canvas.text((90, 60), "The quick brown fox jumps over the lazy dog, and then returns.\n" * line_count, "black")
    if has_toolbar:
        canvas.rectangle((0, 0, 640, 40), (36, 41, 47))
    assert shipped_predictor.predict(np.array(page)).pixels.max() * SDR_WHITE_NITS < 300


@pytest.mark.parametrize("colour", [(240, 190, 160), (225, 172, 140)])
def test_skin_gets_less_gain_than_lamp_of_same_colour(shipped_predictor, colour):
    image = Image.new("RGB", (512, 384), (40, 40, 50))
    for box in ((50, 80, 210, 300), (412, 182, 428, 198)):
        ImageDraw.Draw(image).ellipse(box, colour)
    pixels = shipped_predictor.predict(np.array(image)).pixels
    assert pixels[190, 130, 1] < 0.9 * pixels[190, 420, 1]


def test_weights_outperform_baselines_on_validation_images(shared, shipped_predictor):
    curve = np.loadtxt(shared / "gain-maps/reference-curve.csv", np.float32, delimiter=",", skiprows=1)[:, 1]
    scores = []
    for path in (shared / "gain-maps/validation").iterdir():
        sdr, reference = read_sdr(path), read_hdr(path)
        linear = sdr.to_linear()
        max_gain = compute_max_gain(linear.pixels[::4, ::4], reference.pixels[::4, ::4], sdr.primaries)
        predictions = (
            linear,
            shipped_predictor.predict(sdr),
            Pair(sdr, curve[sdr.pixels]).hdr(),
            shipped_predictor.predict(sdr, max_gain=max_gain),
        )
        scores.append([compute_psnr_pq(prediction, reference) for prediction in predictions])
    unchanged, blind, reference_curve, conditioned = np.mean(scores, axis=0)
    assert blind > unchanged + 1
    assert conditioned > reference_curve + 1
