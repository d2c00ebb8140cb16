"""Training batches.

A batch depends only on the seed and the step number. A run therefore resumes exactly, and sees the same data
with any number of processes.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from gmdata.colour import compute_conversion_matrix
from gmdata.dataset.reader import StoredPair

from ..models.base import TrainingTarget, View
from ..ops.domains import DOMAINS
from .pixel_cache import POSITION_SCALE, SAMPLE_COUNT, map_record
from .samples import Sample, read_random_crop, stack_channels_first

Batch = tuple[View, TrainingTarget]


@dataclass(frozen=True)
class BatchDataset:
    """An endless sequence of batches: `dataset[step]` is this process's part of the batch for that step.

    Attributes:
        pairs: The pairs to sample. Each epoch visits all of them once, in a new order.
        cache_path: Pixel cache of `pairs`, which supplies `View.max_gain` and scattered pixels. With None,
            samples are square crops, and `View.max_gain` is None.
        sample_size: Number of scattered pixels, or the side of a crop in pixels.
        augment: "none", "mirror" or "all".
        seed: Determines the order of the pairs, the sampled pixels and the augmentation.
        batch_size: Samples in one step, over all processes.
        rank: Index of this process.
        world_size: Number of processes.
        use_crops: Sample square crops even if `cache_path` is set.
    """

    pairs: list[StoredPair]
    cache_path: Path | None
    sample_size: int
    augment: str = "none"
    seed: int = 0
    batch_size: int = 1
    rank: int = 0
    world_size: int = 1
    use_crops: bool = False

    def __getitem__(self, step: int) -> Batch:
        first_sample = step * self.batch_size
        indices = []
        for sample_index in range(first_sample + self.rank, first_sample + self.batch_size, self.world_size):
            epoch, offset = divmod(sample_index, len(self.pairs))
            pair_index = int(_create_permutation(self.seed, epoch, len(self.pairs))[offset])
            indices.append((pair_index, sample_index))
        return self.create_batch(indices)

    def create_batch(self, indices: list[tuple[int, int]]) -> Batch:
        """Return float32 CPU tensors of shape (B, C, h, w), with one sample for each item of `indices`.

        Args:
            indices: B tuples of an index into `pairs` and a sample index, which seeds that sample.
        """
        samples, max_gains = [], []
        for pair_index, sample_index in indices:
            record = None if self.cache_path is None else map_record(self.cache_path, pair_index)
            samples.append(self._create_sample(self.pairs[pair_index], record, sample_index))
            if record is not None:
                max_gains.append(record["max_gain"].item())
        view = View(
            sdr=stack_channels_first([sample.sdr for sample in samples]).div_(255),
            thumbnail=stack_channels_first([sample.thumbnail for sample in samples]).div_(255),
            position=stack_channels_first([sample.position for sample in samples]),
            max_gain=torch.tensor(max_gains) if max_gains else None,
        )
        gain = stack_channels_first([sample.gain for sample in samples])
        entries = [self.pairs[pair_index].entry for pair_index, _ in indices]
        qmax = torch.tensor([entry.qmax for entry in entries])
        matrices = [compute_conversion_matrix(entry.primaries, "bt2020") for entry in entries]
        to_bt2020 = torch.from_numpy(np.stack(matrices, dtype=np.float32))
        return view, TrainingTarget(DOMAINS["gain"].to_hdr(gain, view.sdr), qmax, to_bt2020)

    def _create_sample(self, stored: StoredPair, record: np.ndarray | None, sample_index: int) -> Sample:
        rng = np.random.default_rng([self.seed, 1, sample_index])
        if record is None or self.use_crops:
            return read_random_crop(stored, self.sample_size, rng).apply_augmentation(self.augment, rng)
        return _sample_pixels(record, self.sample_size, rng).apply_augmentation(self.augment, rng, is_scattered=True)


def _sample_pixels(record: np.ndarray, pixel_count: int, rng: np.random.Generator) -> Sample:
    """Take consecutive entries of a cache record, whose pixels are already in random order."""
    start = rng.integers(SAMPLE_COUNT - pixel_count + 1)
    selection = np.s_[:, start : start + pixel_count]
    position = record["position"][selection] / np.float32(POSITION_SCALE)
    return Sample(record["thumbnail"][0], record["sdr"][selection], record["gain"][selection], position)


@functools.lru_cache(maxsize=4)
def _create_permutation(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def move_to_device(batch: Batch, device: torch.device) -> Batch:
    """Copy every tensor of `batch` to `device`, without waiting for the copies."""
    view, target = batch
    return (
        View._make(None if tensor is None else tensor.to(device, non_blocking=True) for tensor in view),
        TrainingTarget._make(tensor.to(device, non_blocking=True) for tensor in target),
    )


def subsample_pairs(pairs: list[StoredPair], max_count: int) -> list[StoredPair]:
    """Return at most `max_count` evenly spaced items of `pairs`."""
    count = min(max_count, len(pairs))
    return [pairs[index * len(pairs) // count] for index in range(count)]
