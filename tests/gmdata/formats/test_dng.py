"""DNG files whose scene is known must decode to it, whether LibRaw or the floating-point decoder reads them."""

import contextlib
import io
import random

import colour
import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image, ImageOps

from gmdata import InputError
from gmdata.formats import image_file
from gmdata.formats.dng import decode_dng, is_libraw_sufficient
from gmdata.formats.dng_samples import decode_samples
from gmdata.formats.dng_tags import Tag, parse_dng
from tests.gmdata.formats.dng_writer import (
    BLACK,
    BYTE,
    LONG,
    NEUTRAL,
    ORIENTATION,
    RATIONAL,
    RGB_TO_CAMERA,
    RGGB,
    SHORT,
    SRATIONAL,
    WHITE,
    XYZ_TO_CAMERA,
    assert_decodes_to,
    capture_scene,
    create_scene,
    decode_raw,
    encode_dng,
    encode_gain_map,
    encode_opcodes,
    quantise_values,
)
from tests.gmdata.formats.test_corrupt_input import MUTATION_COUNT, mutate_bytes

SCENE = create_scene()
X_TRANS = [[int(cell) for cell in row] for row in ("102120", "211011", "011211", "120102", "011211", "211011")]
PATTERNS = {
    "RGGB": RGGB,
    "BGGR": [[2, 1], [1, 0]],
    "GRBG": [[1, 0], [2, 1]],
    "GBRG": [[1, 2], [0, 1]],
    "X-Trans": X_TRANS,
    "Quad Bayer": np.kron(RGGB, np.ones((2, 2), int)).tolist(),
    "linear": None,
}
# A gain of 1 changes no value, but LibRaw is no longer used for the file.
UNIT_GAIN = {Tag.OpcodeList2: encode_opcodes(encode_gain_map(np.ones((1, 1, 1)), (0, 0, 0, 0)))}
both_decoders = pytest.mark.parametrize("decoder_tags", [{}, UNIT_GAIN], ids=["LibRaw", "float"])


def encode_scene(scene, tags, pattern=RGGB, **options):
    return encode_dng(quantise_values(capture_scene(scene, pattern)), pattern, tags, **options)


@both_decoders
@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("margins", [(0, 0), (6, 12), (3, 5)])
def test_default_crop_and_pattern_start_at_the_active_area(name, margins, decoder_tags):
    top, left = margins
    codes = np.pad(quantise_values(capture_scene(SCENE, PATTERNS[name])), [(top, 2), (left, 4), (0, 0)])
    tags = {
        Tag.ActiveArea: (LONG, [top, left, top + 48, left + 60]),
        Tag.DefaultCropOrigin: (RATIONAL, [7, 4]),
        Tag.DefaultCropSize: (SHORT, [45, 40]),
    }
    assert_decodes_to(encode_dng(codes, PATTERNS[name], tags | decoder_tags), SCENE[4:44, 7:52])


@both_decoders
def test_x_trans_file_that_is_large_enough_for_libraw(decoder_tags):
    scene = create_scene(516, 516)
    data = encode_scene(scene, decoder_tags, X_TRANS)
    assert is_libraw_sufficient(parse_dng(data)) == (not decoder_tags)
    assert_decodes_to(data, scene)


@both_decoders
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_applies_after_the_crop(orientation, decoder_tags):
    indices = Image.fromarray(np.arange(48 * 60, dtype=np.int32).reshape(48, 60)[2:32, 16:56])
    indices.getexif()[ORIENTATION] = orientation
    expected = SCENE.reshape(-1, 3)[np.asarray(ImageOps.exif_transpose(indices))]
    tags = {
        ORIENTATION: (SHORT, orientation),
        Tag.DefaultCropOrigin: (LONG, [16, 2]),
        Tag.DefaultCropSize: (LONG, [40, 30]),
    }
    assert_decodes_to(encode_scene(SCENE, tags | decoder_tags, use_sub_ifd=True), expected)


@both_decoders
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("use_sub_ifd", [False, True])
@pytest.mark.parametrize("storage", [{}, {"bits": 14}, {"tile": 32}])
def test_baseline_exposure_scales_every_storage_layout(order, use_sub_ifd, storage, decoder_tags):
    tags = {Tag.BaselineExposure: (SRATIONAL, -1.25), Tag.BaselineExposureOffset: (SRATIONAL, 0.5)} | decoder_tags
    data = encode_scene(SCENE, tags, order=order, use_sub_ifd=use_sub_ifd, **storage)
    assert is_libraw_sufficient(parse_dng(data)) == (not decoder_tags)
    assert_decodes_to(data, SCENE * 2**-0.75)


@both_decoders
@pytest.mark.parametrize("pattern", [RGGB, None])
def test_white_level_does_not_depend_on_the_largest_sample(pattern, decoder_tags):
    scene = np.full((24, 24, 3), (0.9, 0.8, 0.7))
    assert_decodes_to(encode_scene(scene, decoder_tags, pattern), scene, rtol=0.002)


