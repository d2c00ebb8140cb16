"""The registry of metrics.

Each entry names a function that takes a `Comparison` and returns a dictionary of one or more score columns. Its
module is imported on first use.
"""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from gmdata.errors import InputError


@dataclass(frozen=True)
class Metric:
    """An entry of `METRICS`.

    Attributes:
        label: Name in tables and figures.
        function: "module.function", relative to `gmeval.metrics`. Metrics that name the same function are
            computed by one call.
        digits: Number of decimal places in tables. Score files keep full precision.
        higher_is_better: Direction of the ranking.
        extra_columns: Further columns of the function's result that are stored with this metric.

    Example:
        >>> from gmeval import METRICS
        >>> METRICS["delta_e_itp"].higher_is_better
        False
    """

    label: str
    function: str
    digits: int
    higher_is_better: bool = True
    extra_columns: tuple[str, ...] = ()


METRICS = {
    "psnr_linear": Metric("PSNR linear", "fused_metrics.score_linear", 2),
    "ssim_linear": Metric("SSIM linear", "fused_metrics.score_linear", 4),
    "srsim_linear": Metric("SR-SIM linear", "fused_metrics.score_linear", 4),
    "psnr_pq": Metric("PSNR PQ", "fused_metrics.score_pq", 2),
    "ssim_pq": Metric("SSIM PQ", "fused_metrics.score_pq", 4),
    "srsim_pq": Metric("SR-SIM PQ", "fused_metrics.score_pq", 4),
    "delta_e_itp": Metric("ΔE ITP", "delta_e.score_delta_e_itp", 2, higher_is_better=False),
    "hdrvdp3": Metric("HDR-VDP-3", "hdrvdp3.score_quality", 3, extra_columns=("hdrvdp3_q",)),
    "pu21_psnr": Metric("PU21-PSNR", "fused_metrics.score_pu21_psnr", 2),
    "pu21_ssim": Metric("PU21-SSIM", "fused_metrics.score_pu21_ssim", 4),
    "psnr_pq_corrected": Metric("PSNR PQ corrected", "correction.score_corrected", 2),
    "pu21_psnr_corrected": Metric("PU21-PSNR corrected", "correction.score_corrected", 2),
    "delta_e_itp_corrected": Metric("ΔE ITP corrected", "correction.score_corrected", 2, higher_is_better=False),
    "psnr_pq_highlights": Metric("PSNR PQ highlights", "highlights.score_highlights", 2),
    "delta_e_itp_highlights": Metric("ΔE ITP highlights", "highlights.score_highlights", 2, higher_is_better=False),
    "cvvdp": Metric("ColorVideoVDP", "cvvdp.score_cvvdp", 3),
    "psnr_linear_fixed_peak": Metric("PSNR fixed peak", "benchmark_psnr.score_gmnet", 2),
    "psnr_l": Metric("PSNR-L", "benchmark_psnr.score_psnr_l", 2),
    "psnr_mu": Metric("PSNR-μ", "benchmark_psnr.score_psnr_mu", 2),
}
DEFAULT_METRICS = tuple(METRICS)[:8]  # those of the GMLUT paper
_EXCLUDED_FROM_ALL = ("cvvdp", "psnr_linear_fixed_peak", "psnr_l", "psnr_mu")


def select_metrics(names: str | Iterable[str] | None, default: tuple[str, ...] = DEFAULT_METRICS) -> tuple[str, ...]:
    """Resolve a selection of metrics to keys of `METRICS`, in the registry's order.

    Args:
        names: Metric names, "default" or "all", as an iterable or one comma-separated string. Case is ignored,
            and "-" is equivalent to "_". "all" excludes "cvvdp", which needs an extra, and the metrics of
            benchmarks that are not in `default`. None means "default".
        default: The metrics that "default" selects.

    Raises:
        InputError: A name is unknown, or the selection is empty.
    """
    if names is None:
        return default
    metric_sets = {"default": default, "all": (*default, *(METRICS.keys() - _EXCLUDED_FROM_ALL))}
    requested: set[str] = set()
    for name in names.split(",") if isinstance(names, str) else names:
        key = name.strip().lower().replace("-", "_")
        if key in metric_sets:
            requested.update(metric_sets[key])
        elif key in METRICS:
            requested.add(key)
        elif key:
            suggestions = difflib.get_close_matches(key, METRICS, 3) or METRICS
            raise InputError(f"unknown metric {name!r}: choose from {', '.join(suggestions)}")
    if not requested:
        raise InputError(f"metrics must name at least one metric, got {names!r}")
    return tuple(name for name in METRICS if name in requested)


def list_score_columns(metrics: Iterable[str]) -> list[str]:
    """List the score file columns of `metrics`: each name, followed by its `extra_columns`."""
    return [column for name in metrics for column in (name, *METRICS[name].extra_columns)]
