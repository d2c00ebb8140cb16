"""Images for the tone mapping tests."""

import numpy as np

from gmdata import HdrImage


def create_grey_image(luminance):
    return HdrImage(np.dstack([luminance] * 3).astype(np.float32))


def compute_green_stops(sdr):
    return np.log2(sdr.to_linear().pixels[..., 1])
