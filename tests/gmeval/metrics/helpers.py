"""Image pairs for the metric tests."""

import colour
import numpy as np

from gmdata import HdrImage, read_hdr
from gmeval.metrics.hdrvdp3 import Viewing
from tests.support import SHARED, create_renditions, load_shared_cases

GOLDEN_CASES = load_shared_cases("metric-pairs/expected.json", "pairs")
HDRVDP3_CONFIGS = load_shared_cases("metric-pairs/expected.json", "definitions").get("hdrvdp3", {}).get("configs", {})


def read_golden_pair(name):
    return [read_hdr(SHARED / "metric-pairs" / GOLDEN_CASES[name][role]) for role in ("test", "reference")]


def generate_hdrvdp3_cases(name):
    """Yield the arguments of `compare`, and the official scores, for each configuration of a golden pair."""
    pair = read_golden_pair(name)
    for key, config in HDRVDP3_CONFIGS.items():
        primaries = "bt2020" if "2020" in key else "bt709"
        nits = [image.to(primaries).pixels * 203 for image in pair]
        viewing = Viewing(config["pixels_per_degree"], config["color_encoding"], config["rgb_display"])
        yield (*nits, viewing), GOLDEN_CASES[name]["hdrvdp3"][key]


def create_distorted_pair(size=(70, 90), primaries="display-p3"):
    """Return a prediction with a tone error, a colour cast and noise, and its reference."""
    reference = create_renditions(2, size)[1].pixels
    noise = np.random.default_rng(0).normal(0, 0.02, reference.shape)
    return HdrImage(reference**1.1 * (1, 0.9, 1.1) + noise, primaries), HdrImage(reference, primaries)


def create_out_of_range_pair(size):
    """Return a distorted pair in which one pixel of the prediction exceeds the range of PQ."""
    prediction, reference = create_distorted_pair(size)
    prediction.pixels[0, 0] = 80
    return prediction, reference


def create_pu21_pair():
    """Return the BT.709 pair that gfxdisp/pu21 scored under Octave, with a transcription of MATLAB's SSIM."""
    y, x = np.mgrid[:48, :64] / 64
    reference = np.dstack([0.01 + 6 * x**3, 0.02 + y * (1.1 + np.sin(20 * x)), 0.3 + 0.25 * np.cos(9 * x * y)])
    prediction = reference**0.8 * (1.2, 1.0, 0.8) * (1 + 0.1 * np.sin(50 * y))[..., None]
    return HdrImage(prediction), HdrImage(reference)


def convert_to_bt2020_nits(image):
    """Convert a Display P3 image with colour-science."""
    return colour.RGB_to_RGB(image.pixels, "Display P3", "ITU-R BT.2020").clip(0) * 203
