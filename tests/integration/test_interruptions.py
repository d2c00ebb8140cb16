"""Long commands under kills, full disks and concurrent runs. GMLUT_KILLS sets how often each is killed."""

import contextlib
import os
import random
import resource
import signal
import subprocess
import time

import psutil
import pytest
import safetensors.torch

from gmdata.runtime.atomic_io import LOCK_NAME, lock_directory
from tests.support import (
    build_command,
    create_renditions,
    encode_jpeg,
    invoke_command,
    write_file,
    write_scenes,
)

KILL_COUNT = int(os.environ.get("GMLUT_KILLS", "2"))


@pytest.fixture(scope="module")
def get_arguments(tmp_path_factory, dataset):
    """A function that returns the arguments of a command, given its name and its output directory."""
    root = tmp_path_factory.mktemp("inputs")
    write_scenes(root / "scenes", range(24), (160, 240))
    write_scenes(root / "predictions", range(24), (160, 240))
    for seed in range(24):
        codes = create_renditions(seed)[0].pixels.repeat(6, 0).repeat(6, 1)
        write_file(root / f"images/{seed}.jpg", encode_jpeg(codes))
    config = write_file(root / "config.toml", b"steps = 30\nbatch = 2\nvalidations = 15\nmodel = 'gmlut-plus'")
    commands = {
        "build": ("gmdata", "build", root / "scenes", "--test", 3),
        "score": ("gmeval", "score", root / "predictions", root / "scenes", "--metrics", "all"),
        "predict": ("gmlut", "predict", root / "images"),
        "train": ("gmlut", "train", dataset.root, "--config", config, "--device", "cpu"),
    }
    return lambda name, out: (*commands[name], "--out", out / "scores.csv" if name == "score" else out)


def read_results(directory):
    """Return the output that must not depend on interruptions. A run's logs contain times, and are left out."""
    assert not list(directory.rglob("*.gmlut-part"))
    if (directory / "run.json").exists():
        tensors = safetensors.torch.load_file(directory / "weights.safetensors")
        return {name: tensor.tolist() for name, tensor in tensors.items()}
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


def list_modifications(directory):
    """Return the files that show progress, with their modification times, or None if one has just disappeared."""
    with contextlib.suppress(OSError):
        paths = (path for path in directory.rglob("*") if path.name not in (LOCK_NAME, "dataset.json", "run.json"))
        return {(path, path.stat().st_mtime_ns) for path in paths if path.is_file()}


def interrupt_command(arguments, directory, signal_number, delay):
    """Signal the command `delay` seconds after its first write, and return its surviving child processes."""
    initial = list_modifications(directory)
    with subprocess.Popen(
        build_command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        while process.poll() is None and list_modifications(directory) in (initial, None):
            time.sleep(0.005)
        time.sleep(delay)
        children = []
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            children = psutil.Process(process.pid).children(recursive=True)
            send_signal = os.killpg if signal_number == signal.SIGINT else os.kill  # Ctrl-C reaches the group
            send_signal(process.pid, signal_number)
        assert b"Traceback" not in process.communicate(timeout=20)[1]
    alive = psutil.wait_procs(children, timeout=0.5)[1]
    return [child for child in alive if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@pytest.mark.parametrize("name", ["build", "score", "predict", "train"])
def test_result_is_unchanged_by_kills_and_a_full_disk(get_arguments, tmp_path, name):
    expected, interrupted, rng = tmp_path / "expected", tmp_path / "interrupted", random.Random(name)
    subprocess.run(build_command(*get_arguments(name, expected)), check=True, capture_output=True)
    arguments = get_arguments(name, interrupted)
    full_disk = subprocess.run(build_command(*arguments), capture_output=True, text=True, preexec_fn=limit_file_size)
    assert full_disk.returncode == 1
    assert "Traceback" not in full_disk.stderr
    assert "too large" in full_disk.stderr
    for attempt in range(KILL_COUNT):
        signal_number = signal.SIGINT if attempt == 1 else signal.SIGKILL
        assert interrupt_command(arguments, interrupted, signal_number, rng.uniform(0, 0.2 / KILL_COUNT)) == []
    subprocess.run(build_command(*arguments), check=True, capture_output=True)
    assert read_results(interrupted) == read_results(expected)


@pytest.mark.parametrize("name", ["build", "train"])
def test_command_fails_when_output_directory_is_locked(get_arguments, tmp_path, name):
    with lock_directory(tmp_path):
        result = invoke_command(*get_arguments(name, tmp_path))
    assert result.exit_code == 1
    assert "another command is writing" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [LOCK_NAME]


@pytest.mark.parametrize("name", ["score", "predict"])
def test_concurrent_commands_give_the_result_of_one(get_arguments, tmp_path, name):
    command = build_command(*get_arguments(name, tmp_path / "concurrent"))
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert invoke_command(*get_arguments(name, tmp_path / "single")).exit_code == 0
    assert 0 in [process.wait(120) for process in processes]
    assert read_results(tmp_path / "concurrent") == read_results(tmp_path / "single")


def test_cluster_gives_local_result_despite_killed_worker(get_arguments, tmp_path):
    from distributed import LocalCluster

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster:
        for name in ("build", "score", "predict"):
            local, remote = tmp_path / f"{name}-local", tmp_path / f"{name}-remote"
            assert invoke_command(*get_arguments(name, local)).exit_code == 0
            command = build_command(*get_arguments(name, remote), "--scheduler", cluster.scheduler_address)
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                if name == "build":
                    while process.poll() is None and not list_modifications(remote):
                        time.sleep(0.005)
                    os.kill(cluster.workers[0].pid, signal.SIGKILL)
                assert process.wait(120) == 0
            assert read_results(remote) == read_results(local)
