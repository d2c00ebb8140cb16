"""The input, the prediction and the gain map side by side, for SDR displays."""

import io

import numpy as np
from PIL import Image, ImageDraw

from gmdata.colour import get_luminance_weights
from gmdata.gain import OFFSET
from gmdata.image import HdrImage, SdrImage

PREVIEW_LONG_SIDE = 900  # pixels, of each panel


def encode_preview(sdr: SdrImage, hdr: HdrImage, comment: str) -> bytes:
    """Return a JPEG of three panels: both images, and the luminance gain in grey.

    The images are dimmed equally, so that the predicted highlights fit in the SDR range.
    """
    before = sdr.to_linear().limit_size(PREVIEW_LONG_SIDE).to("bt709").pixels
    after = hdr.limit_size(PREVIEW_LONG_SIDE).to("bt709").pixels
    peak = max(float(np.quantile(after, 0.998)), 1.0)
    images = SdrImage.from_linear(HdrImage(np.hstack([before, after]) / peak)).pixels

    weights = get_luminance_weights("bt709")
    gain = np.log2((np.maximum(after @ weights, 0) + OFFSET) / (np.maximum(before @ weights, 0) + OFFSET))
    white_stops = max(float(gain.max()), 1.0)
    grey = np.rint(255 * (gain / white_stops).clip(0, 1)).astype(np.uint8)

    image = Image.fromarray(np.hstack([images, np.stack([grey] * 3, axis=-1)]))
    labels = [f"{name}, dimmed {np.log2(peak):.1f} stops" for name in ("SDR", "HDR")]
    for index, label in enumerate([*labels, f"Gain, 0 to {white_stops:.1f} stops"]):
        position = index * before.shape[1] + 10, 8
        ImageDraw.Draw(image).text(position, label, "white", font_size=18, stroke_width=2, stroke_fill="black")
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=90, comment=comment)
    return stream.getvalue()
