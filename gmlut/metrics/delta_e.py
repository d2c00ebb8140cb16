"""The colour difference ΔE_ITP of ITU-R BT.2124, with the constants of `gmeval.metrics.delta_e`."""

from torch import Tensor

from gmdata.constants import PQ_PEAK_NITS
from gmeval.metrics.delta_e import LMS_TO_ITP, RGB_TO_LMS

from .encodings import encode_pq
from .primitives import clip_to_maximum, compute_safe_sqrt, mix_channels


def compute_delta_e_itp(prediction: Tensor, reference: Tensor) -> Tensor:
    """Compute the mean ΔE_ITP, shape (B,), of non-negative BT.2020 images in cd/m², shape (B, 3, H, W)."""

    def convert_to_pq_lms(nits: Tensor) -> Tensor:
        return encode_pq(mix_channels(clip_to_maximum(nits, PQ_PEAK_NITS), RGB_TO_LMS))

    difference = mix_channels(convert_to_pq_lms(prediction) - convert_to_pq_lms(reference), LMS_TO_ITP)
    return compute_safe_sqrt(difference.square().sum(dim=1)).mean(dim=(1, 2))
