import colour
import numpy as np
import pytest

import gmdata
from gmdata import InputError, read_hdr
from tests.gmdata.formats.samples import LINEAR_RGB, write_exr


def test_white_luminance_overrides_unit_option(tmp_path):
    tagged, untagged = (
        write_exr(tmp_path / "a.exr", {"RGB": LINEAR_RGB}, whiteLuminance=100.0),
        write_exr(tmp_path / "b.exr", {"RGB": LINEAR_RGB}),
    )
    np.testing.assert_allclose(read_hdr(tagged, unit="nits").pixels, LINEAR_RGB * 100 / 203, rtol=1e-6)
    np.testing.assert_allclose(read_hdr(untagged, unit="nits").pixels, LINEAR_RGB / 203, rtol=1e-6)
    assert read_hdr(untagged, primaries="bt2020").primaries == "bt2020"


def test_data_window_is_cropped_and_padded_to_display_window(tmp_path):
    def create_window(*corners):
        return tuple(np.array(corner, np.int32) for corner in corners)

    path = write_exr(
        tmp_path / "a.exr",
        {"RGB": LINEAR_RGB},
        dataWindow=create_window((-2, 3), (7, 8)),
        displayWindow=create_window((0, 0), (11, 6)),
    )
    expected = np.zeros((7, 12, 3), np.float32)
    expected[3:, :8] = LINEAR_RGB[:4, 2:]
    np.testing.assert_array_equal(read_hdr(path).pixels, expected)


def test_alpha_layers_luminance_and_non_finite_values_are_read(tmp_path):
    non_finite = LINEAR_RGB.copy()
    non_finite[0, 0] = np.nan, np.inf, -1
    rgba = np.dstack([non_finite, np.full((6, 10), 0.5, np.float32)])
    np.testing.assert_array_equal(read_hdr(write_exr(tmp_path / "a.exr", {"RGBA": rgba})).pixels, non_finite)
    layer = {f"beauty.{name}": LINEAR_RGB[..., index].copy() for index, name in enumerate("RGB")}
    np.testing.assert_array_equal(read_hdr(write_exr(tmp_path / "b.exr", layer)).pixels, LINEAR_RGB)
    np.testing.assert_array_equal(
        read_hdr(write_exr(tmp_path / "c.exr", {"Y": LINEAR_RGB[..., 0].copy()})).pixels,
        LINEAR_RGB[..., :1].repeat(3, 2),
    )
    with pytest.raises(InputError, match="channels: Z"):
        read_hdr(write_exr(tmp_path / "d.exr", {"Z": LINEAR_RGB[..., 0].copy()}))


@pytest.mark.parametrize(
    ("interop_id", "colour_space"),
    [
        ("lin_ap0_scene", "ACES2065-1"),
        ("lin_ap1_scene", "ACEScg"),
        ("lin_rec709_scene", "ITU-R BT.709"),
        ("lin_p3d65_display", "Display P3"),
        ("lin_rec2020_scene", "ITU-R BT.2020"),
        ("lin_adobergb_scene", "Adobe RGB (1998)"),
        ("g22_adobergb_scene", "Adobe RGB (1998)"),
        ("srgb_p3d65_scene", "Display P3"),
    ],
)
def test_color_interop_id_is_applied(tmp_path, interop_id, colour_space):
    path = write_exr(tmp_path / "a.exr", {"RGB": LINEAR_RGB}, colorInteropID=interop_id)
    is_encoded = not interop_id.startswith("lin")
    expected = colour.RGB_to_RGB(LINEAR_RGB, colour_space, "ITU-R BT.2020", "Bradford", apply_cctf_decoding=is_encoded)
    np.testing.assert_allclose(read_hdr(path).to("bt2020").pixels, expected, atol=2e-3, rtol=1e-3)


def test_unknown_color_interop_id_is_reported(tmp_path):
    path = write_exr(tmp_path / "a.exr", {"RGB": LINEAR_RGB}, colorInteropID="ocio:lin_awg4_scene")
    assert read_hdr(path, primaries="bt2020").primaries == "bt2020"
    assert "lin_awg4_scene" in " ".join(gmdata.inspect(path)["notes"])


@pytest.mark.parametrize(
    "header",
    [{"chromaticities": (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)}, {"colorInteropID": "lin_ciexyzd65_scene"}],
)
def test_xyz_gets_no_white_point_adaptation(tmp_path, header):
    xyz = colour.RGB_to_XYZ(LINEAR_RGB, "ITU-R BT.709").astype(np.float32, order="C")
    image = read_hdr(write_exr(tmp_path / "a.exr", {"RGB": xyz}, **header))
    np.testing.assert_allclose(image.to("bt709").pixels, LINEAR_RGB, atol=1e-4)
