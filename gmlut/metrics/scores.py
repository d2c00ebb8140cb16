"""The metrics of `gmeval.score` for batches of tensors."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gmdata.colour import check_primaries, compute_conversion_matrix, get_luminance_weights
from gmdata.errors import InputError
from gmeval.metrics import select_metrics
from gmeval.metrics.ssim import WINDOW_SIZE
from gmeval.protocol import Protocol

from .delta_e import compute_delta_e_itp
from .encodings import encode_pq, encode_pu21
from .primitives import clip_to_maximum, mix_channels
from .psnr import compute_psnr
from .srsim import compute_srsim
from .ssim import compute_ssim

_CPU_CHUNK_PIXELS = 1 << 16  # for each thread; larger intermediate tensors would not stay in the CPU's cache
_MIN_PEAK_NITS = 1e-30  # a darker reference counts as black
_MAX_LINEAR_VALUE = 1e12  # relative to the peak; keeps squares within the range of float32


def _clip_negative_values(nits: Tensor) -> Tensor:
    """Unlike `clamp`, this passes a gradient to a value of exactly 0, so a black prediction can still learn."""
    return functional.threshold(nits, -1e-32, 0)


@dataclass
class _Comparison:
    """Batches of shape (B, 3, H, W). Each property is a prediction and its reference, and is computed once."""

    prediction: Tensor
    reference: Tensor
    primaries: Sequence[str]
    protocol: Protocol

    def _convert_to_nits(self, target: str) -> list[Tensor]:
        images, white_nits = (self.prediction, self.reference), self.protocol.white_nits
        if set(self.primaries) == {target}:
            return [_clip_negative_values(image * white_nits) for image in images]
        matrices = np.stack([compute_conversion_matrix(name, target) for name in self.primaries]) * white_nits
        return [_clip_negative_values(mix_channels(image, matrices)) for image in images]

    @functools.cached_property
    def nits(self) -> list[Tensor]:
        return self._convert_to_nits(self.protocol.primaries)

    @functools.cached_property
    def bt2020_nits(self) -> list[Tensor]:
        return self.nits if self.protocol.primaries == "bt2020" else self._convert_to_nits("bt2020")

    @functools.cached_property
    def linear(self) -> list[Tensor]:
        peak: Tensor | float | None = self.protocol.peak_nits
        if peak is None:
            maximum = self.nits[1].amax(dim=(1, 2, 3), keepdim=True)
            peak = torch.where(maximum > _MIN_PEAK_NITS, maximum, self.protocol.white_nits)
        return [clip_to_maximum(nits / peak, _MAX_LINEAR_VALUE) for nits in self.nits]

    @functools.cached_property
    def pq(self) -> list[Tensor]:
        return [encode_pq(nits) for nits in self.nits]

    @functools.cached_property
    def pu21(self) -> list[Tensor]:
        return [encode_pu21(nits) for nits in self.nits]

    @functools.cached_property
    def padded_pu21_luminance(self) -> list[Tensor]:
        weights, padding = get_luminance_weights(self.protocol.primaries)[None], [WINDOW_SIZE // 2] * 4
        return [functional.pad(encode_pu21(mix_channels(nits, weights)), padding, "replicate") for nits in self.nits]


_METRIC_FUNCTIONS: dict[str, Callable[[_Comparison], Tensor]] = {
    "psnr_linear": lambda comparison: compute_psnr(*comparison.linear),
    "ssim_linear": lambda comparison: compute_ssim(*comparison.linear),
    "srsim_linear": lambda comparison: compute_srsim(*comparison.linear),
    "psnr_pq": lambda comparison: compute_psnr(*comparison.pq),
    "ssim_pq": lambda comparison: compute_ssim(*comparison.pq),
    "srsim_pq": lambda comparison: compute_srsim(*comparison.pq),
    "delta_e_itp": lambda comparison: compute_delta_e_itp(*comparison.bt2020_nits),
    "pu21_psnr": lambda comparison: compute_psnr(*comparison.pu21),
    "pu21_ssim": lambda comparison: compute_ssim(*comparison.padded_pu21_luminance),
}


def compute_scores(
    prediction: Tensor,
    reference: Tensor,
    metrics: str | Iterable[str] | None = None,
    primaries: str | Sequence[str] = "bt709",
    protocol: Protocol | None = None,
) -> dict[str, Tensor]:
    """Score a batch as `gmeval.score` scores one image, differentiably and on the device of the tensors.

    Pixel values are not validated, because that would wait for the device: NaN in an image gives it NaN scores.

    Args:
        prediction: Linear RGB, shape (B, 3, H, W), of any floating-point dtype; 1.0 is SDR white.
        reference: The same shape, unit, primaries and device.
        metrics: Any of "psnr_linear", "ssim_linear", "srsim_linear", "psnr_pq", "ssim_pq", "srsim_pq",
            "delta_e_itp", "pu21_psnr" and "pu21_ssim". None or "default" is the first seven, and "all" is all nine.
        primaries: Primaries of the images: one name, or B names.
        protocol: Scoring settings, a `gmeval.Protocol`. None is `Protocol()`.

    Returns:
        A tensor of shape (B,) for each metric. It is float32, also under autocast, unless an input is float64.
        PSNR is in dB, and infinite for identical images.

    Raises:
        InputError: A shape, dtype, device, metric or name of primaries is invalid.

    Example:
        >>> import gmlut, torch
        >>> reference = torch.ones(2, 3, 16, 16)
        >>> gmlut.metrics.compute_scores(0.9 * reference, reference, metrics=["psnr_linear"])
        {'psnr_linear': tensor([20.0000, 20.0000])}
    """
    _check_images(prediction, reference)
    names = _select_differentiable_metrics(metrics)
    batch_size, _, height, width = prediction.shape
    image_primaries = _list_image_primaries(primaries, batch_size)
    dtype = torch.float64 if torch.float64 in (prediction.dtype, reference.dtype) else torch.float32
    chunk_size = batch_size
    if prediction.is_cpu:
        chunk_size = max(1, _CPU_CHUNK_PIXELS * torch.get_num_threads() // (height * width))

    device_type = prediction.device.type
    chunk_scores: dict[str, list[Tensor]] = {name: [] for name in names}
    with torch.autocast(device_type, enabled=False) if torch.amp.is_autocast_available(device_type) else nullcontext():
        chunks = zip(prediction.split(chunk_size), reference.split(chunk_size), strict=True)
        for index, images in enumerate(chunks):
            prediction_chunk, reference_chunk = (image.to(dtype).contiguous() for image in images)
            chunk_primaries = image_primaries[index * chunk_size :][:chunk_size]
            comparison = _Comparison(prediction_chunk, reference_chunk, chunk_primaries, protocol or Protocol())
            for name in names:
                chunk_scores[name].append(_METRIC_FUNCTIONS[name](comparison))
        return {name: torch.cat(scores) for name, scores in chunk_scores.items()}


def _check_images(prediction: Tensor, reference: Tensor) -> None:
    for name, images in {"prediction": prediction, "reference": reference}.items():
        if not isinstance(images, Tensor):
            raise InputError(f"{name} must be a torch.Tensor, got {type(images).__name__}")
        if images.ndim != 4 or images.shape[1] != 3 or not images.numel():
            raise InputError(f"{name} must be a non-empty batch of shape (B, 3, H, W), got {tuple(images.shape)}")
        if not images.is_floating_point():
            raise InputError(f"{name} must be linear RGB of a floating-point dtype, got {images.dtype}")
    if prediction.shape != reference.shape:
        raise InputError(
            f"shapes differ: prediction is {tuple(prediction.shape)}, and reference is {tuple(reference.shape)}"
        )
    if prediction.device != reference.device:
        raise InputError(f"devices differ: prediction is on {prediction.device}, and reference on {reference.device}")


def _select_differentiable_metrics(metrics: str | Iterable[str] | None) -> list[str]:
    """Resolve `metrics` as gmeval does. A set such as "all" stands for those of its metrics that exist here."""
    if metrics is not None:
        metrics = metrics.split(",") if isinstance(metrics, str) else list(metrics)
        for name in filter(str.strip, metrics):
            if _METRIC_FUNCTIONS.keys().isdisjoint(select_metrics(name)):
                raise InputError(
                    f"metric {name!r} is available only in gmeval.score: choose from {', '.join(_METRIC_FUNCTIONS)}"
                )
    return [name for name in select_metrics(metrics) if name in _METRIC_FUNCTIONS]


def _list_image_primaries(primaries: str | Sequence[str], batch_size: int) -> list[str]:
    names = [primaries] * batch_size if isinstance(primaries, str) else list(primaries)
    if len(names) != batch_size:
        raise InputError(f"primaries must be one name, or one for each of the {batch_size} images, got {len(names)}")
    return [check_primaries(name) for name in names]
