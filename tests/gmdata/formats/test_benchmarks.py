import contextlib

import colour
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from gmdata import InputError
from gmdata.formats import benchmarks
from tests.support import write_file


def write_png(path, codes):
    return write_file(path, imagecodecs.png_encode(codes))


def write_gmnet_split(root, gain_size=(4, 6), max_gain=2.5):
    rng = np.random.default_rng(0)
    codes, gain_codes = rng.integers(256, size=(8, 12, 3), dtype="u1"), rng.integers(256, size=gain_size, dtype="u1")
    write_png(root / "image/IMG_001_sdr.png", codes)
    write_png(root / "gainmap/IMG_001_gain.png", gain_codes)
    (root / "metadata").mkdir()
    np.save(root / "metadata/IMG_001.npy", np.float32(max_gain))
    return codes, gain_codes


def test_gmnet_gain_is_enlarged_and_then_clipped(tmp_path):
    codes, gain_codes = write_gmnet_split(tmp_path)
    enlarged = np.asarray(Image.fromarray(gain_codes).convert("F").resize((12, 8), Image.Resampling.BILINEAR))
    expected = (codes / 255) ** 2.2 * np.minimum(2 ** (enlarged / 255 * 2.5), 3)[..., None]
    [files] = benchmarks.list_gmnet_files(tmp_path)
    np.testing.assert_allclose(benchmarks.read_gmnet_reference(files, peak=3).pixels, expected, rtol=1e-5)


def test_gmnet_reference_equals_the_output_of_the_official_script(shared):
    root = shared / "protocol-pairs/gmnet-synthetic"
    first, _ = benchmarks.list_gmnet_files(root / "test")
    expected = tifffile.imread(root / "results/IMG_001_gt.tif")
    np.testing.assert_allclose(benchmarks.read_gmnet_reference(first, peak=8).pixels / 8, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"gain_size": (3, 6)}, "got 6 x 3"), ({"max_gain": np.nan}, "finite"), ({"max_gain": [1, 2]}, "one number")],
)
def test_invalid_gmnet_reference_is_rejected(tmp_path, options, message):
    write_gmnet_split(tmp_path, **options)
    with pytest.raises(InputError, match=message):
        benchmarks.read_gmnet_reference(benchmarks.list_gmnet_files(tmp_path)[0], peak=5)


def test_misaligned_gmnet_files_are_rejected(tmp_path):
    for name in ("image/a.png", "image/b.png", "gainmap/b.png", "gainmap/c.png", "metadata/a.npy"):
        write_file(tmp_path / name, b"")
    with pytest.raises(InputError, match=r"image/a\.png with gainmap/b\.png"):
        benchmarks.list_gmnet_files(tmp_path)


@pytest.mark.parametrize("ratio_directory", ["gt", "alignratio"])
def test_ntire_image_is_decoded_with_its_ratio(tmp_path, ratio_directory):
    path = write_png(tmp_path / "gt/0007_gt.png", np.array([[[0, 1000, 2000]]], "u2"))
    (tmp_path / ratio_directory).mkdir(exist_ok=True)
    np.save(tmp_path / ratio_directory / "0007_alignratio.npy", 1000.0)
    image = benchmarks.read_ntire_image(path, benchmarks.find_ntire_ratio(path))
    assert image.pixels[0, 0].tolist() == pytest.approx([0, 1, 2**2.24])


def test_corrupt_ratio_gives_an_input_error_or_finite_pixels(tmp_path):
    path, ratio_path = write_png(tmp_path / "0.png", np.full((1, 1, 3), 65535, "u2")), tmp_path / "ratio.npy"
    np.save(ratio_path, 1000.0)
    original, rng = np.fromfile(ratio_path, "u1"), np.random.default_rng(0)
    for _ in range(100):
        data = original.copy()
        data[rng.integers(len(data))] = rng.integers(256)
        data.tofile(ratio_path)
        with contextlib.suppress(InputError):
            assert np.isfinite(benchmarks.read_ntire_image(path, ratio_path).pixels).all()


def test_hdrtv1k_image_is_pq_and_must_have_16_bits(tmp_path):
    codes = np.array([[[0, 30000, 65535]]], "u2")
    image = benchmarks.read_hdrtv1k_image(write_png(tmp_path / "001.png", codes))
    assert image.primaries == "bt2020"
    np.testing.assert_allclose(image.pixels * 203, colour.models.eotf_ST2084(codes / 65535), rtol=1e-5)
    with pytest.raises(InputError, match="16-bit integers, got 8 bits"):
        benchmarks.read_hdrtv1k_image(write_png(tmp_path / "002.png", codes.astype("u1")))
