import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from gmdata import read_sdr
from gmdata.formats.exif import read_exif, reset_exif_orientation
from tests.gmdata.formats.samples import CODES, create_rotated_exif


@pytest.mark.parametrize("tag", [0x011A, 0x829A])
def test_corrupt_tag_does_not_affect_orientation(tag):
    data = bytearray(create_rotated_exif())
    entry = data.index(tag.to_bytes(2, "big"))
    data[entry + 8 : entry + 12] = b"\x7f\xff\xff\xff"  # its value now lies past the end
    exif = read_exif(bytes(data))
    assert exif.orientation == 6
    assert exif.capture["camera"] == "Maker"
    assert read_exif(reset_exif_orientation(bytes(data))).orientation == 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tiff", "webp", "avif", "heic"])
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    image = Image.fromarray(CODES[..., 0].repeat(8, 0).repeat(8, 1)).convert("RGB")
    exif = image.getexif()
    exif[0x0112] = orientation
    options = {"exif": exif} if suffix == "tiff" else {"exif": exif.tobytes(), "quality": 100}
    image.save(tmp_path / f"a.{suffix}", **options)
    np.testing.assert_allclose(
        read_sdr(tmp_path / f"a.{suffix}").pixels, np.asarray(ImageOps.exif_transpose(image)), atol=12
    )
