import pytest
import torch

from gmlut.inference.backends.cuda import CudaBackend
from gmlut.inference.backends.eager import EagerBackend
from gmlut.inference.options import PredictionOptions
from gmlut.models.gmlut import Gmlut
from tests.kernel_cases import create_perturbed_model, create_random_codes
from tests.support import compute_max_stops_error

CPU = torch.device("cpu")


@pytest.mark.parametrize("gain_side", [None, 20])
def test_prediction_on_host_kernels_matches_eager(host_kernels, gain_side):
    backend = CudaBackend(create_perturbed_model("gmlut"), CPU, host_kernels)
    codes, options = create_random_codes(2, (31, 45)), PredictionOptions(gain_side=gain_side)
    actual = backend.predict_tensor(codes, "bt709", options, None)
    assert compute_max_stops_error(actual, backend.predict_eagerly(codes, "bt709", options)) < 1e-4


def test_other_table_sizes_are_unsupported():
    class CoarseGmlut(Gmlut):
        def predict_tables(self, thumbnail, max_gain=None):
            tables = super().predict_tables(thumbnail)
            return tables._replace(lut=tables.lut[..., ::2, ::2, ::2])

    assert CudaBackend.supports_model(EagerBackend(Gmlut(), CPU))
    assert not CudaBackend.supports_model(EagerBackend(CoarseGmlut(), CPU))
