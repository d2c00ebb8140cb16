"""The CUDA kernels, compiled for the host with host_shim.cpp."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gmlut.ops import cuda

FLAGS = "-std=c++20 -O1 -shared -fPIC -Wl,-Bsymbolic -fsanitize=bounds,alignment -fsanitize-undefined-trap-on-error"


def compile_host_kernels(source, directory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    (directory / "slicing.cu").write_text(source)
    shim, output = Path(__file__).with_name("host_shim.cpp"), directory / "host.so"
    subprocess.run(["g++", *FLAGS.split(), f'-DSOURCE="{directory}/slicing.cu"', shim, "-o", output], check=True)
    library = ctypes.CDLL(str(output))

    def launch_kernel(name, block_counts, device, arguments):
        values = [np.array(value, np.uintp if type(value) is int else None) for value in arguments]
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        sizes = (ctypes.c_int * len(values))(*(value.itemsize for value in values))
        grid = (ctypes.c_uint * 3)(*block_counts)
        assert library[f"run_{name}"](grid, cuda.BLOCK_THREADS, addresses, sizes, len(values)) == 0

    return cuda.CudaKernels(launch_kernel)
