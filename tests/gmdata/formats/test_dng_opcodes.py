"""A scene that the lens has shaded must be restored by the file's opcodes. SciPy interpolates the expected gains."""

import struct

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from gmdata import InputError
from gmdata.formats.dng_opcodes import parse_opcode_list
from gmdata.formats.dng_tags import Tag
from tests.gmdata.formats.dng_writer import (
    LONG,
    RGGB,
    assert_decodes_to,
    capture_scene,
    create_scene,
    encode_dng,
    encode_gain_map,
    encode_opcodes,
    quantise_values,
)

SCENE = create_scene()
GRIDS = np.random.default_rng(0).uniform(1, 2, (3, 4, 4))


def interpolate_grid(grid, size, spacing=(1 / 2, 1 / 3), origin=(0, 0)):
    axes = [((np.arange(size[i]) + 0.5) / size[i] - origin[i]) / spacing[i] for i in range(2)]
    return map_coordinates(grid, np.meshgrid(*axes, indexing="ij"), order=1, mode="nearest")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("tag", [Tag.OpcodeList1, Tag.OpcodeList2])
@pytest.mark.parametrize("pattern", [RGGB, [[1, 2], [0, 1]]])
def test_one_gain_map_for_each_bayer_cell(order, tag, pattern):
    """List 1 applies to the stored codes with their margins, and list 2 to the active area without the black level."""
    margins = [(4, 2), (6, 0), (0, 0)]
    values = capture_scene(SCENE, pattern)
    if tag == Tag.OpcodeList1:
        values = np.pad(quantise_values(values), margins).astype(float)
    opcodes = [(1, bytes(68))]  # WarpRectilinear, which is skipped
    for index, (row, column) in enumerate(np.ndindex(2, 2)):
        values[row::2, column::2, 0] /= interpolate_grid(GRIDS[..., index], values.shape)[row::2, column::2]
        opcodes.append(encode_gain_map(GRIDS[..., index, None], (row, column, *values.shape[:2]), pitch=(2, 2)))
    codes = np.rint(values).astype("u2") if tag == Tag.OpcodeList1 else np.pad(quantise_values(values), margins)
    tags = {tag: encode_opcodes(*opcodes), Tag.ActiveArea: (LONG, [4, 6, 52, 66])}
    assert_decodes_to(encode_dng(codes, pattern, tags, order=order, use_sub_ifd=True), SCENE)


@pytest.mark.parametrize("tag, pattern", [(Tag.OpcodeList3, RGGB), (Tag.OpcodeList3, None), (Tag.OpcodeList2, None)])
@pytest.mark.parametrize("map_plane_count", [1, 2, 3])
def test_gain_map_planes_apply_to_camera_planes_before_the_crop(tag, pattern, map_plane_count):
    grids = 1 + (GRIDS[..., :map_plane_count] - 1) / 4
    gains = np.stack([interpolate_grid(grids[..., min(c, map_plane_count - 1)], (48, 60)) for c in range(3)], axis=2)
    values = capture_scene(capture_scene(SCENE, None) / gains, pattern, np.eye(3))
    tags = {tag: encode_opcodes(encode_gain_map(grids, (0, 0, 48, 60), planes=(0, 3)))}
    tags |= {Tag.DefaultCropOrigin: (LONG, [10, 6]), Tag.DefaultCropSize: (LONG, [40, 30])}
    assert_decodes_to(encode_dng(quantise_values(values), pattern, tags), SCENE[6:36, 10:50], rtol=0.015)


def test_gain_map_honours_area_plane_origin_spacing_and_the_white_level():
    geometry = {"spacing": (0.2, 0.15), "origin": (0.3, 0.25)}
    data = encode_opcodes(encode_gain_map(GRIDS[..., :1], (3, 5, 40, 99), (1, 1), (3, 1), **geometry))[1]
    image = np.full((48, 60, 3), 0.6, np.float32)
    expected = image.copy()
    expected[3:40:3, 5:, 1] *= interpolate_grid(GRIDS[..., 0], (48, 60), **geometry)[3:40:3, 5:]
    parse_opcode_list(data)[0].apply(image, 1)
    assert expected.max() > 1
    np.testing.assert_allclose(image, np.minimum(expected, 1), rtol=1e-6)


def test_radial_vignette_is_normalised_to_the_farthest_corner():
    y, x = np.indices((48, 60))
    radius = np.hypot(y - 0.4 * 47, x - 0.7 * 59) / np.hypot(0.6 * 47, 0.7 * 59)
    shaded = SCENE / (1 + 0.5 * radius**2 + 0.2 * radius**4 + 0.1 * radius**10)[..., None]
    tags = {Tag.OpcodeList3: encode_opcodes((3, struct.pack(">7d", 0.5, 0.2, 0, 0, 0.1, 0.7, 0.4)))}
    assert_decodes_to(encode_dng(quantise_values(capture_scene(shaded, None)), None, tags), SCENE, rtol=0.002)


def test_polynomial_maps_linear_values():
    tags = {Tag.OpcodeList2: encode_opcodes((8, struct.pack(">9I3d", 0, 0, 48, 60, 0, 3, 1, 1, 2, 0.05, 0, 1)))}
    codes = quantise_values(np.sqrt(capture_scene(SCENE, None) - 0.05))
    assert_decodes_to(encode_dng(codes, None, tags), SCENE, rtol=0.002)


@pytest.mark.parametrize(
    "data, message",
    [
        (encode_opcodes(encode_gain_map(GRIDS, (0, 0, 9, 9)))[1][:-1], "truncated"),
        (encode_opcodes(encode_gain_map(GRIDS, (0, 0, 9, 9), pitch=(0, 1)))[1], "RowPitch"),
        (encode_opcodes(encode_gain_map(GRIDS, (0, 0, 9, 9), spacing=(0, 1)))[1], "spacing"),
        (encode_opcodes(encode_gain_map(GRIDS * np.nan, (0, 0, 9, 9)))[1], "not finite"),
        (b"\xff" * 4, "at most 256 opcodes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_opcode_list_is_rejected(data, message):
    with pytest.raises(InputError, match=message):
        parse_opcode_list(data)
