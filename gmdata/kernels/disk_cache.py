"""The on-disk cache of compiled kernels.

numba's own cache has three faults that this module avoids. It raises an error at import if no directory is
writable. Concurrent processes can give one data file to two signatures, because they update a shared index
without a lock. And it reuses a kernel after a function or constant in another module has changed.
"""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numba
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from ..runtime.atomic_io import write_bytes
from ..runtime.hashing import compute_digest

_INTRINSIC_SOURCES = [Path(__file__).with_name(name) for name in ("jit.py", "simd.py")]
_CONSTANT_TYPES = (int, float, tuple)


def enable_disk_cache(dispatcher: Dispatcher) -> None:
    """Cache a kernel in the first writable directory of numba's search order. Without one, do nothing."""
    with contextlib.suppress(RuntimeError):  # "no locator available"
        cache = _KernelCache(dispatcher.py_func)
        cache._cache_file = _CacheFiles(Path(cache.cache_path, cache._impl.filename_base), dispatcher.py_func)
        dispatcher._cache = cache  # type: ignore[attr-defined]


class _KernelCache(FunctionCache):
    """Loads kernels without importing the compiler's implementations, which take a third of a short command's time."""

    def load_overload(self, sig: object, target_context: BaseContext) -> object | None:
        """Return the cached kernel for `sig`, or None. Compiled code needs only numba's memory runtime."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class _CacheFiles:
    """Replaces numba's `IndexDataCacheFile` with one atomically written file for each signature."""

    def __init__(self, prefix: Path, function: Callable[..., object]) -> None:
        self._prefix = prefix
        self._function = function

    def load(self, key: object) -> object | None:
        """Return the data stored for `key`, or None if it is missing or out of date."""
        try:
            content = self._get_path(key).read_bytes()
        except OSError:
            return None
        header = self._create_header()
        return pickle.loads(content[len(header) :]) if content.startswith(header) else None

    def save(self, key: object, data: object) -> None:
        """Store `data` for `key`. If that fails, the next process compiles the kernel again."""
        with contextlib.suppress(OSError):
            write_bytes(self._get_path(key), self._create_header() + dumps(data), durable=True)

    def _get_path(self, key: object) -> Path:
        return self._prefix.with_name(f"{self._prefix.name}.{compute_digest(repr(key))}.nbc")

    def _create_header(self) -> bytes:
        sources = [_hash_source(path) for path in _INTRINSIC_SOURCES]
        return compute_digest(numba.__version__, sources, _hash_dependencies(self._function)).encode()


@functools.cache
def _hash_source(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def _hash_dependencies(function: Callable[..., object]) -> str:
    """Return a digest of a kernel's source file, the constants that it reads and the kernels that it calls."""
    names = function.__code__.co_names
    values = [function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    values += [vars(module).get(name) for module in modules for name in names]
    constants = [repr(value) for value in values if isinstance(value, _CONSTANT_TYPES)]
    callees = [_hash_dependencies(value.py_func) for value in values if isinstance(value, Dispatcher)]
    return compute_digest(_hash_source(Path(function.__code__.co_filename)), constants, callees)
