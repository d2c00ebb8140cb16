"""Run-time compilation of slicing.cu with NVRTC, which needs no installed compiler, and kernel launches."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

import torch

from gmdata.errors import import_extra
from gmdata.runtime.atomic_io import write_bytes
from gmdata.runtime.hashing import compute_digest

from .cuda import BLOCK_THREADS, KernelArgument

SOURCE = Path(__file__).with_name("slicing.cu")


@functools.cache
def _import_cuda_core() -> ModuleType:
    return import_extra("cuda.core", "cuda")


def compile_cubin(architecture: str) -> bytes:
    """Return the cubin for `architecture`, such as "sm_90", from the user's cache if possible. No GPU is needed."""
    core, source = _import_cuda_core(), SOURCE.read_text()
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gmlut")
    digest = compute_digest(source, core.__version__, torch.version.cuda)
    path = cache_directory / f"slicing-{architecture}-{digest}.cubin"
    with contextlib.suppress(OSError):
        return path.read_bytes()
    options = core.ProgramOptions(name=SOURCE.name, std="c++17", arch=architecture)
    cubin = bytes(core.Program(source, "c++", options).compile("cubin").code)
    with contextlib.suppress(OSError):  # without a writable cache, each process compiles for about a second
        write_bytes(path, cubin)
    return cubin


@functools.cache
def _load_kernel(device_index: int, name: str) -> object:
    major, minor = torch.cuda.get_device_capability(device_index)
    return _load_module(f"sm_{major}{minor}")(name)


@functools.cache
def _load_module(architecture: str) -> Callable[[str], object]:
    """Return a function that gives the compiled kernel with a given name."""
    return _import_cuda_core().ObjectCode.from_cubin(compile_cubin(architecture)).get_kernel


def launch_kernel(
    name: str, block_counts: tuple[int, int, int], device: torch.device, arguments: Sequence[KernelArgument]
) -> None:
    """Launch a kernel on torch's current stream. It neither allocates nor waits, so CUDA graphs can capture it."""
    core = _import_cuda_core()
    with torch.cuda.device(device):
        core.Device(device.index).set_current()  # autograd calls from its own threads, which have no context
        stream = core.Stream.from_handle(torch.cuda.current_stream().cuda_stream)
        config = core.LaunchConfig(grid=block_counts, block=BLOCK_THREADS)
        core.launch(stream, config, _load_kernel(device.index, name), *arguments)
