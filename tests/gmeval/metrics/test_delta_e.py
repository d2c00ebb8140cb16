import colour
import pytest

import gmeval
from tests.gmeval.metrics.helpers import convert_to_bt2020_nits, create_out_of_range_pair


@pytest.mark.parametrize("size", [(11, 11), (37, 131), (300, 333)])
def test_delta_e_itp_matches_colour_science(size):
    pair = create_out_of_range_pair(size)
    ictcp = [colour.RGB_to_ICtCp(convert_to_bt2020_nits(image).clip(0, 1e4), "ITU-R BT.2100-2 PQ") for image in pair]
    expected = colour.difference.delta_E_ITP(*ictcp).mean()
    assert gmeval.score(*pair, "delta_e_itp")["delta_e_itp"] == pytest.approx(expected, abs=1e-3)
