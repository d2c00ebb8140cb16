"""Parameters, multiply-adds, time and memory of a model, as in Table 3 of the GMLUT paper."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypedDict

import loky
import psutil
import torch
from torch import Tensor, nn

from gmdata.gain import THUMBNAIL_SIZE
from gmdata.image import SdrImage
from gmdata.kernels.resample import compute_limited_size
from gmdata.runtime.atomic_io import remove_partial_files
from gmdata.runtime.csv_io import write_table
from gmdata.runtime.outputs import check_output, match_header
from gmdata.runtime.paths import PathLike
from gmdata.synthetic import render_scene

from ..devices import select_device
from ..inference.predictor import Predictor
from ..models import create_model
from ..models.base import Model, TableModel, View

SIZE_4K, SIZE_2K = (2160, 3840), (1080, 1920)
COST_COLUMNS = (
    "method",
    "parameters",
    "ms_4k",
    "ms_2k",
    "gmacs_4k",
    "gmacs_2k",
    "memory_mb_4k",
    "memory_mb_2k",
    "device",
)
_CPU_TIME_LIMIT_SECONDS = 2.0
_MAX_REPEATS = 30
_MEMORY_SAMPLE_INTERVAL_SECONDS = 0.001


class CostRow(TypedDict):
    """The costs of one model for a 3840 x 2160 (4K) and a 1920 x 1080 (2K) image.

    Attributes:
        method: Name of the model.
        parameters: Number of parameters.
        ms_4k: Median time in milliseconds, from uint8 on the device to float32.
        ms_2k: The same at 2K.
        gmacs_4k: Billions of multiply-adds.
        gmacs_2k: The same at 2K.
        memory_mb_4k: Peak memory in megabytes. On the CPU, this excludes the loaded model.
        memory_mb_2k: The same at 2K.
        device: The result of `describe_device`.
    """

    method: str
    parameters: int
    ms_4k: float
    ms_2k: float
    gmacs_4k: float
    gmacs_2k: float
    memory_mb_4k: float
    memory_mb_2k: float
    device: str


class _Measurement(NamedTuple):
    milliseconds: float
    megabytes: float


def profile_models(
    models: str | Iterable[str],
    out: PathLike | None = None,
    *,
    device: str | None = None,
    gain_side: int | None = None,
    overwrite: bool = False,
) -> list[CostRow]:
    """Measure the costs of models. They do not depend on training, so no weights are needed.

    Args:
        models: Keys of `MODELS`, or "package.module:Class".
        out: CSV file for the rows, which `gmeval leaderboard --costs` reads.
        device: Such as "cpu" or "cuda:1". The default is CUDA if it is available.
        gain_side: Compute the gain at this long side in pixels, as in `Predictor.predict`.
        overwrite: Replace `out` even if it is not an earlier table of costs.

    Returns:
        One row for each model.

    Example:
        >>> import gmlut
        >>> gmlut.profile_models("gmlut")[0]["gmacs_4k"]  # doctest: +SKIP
        0.48...
    """
    names = [models] if isinstance(models, str) else list(models)
    for name in names:
        create_model(name)  # reports an invalid name before the first measurement
    if out is not None:
        check_output(Path(out), match_header(COST_COLUMNS), overwrite=overwrite)
    rows = [profile_model(name, {}, device, gain_side) for name in names]
    if out is not None:
        write_table(Path(out), COST_COLUMNS, rows)
        remove_partial_files([Path(out)])
    return rows


def profile_model(
    name: str, options: Mapping[str, object], device: str | None, gain_side: int | None = None
) -> CostRow:
    """Measure the model `name` with the constructor arguments `options`. See `profile_models`."""

    def measure_in_new_process(size: tuple[int, int]) -> _Measurement:
        with loky.ProcessPoolExecutor(1) as executor:  # earlier allocations would distort the peak memory
            return executor.submit(_measure_prediction, name, options, size, device, gain_side).result()

    device_description = describe_device(select_device(device))
    measurement_4k, measurement_2k = measure_in_new_process(SIZE_4K), measure_in_new_process(SIZE_2K)
    return CostRow(
        method=name,
        parameters=create_model(name, **options).count_parameters(),
        ms_4k=measurement_4k.milliseconds,
        ms_2k=measurement_2k.milliseconds,
        gmacs_4k=count_multiply_adds(create_model(name, **options), SIZE_4K, gain_side) / 1e9,
        gmacs_2k=count_multiply_adds(create_model(name, **options), SIZE_2K, gain_side) / 1e9,
        memory_mb_4k=measurement_4k.megabytes,
        memory_mb_2k=measurement_2k.megabytes,
        device=device_description,
    )


def describe_device(device: torch.device) -> str:
    """Return the name of a GPU, or the number of threads that torch uses on the CPU."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.get_num_threads()} CPU threads"


