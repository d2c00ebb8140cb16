"""`strength.adjust_strength` for tensors on any device."""

import torch
from torch import Tensor

from gmdata.gain import OFFSET

from ...ops.domains import decode_srgb_tensor
from ...ops.reference import normalise_codes
from ..options import PredictionOptions
from ..strength import compute_peak_gain, get_sample_step, solve_max_gain_weight


def adjust_tensor_strength(hdr: Tensor, codes: Tensor, primaries: str, options: PredictionOptions) -> Tensor:
    """Apply `options.max_gain` and then `options.headroom` to each image. Both tensors have shape (B, 3, H, W).

    `max_gain` is solved for on the CPU, so it waits for the device. `headroom` does not.
    """
    if options.max_gain is None and options.headroom is None:
        return hdr
    hdr, base = hdr.float(), decode_srgb_tensor(normalise_codes(codes))
    if options.max_gain is not None:
        step = get_sample_step(hdr.shape[2], hdr.shape[3])
        bases, predictions = (images[..., ::step, ::step].movedim(1, -1).cpu().numpy() for images in (base, hdr))
        weights = [
            solve_max_gain_weight(sdr_linear, prediction, primaries, options.max_gain)
            for sdr_linear, prediction in zip(bases, predictions, strict=True)
        ]
        hdr = _scale_gain(hdr, base, hdr.new_tensor(weights)[:, None, None, None])
    if options.headroom is not None:
        peak, limit = hdr.amax(dim=(1, 2, 3), keepdim=True), 2**options.headroom
        weight = compute_peak_gain(limit) / torch.log2((peak + OFFSET) / (1 + OFFSET))
        hdr = _scale_gain(hdr, base, torch.where(peak > limit, weight, 1)).clamp(max=limit)
    return hdr


def _scale_gain(hdr: Tensor, base: Tensor, weight: Tensor) -> Tensor:
    return ((base + OFFSET) * ((hdr.clamp(min=0) + OFFSET) / (base + OFFSET)) ** weight - OFFSET).clamp(min=0)
