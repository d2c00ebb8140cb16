import contextlib
import os
import random

import pytest
import torch

from gmdata import InputError
from gmlut.checkpoints import torch_io
from gmlut.checkpoints.torch_io import read_state_dicts

FORMATS = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "before 1.6"])


def save_content(content, directory, is_zip):
    torch.save(content, directory / "a.pth", _use_new_zipfile_serialization=is_zip)
    return directory / "a.pth"


@FORMATS
def test_tensors_keep_their_values(is_zip, tmp_path):
    matrix = torch.arange(24.0).view(4, 6)
    tensors = torch.nn.BatchNorm1d(2).state_dict(keep_vars=True)
    tensors |= {"matrix": matrix, "view": matrix.T[1:, ::2], "half": matrix.bfloat16(), "empty": torch.ones(0)}
    state_dicts = read_state_dicts(save_content({"params": tensors, "epoch": 1}, tmp_path, is_zip))
    torch.testing.assert_close(state_dicts, {"params": tensors}, rtol=0, atol=0)


class DirectoryCreator:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@FORMATS
def test_no_code_runs(is_zip, tmp_path):
    for content in ({"weight": torch.ones(1), "extra": DirectoryCreator(tmp_path / "created")}, torch.nn.Linear(1, 1)):
        with pytest.raises(InputError, match="can run code"):
            read_state_dicts(save_content(content, tmp_path, is_zip))
    assert not (tmp_path / "created").exists()


@FORMATS
def test_corrupt_file_raises_only_input_errors(is_zip, tmp_path):
    path = save_content(torch.nn.Linear(2, 2).state_dict(), tmp_path, is_zip)
    data, rng = path.read_bytes(), random.Random(0)
    for length in range(0, len(data), 23):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=r"a\.pth"):
            read_state_dicts(path)
    for _ in range(200):
        corrupt = bytearray(data)
        corrupt[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(corrupt)
        with contextlib.suppress(InputError):
            read_state_dicts(path)


def test_missing_and_oversized_files_are_rejected(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_state_dicts(tmp_path / "missing.pth")
    monkeypatch.setattr(torch_io, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="at most 100"):
        read_state_dicts(save_content({}, tmp_path, True))
