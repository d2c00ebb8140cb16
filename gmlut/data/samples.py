"""Samples of one pair: crops, their flips and rotations, and their conversion to tensors."""

from typing import NamedTuple

import numpy as np
import torch

from gmdata.dataset.reader import StoredPair

# Whether each `augment` setting allows a horizontal flip, a vertical flip and a transposition.
AUGMENTATIONS = {"none": (0, 0, 0), "mirror": (1, 0, 0), "all": (1, 1, 1)}


class Sample(NamedTuple):
    """The whole image, a crop or scattered pixels of one pair. For scattered pixels, h is 1 and w is their number.

    Attributes:
        thumbnail: SDR code values of the whole image, shape (256, 256, 3), uint8.
        sdr: SDR code values, shape (h, w, 3), uint8.
        gain: Gain in stops, shape (h, w, 3).
        position: x and y in the whole image, from 0 to 1, shape (h, w, 2).
    """

    thumbnail: np.ndarray
    sdr: np.ndarray
    gain: np.ndarray
    position: np.ndarray

    def apply_augmentation(self, augment: str, rng: np.random.Generator, *, is_scattered: bool = False) -> "Sample":
        """Return the same sample of the randomly flipped and then transposed image.

        Args:
            augment: A key of `AUGMENTATIONS`.
            rng: Selects among the orientations that `augment` allows.
            is_scattered: Keep the order of the pixels, and change only the thumbnail and the coordinates.
        """
        flip_x, flip_y, transpose = (rng.integers(2, size=3) * AUGMENTATIONS[augment]).astype(bool)

        def reorient_array(array: np.ndarray) -> np.ndarray:
            array = array[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
            return array.swapaxes(0, 1) if transpose else array

        thumbnail = reorient_array(self.thumbnail)
        x, y = self.position[..., 0], self.position[..., 1]
        x, y = 1 - x if flip_x else x, 1 - y if flip_y else y
        position = np.stack([y, x] if transpose else [x, y], axis=-1)
        if is_scattered:
            return Sample(thumbnail, self.sdr, self.gain, position)
        return Sample(thumbnail, reorient_array(self.sdr), reorient_array(self.gain), reorient_array(position))


def read_whole_image(stored: StoredPair) -> Sample:
    """Read all pixels of a pair."""
    position = _create_positions(stored, slice(None), slice(None))
    return Sample(stored.thumbnail(), stored.read_codes("sdr"), stored.gain(), position)


def read_random_crop(stored: StoredPair, side: int, rng: np.random.Generator) -> Sample:
    """Read a square crop, and no other pixels. An image that is smaller than `side` is padded by reflection."""
    image_height, image_width = stored.entry.height, stored.entry.width
    height, width = min(side, image_height), min(side, image_width)
    top, left = rng.integers([image_height - height + 1, image_width - width + 1]).tolist()
    window = (top, left, height, width)

    def pad_array(array: np.ndarray) -> np.ndarray:
        if height == width == side:
            return array
        return np.pad(array, ((0, side - height), (0, side - width), (0, 0)), "symmetric")

    return Sample(
        thumbnail=stored.thumbnail(),
        sdr=pad_array(stored.read_codes("sdr", window)),
        gain=pad_array(stored.gain(window)),
        position=pad_array(_create_positions(stored, slice(top, top + height), slice(left, left + width))),
    )


def _create_positions(stored: StoredPair, rows: slice, columns: slice) -> np.ndarray:
    x = np.linspace(0, 1, stored.entry.width, dtype=np.float32)[columns]
    y = np.linspace(0, 1, stored.entry.height, dtype=np.float32)[rows]
    return np.stack(np.meshgrid(x, y, copy=False)).transpose(1, 2, 0)  # planar memory is faster to write


def stack_channels_first(arrays: list[np.ndarray]) -> torch.Tensor:
    """Copy B arrays of shape (h, w, C) to a float32 tensor of shape (B, C, h, w)."""
    return torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2).float()
