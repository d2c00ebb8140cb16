"""Loading of batches in worker processes, ahead of the training step."""

import itertools
import signal
from collections.abc import Generator
from multiprocessing.context import SpawnContext

import torch
from loky.backend.process import LokyProcess
from torch.utils.data import DataLoader, Dataset

from gmdata.errors import InputError
from gmdata.runtime.threads import get_thread_count

from .batches import Batch, BatchDataset

_MAX_WORKER_COUNT = 8


class _WorkerContext(SpawnContext):
    """Starts workers as new interpreters that do not import `__main__`.

    `fork` is unsafe once CUDA or a thread pool has started. `spawn` and `forkserver` run the user's script
    again in each worker, which fails without a `__main__` guard. loky's processes do neither. The queues remain
    the standard library's, because torch sends tensors through those in shared memory instead of copying them.
    """

    Process = LokyProcess


class _WorkerDataset(Dataset[Batch | InputError]):
    """Returns an `InputError` as a value. `DataLoader` would add the worker's traceback to its message."""

    def __init__(self, batches: BatchDataset) -> None:
        self.batches = batches

    def __getitem__(self, step: int) -> Batch | InputError:
        try:
            return self.batches[step]
        except InputError as error:
            return error


def _ignore_interrupts(worker_id: int) -> None:
    """Leave Ctrl-C to the training process, which stops the workers after their transfers have finished."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def get_loader_worker_count(device: torch.device) -> int:
    """Return the number of loader processes. Training on the CPU uses none, because it needs every core."""
    return min(_MAX_WORKER_COUNT, get_thread_count()) if device.type == "cuda" else 0


def load_batches(batches: BatchDataset, first_step: int, device: torch.device) -> Generator[Batch, None, None]:
    """Yield the batches from `first_step` onwards, on the CPU. Closing the generator stops the workers.

    Args:
        batches: Source of the batches.
        first_step: Number of steps that are already finished.
        device: The training device. For CUDA, worker processes prepare the batches, and memory is pinned.
    """
    worker_count = get_loader_worker_count(device)
    loader = DataLoader(
        _WorkerDataset(batches),
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=worker_count,
        multiprocessing_context=_WorkerContext() if worker_count else None,
        worker_init_fn=_ignore_interrupts,
        pin_memory=device.type == "cuda",
    )
    for batch in loader:
        if isinstance(batch, InputError):
            raise batch
        yield batch
