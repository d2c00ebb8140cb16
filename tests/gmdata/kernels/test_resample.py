import numpy as np
import pytest
import torch
from hypothesis import given
from PIL import Image

from gmdata.kernels.resample import resize
from tests.gmdata.kernels.helpers import create_noise, deterministic_examples, image_sizes


@deterministic_examples
@given(image_sizes, image_sizes)
def test_bilinear_matches_torch(input_size, output_size):
    image = create_noise(*input_size, 3)
    batch = torch.from_numpy(image).permute(2, 0, 1)[None]
    expected = torch.nn.functional.interpolate(batch, output_size, mode="bilinear")[0].permute(1, 2, 0)
    np.testing.assert_allclose(resize(image, output_size, "bilinear"), expected, atol=3e-5)


@deterministic_examples
@given(image_sizes, image_sizes)
def test_area_matches_exact_average(input_size, output_size):
    height, width = min(output_size[0], input_size[0]), min(output_size[1], input_size[1])
    image = create_noise(*input_size)
    rows = image.repeat(height, 0).reshape(height, input_size[0], -1).mean(axis=1, dtype=float)
    expected = rows.repeat(width, 1).reshape(height, width, -1).mean(axis=2)
    np.testing.assert_allclose(resize(image, (height, width), "area"), expected, atol=1e-5)


@pytest.mark.parametrize("size", [(23, 31), (150, 201)])
def test_cubic_matches_pillow_except_at_the_border(size):
    image = create_noise(70, 90)
    expected = np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))
    np.testing.assert_allclose(resize(image, size, "cubic")[5:-5, 5:-5], expected[5:-5, 5:-5], atol=1e-5)
