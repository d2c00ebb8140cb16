import math
from pathlib import Path

import pytest

from gmdata import InputError
from gmeval.protocol import HdrVdpInstallation, Protocol


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("primaries", "xyz"),
        ("display", "lcd"),
        ("white_nits", 0),
        ("peak_nits", math.nan),
        ("pixels_per_degree", 0.5),
    ],
)
def test_invalid_setting_is_named_with_its_value(name, value):
    with pytest.raises(InputError, match=f"{name} must be .*got '?{value}"):
        Protocol(**{name: value})


def test_installation_directory_is_made_absolute():
    assert HdrVdpInstallation("hdrvdp").directory == Path.cwd() / "hdrvdp"
