import colour
import numpy as np

from gmdata.formats.colour_encoding import ColourEncoding


def test_hlg_is_decoded_for_reference_display():
    codes = np.random.default_rng(0).integers(1, 1024, (5, 7, 3), np.uint16)
    expected = colour.models.eotf_BT2100_HLG(codes / 1023, L_W=1000) / 203
    np.testing.assert_allclose(ColourEncoding("hlg").decode_to_linear(codes, 10), expected, rtol=1e-3)
