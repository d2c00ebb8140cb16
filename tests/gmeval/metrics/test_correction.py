import pytest

import gmeval
from gmdata import HdrImage
from tests.gmeval.metrics.helpers import create_pu21_pair
from tests.support import create_renditions


def test_correction_matches_official_code():
    scores = gmeval.score(*create_pu21_pair(), "pu21_psnr_corrected", gmeval.Protocol(primaries="bt709"))
    assert scores["pu21_psnr_corrected"] == pytest.approx(19.8474, abs=0.01)


def test_correction_removes_an_exposure_error():
    _, reference = create_renditions()
    prediction = HdrImage(reference.pixels / 2, reference.primaries)
    scores = gmeval.score(prediction, reference, "psnr_pq,psnr_pq_corrected")
    assert scores["psnr_pq"] < 25
    assert scores["psnr_pq_corrected"] > 60
