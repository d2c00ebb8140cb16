import math

import numpy as np
import pytest

import gmeval
from gmdata import HdrImage, InputError
from gmdata.runtime.threads import limit_threads
from gmeval import Protocol
from gmeval.protocol import compute_pixels_per_degree
from tests.gmeval.metrics.helpers import GOLDEN_CASES, create_distorted_pair, read_golden_pair
from tests.support import create_renditions

GOLDEN_KEYS = {
    "bt2020": {"linear": "linear_bt2020", "pq": "pq"},
    "bt709": {"linear": "linear", "pq": "pq_bt709"},
}


def get_perfect_score(column):
    if "psnr" in column:
        return math.inf
    if "sim" in column:
        return 1
    return 10 if "vdp" in column else 0


@pytest.mark.parametrize("name", GOLDEN_CASES)
@pytest.mark.parametrize("protocol", [Protocol(), Protocol(primaries="bt709")], ids=["default", "bt709"])
def test_scores_match_golden_values(name, protocol):
    case = GOLDEN_CASES[name]
    scores = gmeval.score(*read_golden_pair(name), protocol=protocol)
    for domain, key in GOLDEN_KEYS[protocol.primaries].items():
        for metric in {"psnr", "ssim", "srsim"} & case[key].keys():
            expected = math.inf if case[key][metric] is None else case[key][metric]
            tolerance = 1e-4 if metric == "psnr" else 1e-5
            assert scores[f"{metric}_{domain}"] == pytest.approx(expected, abs=tolerance)
    assert scores["delta_e_itp"] == pytest.approx(case["delta_e_itp"], abs=1e-4)
    official = case["hdrvdp3"]["sbs_2020_wcg_ppd50"]
    assert scores["hdrvdp3"] == pytest.approx(official["Q_JOD"], abs=3e-5)
    assert scores["hdrvdp3_q"] == pytest.approx(official["Q"], abs=3e-5)


def test_default_protocol_scores_in_bt2020():
    pair = create_distorted_pair()
    assert gmeval.score(*pair) == gmeval.score(*pair, protocol=Protocol(primaries="bt2020"))


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (7, 5), (40, 40)])
@pytest.mark.parametrize("values", [(0, 0), (1, 1), (0, 1), (1, 0), (0.5, 2), (-1, 1e20)])
def test_constant_black_and_tiny_images_have_defined_scores(size, values):
    pair = [HdrImage(np.full((*size, 3), float(value))) for value in values]
    scores = gmeval.score(*pair, "all")
    assert not any(math.isnan(score) for score in scores.values())
    if values[0] == values[1]:
        assert scores == pytest.approx({column: get_perfect_score(column) for column in scores})
    else:
        assert math.isfinite(scores["psnr_pq"])


def test_scores_do_not_depend_on_thread_count():
    pair = create_distorted_pair((420, 400))
    with limit_threads(1):
        expected = gmeval.score(*pair)
    with limit_threads(3):
        assert gmeval.score(*pair) == expected


def test_white_level_is_equivalent_to_scaling_both_images():
    pair = create_distorted_pair()
    scaled_pair = [HdrImage(image.pixels * (100 / 203), image.primaries) for image in pair]
    scores = gmeval.score(*pair, protocol=Protocol(white_nits=100))
    assert scores == pytest.approx(gmeval.score(*scaled_pair), abs=1e-4)


def test_fixed_peak_normalises_linear_psnr():
    pair = [HdrImage(np.full((4, 4, 3), value)) for value in (1.0, 1.5)]
    scores = gmeval.score(*pair, "psnr_linear", Protocol(peak_nits=1015))
    assert scores["psnr_linear"] == pytest.approx(20, abs=1e-4)


def test_visibility_map_localises_a_distortion():
    _, reference = create_renditions(size=(128, 192))
    distorted = reference.pixels.copy()
    distorted[40:70:2, 20:50] *= 3
    probabilities = gmeval.visibility_map(HdrImage(distorted, reference.primaries), reference)
    assert probabilities[55, 35] > 0.9
    assert 0 <= probabilities[55, 180] < 0.1


def test_pixels_per_degree_follow_from_display_geometry():
    assert compute_pixels_per_degree(64.5, (3840, 2160), 1.32528) == pytest.approx(64.0634, abs=1e-3)


def test_size_mismatch_error_gives_the_size():
    prediction, reference = create_distorted_pair()
    with pytest.raises(InputError, match="90 x 69"):
        gmeval.score(HdrImage(prediction.pixels[1:]), reference)


def test_non_finite_pixel_error_gives_the_position():
    prediction, reference = create_distorted_pair()
    prediction.pixels[3, 5, 1] = np.nan
    with pytest.raises(InputError, match="x=5, y=3"):
        gmeval.score(prediction, reference)
