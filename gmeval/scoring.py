"""Scoring of one prediction against its reference."""

from collections.abc import Iterable

import numpy as np

from gmdata.errors import InputError
from gmdata.image import HdrImage
from gmdata.kernels.jit import kernel
from gmdata.kernels.pointwise import flatten_rows, sum_row
from gmdata.runtime.threads import run_bands

from .metrics.comparison import Comparison
from .protocol import Protocol


def score(
    prediction: HdrImage,
    reference: HdrImage,
    metrics: str | Iterable[str] | None = None,
    protocol: Protocol | None = None,
) -> dict[str, float]:
    """Score a prediction against its reference.

    Args:
        prediction: Linear RGB, shape (H, W, 3); 1.0 is SDR white.
        reference: The same shape, in any primaries.
        metrics: Keys of `METRICS`, "default" or "all". The default is the eight metrics of the GMLUT paper,
            or the columns of the protocol's preset.
        protocol: None is `Protocol()`.

    Returns:
        Scores keyed by the column names of a score file. PSNR is in dB.

    Raises:
        InputError: The sizes differ, a pixel is not finite, or a metric is unknown.

    Example:
        >>> import gmdata, gmeval, numpy as np
        >>> reference = gmdata.HdrImage(np.ones((16, 16, 3)))
        >>> prediction = gmdata.HdrImage(reference.pixels * 0.9)
        >>> round(gmeval.score(prediction, reference, metrics=["psnr_linear"])["psnr_linear"], 2)
        20.0
    """
    protocol = protocol or Protocol()
    return create_comparison(prediction, reference, protocol, protocol.select_metrics(metrics)).compute_scores()


def visibility_map(prediction: HdrImage, reference: HdrImage, protocol: Protocol | None = None) -> np.ndarray:
    """Compute HDR-VDP-3's probability that a viewer detects a difference at each pixel.

    The arguments are those of `score`.

    Returns:
        Probabilities from 0 to 1, shape (H, W).

    Example:
        >>> import gmdata, gmeval, numpy as np
        >>> image = gmdata.HdrImage(np.ones((32, 48, 3)))
        >>> gmeval.visibility_map(image, image).shape
        (32, 48)
    """
    _, probabilities = compute_scores_and_map(create_comparison(prediction, reference, protocol, ()))
    return probabilities


def compute_scores_and_map(comparison: Comparison) -> tuple[dict[str, float], np.ndarray]:
    """Return the scores and the visibility map, shape (H, W), from one run of the native HDR-VDP-3."""
    from .metrics import hdrvdp3

    result = hdrvdp3.run_native(comparison, visibility=True)
    assert result.p_map is not None
    known_scores = None if comparison.protocol.official else hdrvdp3.to_score_columns(result)
    return comparison.compute_scores(known_scores), result.p_map


def create_comparison(
    prediction: HdrImage, reference: HdrImage, protocol: Protocol | None, metrics: tuple[str, ...]
) -> Comparison:
    """Check that both images are finite and have the same size, and create the input of the metrics."""
    _check_image(prediction, "prediction")
    _check_image(reference, "reference")
    if prediction.pixels.shape != reference.pixels.shape:
        raise InputError(
            f"sizes differ: the prediction is {_format_size(prediction)},"
            f" and the reference is {_format_size(reference)}"
        )
    return Comparison(prediction, reference, protocol or Protocol(), metrics)


def _check_image(image: HdrImage, role: str) -> None:
    if not isinstance(image, HdrImage):
        raise InputError(
            f"the {role} must be a gmdata.HdrImage, so that its primaries are known, got {type(image).__name__}"
        )
    if not np.isfinite(compute_mean_value(image)):
        y, x = np.nonzero(~np.isfinite(image.pixels).all(axis=2))
        location = f", the first at x={x[0]}, y={y[0]}" if len(y) else ", but its sum overflows float32"
        raise InputError(f"the {role} has {len(y)} non-finite pixels (NaN or infinite){location}")


def _format_size(image: HdrImage) -> str:
    height, width = image.pixels.shape[:2]
    return f"{width} x {height}"


def compute_mean_value(image: HdrImage) -> float:
    """Return the mean over all pixels and channels. It is not finite if any value is not."""
    row_sums = np.empty(len(image.pixels))
    run_bands(_sum_rows, image.pixels.shape, flatten_rows(image.pixels), row_sums)
    with np.errstate(invalid="ignore"):
        return float(row_sums.sum() / image.pixels.size)


@kernel
def _sum_rows(rows: np.ndarray, row_sums: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        row_sums[y] = sum_row(rows[y])
