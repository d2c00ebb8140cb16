import imagecodecs
import numpy as np
import pytest

from gmdata.formats.jpeg_rate_control import QUALITIES, encode_within_size


@pytest.mark.parametrize("height", [1, 17, 400, 1000])
@pytest.mark.parametrize("has_flat_bands", [False, True])
def test_size_is_within_limit_even_if_sampled_bands_are_flat(height, has_flat_bands):
    codes = np.random.default_rng(height).integers(100, 156, (height, 64, 3), np.uint8)
    if has_flat_bands:
        codes[np.arange(height) // 16 % 2 == 1] = 128
    sizes = [len(imagecodecs.jpeg8_encode(codes, quality, subsampling="420", optimize=True)) for quality in QUALITIES]
    assert len(encode_within_size(codes, 0)) == sizes[0]
    assert sizes[2] <= len(encode_within_size(codes, sizes[6])) <= sizes[6]
    assert len(encode_within_size(codes, 10**8)) == sizes[-1]
