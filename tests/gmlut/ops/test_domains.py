import colour
import pytest
import torch

from gmlut.ops.domains import DOMAINS, decode_srgb_tensor


@pytest.mark.parametrize("name", DOMAINS)
def test_conversions_are_inverses(name):
    sdr, hdr = torch.linspace(0, 1, 50), torch.linspace(0, 3, 50) ** 2
    value = DOMAINS[name].from_hdr(hdr, sdr)
    torch.testing.assert_close(DOMAINS[name].to_hdr(value, sdr), hdr, rtol=1e-3, atol=1e-5)


def test_transfer_functions_on_tensors_match_colour_science():
    signal = torch.linspace(0.001, 1, 200, dtype=torch.float64)
    assert decode_srgb_tensor(signal).numpy() == pytest.approx(colour.models.eotf_sRGB(signal.numpy()))
    nits = DOMAINS["pq"].to_hdr(signal, signal).numpy() * 203
    assert nits == pytest.approx(colour.models.eotf_ST2084(signal.numpy()))
