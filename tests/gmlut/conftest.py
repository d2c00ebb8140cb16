import pytest

import gmlut
from gmlut.ops import nvrtc
from tests.host_kernels import compile_host_kernels


@pytest.fixture(scope="session")
def host_kernels(tmp_path_factory):
    return compile_host_kernels(nvrtc.SOURCE.read_text(), tmp_path_factory.mktemp("host"))


@pytest.fixture(scope="session")
def shipped_predictor():
    return gmlut.load(device="cpu")
