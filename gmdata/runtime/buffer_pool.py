"""A pool of image-sized memory blocks.

The operating system zeroes each newly mapped page. That takes as long as a fast kernel, and several times as
long in a virtual machine, so blocks are reused once no array refers to them.
"""

import math
import threading
import weakref

import numpy as np
from numpy.typing import DTypeLike

MAX_IDLE_BYTES = 512 << 20
_MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES = 1 << 22, 1 << 28
_idle_blocks: list[np.ndarray] = []  # oldest first
_lock = threading.Lock()  # acquired without blocking, because a finaliser can run in the thread that holds it


def allocate_buffer(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return an uninitialised C-contiguous array, like `np.empty`, from the pool if it is 4 to 256 MiB."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not _MIN_BLOCK_BYTES <= size <= _MAX_BLOCK_BYTES or not _lock.acquire(blocking=False):
        return np.empty(shape, dtype)
    try:
        indices = [index for index, block in enumerate(_idle_blocks) if size <= block.size <= 1.25 * size]
        block = _idle_blocks.pop(indices[-1]) if indices else np.empty(size, np.uint8)
    finally:
        _lock.release()
    # This array is the base of all later views, so it is finalised only after the last of them.
    base_array = np.frombuffer(block.data[:size], dtype)
    weakref.finalize(base_array, _release_block, block)
    return base_array.reshape(shape)


def _release_block(block: np.ndarray) -> None:
    if _lock.acquire(blocking=False):
        try:
            _idle_blocks.append(block)
            while sum(idle.size for idle in _idle_blocks) > MAX_IDLE_BYTES:
                del _idle_blocks[0]
        finally:
            _lock.release()
