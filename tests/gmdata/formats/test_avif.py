import colour
import imagecodecs
import numpy as np
import pytest

from gmdata import HdrImage, InputError
from gmdata.formats.avif import encode_pq_avif
from gmdata.formats.metadata import ImageMetadata
from tests.gmdata.formats.samples import XMP_PACKET


def test_output_is_tagged_ten_bit_pq():
    linear_rgb = np.broadcast_to(np.array([4.0, 1.0, 0.25]), (15, 17, 3))
    data = encode_pq_avif(HdrImage(linear_rgb, "display-p3"), "a comment", ImageMetadata(xmp=XMP_PACKET))
    info = imagecodecs.avif_info(data)
    assert [info[key] for key in ("bitspersample", "primaries", "transfer", "matrix")] == [10, 9, 16, 9]
    nits = colour.RGB_to_RGB(linear_rgb, "Display P3", "ITU-R BT.2020") * 203
    np.testing.assert_allclose(imagecodecs.avif_decode(data), colour.models.eotf_inverse_ST2084(nits) * 1023, atol=2)
    assert int.from_bytes(data.partition(b"clli")[2][:2]) == pytest.approx(nits.max(), rel=0.01)
    assert b"a comment" in data


def test_image_that_decoders_reject_is_not_encoded():
    with pytest.raises(InputError, match="40000 x 1"):
        encode_pq_avif(HdrImage(np.ones((1, 40_000, 3))))