@both_decoders
def test_saturated_highlights_are_neutral(decoder_tags):
    expected = np.full((24, 24, 3), np.mean(1 / NEUTRAL))
    assert_decodes_to(encode_scene(np.full((24, 24, 3), 9.0), decoder_tags), expected)


@pytest.mark.parametrize("pattern", [None, [[0]]])
def test_monochrome_is_grey(pattern):
    tags = dict.fromkeys([Tag.ColorMatrix1, Tag.AsShotNeutral]) | {Tag.BaselineExposure: (SRATIONAL, 1)}
    data = encode_dng(quantise_values(SCENE[..., :1]), pattern, tags)
    assert_decodes_to(data, 2 * SCENE[..., :1].repeat(3, 2), rtol=2e-4)


@both_decoders
def test_missing_white_balance_is_daylight_and_not_the_mean_colour(decoder_tags):
    scene = SCENE * [1.5, 0.8, 0.4]
    assert_decodes_to(encode_scene(scene, {Tag.AsShotNeutral: None} | decoder_tags), scene, rtol=0.015)


def test_white_xy_selects_the_matrix_of_its_illuminant():
    tungsten_xy = colour.CCS_ILLUMINANTS["cie_2_1931"]["A"]
    tungsten_matrix = np.diag([1.1, 1, 1.3]) @ XYZ_TO_CAMERA
    neutral = tungsten_matrix @ colour.xy_to_XYZ(tungsten_xy)
    tags = {
        Tag.AsShotNeutral: None,
        Tag.AsShotWhiteXY: (RATIONAL, tungsten_xy),
        Tag.ColorMatrix2: (SRATIONAL, tungsten_matrix),
        Tag.CalibrationIlluminant2: (SHORT, 17),
    }
    codes = quantise_values(np.full((24, 24, 3), 0.5 * neutral / neutral.max()))
    assert_decodes_to(encode_dng(codes, None, tags), np.full((24, 24, 3), 0.5))


def test_four_colour_sensor():
    rgb_to_camera = np.vstack([RGB_TO_CAMERA, [0.05, 0.4, 0.4]])
    pattern = [[0, 1], [3, 2]]
    tags = {
        Tag.CFAPlaneColor: (BYTE, [0, 1, 2, 3]),
        Tag.ColorMatrix1: (SRATIONAL, rgb_to_camera @ np.linalg.solve(RGB_TO_CAMERA, XYZ_TO_CAMERA)),
        Tag.AsShotNeutral: (RATIONAL, rgb_to_camera.sum(axis=1)),
    }
    assert_decodes_to(encode_dng(quantise_values(capture_scene(SCENE, pattern, rgb_to_camera)), pattern, tags), SCENE)


def test_linearisation_table_and_every_black_level_apply():
    black_pattern, column_deltas, row_deltas = np.array([[100, 200], [300, 400]]), np.arange(60), 2 * np.arange(48)
    black = np.tile(black_pattern, (24, 30)) + column_deltas + row_deltas[:, None]
    linear_codes = black + capture_scene(SCENE)[..., 0] * (WHITE - black.max())
    table = np.rint(np.linspace(0, 1, 4096) ** 2 * WHITE)
    tags = {
        Tag.LinearizationTable: (SHORT, table),
        Tag.BlackLevelRepeatDim: (SHORT, [2, 2]),
        Tag.BlackLevel: (RATIONAL, black_pattern),
        Tag.BlackLevelDeltaH: (SRATIONAL, column_deltas),
        Tag.BlackLevelDeltaV: (SRATIONAL, row_deltas),
    }
    assert_decodes_to(encode_dng(np.searchsorted(table, linear_codes)[..., None].astype("u2"), RGGB, tags), SCENE)


def test_each_plane_has_its_own_white_level():
    white = np.array([9000, 16000, 12000])
    codes = np.rint(BLACK + capture_scene(SCENE, None) * (white - BLACK)).astype("u2")
    assert_decodes_to(encode_dng(codes, None, {Tag.WhiteLevel: (SHORT, white)}), SCENE)


def test_interleaved_rows_and_columns_are_reordered():
    codes = quantise_values(capture_scene(SCENE))
    codes = np.vstack([codes[start::5] for start in range(5)])
    codes = np.hstack([codes[:, start::2] for start in range(2)])
    tags = {Tag.RowInterleaveFactor: (SHORT, 5), Tag.ColumnInterleaveFactor: (SHORT, 2)}
    assert_decodes_to(encode_dng(codes, RGGB, tags), SCENE)


def test_default_scale_gives_square_pixels():
    assert_decodes_to(encode_scene(SCENE, {Tag.DefaultScale: (RATIONAL, [1, 1.5])}), create_scene(72, 60))


@pytest.mark.parametrize("pattern", [RGGB, None])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [16, 24, 32])
@pytest.mark.parametrize("predictor, tile", [(None, None), (3, None), (34894, 32), (34895, 48)])
def test_floats_keep_twenty_stops_and_values_above_white(pattern, order, bits, predictor, tile):
    scene = np.vstack([SCENE * 256, SCENE / 4096])
    samples = capture_scene(scene, pattern)
    pixels = decode_raw(encode_dng(samples, pattern, bits=bits, order=order, predictor=predictor, tile=tile))
    for rows in (np.s_[4:42], np.s_[54:-4]):
        np.testing.assert_allclose(pixels[rows, 4:-4], scene[rows, 4:-4], rtol=0.015)


