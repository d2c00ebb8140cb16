"""ColorVideoVDP (Mantiuk et al., SIGGRAPH 2024), from the authors' package. No other metric imports torch."""

import functools
from collections.abc import Callable
from typing import SupportsFloat

from gmdata.errors import import_extra

from .comparison import Comparison

DISPLAY = "standard_hdr_linear"  # BT.709 in cd/m², with a peak of 1500 cd/m², at 75 pixels per degree


@functools.cache
def _load_predict_function() -> Callable[..., tuple[SupportsFloat, object]]:
    return import_extra("pycvvdp", "cvvdp").cvvdp(display_name=DISPLAY, heatmap=None, quiet=True).predict


def score_cvvdp(comparison: Comparison) -> dict[str, float]:
    """Compute the column "cvvdp", in just-objectionable differences (JOD); 10 means no visible difference."""
    quality, _ = _load_predict_function()(*comparison.nits("bt709"), dim_order="HWC")
    return {"cvvdp": float(quality)}
