import subprocess
import sys

import pytest
import torch
from PIL import Image

from gmlut.inference.backends.shipped import ShippedBackend
from gmlut.inference.options import PredictionOptions
from gmlut.models.gmlut_plus_network import GmlutPlusNetwork, create_constants
from gmlut.ops.layers import NumpyLayers
from tests.kernel_cases import create_perturbed_model, create_random_codes
from tests.support import compute_max_stops_error


@pytest.mark.parametrize("max_gain", [None, torch.tensor([0.5, 3.0])])
def test_numpy_layers_match_torch_layers(max_gain):
    model = create_perturbed_model("gmlut-plus", 0.03).eval()
    thumbnail = create_random_codes(2, (256, 256)) / 255 * torch.linspace(0, 1, 256)
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    network = GmlutPlusNetwork(NumpyLayers(weights | create_constants()))
    actual = network.predict_output(thumbnail.numpy(), None if max_gain is None else max_gain.numpy()).tables
    for array, expected in zip(actual, model.predict_tables(thumbnail, max_gain), strict=True):
        torch.testing.assert_close(torch.from_numpy(array), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("gain_side", [None, 100])
def test_prediction_matches_eager(gain_side):
    backend, options = ShippedBackend(), PredictionOptions(gain_side=gain_side)
    codes = create_random_codes(1, (200, 301))
    actual = backend.predict_array(codes[0].permute(1, 2, 0).contiguous().numpy(), "bt709", options)
    expected = backend.torch_backend.predict_eagerly(codes, "bt709", options)
    assert compute_max_stops_error(actual, expected[0].permute(1, 2, 0)) < 1e-4


def test_predict_files_does_not_import_torch(tmp_path):
    Image.new("RGB", (64, 48), "white").save(tmp_path / "a.jpg")
    script = (
        "import sys, gmlut;"
        "result = gmlut.predict_files(sys.argv[1], max_gain=2, headroom=1, preview=True);"
        "print(len(result.written), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"], text=True).strip() == "1 False"
