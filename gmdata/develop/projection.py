"""Random crops, and random perspective views of equirectangular panoramas."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from ..image import HdrImage


def sample_crop(pixels: np.ndarray, min_fraction: float, rng: np.random.Generator) -> tuple[slice, ...]:
    """Sample row and column slices that keep at least `min_fraction` of each side of `pixels` (H, W, C)."""
    lengths = [int(np.ceil(side * rng.uniform(min_fraction, 1))) for side in pixels.shape[:2]]
    starts = rng.integers(np.subtract(pixels.shape[:2], lengths) + 1)
    return tuple(slice(start, start + length) for start, length in zip(starts, lengths, strict=True))


def is_panorama(scene: HdrImage) -> bool:
    """Return whether `scene` has an aspect ratio of 2:1 and is continuous from its right edge to its left."""
    height, width = scene.pixels.shape[:2]
    if width != 2 * height or height < 16:
        return False
    green = np.abs(np.nan_to_num(scene.pixels[:: max(1, height // 256), :, 1]))
    stops = np.log2(green + np.median(green) / 64 + 1e-30)
    column_differences = np.abs(np.diff(stops, axis=1)).mean(axis=0)
    seam_difference = np.abs(stops[:, 0] - stops[:, -1]).mean()
    return bool(seam_difference <= 2 * np.percentile(column_differences, 90))


def sample_perspective_view(panorama: HdrImage, rng: np.random.Generator) -> HdrImage:
    """Render the view of a hand-held camera that points near the horizon, in a random direction.

    The view has an aspect ratio of 4:3 or 3:4. Its long side has 3/8 of the panorama's width in pixels, and a
    field of view of 55 to 100 degrees.
    """
    height, width = panorama.pixels.shape[:2]
    field_of_view = np.radians(rng.uniform(55, 100))
    long_side = round(3 * width / 8)
    view_height, view_width = long_side * 3 // 4, long_side
    if rng.random() < 0.25:
        view_height, view_width = view_width, view_height
    rotation = Rotation.from_euler("YX", [rng.uniform(0, 360), rng.normal(5, 12)], degrees=True)

    centre = (np.array([view_height, view_width]) - 1) / 2
    camera_y, camera_x = np.mgrid[:view_height, :view_width] - centre[:, None, None]
    camera_z = np.full_like(camera_x, long_side / 2 / np.tan(field_of_view / 2))
    x, y, z = np.einsum("ij,jhw->ihw", rotation.as_matrix(), np.stack([camera_x, camera_y, camera_z]))
    rows = np.clip((np.arctan2(y, np.hypot(x, z)) / np.pi + 0.5) * height - 0.5, 0, height - 1)
    columns = (np.arctan2(x, z) / (2 * np.pi) + 0.5) * width - 0.5
    channels = [
        map_coordinates(panorama.pixels[..., channel], [rows, columns], order=1, mode="grid-wrap")
        for channel in range(3)
    ]
    return HdrImage(np.stack(channels, axis=-1), panorama.primaries)
