"""Data-parallel training in the processes that `torchrun` starts. Without it, the group has one process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

from ..devices import select_device

_TIMEOUT = timedelta(hours=6)  # other processes wait while the main process samples a large data set


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that train one model.

    Attributes:
        device: Device of this process.
        rank: Index of this process.
        world_size: Number of processes.
    """

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        """Whether this is the process that validates and writes files."""
        return self.rank == 0

    def wrap_model(self, model: nn.Module) -> nn.Module:
        """Return a module that runs `model` and averages its gradients over all processes."""
        if self.world_size == 1:
            return model
        device_ids = [self.device] if self.device.type == "cuda" else None
        return nn.parallel.DistributedDataParallel(model, device_ids)

    def reduce_sum(self, *values: float) -> list[float]:
        """Return the sum of each value over all processes. Every process receives the same result."""
        if self.world_size == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def reduce_mean(self, *values: float) -> list[float]:
        """Return the mean of each value over all processes, so that all of them make the same decisions."""
        return [total / self.world_size for total in self.reduce_sum(*values)]

    def synchronise(self) -> None:
        """Block until every process has made this call."""
        self.reduce_sum(0)


@contextmanager
def join_process_group(device: str | None) -> Iterator[ProcessGroup]:
    """Join the group that `torchrun`'s environment variables describe, for the duration of the block.

    Args:
        device: As for `select_device`. With several processes on CUDA, each uses the GPU `LOCAL_RANK`.
    """
    selected_device = select_device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ProcessGroup(selected_device)
        return
    if selected_device.type == "cuda":
        selected_device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(selected_device)
    was_initialised = distributed.is_initialized()
    if not was_initialised:
        distributed.init_process_group("nccl" if selected_device.type == "cuda" else "gloo", timeout=_TIMEOUT)
    try:
        yield ProcessGroup(selected_device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if not was_initialised:
            distributed.destroy_process_group()
