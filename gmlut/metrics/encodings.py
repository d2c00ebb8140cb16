"""The linear, PQ and PU21 encodings in which the metrics compare images."""

import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from gmdata import colour
from gmdata.constants import PQ_C1, PQ_C2, PQ_C3, PQ_M1, PQ_M2, PQ_PEAK_NITS
from gmeval.metrics import pu21

MIN_SLOPE_NITS = 1e-4  # the slope of PQ is infinite at 0, so darker values use the slope at this luminance
_MIN_RELATIVE_LUMINANCE = 1e-37  # avoids the slow logarithm of 0, and changes the PQ signal by less than 1e-9


class _PqEncoding(torch.autograd.Function):
    """The inverse EOTF of SMPTE ST 2084, with exact values and a bounded slope."""

    @staticmethod
    def forward(nits: Tensor) -> Tensor:
        power = (nits / PQ_PEAK_NITS).clamp_(_MIN_RELATIVE_LUMINANCE, 1).log_().mul_(PQ_M1).exp_()
        # The standard raises a ratio near 1 to the power 78.8, which is too inaccurate in float32. This is the
        # ratio minus 1.
        denominator = (power * (PQ_C3 / (1 - PQ_C1))).add_(1 / (1 - PQ_C1))
        return power.sub_(1).div_(denominator).log1p_().mul_(PQ_M2).exp_()

    @staticmethod
    def setup_context(ctx: FunctionCtx, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs, output)

    @staticmethod
    def backward(ctx: FunctionCtx, gradient: Tensor) -> Tensor:
        nits, signal = ctx.saved_tensors  # type: ignore[attr-defined]
        clamped = nits.clamp(MIN_SLOPE_NITS, PQ_PEAK_NITS)
        power = (clamped / PQ_PEAK_NITS).log_().mul_(PQ_M1).exp_()
        denominator = (power * PQ_C2).add_(PQ_C1).mul_((power * PQ_C3).add_(1)).mul_(clamped)
        slope = signal.clamp(min=colour.encode_pq(MIN_SLOPE_NITS)).mul_(power).div_(denominator)
        is_in_range = nits.detach().clone().lt_(PQ_PEAK_NITS)  # as floats, which is faster than a Boolean mask
        return slope.mul_(PQ_M1 * PQ_M2 * (PQ_C2 - PQ_C1 * PQ_C3)).mul_(is_in_range).mul_(gradient)


def encode_pq(nits: Tensor) -> Tensor:
    """Encode non-negative luminance in cd/m², of any shape, as a PQ signal. It is clipped at 10,000 cd/m²."""
    return _PqEncoding.apply(nits)


def encode_pu21(nits: Tensor) -> Tensor:
    """Encode luminance in cd/m², of any shape, with PU21, and divide the result by `pu21.PEAK`."""
    p1, p2, p3, p4, p5, p6, p7 = pu21.PARAMETERS
    power = nits.clamp(pu21.MIN_NITS, pu21.MAX_NITS).log().mul_(p4).exp_()
    ratio = (power * p2).add_(p1) / (power * p3).add_(1)
    return (ratio.log().mul_(p5).exp_() - p6).mul_(p7 / pu21.PEAK).clamp(min=0)
