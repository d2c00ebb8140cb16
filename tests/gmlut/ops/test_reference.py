import colour
import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from gmlut.ops import reference
from tests.kernel_cases import create_random_codes, create_random_tables

TABLES = create_random_tables(1)
PIXELS = create_random_codes(1, (9, 11)) / 255
RGB = PIXELS[0].permute(1, 2, 0).numpy()


@pytest.mark.parametrize("method", ["trilinear", "tetrahedral"])
def test_lut_interpolation_matches_colour_science(method):
    table = TABLES.lut[0].permute(3, 2, 1, 0).numpy()
    expected = getattr(colour.algebra, f"table_interpolation_{method}")(RGB, table)
    actual = getattr(reference, f"look_up_{method}")(TABLES.lut, PIXELS)
    np.testing.assert_allclose(actual[0].permute(1, 2, 0), expected, atol=1e-5)


def test_grid_slicing_matches_scipy():
    y, x = np.meshgrid(np.linspace(0, 1, 9), np.linspace(0, 1, 11), indexing="ij")
    interpolator = RegularGridInterpolator([np.linspace(0, 1, 8)] * 3, TABLES.grid[0, 1, 2].double().numpy())
    slices = reference.slice_grids(TABLES.grid, PIXELS, reference.create_positions(PIXELS))
    np.testing.assert_allclose(slices[1][0, 2], interpolator((RGB[..., 1], y, x)), atol=1e-5)
