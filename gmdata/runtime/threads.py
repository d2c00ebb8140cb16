"""Thread parallelism within one image.

Kernels are serial and release the GIL, and a thread pool runs them over bands of rows. Unlike numba's own
threading layer, this is safe after `fork` and when several threads call it at once.
"""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

from ..errors import InputError

THREADS_VARIABLE = "GMLUT_THREADS"
_MIN_BAND_SIZE = 1 << 17  # array elements; for a smaller band, dispatch costs more time than it saves
_thread_state = threading.local()


def get_thread_count() -> int:
    """Return the number of threads that the caller may use.

    This is the enclosing `limit_threads`, or else `GMLUT_THREADS`, or else the CPUs available to the process.
    """
    if limit := getattr(_thread_state, "limit", 0):
        return limit
    text = os.environ.get(THREADS_VARIABLE, "").strip() or "0"
    if not text.isdecimal():
        raise InputError(f"{THREADS_VARIABLE} must be a non-negative integer, got {text!r}")
    return int(text) or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Make `get_thread_count` return `count` in the current thread for the duration of the block."""
    previous = getattr(_thread_state, "limit", 0)
    _thread_state.limit = count
    try:
        yield
    finally:
        _thread_state.limit = previous


@functools.cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the pool of one process. A forked child inherits the parent's pool object, but not its threads."""
    return ThreadPoolExecutor(os.cpu_count(), "gmlut")


def _run_single_threaded[Result](function: Callable[[], Result]) -> Result:
    with limit_threads(1):
        return function()


def run_concurrently[Result](*functions: Callable[[], Result]) -> list[Result]:
    """Call `functions` on separate threads, and return their results in the same order."""
    if len(functions) == 1 or get_thread_count() == 1:
        return [function() for function in functions]
    futures = [_get_pool(os.getpid()).submit(_run_single_threaded, function) for function in functions[1:]]
    return [_run_single_threaded(functions[0]), *(future.result() for future in futures)]


def run_bands(kernel: Callable[..., None], shape: tuple[int, ...], *arguments: object) -> None:
    """Call `kernel(*arguments, start, stop)` concurrently for bands that cover the rows 0 to `shape[0]`.

    Args:
        kernel: Function that releases the GIL, and processes the rows from `start` up to `stop`.
        shape: Shape of the processed array. Its size determines the number of bands.
        *arguments: Passed to every call.
    """
    row_count = shape[0]
    band_count = max(1, min(get_thread_count(), row_count, math.prod(shape) // _MIN_BAND_SIZE))
    bands = pairwise(row_count * index // band_count for index in range(band_count + 1))
    run_concurrently(*(functools.partial(kernel, *arguments, start, stop) for start, stop in bands))
