import pytest

import gmeval
from tests.gmeval.metrics.helpers import create_distorted_pair


def test_cvvdp_matches_official_package_on_absolute_bt709():
    pycvvdp = pytest.importorskip("pycvvdp")
    pair = create_distorted_pair(primaries="bt709")
    nits = [image.pixels.clip(0) * 203 for image in pair]
    expected, _ = pycvvdp.cvvdp(display_name="standard_hdr_linear").predict(*nits, dim_order="HWC")
    assert gmeval.score(*pair, "cvvdp")["cvvdp"] == pytest.approx(float(expected), abs=1e-4)
