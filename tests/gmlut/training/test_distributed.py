import subprocess

import torch

from tests.gmlut.training.support import read_tensors
from tests.support import build_command, invoke_command, write_file


def test_two_processes_give_the_weights_of_one(dataset, tmp_path):
    config = write_file(tmp_path / "c.toml", b"validations = 1\nsteps = 4\nbatch = 4")
    arguments = ("gmlut", "train", dataset.root, "--device", "cpu", "--config", config)
    assert invoke_command(*arguments, "--out", tmp_path / "one").exit_code == 0
    loopback = ("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1")
    launcher = build_command("torchrun", "--nproc-per-node", 2, *loopback, "--no-python")
    subprocess.run([*launcher, *build_command(*arguments, "--out", tmp_path / "two")], check=True, timeout=300)
    expected = read_tensors(tmp_path / "one", "weights")
    torch.testing.assert_close(read_tensors(tmp_path / "two", "weights"), expected, rtol=0, atol=5e-5)
