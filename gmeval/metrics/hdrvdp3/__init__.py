"""HDR-VDP-3 (Mantiuk, Hammou and Hanji, arXiv:2304.13625): a native implementation, and the official one."""

from ..comparison import Comparison
from .model import Result, Viewing, compare, compare_rows

__all__ = ["Result", "Viewing", "compare", "run_native", "score_quality", "to_score_columns"]


def score_quality(comparison: Comparison) -> dict[str, float]:
    """Compute the score columns, with the official implementation if the protocol selects it."""
    installation = comparison.protocol.official
    if installation is None:
        return to_score_columns(run_native(comparison))
    from .official import get_interpreter  # late, because it imports subprocess and psutil

    prediction, reference = comparison.nits("bt2020")
    return to_score_columns(get_interpreter(installation).compare(prediction, reference, _create_viewing(comparison)))


def run_native(comparison: Comparison, *, visibility: bool = False) -> Result:
    """Run the native implementation under the comparison's protocol. `visibility` is as in `compare`."""
    prediction, reference = comparison.get_image_rows("bt2020")
    return compare_rows(prediction, reference, _create_viewing(comparison), visibility=visibility)


def to_score_columns(result: Result) -> dict[str, float]:
    """Convert `result` to the score columns "hdrvdp3" (Q_JOD) and "hdrvdp3_q" (Q)."""
    return {"hdrvdp3": result.q_jod, "hdrvdp3_q": result.q}


def _create_viewing(comparison: Comparison) -> Viewing:
    return Viewing(comparison.protocol.pixels_per_degree, "rgb-bt.2020", comparison.protocol.display)
