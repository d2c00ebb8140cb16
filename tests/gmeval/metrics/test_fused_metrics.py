import colour
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import gmeval
from tests.gmeval.metrics.helpers import convert_to_bt2020_nits, create_out_of_range_pair, create_pu21_pair

SSIM_OPTIONS = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}


@pytest.mark.parametrize("size", [(11, 11), (37, 131), (300, 333)])
@pytest.mark.parametrize("domain", ["linear", "pq"])
def test_psnr_and_ssim_match_scikit_image(size, domain):
    pair = create_out_of_range_pair(size)
    prediction, reference = map(convert_to_bt2020_nits, pair)
    if domain == "linear":
        prediction, reference = prediction / reference.max(), reference / reference.max()
    else:
        prediction = colour.models.eotf_inverse_ST2084(prediction.clip(0, 1e4))
        reference = colour.models.eotf_inverse_ST2084(reference.clip(0, 1e4))
    expected_psnr = peak_signal_noise_ratio(reference, prediction, data_range=1)
    expected_ssim = structural_similarity(prediction, reference, **SSIM_OPTIONS)

    scores = gmeval.score(*pair)
    assert scores[f"psnr_{domain}"] == pytest.approx(expected_psnr, abs=1e-4)
    assert scores[f"ssim_{domain}"] == pytest.approx(expected_ssim, abs=1e-5)


def test_pu21_metrics_match_official_code():
    scores = gmeval.score(*create_pu21_pair(), "pu21_psnr,pu21_ssim", gmeval.Protocol(primaries="bt709"))
    assert scores["pu21_psnr"] == pytest.approx(22.26114, abs=1e-3)
    assert scores["pu21_ssim"] == pytest.approx(0.910229, abs=1e-4)
