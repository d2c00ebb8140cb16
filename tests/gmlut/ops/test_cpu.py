import numpy as np
import pytest

from gmlut.ops import cpu, reference
from gmlut.ops.domains import DOMAINS
from gmlut.ops.lookup_tables import LookupTables
from tests.kernel_cases import SIZES, create_random_codes, create_random_tables
from tests.support import compute_max_stops_error


@pytest.mark.parametrize("size", [*SIZES, (2, 2), (8, 8), (130, 2100)])
def test_kernel_matches_reference(size):
    tensors, codes = create_random_tables(1), create_random_codes(1, size)
    tables = LookupTables(*(tensor.numpy() for tensor in tensors))
    array, gain = codes[0].permute(1, 2, 0).numpy(), reference.compute_gain(tensors, codes / 255)
    for pixels in (array, array.astype(np.uint16) * 257, array / np.float32(255)):
        np.testing.assert_allclose(cpu.apply_tables(tables, pixels), gain[0].permute(1, 2, 0), atol=1e-4)
    actual = cpu.apply_tables(tables, array, np.linspace(0, 1, 256) ** 2.2)
    expected = DOMAINS["gain"].to_hdr(gain, codes / 255)[0].permute(1, 2, 0)
    assert compute_max_stops_error(actual, expected) < 1e-4
