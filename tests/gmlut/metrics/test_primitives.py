import numpy as np
import pytest
import torch

from gmlut.metrics.primitives import correlate_depthwise, correlate_separable


@pytest.mark.parametrize("shape", [(1, 1, 4, 9), (2, 3, 12, 7)])
def test_cpu_and_gpu_formulations_of_the_filter_agree(shape):
    generator = torch.Generator().manual_seed(0)
    images, taps = torch.rand(shape, generator=generator, requires_grad=True), np.array([0.1, 0.2, 0.3, 0.4])
    actual, expected = correlate_separable(images, taps), correlate_depthwise(images, taps)
    torch.testing.assert_close(actual, expected)
    cotangent = torch.randn(expected.shape, generator=generator)
    torch.testing.assert_close(*(torch.autograd.grad(result, images, cotangent) for result in (actual, expected)))