@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": True},
        {"planarconfig": "separate"},
        {"compression": "zlib", "predictor": True},
        {"compression": 52546, "compressionargs": {"lossless": True}, "tile": (32, 32)},
    ],
    ids=["BigTIFF", "planar", "Deflate", "JPEG XL"],
)
def test_storage_that_libraw_does_not_read(options):
    codes, stream = np.rint(SCENE * 65535).astype("u2"), io.BytesIO()
    codes = np.moveaxis(codes, 2, 0) if "planarconfig" in options else codes
    tags = [(Tag.DNGVersion, "B", 4, (1, 7, 0, 0), True), (ORIENTATION, "H", 1, 3, True)]
    tifffile.imwrite(stream, codes, photometric="rgb", metadata=None, extratags=tags, **options)
    stream.seek(0)
    tifffile.TiffFile(stream).pages.first.tags["PhotometricInterpretation"].overwrite(34892)
    assert_decodes_to(stream.getvalue(), colour.RGB_to_RGB(SCENE[::-1, ::-1], "ITU-R BT.709", "Display P3"), rtol=1e-3)


def test_floats_use_their_levels_and_may_be_non_finite():
    samples = 10 + 990 * capture_scene(SCENE, None)
    samples[0, :3, 0] = np.nan, np.inf, -np.inf
    data = encode_dng(
        samples, None, {Tag.BlackLevel: (RATIONAL, [10] * 3), Tag.WhiteLevel: (LONG, [1000] * 3)}, bits=32
    )
    assert_decodes_to(data, SCENE, rtol=1e-3)


@pytest.mark.parametrize(
    "tags, message",
    [
        ({Tag.ActiveArea: (LONG, [0, 0, 49, 60])}, "ActiveArea must be within 60 x 48"),
        ({Tag.DefaultCropOrigin: (LONG, [60, 0])}, "default crop must start within"),
        ({Tag.DefaultCropSize: (LONG, [1, 2, 3])}, "DefaultCropSize must have 2 values, got 3"),
        ({Tag.DefaultScale: (RATIONAL, [1, 900])}, "DefaultScale"),
        ({Tag.BaselineExposure: (SRATIONAL, 500)}, "BaselineExposure.*500"),
        ({Tag.WhiteLevel: (SHORT, 5)}, "WhiteLevel must exceed"),
        ({Tag.CFAPattern: (BYTE, [0, 1, 1, 0])}, "CFAPattern"),
        ({Tag.ColorMatrix1: (SRATIONAL, [1] * 9)}, "does not define a colour space"),
        ({279: (LONG, 10**6)}, "truncated"),
        ({256: (LONG, 10**8)}, "over the limit"),
    ],
)
def test_invalid_tag_is_named(tags, message):
    with pytest.raises(InputError, match=message):
        decode_raw(encode_scene(SCENE, tags | UNIT_GAIN))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pattern", [RGGB, None])
def test_mutated_file_gives_finite_pixels_or_input_error(monkeypatch, pattern):
    monkeypatch.setattr(image_file, "MAX_PIXELS", 10_000)
    tags = {
        Tag.OpcodeList2: encode_opcodes(encode_gain_map(np.ones((2, 2, 1)), (0, 0, 4, 4))),
        Tag.ActiveArea: (LONG, [0, 0, 4, 4]),
        Tag.DefaultCropSize: (RATIONAL, [3, 3]),
        Tag.BlackLevel: (RATIONAL, 0),
    }
    options = {"bits": 24, "predictor": 3, "tile": 16} if pattern else {"use_sub_ifd": True}
    original, rng = encode_dng(capture_scene(SCENE[:4, :4], pattern), pattern, tags, **options), random.Random(0)
    decode_raw(original)
    for _ in range(MUTATION_COUNT // 4):
        with contextlib.suppress(InputError):
            assert np.isfinite(decode_raw(mutate_bytes(original, rng))).all()


@pytest.mark.parametrize("name", ["colorchart.dng", "canon_eos_6d.dng"])
def test_both_decoders_agree_on_real_files(shared, name):
    data = (shared / "raw" / name).read_bytes()
    dng = parse_dng(data)
    assert is_libraw_sufficient(dng)
    expected, actual = decode_raw(data)[::4, ::4], decode_dng(dng, "display-p3")[::4, ::4]
    assert np.abs(actual - expected).mean() < 0.02 * expected.mean()  # highlights are blended differently
    np.testing.assert_allclose(np.median(actual, (0, 1)), np.median(expected, (0, 1)), rtol=0.01)
    if dng.cfa_pattern is not None and Tag.LinearizationTable not in dng:
        with rawpy.imread(str(shared / "raw" / name)) as raw:
            np.testing.assert_array_equal(decode_samples(dng)[..., 0], raw.raw_image)
