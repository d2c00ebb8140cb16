"""Timers, memory measurement, synthetic inputs and table output for the benchmarks."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gmdata import HdrImage
from gmdata.synthetic import render_scene

UHD = (2160, 3840)


def measure_seconds(function: Callable[[], object], repeat_count: int = 7, *, warm_up: bool = True) -> float:
    """Return the median duration of `repeat_count` calls, after one untimed call if `warm_up` is set."""
    if warm_up:
        function()
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def run_command(program: str, *arguments: object) -> None:
    """Run one of the commands that are installed with this interpreter."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def measure_peak_gigabytes(code: str) -> float:
    """Return the peak resident memory of a new interpreter that runs `code`. This needs Linux."""
    script = f"{code}\nprint(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9


def render_noisy_scene(seed: int, size: tuple[int, int]) -> HdrImage:
    """Return a scene of `size` (height, width) with 4% noise. Smooth images are unrealistically fast to process."""
    scene = render_scene(seed, (size[0] // 2, size[1] // 2)).pixels.repeat(2, 0).repeat(2, 1)
    return HdrImage(scene * (1 + 0.04 * np.random.default_rng(seed).standard_normal(scene.shape, np.float32)))


def print_row(job: str, seconds: float, peer_seconds: float | None = None, target: str = "", note: str = "") -> None:
    """Print one row of the Markdown table in docs/speed.md."""
    peer, ratio = "", ""
    if peer_seconds is not None:
        peer = _format_duration(peer_seconds)
        is_faster = peer_seconds > seconds
        ratio = f"{peer_seconds / seconds:.1f}x faster" if is_faster else f"{seconds / peer_seconds:.2f}x its time"
    print(f"| {job} | {_format_duration(seconds)} | {peer} | {ratio} | {target} | {note} |", flush=True)


def _format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
