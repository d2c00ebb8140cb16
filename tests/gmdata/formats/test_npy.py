import numpy as np
import pytest

from gmdata import InputError, read_hdr


def test_npy_never_unpickles(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(InputError, match="allow_pickle"):
        read_hdr(tmp_path / "a.npy")
