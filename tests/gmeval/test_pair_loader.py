import OpenEXR
import pandas as pd

import gmdata
from tests.gmeval.support import invoke_score
from tests.support import create_renditions


def write_untagged_prediction(root, pixels):
    (root / "pred").mkdir(exist_ok=True)
    OpenEXR.File({"type": OpenEXR.scanlineimage}, {"RGB": pixels}).write(str(root / "pred/a.exr"))


def write_reference(root):
    reference = create_renditions()[1].to("bt709")
    gmdata.write_hdr(root / "gt/a.exr", reference)
    return reference.pixels


def test_unit_mismatch_stops_scoring_and_names_the_option(tmp_path):
    write_untagged_prediction(tmp_path, write_reference(tmp_path) * 203)
    result = invoke_score(tmp_path)
    assert result.exit_code == 1
    assert "--pred-unit nits" in result.stderr
    assert not (tmp_path / "scores.csv").exists()
    assert invoke_score(tmp_path, "--pred-unit", "nits").exit_code == 0
    assert pd.read_csv(tmp_path / "scores.csv").psnr_pq[0] > 100


def test_outlier_pixel_or_black_image_is_not_a_unit_mismatch(tmp_path):
    with_outlier = write_reference(tmp_path).copy()
    with_outlier[0, 0] = 5000
    for pixels in (with_outlier, with_outlier * 0):
        write_untagged_prediction(tmp_path, pixels)
        assert invoke_score(tmp_path).exit_code == 0
