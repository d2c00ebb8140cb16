import sys

import colour
import imagecodecs
import numpy as np
import onnxruntime
import pytest

import gmlut
from gmdata import HdrImage, InputError, read_sdr
from tests.support import (
    compute_max_stops_error,
    compute_psnr_pq,
    create_renditions,
    invoke_command,
    write_file,
)

CODES = create_renditions(3)[0].pixels


def test_onnx_runtime_matches_predictor_for_any_size(tmp_path, shipped_predictor):
    assert invoke_command("gmlut", "export", "--out", tmp_path / "model.onnx").exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for size in [(1, 1), (7, 5), (301, 520)]:
        codes = create_renditions(2, size)[0].pixels
        (hdr,) = session.run(None, {"sdr": codes.transpose(2, 0, 1)[None] / np.float32(255)})
        assert compute_max_stops_error(hdr[0].transpose(1, 2, 0), shipped_predictor.predict(codes).pixels) < 1e-3
    assert b"/gmlut/" not in (tmp_path / "model.onnx").read_bytes()


def test_missing_extra_gives_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(InputError, match=r'pip install ".\[onnx\]"'):
        gmlut.export_onnx(tmp_path / "a.onnx")


def test_cube_applied_by_colour_science_approximates_predictor(tmp_path, shipped_predictor):
    source = write_file(tmp_path / "a.png", imagecodecs.png_encode(CODES))
    assert invoke_command("gmlut", "export", "--out", tmp_path / "a.cube", "--picture", source).exit_code == 0
    signal = colour.read_LUT(str(tmp_path / "a.cube")).apply(CODES / 255)
    actual, expected = (
        HdrImage(colour.models.eotf_ST2084(signal) / 203, "bt2020"),
        shipped_predictor.predict(CODES),
    )
    assert compute_psnr_pq(actual, expected) > max(36, compute_psnr_pq(read_sdr(source).to_linear(), expected) + 6)


def test_cube_is_replaced_only_for_same_image_and_if_unedited(tmp_path):
    first, second = (write_file(tmp_path / name, imagecodecs.png_encode(CODES)) for name in ("a.png", "b.png"))
    cube = tmp_path / "a.cube"
    gmlut.export_cube(cube, first, size=2)
    gmlut.export_cube(cube, first, size=3)
    with pytest.raises(InputError, match="--overwrite"):
        gmlut.export_cube(cube, second)
    cube.write_text(cube.read_text().replace("gmlut: bt709", "My grade"))
    with pytest.raises(InputError, match="--overwrite"):
        gmlut.export_cube(cube, first)
    assert "LUT_3D_SIZE 3" in cube.read_text()
