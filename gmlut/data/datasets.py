"""A data set's pairs as a `torch.utils.data.Dataset`, for training loops outside gmlut."""

import numbers
import os
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from gmdata.dataset.manifest import SPLITS
from gmdata.dataset.reader import Dataset
from gmdata.errors import InputError
from gmdata.gain import apply_gain, compute_gamma_table
from gmdata.runtime.paths import PathLike

from .samples import AUGMENTATIONS, read_random_crop, read_whole_image

_EPOCH_NOT_SET = -1


class PairItem(TypedDict):
    """An item of `PairDataset`. All tensors are float32 and contiguous.

    Attributes:
        sdr: Code values from 0 to 1, shape (3, H, W).
        hdr: Linear RGB, shape (3, H, W); 1.0 is SDR white, 203 cd/m².
        gain: `log2((hdr + 1/64) / (sdr**2.2 + 1/64))` in stops, shape (3, H, W).
        qmax: Largest absolute gain of the whole pair, in stops, shape ().
        thumbnail: Code values of the whole SDR image, from 0 to 1, shape (3, 256, 256).
        position: The x and y of each pixel in the whole image, from 0 to 1, shape (2, H, W).
        primaries: Primaries of all the images: "bt709", "display-p3" or "bt2020".
        id: The pair's id in the manifest.
    """

    sdr: Tensor
    hdr: Tensor
    gain: Tensor
    qmax: Tensor
    thumbnail: Tensor
    position: Tensor
    primaries: str
    id: str


class PairDataset(torch.utils.data.Dataset[PairItem]):
    """Whole images or random crops of the pairs in one split. Each item is a `PairItem`.

    Each read of an item gives the next crop of a sequence that `seed` determines. Epochs therefore differ without
    any further call, and do not depend on the number of `DataLoader` workers. See also `set_epoch`.

    Args:
        dataset: A `gmdata.Dataset`, or its directory.
        split: "train", "val" or "test". None selects all pairs.
        crop: Side of a square crop in pixels. Smaller images are padded by reflection. None reads whole images.
        seed: Determines the crops and their orientations.
        augment: "none"; "mirror" for horizontal flips; or "all" for all eight flips and rotations. The pixels,
            the thumbnail and the positions are transformed together. The default is "all" for crops, and "none"
            for whole images.

    Attributes:
        pairs: The `StoredPair` of each index, in manifest order.

    Raises:
        InputError: An argument is invalid, or the split is empty.

    Example:
        >>> import gmdata, gmlut
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (24, 32)))
        >>> _ = gmdata.build("scene.exr", "data", split="train", workers=gmdata.Workers(0))
        >>> item = gmlut.PairDataset("data", split="train", crop=16)[0]
        >>> item["id"], item["hdr"].shape
        ('scene', torch.Size([3, 16, 16]))
    """

    def __init__(
        self,
        dataset: Dataset | PathLike,
        split: str | None = "train",
        crop: int | None = None,
        seed: int = 0,
        *,
        augment: str | None = None,
    ) -> None:
        if split is not None and split not in SPLITS:
            raise InputError(f"split must be one of {', '.join(SPLITS)} or None, got {split!r}")
        if augment is not None and augment not in AUGMENTATIONS:
            raise InputError(f"augment must be one of {', '.join(AUGMENTATIONS)}, got {augment!r}")
        self.crop = None if crop is None else _check_integer("crop", crop, minimum=1)
        self.seed = _check_integer("seed", seed, minimum=0)
        self.augment = augment or ("none" if crop is None else "all")
        dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        self.pairs = dataset.pairs() if split is None else dataset.require_pairs(split)
        # Workers receive copies of this object, so the state that changes is in shared memory. It is one read
        # count for each pair, followed by the epoch.
        self._shared_state = torch.tensor([0] * len(self.pairs) + [_EPOCH_NOT_SET], device="cpu").share_memory_()
        self._rank = 0

    def set_epoch(self, epoch: int) -> None:
        """Make each item depend only on `seed`, `epoch` and its index, from now on.

        Call this before each epoch to resume a run exactly, or once to fix the crops of a validation set. It also
        reaches persistent workers.
        """
        self._shared_state.numpy()[-1] = _check_integer("epoch", epoch, minimum=0)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> PairItem:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} pairs")
        stored = self.pairs[index]
        rng = self._create_next_rng(int(index) % len(self))
        sample = read_whole_image(stored) if self.crop is None else read_random_crop(stored, self.crop, rng)
        sample = sample.apply_augmentation(self.augment, rng)
        sdr, gain = _to_channels_first(sample.sdr), _to_channels_first(sample.gain)
        # The equation is the same for every channel, so it can treat any three consecutive values as a pixel.
        hdr = apply_gain(sdr.reshape(sample.sdr.shape), compute_gamma_table(sdr), gain.reshape(sample.sdr.shape).copy())
        return PairItem(
            sdr=_normalise_codes(sdr),
            hdr=torch.from_numpy(hdr.reshape(gain.shape)),
            gain=torch.from_numpy(gain),
            qmax=torch.tensor(stored.entry.qmax, dtype=torch.float32, device="cpu"),
            thumbnail=_normalise_codes(_to_channels_first(sample.thumbnail)),
            position=torch.from_numpy(_to_channels_first(sample.position)),
            primaries=stored.entry.primaries,
            id=stored.entry.id,
        )

    def _create_next_rng(self, index: int) -> np.random.Generator:
        state = self._shared_state.numpy()
        if state[-1] != _EPOCH_NOT_SET:
            return np.random.default_rng([self.seed, index, state[-1], 0])
        state[index] += 1
        # Each rank has its own counts, and would otherwise repeat the crops that other ranks have already read.
        return np.random.default_rng([self.seed, index, state[index] - 1, self._get_rank()])

    def _get_rank(self) -> int:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank()
        return self._rank or int(os.environ.get("RANK", "0"))

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_rank": self._get_rank()}  # a spawned worker is in no process group

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)
        if not self._shared_state.is_shared():  # a copy from `pickle` or `copy.deepcopy`
            self._shared_state.share_memory_()


def _check_integer(name: str, value: int, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    return int(value)


def _to_channels_first(array: np.ndarray) -> np.ndarray:
    """Copy an array of shape (H, W, C) to a contiguous one of shape (C, H, W)."""
    return array.transpose(2, 0, 1).copy()


def _normalise_codes(codes: np.ndarray) -> Tensor:
    return torch.from_numpy(codes).float().div_(255)
