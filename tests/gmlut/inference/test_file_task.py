import imagecodecs
import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import Image

import gmdata
import gmlut
from gmdata import read_hdr, read_sdr
from gmdata.formats import icc
from gmdata.formats.provenance import is_gain_file, is_prediction
from tests.support import (
    compute_psnr_pq,
    create_renditions,
    create_ultrahdr,
    encode_jpeg,
    invoke_command,
    write_file,
)

CODES = create_renditions(3)[0].pixels


def test_jpeg_becomes_ultrahdr_with_unchanged_base(tmp_path, shipped_predictor):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 8, "Maker"
    profile = icc.create_srgb_curve_profile("display-p3")
    original = encode_jpeg(np.rot90(CODES, -1).copy(), exif=exif.tobytes(), icc_profile=profile)
    source, target = write_file(tmp_path / "a.jpg", original), tmp_path / "a_hdr.jpg"
    result = invoke_command("gmlut", "predict", source, "--preview")
    assert result.exit_code == 0
    assert result.stdout.strip() == str(target)
    assert source.read_bytes() == original
    assert exif.tobytes() in target.read_bytes()
    assert original[original.index(b"ICC_PROFILE") :] in target.read_bytes()
    hdr = read_hdr(target)
    assert hdr.primaries == "display-p3"
    assert hdr.pixels.max() > 2
    assert compute_psnr_pq(hdr, shipped_predictor.predict(read_sdr(source))) > 45
    assert Image.open(tmp_path / "a_hdr.preview.jpg").size == (384, 96)


def test_every_input_format_is_converted_despite_one_truncated_file(tmp_path, shipped_predictor):
    pillow_heif.register_heif_opener()
    directory = tmp_path / "in"
    truncated = write_file(directory / "truncated.jpg", encode_jpeg(CODES)[:900])
    image = Image.fromarray(CODES)
    for name in ("a.PNG", "b.tiff", "c.webp", "d.avif", "e.heic"):
        image.save(directory / name)
    image.convert("L").save(directory / "grey.jpg")
    image.save(directory / "adobe.jpg", icc_profile=imagecodecs.cms_profile("adobergb"))
    write_file(directory / "16-bit.png", imagecodecs.png_encode(CODES.astype(np.uint16) * 257))
    write_file(directory / "sub/alpha.png", imagecodecs.png_encode(np.asarray(image.convert("RGBA"))))
    write_file(directory / "gain-map.jpg", create_ultrahdr())
    result = invoke_command("gmlut", "predict", directory, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert f"Error: {truncated}: " in result.stderr
    assert "gain-map.jpg: already has a gain map" in result.stderr
    for source in set(directory.rglob("*.*")) - {truncated}:
        target = tmp_path / "out" / source.relative_to(directory).with_suffix(".jpg")
        assert compute_psnr_pq(read_hdr(target), shipped_predictor.predict(read_sdr(source))) > 45


def test_transparent_pixels_become_white(tmp_path):
    source = write_file(tmp_path / "a.png", imagecodecs.png_encode(np.zeros((8, 8, 4), np.uint8)))
    assert read_sdr(gmlut.predict_files(source).written[0]).pixels.min() > 250


@pytest.mark.parametrize("format", ["avif", "exr", "png", "gain"])
def test_output_format_holds_marked_prediction(tmp_path, shipped_predictor, format):
    source = write_file(tmp_path / "a.jpg", encode_jpeg(CODES))
    (target,) = gmlut.predict_files(source, tmp_path / "out", format=format).written
    sdr, hdr = read_sdr(source), read_hdr(target)
    if format == "gain":
        hdr = gmdata.Pair(sdr, hdr.pixels).hdr()
    assert compute_psnr_pq(hdr, shipped_predictor.predict(sdr)) > (45 if format == "avif" else 75)
    renamed = target.rename(tmp_path / "renamed")
    assert is_prediction(renamed)
    assert is_gain_file(renamed) == (format == "gain")


@pytest.mark.parametrize("is_corrupt", [False, True])
def test_new_base_keeps_exif_and_is_rotated_once(tmp_path, is_corrupt):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Maker"
    Image.fromarray(CODES).save(tmp_path / "a.png", exif=b"not EXIF" if is_corrupt else exif)
    (target,) = gmlut.predict_files(tmp_path / "a.png").written
    assert read_hdr(target).pixels.shape == ((96, 128, 3) if is_corrupt else (128, 96, 3))
    assert gmdata.inspect(target).get("camera") == (None if is_corrupt else "Maker")


@pytest.mark.parametrize("format", ["jpg", "avif", "exr", "png"])
def test_output_keeps_xmp(tmp_path, format):
    packet = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Label="approved"/></rdf:RDF></x:xmpmeta>'
    )
    Image.fromarray(CODES).save(tmp_path / "a.webp", xmp=packet.encode())
    (target,) = gmlut.predict_files(tmp_path / "a.webp", format=format).written
    assert b"approved" in target.read_bytes()


@pytest.mark.parametrize("quality", [75, 95])
def test_jpeg_grows_by_at_most_30_percent_within_45_db(tmp_path, shipped_predictor, quality):
    source = tmp_path / "a.jpg"
    Image.fromarray(skimage.data.astronaut()).save(source, quality=quality)
    (target,) = gmlut.predict_files(source).written
    assert 1.2 < target.stat().st_size / source.stat().st_size <= 1.3
    assert compute_psnr_pq(read_hdr(target), shipped_predictor.predict(read_sdr(source))) > 45
