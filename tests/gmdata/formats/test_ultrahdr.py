"""Writing Ultra HDR, and decoding the result with other programs."""

import base64
import io

import colour
import imagecodecs
import numpy as np
import pytest
from PIL import Image

import gmdata
from gmdata import HdrImage, read_hdr
from gmdata.formats import jpeg_segments as segments
from gmdata.formats import ultrahdr, xmp
from gmdata.formats.reader import parse_image
from tests.gmdata.formats.samples import HDRGM_PACKET
from tests.support import (
    compute_psnr_pq,
    create_renditions,
    create_ultrahdr,
    encode_jpeg,
    run_in_chromium,
)


def create_unusual_base(codes):
    """Rotated, progressive and subsampled, with a caption, and with other markers ahead of EXIF."""
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Maker"
    caption = HDRGM_PACKET.replace(
        'g:Gamma="2"', 'xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="kept &amp; safe"'
    )
    data = encode_jpeg(np.rot90(codes).copy(), exif=exif.tobytes(), progressive=True, xmp=caption.encode())
    return data[:2] + b"\xff\xfe\0\x07hello" + data[2:]


def test_base_is_unmodified_and_rotated_once():
    sdr, hdr = create_renditions()
    hdr, base = HdrImage(hdr.pixels), create_unusual_base(sdr.pixels)
    data = ultrahdr.encode_ultrahdr(base, hdr)
    before, after = segments.parse_segments(base), segments.parse_segments(data)
    assert base[base.index(b"\xff\xdb") :] in data
    assert after.get_payload(segments.EXIF) == before.get_payload(segments.EXIF)
    assert xmp.read_properties(after.get_payload(segments.XMP), "http://purl.org/dc/elements/1.1/") == {
        "source": ["kept & safe"]
    }
    assert xmp.read_properties(after.get_payload(segments.XMP), xmp.HDRGM) == {"Version": ["1.0"]}
    assert after.read_mpf_offsets() == [after.end]
    assert compute_psnr_pq(parse_image(data).hdr(), hdr) > 45
    assert ultrahdr.encode_ultrahdr(data, hdr) == data  # writing again replaces the map and adds nothing


def test_xmp_matches_iso_and_pillow_reads_mpf_index():
    data = create_ultrahdr()
    iso, from_xmp = (parse_image(d).gain_map.metadata for d in (data, data.replace(b"urn:iso", b"urn:off")))
    assert iso.standard == "iso"
    assert from_xmp.standard == "xmp"
    assert (*iso.min, *iso.max, *iso.base_offset) == pytest.approx(
        (*from_xmp.min, *from_xmp.max, *from_xmp.base_offset), abs=1e-8
    )
    index = Image.open(io.BytesIO(data))._getmp()
    assert sum(entry["Size"] for entry in index[0xB002]) == len(data)


def test_adobe_rgb_base_round_trips():
    sdr, hdr = create_renditions()
    base = encode_jpeg(sdr.pixels, icc_profile=imagecodecs.cms_profile("adobergb"))
    hdr = HdrImage(hdr.pixels, "bt709")
    assert compute_psnr_pq(parse_image(ultrahdr.encode_ultrahdr(base, hdr)).hdr(), hdr) > 45


@pytest.fixture(params=["scene", "untagged", "grey", "real"])
def encoded_case(request):
    """An encoded Ultra HDR file, and the HDR image that it must decode to."""
    if request.param == "real":
        name = "gain-maps/validation/lightroom-rickaby_Dreamy_Milky_Way_20240808.jpg"
        hdr = read_hdr(request.getfixturevalue("shared") / name)
        hdr = HdrImage(hdr.pixels[900:1200, 400:700], hdr.primaries)
        return ultrahdr.encode_ultrahdr(ultrahdr.encode_base(gmdata.SdrImage.from_tone_mapping(hdr)), hdr), hdr
    sdr, hdr = create_renditions(3)
    if request.param == "scene":
        return ultrahdr.encode_ultrahdr(ultrahdr.encode_base(sdr), hdr), hdr
    grey = request.param == "grey"
    hdr = HdrImage(hdr.pixels[..., 1:2].repeat(3, 2) if grey else hdr.pixels)
    return ultrahdr.encode_ultrahdr(encode_jpeg(sdr.pixels[..., 1] if grey else sdr.pixels), hdr), hdr


@pytest.mark.parametrize("encoded_case", ["scene", "untagged", "real"], indirect=True)  # it rejects any grey base
def test_libultrahdr_decodes_expected_image(encoded_case):
    data, hdr = encoded_case
    assert compute_psnr_pq(HdrImage(imagecodecs.ultrahdr_decode(data)[..., :3], hdr.primaries), hdr) > 45


def test_chromium_decodes_expected_image(encoded_case, chromium):
    data, hdr = encoded_case
    page = f'<img id="image" src="data:image/jpeg;base64,{base64.b64encode(data).decode()}">'
    script = """
        await new Promise(done => addEventListener("load", done));
        const [width, height] = [image.naturalWidth, image.naturalHeight];
        const context = new OffscreenCanvas(width, height).getContext("2d", {colorType: "float16"});
        context.globalHDRHeadroom = 20;
        context.drawImage(image, 0, 0);
        return Array.from(context.getImageData(0, 0, width, height, {pixelFormat: "rgba-float16"}).data);"""
    signal = np.array(run_in_chromium(chromium, page, script)).reshape(*hdr.pixels.shape[:2], 4)[..., :3]
    assert compute_psnr_pq(HdrImage(np.sign(signal) * colour.models.eotf_sRGB(np.abs(signal))), hdr) > 45
