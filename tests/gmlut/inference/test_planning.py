import shutil

import pytest

import gmlut
from gmdata import InputError
from tests.support import create_renditions, encode_jpeg, invoke_command, write_file, write_scenes

CODES = create_renditions(3)[0].pixels


def test_outputs_get_unique_names_and_never_replace_an_input(tmp_path):
    names = ["x/a.jpg", "x/a.png", "y/a.jpg", "out/b.jpg", "y/b.jpg"]
    sources = [write_file(tmp_path / name, encode_jpeg(CODES + index)) for index, name in enumerate(names)]
    result = gmlut.predict_files(sources, tmp_path / "out", overwrite=True)
    assert [path.name for path in result.written] == ["a-jpg-x.jpg", "a-jpg-y.jpg", "a-png.jpg", "b_hdr.jpg"]
    assert [failure.source for failure in result.failures] == [str(sources[4])]
    assert sources[3].read_bytes() == encode_jpeg(CODES + 3)


def test_earlier_predictions_are_recognised_by_content_not_by_name(tmp_path):
    for name in ("a.jpg", "b.preview.jpg", "sunset_hdr.jpg"):
        write_file(tmp_path / name, encode_jpeg(CODES))
    expected = [tmp_path / name for name in ("a_hdr.jpg", "b.preview_hdr.jpg", "sunset_hdr_hdr.jpg")]
    assert gmlut.predict_files(tmp_path, preview=True).written == expected
    shutil.copy(expected[0], tmp_path / "renamed.jpg")
    assert gmlut.predict_files(tmp_path).written == expected


def test_every_skipped_image_file_is_reported(tmp_path):
    write_file(tmp_path / "a.jpg", encode_jpeg(CODES))
    write_file(tmp_path / "scan.BMP", b"BM")
    write_file(tmp_path / "a.xmp", b"<x/>")
    write_scenes(tmp_path, [0])
    result = invoke_command("gmlut", "predict", tmp_path)
    assert result.exit_code == 1
    assert "scan.BMP: the .BMP format is not supported" in result.stderr
    assert "scene00.exr: skipped" in result.stderr
    assert "a.xmp" not in result.stderr
    assert result.stdout.strip() == str(tmp_path / "a_hdr.jpg")


def test_nothing_is_written_into_a_dataset(dataset, tmp_path):
    root = shutil.copytree(dataset.root, tmp_path / "nested/data")
    expected = sorted(root.rglob("*"))
    source = write_file(tmp_path / "a.jpg", encode_jpeg(CODES))
    assert gmlut.predict_files(tmp_path).written == [tmp_path / "a_hdr.jpg"]
    for inputs, out in ((root / "sdr", None), (source, root / "thumbnail"), (root, root / "gain")):
        with pytest.raises(InputError, match="part of a data set"):
            gmlut.predict_files(inputs, out)
    assert sorted(root.rglob("*")) == expected
