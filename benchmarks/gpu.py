"""Verify and time the CUDA kernels. In a checkout, this needs only torch, NumPy, numba and cuda.core.

python benchmarks/gpu.py
compute-sanitizer --tool memcheck python benchmarks/gpu.py --checks-only     (also racecheck)
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gmdata import SdrImage
from gmdata.synthetic import render_scene
from gmlut import Predictor
from gmlut.models import create_model
from gmlut.models.base import TrainingTarget, View
from gmlut.ops import dispatch
from tests.kernel_cases import CHECKS, create_perturbed_model


def measure_milliseconds(function: Callable[[], object], repeat_count: int = 100) -> float:
    """Return the mean device time of consecutive calls, after five untimed ones."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    for _ in range(5):
        function()
    start.record()
    for _ in range(repeat_count):
        function()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / repeat_count


def time_inference(name: str, codes: torch.Tensor) -> None:
    """Time `predict` for uint8 `codes` of shape (1, 3, H, W) on the device."""
    predictor = Predictor(create_perturbed_model(name), codes.device)
    for dtype in (torch.float32, torch.float16):
        milliseconds = measure_milliseconds(partial(predictor.predict, codes, dtype=dtype))
        torch.cuda.reset_peak_memory_stats()
        expected = predictor.predict(codes, dtype=dtype)
        megabytes = torch.cuda.max_memory_allocated() / 1e6
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = predictor.predict(codes, dtype=dtype)
        graph_milliseconds = measure_milliseconds(graph.replay)
        torch.testing.assert_close(result, expected, rtol=2e-3, atol=1e-4)
        print(f"{name}, 4K to {dtype}: {milliseconds:.3f} ms (target 0.25), {megabytes:.0f} MB (target 200)")
        print(f"{name}, the same in the caller's CUDA graph: {graph_milliseconds:.3f} ms")
        del graph, result, expected
    for side in (2048, 1024):
        milliseconds = measure_milliseconds(partial(predictor.predict, codes, gain_side=side))
        print(f"{name}, gain at {side}: {milliseconds:.3f} ms")
    eager_milliseconds = measure_milliseconds(partial(predictor.eager, codes), 10)
    ratio = eager_milliseconds / measure_milliseconds(partial(predictor.predict, codes))
    print(f"{name}, eager PyTorch: {eager_milliseconds:.2f} ms, {ratio:.1f} times as long (target 10)")


def time_training(codes: torch.Tensor) -> None:
    """Time one step of the paper's recipe, with the data already on the device."""
    device = codes.device
    crops = codes[0, :, 1024:2048, :1024].unfold(1, 256, 256).unfold(2, 256, 256).flatten(1, 2).transpose(0, 1)
    view, model = View.from_image((crops / 255).contiguous()), create_model("gmlut").to(device)
    qmax, matrices = torch.full((16,), 3.0, device=device), torch.eye(3, device=device).expand(16, 3, 3)
    target = TrainingTarget(view.sdr**2 * 4, qmax, matrices)
    optimiser = torch.optim.Adam(model.parameters(), 2e-4, fused=True)

    def run_step() -> None:
        optimiser.zero_grad()
        model.compute_loss(model(view), view, target).backward()
        optimiser.step()

    milliseconds = measure_milliseconds(run_step, 30)
    dispatch._kernels_by_device[device] = None
    eager_milliseconds = measure_milliseconds(run_step, 30)
    ratio = eager_milliseconds / milliseconds
    print(f"Training step: {milliseconds:.2f} ms; eager {eager_milliseconds:.2f} ms, {ratio:.1f} times (target 3)")


def main() -> None:
    """Run the checks, and then the timings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks-only", action="store_true")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA device.")
    device = torch.device("cuda", 0)
    kernels = dispatch.get_kernels(device)
    if kernels is None:
        sys.exit("The kernels failed verification.")
    for check in CHECKS:
        check(kernels, device)
        print(f"{check.__name__} passed on {torch.cuda.get_device_name(device)}")
    if options.checks_only:
        return
    pixels = SdrImage.from_tone_mapping(render_scene(1, (2160, 3840))).pixels
    codes = torch.from_numpy(pixels).to(device).permute(2, 0, 1)[None]
    for name in ("gmlut", "gmlut-plus"):
        time_inference(name, codes)
    time_training(codes)


if __name__ == "__main__":
    main()
