"""Synthetic HDR scenes and RAW files for the demo, the tests and the benchmarks."""

import io

import numpy as np

from .colour import compute_rgb_to_xyz_matrix, get_luminance_weights
from .image import HdrImage
from .kernels.resample import resize

_BLACK_LEVEL, _WHITE_LEVEL = 256, 16383
_NEUTRAL = np.array([0.5, 1.0, 0.7])  # a typical sensor's response to white
_CROSSTALK = np.array([[0.70, 0.25, 0.05], [0.10, 0.75, 0.15], [0.03, 0.25, 0.72]])


def render_scene(seed: int, size: tuple[int, int] = (384, 512)) -> HdrImage:
    """Render hills, houses and clouds, by day or at dusk, with a dynamic range of about twelve stops.

    Args:
        seed: Seed that determines the scene.
        size: Height and width in pixels.

    Returns:
        Scene-linear RGB in BT.709 primaries, shape (height, width, 3).
    """
    rng = np.random.default_rng(seed)
    height, width = size
    y = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    x = np.linspace(0, 1, width, dtype=np.float32)[None, :]

    def sample_noise(row_count: int, column_count: int, octave_count: int) -> np.ndarray:
        layers = (
            rng.standard_normal((row_count << octave, column_count << octave), np.float32) * 0.55**octave
            for octave in range(octave_count)
        )
        return np.sum([resize(layer, size, "cubic") for layer in layers], axis=0)

    def sample_colour(*rgb: float) -> np.ndarray:
        return (np.array(rgb) * rng.uniform(0.8, 1.2, 3)).astype(np.float32)

    dusk = rng.random()
    sun_x, sun_y = rng.uniform(0.1, 0.9), rng.uniform(0.05, 0.35)
    sun_distance = np.hypot((x - sun_x) * width / height, y - sun_y)[..., None]
    sunlight = sample_colour(1, 0.95 - 0.4 * dusk, 0.85 - 0.6 * dusk)
    sky = sample_colour(0.25, 0.5, 1.1) * (0.6 + 2 * y[..., None]) + sunlight * (
        0.25 / (0.03 + sun_distance) + 300 * (sun_distance < 0.02)
    )
    cloud = np.clip(sample_noise(6, 4, 5) + rng.uniform(-1, 0.3), 0, 1)[..., None]
    scene = sky + cloud * (sunlight * (1.5 + 0.3 / (0.05 + sun_distance)) - sky) * 0.8

    daylight = 1.2 - dusk
    for ridge, haze in ((0.45, 0.3), (0.6, 0.1), (0.75, 0.0)):
        ground = sample_colour(0.12, 0.22, 0.07) * np.exp2(0.5 * sample_noise(12, 12, 5))[..., None] * daylight
        is_ground = (y > ridge + 0.06 * sample_noise(1, 4, 4))[..., None]
        scene = np.where(is_ground, ground + haze * sample_colour(0.5, 0.7, 1), scene)
    for _ in range(rng.integers(3, 8)):
        left, top = rng.uniform(0, 0.9), rng.uniform(0.55, 0.85)
        house = (x > left) & (x < left + rng.uniform(0.06, 0.16)) & (y > top) & (y < top + 0.14)
        scene[house] = sample_colour(*rng.uniform(0.1, 0.7, 3)) * daylight
        windows = house & (np.sin((x - left) * 170) < -0.5) & (np.sin((y - top) * 130) < -0.3)
        scene[windows] = sample_colour(1, 0.7, 0.3) * (8 if dusk > 0.5 else 0.03)
    return HdrImage(scene, "bt709")


def encode_dng(scene: HdrImage) -> bytes:
    """Encode `scene` as the DNG file of a 14-bit Bayer sensor, exposed so that its brightest 0.5% clips."""
    import tifffile  # imported late, so that render_scene works on a host without tifffile

    to_camera = _NEUTRAL[:, None] * _CROSSTALK
    linear_rgb = scene.to("bt709").pixels
    white = np.percentile(linear_rgb[::4, ::4] @ get_luminance_weights("bt709"), 99.5)
    mosaic = np.empty(linear_rgb.shape[:2], np.float32)
    for row, column, channel in ((0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 2)):
        mosaic[row::2, column::2] = linear_rgb[row::2, column::2] @ (to_camera[channel] / white).astype(np.float32)
    codes = np.rint(_BLACK_LEVEL + np.clip(mosaic, 0, 1) * (_WHITE_LEVEL - _BLACK_LEVEL)).astype(np.uint16)

    def to_rationals(values: np.ndarray) -> list[int]:
        return [number for value in values.ravel() for number in (round(value * 10_000), 10_000)]

    xyz_to_camera = to_camera @ np.linalg.inv(compute_rgb_to_xyz_matrix("bt709"))
    tags = [
        (271, "s", 0, "gmlut", True),  # Make
        (272, "s", 0, "Synthetic", True),  # Model
        (33421, "H", 2, (2, 2), True),  # CFARepeatPatternDim
        (33422, "B", 4, (0, 1, 1, 2), True),  # CFAPattern
        (50706, "B", 4, (1, 4, 0, 0), True),  # DNGVersion
        (50708, "s", 0, "gmlut Synthetic", True),  # UniqueCameraModel
        (50714, "H", 1, _BLACK_LEVEL, True),  # BlackLevel
        (50717, "H", 1, _WHITE_LEVEL, True),  # WhiteLevel
        (50721, "2i", 9, to_rationals(xyz_to_camera), True),  # ColorMatrix1
        (50728, "2I", 3, to_rationals(_NEUTRAL), True),  # AsShotNeutral
        (50778, "H", 1, 21, True),  # CalibrationIlluminant1: D65
    ]
    stream = io.BytesIO()
    tifffile.imwrite(stream, codes, photometric="cfa", subfiletype=0, metadata=None, extratags=tags)
    return stream.getvalue()