def count_multiply_adds(model: Model, size: tuple[int, int], gain_side: int | None = None) -> int:
    """Count the multiply-adds of convolutions and linear layers. As in the paper, lookups are excluded.

    Args:
        model: It is moved to the meta device, and cannot be used afterwards.
        size: Height and width of the image in pixels.
        gain_side: Long side in pixels at which the model runs, if that is smaller than the image.
    """
    total = 0

    def count_layer(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        nonlocal total
        total += output.numel() * layer.get_parameter("weight")[0].numel()

    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(count_layer)
    height, width = compute_limited_size(size, gain_side)
    height = math.ceil(height / model.multiple) * model.multiple
    width = math.ceil(width / model.multiple) * model.multiple
    view = View(
        sdr=torch.empty(1, 3, height, width, device="meta"),
        thumbnail=torch.empty(1, 3, THUMBNAIL_SIZE, THUMBNAIL_SIZE, device="meta"),
        position=torch.empty(1, 2, height, width, device="meta"),
    )
    with torch.no_grad():
        model.to("meta").eval()(view)
    fusion = getattr(model, "fusion", None)
    if isinstance(model, TableModel) and fusion is not None:
        # This layer is folded into the tables, but the paper counts it for every pixel.
        total += height * width * fusion.weight.numel()
    return total


def _measure_prediction(
    name: str, options: Mapping[str, object], size: tuple[int, int], device: str | None, gain_side: int | None
) -> _Measurement:
    predictor = Predictor(create_model(name, **options), device)
    scene = render_scene(0, (size[0] // 4, size[1] // 4))
    codes = SdrImage.from_tone_mapping(scene).pixels.repeat(4, 0).repeat(4, 1)
    sdr = torch.from_numpy(codes).to(predictor.device).permute(2, 0, 1)
    is_cuda = predictor.device.type == "cuda"
    predictor.predict(sdr[:, :64, :64], gain_side=gain_side and 32)  # compiles the kernels

    def time_prediction() -> float:
        start = time.perf_counter()
        predictor.predict(sdr, gain_side=gain_side)
        if is_cuda:
            torch.cuda.synchronize(predictor.device)
        return time.perf_counter() - start

    if is_cuda:
        torch.cuda.reset_peak_memory_stats(predictor.device)
        seconds = time_prediction()
        peak_bytes = torch.cuda.max_memory_allocated(predictor.device)
    else:
        seconds, peak_bytes = measure_peak_memory(time_prediction)
        peak_bytes += codes.nbytes
    durations = [seconds]
    while len(durations) < _MAX_REPEATS and (is_cuda or sum(durations) < _CPU_TIME_LIMIT_SECONDS):
        durations.append(time_prediction())
    return _Measurement(1e3 * statistics.median_low(durations), peak_bytes / 1e6)


def measure_peak_memory[Result](function: Callable[[], Result]) -> tuple[Result, int]:
    """Call `function`, and return its result and the peak increase of the resident set size in bytes."""
    process = psutil.Process()
    finished = threading.Event()
    samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while not finished.wait(_MEMORY_SAMPLE_INTERVAL_SECONDS):
            samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    try:
        return function(), max(*samples, process.memory_info().rss) - samples[0]
    finally:
        finished.set()
