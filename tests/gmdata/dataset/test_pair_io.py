import imagecodecs
import numpy as np
import pandas
import pytest
from PIL import Image

import gmdata
from gmdata import HdrImage, InputError, SdrImage
from gmdata.dataset import pair_io
from tests.gmdata.dataset.helpers import build_dataset, write_sdr
from tests.support import compute_psnr_pq, create_ultrahdr, write_file


def test_third_party_tools_reconstruct_the_hdr_image(tmp_path):
    source = write_file(tmp_path / "a.jpg", create_ultrahdr())
    build_dataset(source, tmp_path / "set")
    (row,) = pandas.read_csv(tmp_path / "set/manifest.csv").itertuples()
    sdr = np.asarray(Image.open(tmp_path / "set/sdr/a.tif")) / 255
    gain = (imagecodecs.imread(tmp_path / "set/gain/a.tif") - 32768.0) / 32767 * row.qmax
    reconstructed = HdrImage((sdr**2.2 + 1 / 64) * 2**gain - 1 / 64, row.primaries)
    assert compute_psnr_pq(reconstructed, gmdata.read_hdr(source)) > 80
    assert np.abs(gain).max() == pytest.approx(row.qmax, rel=1e-4)
    assert Image.open(tmp_path / "set/thumbnail/a.png").size == (256, 256)


def test_black_hdr_pixels_stay_black_where_the_sdr_image_is_grey(tmp_path):
    sdr = SdrImage(np.random.default_rng(0).integers(0, 60, (32, 32, 3), np.uint8))
    is_black = sdr.pixels < 30
    write_sdr(tmp_path / "sdr/a.png", sdr)
    gmdata.write_hdr(tmp_path / "hdr/a.exr", HdrImage(np.where(is_black, 0, sdr.to_linear().pixels)))
    stored = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr").dataset["a"]
    assert stored.pair().hdr().pixels[is_black].max() < 1e-7


@pytest.mark.parametrize(("bits", "min_psnr", "max_psnr"), [(8, 45, 75), (16, 90, 200)])
def test_gain_has_the_precision_of_its_bits_and_is_readable_in_windows(tmp_path, bits, min_psnr, max_psnr):
    source = write_file(tmp_path / "a.jpg", create_ultrahdr(size=(300, 400)))
    stored = build_dataset(source, tmp_path / "set", gain_bits=bits, long_side=300).dataset["a"]
    assert min_psnr <= compute_psnr_pq(stored.pair().hdr(), gmdata.read_hdr(source).limit_size(300)) < max_psnr
    np.testing.assert_array_equal(stored.gain((100, 120, 125, 150)), stored.gain()[100:225, 120:270])


def test_truncated_files_raise_input_errors(tmp_path):
    stored = build_dataset(write_file(tmp_path / "a.jpg", create_ultrahdr()), tmp_path / "set").dataset["a"]
    for part, read in {"sdr": stored.sdr, "gain": stored.gain, "thumbnail": stored.thumbnail}.items():
        write_file(stored.path(part), stored.path(part).read_bytes()[:1000])
        with pytest.raises(InputError, match=f"{part}/a"):
            read()


@pytest.mark.parametrize("part", ["sdr", "gain"])
def test_window_follows_a_replaced_or_truncated_file(tmp_path, part):
    sources = [write_file(tmp_path / f"{seed}.jpg", create_ultrahdr(seed)) for seed in range(2)]
    first, second = build_dataset(sources, tmp_path / "set").dataset.pairs()
    window = (60, 70, 20, 30)
    first.read_codes(part, window)
    write_file(first.path(part), second.path(part).read_bytes())
    np.testing.assert_array_equal(first.read_codes(part, window), second.read_codes(part)[60:80, 70:100])
    write_file(first.path(part), second.path(part).read_bytes()[:2000])
    with pytest.raises(InputError, match=f"{part}/0"):
        first.read_codes(part, window)


def test_windows_across_tiles_equal_the_whole_image(tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 256, (300, 530, 3), np.uint8)
    pair_io._write_tiff(tmp_path / "a.tif", codes)
    for _ in range(30):
        (top, bottom), (left, right) = (sorted(rng.choice([0, 1, 255, 256, 257, end], 2, False)) for end in (300, 530))
        actual = pair_io.read_codes(tmp_path / "a.tif", (top, left, bottom - top, right - left))
        np.testing.assert_array_equal(actual, codes[top:bottom, left:right])
