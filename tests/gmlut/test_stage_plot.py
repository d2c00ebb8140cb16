import numpy as np
from PIL import Image

import gmlut
from gmdata import Pair, read_hdr, read_sdr
from tests.support import create_ultrahdr, write_file


def test_panels_show_input_prediction_and_reference(tmp_path, shipped_predictor):
    source = write_file(tmp_path / "a.jpg", create_ultrahdr())
    figure = gmlut.plot_stages(source, tmp_path / "stages.png")
    panels = {axes.get_title(): axes.images[0].get_array() for axes in figure.axes}
    assert list(panels)[1:4] == ["After the grids", "Change by the grids (x4)", "Normalised gain (-1 to 1)"]
    sdr = read_sdr(source)
    np.testing.assert_allclose(panels["SDR"], sdr.pixels / 255, atol=1e-6)
    for name, hdr in (("Predicted", shipped_predictor.predict(sdr)), ("Reference", read_hdr(source))):
        expected = ((Pair.from_images(sdr, hdr).gain + 1) / 4).clip(0, 1)
        np.testing.assert_allclose(panels[f"{name} gain (-1 to 3 stops)"], expected, atol=1e-4)
    assert Image.open(tmp_path / "stages.png").width == 3 * 4 * 90
