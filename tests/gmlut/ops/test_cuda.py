import pytest
import torch

from gmlut.ops import dispatch, nvrtc
from tests.host_kernels import compile_host_kernels
from tests.kernel_cases import CHECKS, check_inference, check_training

CPU = torch.device("cpu")


@pytest.mark.parametrize("check", CHECKS)
def test_kernels_match_reference_on_host(host_kernels, check):
    check(host_kernels, CPU)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("check", CHECKS)
def test_kernels_match_reference_on_device(check):
    device = torch.device("cuda", 0)
    check(dispatch.get_kernels(device), device)


@pytest.mark.parametrize(
    ("original", "mutation", "check"),
    [
        ("find_interval(x * step, GRID)", "find_interval(x / max(in.width - 1, 1), GRID)", check_inference),
        ("(blue.low + b) * LUT + green.low + g", "(green.low + g) * LUT + blue.low + b", check_inference),
        ("accumulate(GRID_NODES + node,", "accumulate(GRID_NODES + node - 1,", check_training),
        ("    }\n    __syncthreads();\n\n    gradients", "    }\n    gradients", check_training),
    ],
    ids=["integer division", "swapped axes", "off by one", "missing barrier"],
)
def test_checks_detect_mutated_source(tmp_path, original, mutation, check):
    source = nvrtc.SOURCE.read_text()
    assert original in source
    kernels = compile_host_kernels(source.replace(original, mutation), tmp_path)
    with pytest.raises(AssertionError, match="not close"):
        check(kernels, CPU)
    with pytest.raises(RuntimeError, match="disagrees"):
        dispatch.verify_kernels(kernels, CPU)
