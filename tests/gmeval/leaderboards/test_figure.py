import colour
import numpy as np
import pytest

import gmdata
import gmeval
from gmdata import InputError
from tests.support import IN_PROCESS


@pytest.fixture(scope="module")
def score_files(tmp_path_factory):
    """Score an exact method, and one with an error in one rectangle that grows from image to image."""
    root = tmp_path_factory.mktemp("figure")
    for index, name in enumerate("abc"):
        pixels = np.full((32, 48, 3), 1 + index / 100)
        for directory in ("gt", "exact"):
            gmdata.write_hdr(root / directory / f"{name}.exr", gmdata.HdrImage(pixels))
        pixels[20:28, 30:42] *= 2 + index
        gmdata.write_hdr(root / "bright" / f"{name}.exr", gmdata.HdrImage(pixels))
    paths = [root / "bright.csv", root / "exact.csv"]
    for path in paths:
        gmeval.score_folder(root / path.stem, root / "gt", path, metrics="psnr_pq,delta_e_itp", workers=IN_PROCESS)
    return paths


def test_default_figure_shows_the_median_image_and_its_largest_error(score_files):
    figure = gmeval.plot_comparison(score_files, metric="delta_e_itp")
    overviews, details, errors = (figure.axes[start::3] for start in range(3))
    score = gmeval.ScoreSet.read(score_files[0]).rows[1]["delta_e_itp"]
    titles = [f"bright\nΔE ITP {score:.2f}", "exact\nΔE ITP 0.00", "Reference\n"]
    assert [axes.get_title() for axes in overviews] == titles
    assert overviews[1].patches[0].get_bbox().bounds == (30, 20, 12, 8)
    assert details[0].images[0].get_array().shape == (8, 12, 3)
    np.testing.assert_array_equal(overviews[1].images[0].get_array(), overviews[2].images[0].get_array())
    expected = np.zeros((32, 48))
    expected[20:28, 30:42] = np.ptp(colour.models.eotf_inverse_ST2084(np.array([1, 3]) * 1.01 * 203))
    np.testing.assert_allclose(errors[0].images[0].get_array(), expected, atol=1e-4)
    assert not errors[1].images[0].get_array().any()


@pytest.mark.parametrize(("suffix", "signature"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_selected_images_and_crops_are_written(score_files, tmp_path, suffix, signature):
    crops, path = [(0, 0, 8, 4), (40, 28, 8, 4)], tmp_path / f"figure.{suffix}"
    for _ in range(2):
        figure = gmeval.plot_comparison(score_files[0], path, images=["c", "a"], crops=crops)
    assert [axes.patches[0].get_bbox().bounds for axes in figure.axes[::6]] == crops
    assert path.read_bytes().startswith(signature)
    assert b"/Type3" not in path.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": "d"}, "no image 'd'"),
        ({"crops": [(41, 0, 8, 4)]}, "48 x 32"),
        ({"images": ["a", "b"], "crops": [(0, 0, 1, 1)]}, "each of the 2 images"),
        ({"out": "figure.svg"}, r"got '\.svg'"),
    ],
)
def test_invalid_selection_is_rejected(score_files, options, message):
    with pytest.raises(InputError, match=message):
        gmeval.plot_comparison(score_files, **options)
