import numpy as np
import pytest

from gmdata.kernels.jit import exp2, log2


def test_exp2_and_log2_have_float32_precision():
    for x in np.linspace(-40, 40, 997, dtype=np.float32):
        assert exp2(x) == pytest.approx(2.0 ** float(x), rel=2e-7)
        assert log2(np.float32(2.0**x)) == pytest.approx(float(x), rel=2e-7, abs=3e-7)


def test_exp2_and_log2_are_exact_at_zero_stops():
    assert exp2(np.float32(0)) == 1
    assert log2(np.float32(1)) == 0
