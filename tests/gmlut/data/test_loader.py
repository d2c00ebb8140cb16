import shutil
import subprocess
import sys

import pytest
import torch

import gmdata
import gmlut
from gmlut.data import loader
from gmlut.data.batches import BatchDataset
from tests.gmlut.training.support import TINY_RUN, read_tensors
from tests.support import write_file

UNGUARDED_SCRIPT = f"""
import sys
import gmlut
from gmlut.data import loader

print("script started")
loader.get_loader_worker_count = lambda device: 2  # as on a GPU
gmlut.train(sys.argv[1], sys.argv[2], **{TINY_RUN!r})
"""


def test_script_without_main_guard_trains_with_loader_workers(dataset, tmp_path):
    script = write_file(tmp_path / "script.py", UNGUARDED_SCRIPT.encode())
    command = [sys.executable, script, dataset.root, tmp_path / "workers"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.stderr == ""
    assert result.returncode == 0
    assert result.stdout == "script started\n"
    gmlut.train(dataset.root, tmp_path / "serial", **TINY_RUN)
    expected = read_tensors(tmp_path / "serial", "weights")
    torch.testing.assert_close(read_tensors(tmp_path / "workers", "weights"), expected, rtol=0, atol=0)


def test_worker_sends_shared_memory_and_reports_a_missing_file(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "get_loader_worker_count", lambda device: 1)
    first, second = gmdata.Dataset(shutil.copytree(dataset.root, tmp_path / "set")).pairs("val")
    batches = loader.load_batches(BatchDataset([first, second], None, 16), 0, torch.device("cpu"))
    view, _ = next(batches)
    assert view.sdr.is_shared()
    second.path("sdr").unlink()
    with pytest.raises(gmdata.InputError) as error:
        for _ in range(10):  # more than the prefetched batches
            next(batches)
    assert error.value.file == second.path("sdr")
    assert "Traceback" not in str(error.value)
