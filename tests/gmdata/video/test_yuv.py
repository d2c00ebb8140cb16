import av
import numpy as np
import pytest

from gmdata.video.yuv import YuvFrame
from tests.gmlut.video.support import create_frame, create_scene


def decode_to_codes(frame):
    return YuvFrame.from_av(frame).to_rgb() / 257


@pytest.mark.parametrize("format", ["yuv420p", "yuv422p", "yuv444p10le", "nv12", "yuv411p", "rgb24", "gbrp"])
@pytest.mark.parametrize(("matrix", "color_range"), [("ITU709", "MPEG"), ("ITU601", "JPEG")])
def test_decoding_inverts_swscale(format, matrix, color_range):
    pixels = create_scene(0, (65, 97))
    assert np.abs(decode_to_codes(create_frame(pixels, format, matrix, color_range)) - pixels).mean() < 1


@pytest.mark.parametrize(("size", "matrix"), [((576, 720), "ITU601"), ((16, 1280), "ITU709"), ((578, 16), "ITU709")])
def test_untagged_matrix_depends_on_size(size, matrix):
    frame = create_frame(np.full((*size, 3), (220, 30, 60), np.uint8), matrix=matrix)
    frame.colorspace, frame.color_range = 2, 0
    np.testing.assert_allclose(decode_to_codes(frame)[8, 8], (220, 30, 60), atol=2)


@pytest.mark.parametrize(("location", "x", "y"), [(0, 0, 0.5), (2, 0.5, 0.5), (3, 0, 0)])
def test_chroma_is_interpolated_at_its_location(location, x, y):
    rows, columns = np.indices((8, 8))
    planes = [np.full(256, 126), 100 + 4 * columns, 100 + 4 * rows]
    frame = av.VideoFrame.from_ndarray(np.concatenate(planes, axis=None).astype(np.uint8).reshape(24, 16), "yuv420p")
    frame.colorspace, frame.chroma_location = 1, location
    red, _, blue = decode_to_codes(frame)[6, 9] / 255 - 110 / 219
    assert 128 + 224 * blue / 1.8556 == pytest.approx(100 + 2 * (9 - x), abs=0.02)  # ITU-R BT.709, item 3.3
    assert 128 + 224 * red / 1.5748 == pytest.approx(100 + 2 * (6 - y), abs=0.02)
