"""Target domains: the quantities that a model can predict, and their conversions to and from linear RGB."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gmdata.colour import decode_pq, decode_srgb, encode_pq
from gmdata.constants import PQ_PEAK_NITS, SDR_WHITE_NITS
from gmdata.gain import GAMMA, OFFSET

LINEAR_PEAK = 8.0  # relative to SDR white: the paper's limit of three stops
_MIN_NITS, _MIN_PQ_SIGNAL = 1e-6, 1e-7  # keep the gradient of PQ finite
_MAX_GAIN_STOPS = 32  # keeps an untrained model's output finite


class Domain(NamedTuple):
    """Element-wise conversions for one target domain. `sdr` holds code values from 0 to 1.

    Attributes:
        from_hdr: `(hdr, sdr) -> value`, where `hdr` is linear RGB with SDR white at 1.
        to_hdr: `(value, sdr) -> hdr`.
        base: For a gain domain, the function that linearises `sdr` before the gain applies. Otherwise None.
    """

    from_hdr: Callable[[Tensor, Tensor], Tensor]
    to_hdr: Callable[[Tensor, Tensor], Tensor]
    base: Callable[[Tensor], Tensor] | None = None


decode_srgb_tensor: Callable[[Tensor], Tensor] = functools.partial(decode_srgb, xp=torch)


def encode_hdr_as_pq(hdr: Tensor) -> Tensor:
    """Convert linear RGB of any shape, with SDR white at 1, to a PQ signal from 0 to 1 with a finite gradient."""
    return encode_pq((hdr * SDR_WHITE_NITS).clamp(_MIN_NITS, PQ_PEAK_NITS))


def _create_gain_domain(base: Callable[[Tensor], Tensor]) -> Domain:
    """Return the domain of the paper's Eq. 2, with `base` as the SDR transfer function."""

    def compute_gain(hdr: Tensor, sdr: Tensor) -> Tensor:
        return torch.log2((hdr + OFFSET) / (base(sdr) + OFFSET))

    def apply_gain(gain: Tensor, sdr: Tensor) -> Tensor:
        return ((base(sdr) + OFFSET) * 2 ** gain.clamp(max=_MAX_GAIN_STOPS) - OFFSET).clamp(min=0)

    return Domain(compute_gain, apply_gain, base)


DOMAINS = {
    "gain": _create_gain_domain(lambda sdr: sdr**GAMMA),
    "srgb-gain": _create_gain_domain(decode_srgb_tensor),  # a 17-node LUT cannot correct for the sRGB toe
    "pq": Domain(
        lambda hdr, sdr: encode_hdr_as_pq(hdr),
        lambda signal, sdr: decode_pq(signal.clamp(_MIN_PQ_SIGNAL, 1), torch, SDR_WHITE_NITS),
    ),
    "linear": Domain(lambda hdr, sdr: hdr / LINEAR_PEAK, lambda value, sdr: value.clamp(min=0) * LINEAR_PEAK),
}
