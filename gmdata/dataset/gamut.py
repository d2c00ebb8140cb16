"""Selection of primaries that hold both renditions of a pair.

Gain cannot produce negative values, so an HDR colour outside the gamut of the pair's primaries would be clipped.
"""

import numpy as np

from ..colour import PRIMARIES, compute_conversion_matrix, encode_pq
from ..constants import PQ_PEAK_NITS, SDR_WHITE_NITS
from ..image import HdrImage, SdrImage
from ..kernels.pointwise import compute_min_max

_MIN_PSNR_PQ = 65.0  # dB after clipping; tolerates the rounding errors of HDR files
_BAND_PIXELS = 1 << 18


def widen_primaries(sdr: SdrImage, hdr: HdrImage) -> SdrImage:
    """Convert `sdr` to the narrowest primaries that also hold `hdr`. If its own suffice, it is returned as is."""
    names = list(PRIMARIES)
    primaries = next(
        (name for name in names[names.index(sdr.primaries) : -1] if _is_within_gamut(hdr, name)), names[-1]
    )
    return sdr if primaries == sdr.primaries else SdrImage.from_linear(sdr.to_linear().to(primaries))


def _is_within_gamut(hdr: HdrImage, primaries: str) -> bool:
    """Return whether `hdr`, clipped to the gamut of `primaries`, keeps a PQ-PSNR of `_MIN_PSNR_PQ`."""
    pixels = hdr.to(primaries).pixels
    if compute_min_max(pixels)[0] >= 0:
        return True
    to_nits = compute_conversion_matrix(primaries, "bt2020").T * SDR_WHITE_NITS
    error_budget = pixels.size * 10 ** (-_MIN_PSNR_PQ / 10)
    colours = pixels.reshape(-1, 3)
    for start in range(0, len(colours), _BAND_PIXELS):
        band = colours[start : start + _BAND_PIXELS]
        outside = band[(band < 0).any(axis=1)]
        original_pq = encode_pq(np.clip(outside @ to_nits, 0, PQ_PEAK_NITS))
        clipped_pq = encode_pq(np.clip(np.maximum(outside, 0) @ to_nits, 0, PQ_PEAK_NITS))
        error_budget -= np.square(original_pq - clipped_pq).sum()
        if error_budget < 0:
            return False
    return True
