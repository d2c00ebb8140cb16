import numpy as np
import pytest

import gmdata
from gmdata import HdrImage, InputError, read_hdr
from gmdata.formats import provenance
from gmdata.formats.exr import encode_exr
from tests.gmdata.formats.samples import LINEAR_RGB, write_exr
from tests.support import (
    invoke_command,
    write_file,
)


def test_convert_never_overwrites_its_input(tmp_path):
    path = write_exr(tmp_path / "a.exr", {"RGB": LINEAR_RGB})
    before = path.read_bytes()
    (tmp_path / "link.exr").symlink_to(path)
    result = invoke_command("gmdata", "convert", tmp_path / "link.exr", path)
    assert result.exit_code == 1
    assert "overwritten" in result.stderr
    assert path.read_bytes() == before


def test_existing_output_is_replaced_only_with_overwrite(tmp_path):
    source = write_exr(tmp_path / "a.exr", {"RGB": LINEAR_RGB})
    target = write_file(tmp_path / "b.exr", b"user data")
    with pytest.raises(InputError, match="--overwrite"):
        gmdata.convert(source, target)
    assert target.read_bytes() == b"user data"
    gmdata.convert(source, target, overwrite=True)
    np.testing.assert_array_equal(read_hdr(target).pixels, LINEAR_RGB)


def test_output_is_checked_before_input_is_decoded(tmp_path):
    with pytest.raises(InputError, match=r"b\.exr: already exists"):
        gmdata.convert(write_file(tmp_path / "a.exr", b"corrupt"), write_file(tmp_path / "b.exr", b"user data"))


@pytest.mark.parametrize("suffix", ["jpg", "exr", "png", "tif", "hdr", "avif"])
@pytest.mark.parametrize("comment", ["", provenance.PREDICTION_MARKER])
def test_prediction_marker_is_kept_through_two_conversions(tmp_path, suffix, comment):
    source = write_file(tmp_path / "a.exr", encode_exr(HdrImage(LINEAR_RGB), comment=comment))
    gmdata.convert(source, tmp_path / f"b.{suffix}")
    gmdata.convert(tmp_path / f"b.{suffix}", tmp_path / "c.jpg")
    assert provenance.is_prediction(tmp_path / f"b.{suffix}") == bool(comment)
    assert provenance.is_prediction(tmp_path / "c.jpg") == bool(comment)


@pytest.mark.parametrize(("name", "comment"), [("a.gain.exr", ""), ("renamed.exr", provenance.GAIN_MARKER)])
def test_gain_file_is_rejected(tmp_path, name, comment):
    source = write_file(tmp_path / name, encode_exr(HdrImage(LINEAR_RGB), comment=comment))
    with pytest.raises(InputError, match="stops"):
        gmdata.convert(source, tmp_path / "b.png")
    assert not (tmp_path / "b.png").exists()
