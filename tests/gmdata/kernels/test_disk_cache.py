import os
import subprocess
import sys

from tests.support import write_file

MODULE = b"""
from gmdata.kernels.jit import kernel
from other import OFFSET, scale

@kernel
def compute(x):
    return scale(x) + OFFSET
"""
OTHER_MODULE = """
from gmdata.kernels.jit import inline
OFFSET = {offset}

@inline
def scale(x):
    return x * {factor}
"""


def start_python(directory, code, **environment):
    command = [sys.executable, "-B", "-c", f"from module import compute; {code}"]
    variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.Popen(command, cwd=directory, env=variables, stdout=subprocess.PIPE, text=True)


def write_modules(directory, offset=0, factor=2):
    write_file(directory / "module.py", MODULE)
    write_file(directory / "other.py", OTHER_MODULE.format(offset=offset, factor=factor).encode())


def test_kernel_runs_without_a_writable_cache_directory(tmp_path):
    write_modules(tmp_path)
    blocker = write_file(tmp_path / "__pycache__", b"")  # unlike permissions, a file also stops root
    process = start_python(tmp_path, "print(compute(3))", HOME=str(blocker), XDG_CACHE_HOME=str(blocker))
    assert process.communicate()[0] == "6\n"


def test_concurrent_first_runs_cache_each_signature_until_another_module_changes(tmp_path):
    write_modules(tmp_path)
    processes = [start_python(tmp_path, f"print(compute({value}))") for value in (3, 0.25)]
    assert [process.communicate()[0] for process in processes] == ["6\n", "0.5\n"]
    assert not list(tmp_path.rglob("*.nbi"))  # numba's index, which concurrent writers corrupt
    code = "print(compute(3), compute(0.25), sum(compute.stats.cache_hits.values()))"
    assert start_python(tmp_path, code).communicate()[0] == "6 0.5 2\n"
    write_modules(tmp_path, factor=4)
    assert start_python(tmp_path, code).communicate()[0] == "12 1.0 0\n"


def test_cached_kernel_allocates_without_loading_the_compiler_registries(tmp_path):
    source = "import numpy\nfrom gmdata.kernels.jit import kernel\n@kernel\ndef compute(n): return numpy.ones(n)"
    write_file(tmp_path / "module.py", source.encode())
    code = "import sys; print(compute(3).sum(), 'numba.np.arraymath' in sys.modules)"
    assert [start_python(tmp_path, code).communicate()[0] for _ in range(2)] == ["3.0 True\n", "3.0 False\n"]
