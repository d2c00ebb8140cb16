"""The input of every metric, and its conversion to cd/m² in common primaries."""

import pkgutil
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gmdata.colour import compute_conversion_matrix
from gmdata.image import HdrImage
from gmdata.kernels.jit import kernel
from gmdata.kernels.pointwise import (
    Matrix,
    apply_matrix,
    flatten_rows,
    to_kernel_matrix,
    transform_row_to_planar,
)

from ..protocol import Protocol
from . import METRICS, list_score_columns


class ImageRows(NamedTuple):
    """An image that kernels convert to cd/m² one row at a time, with `convert_row_to_nits`.

    Attributes:
        rows: Interleaved linear RGB, shape (H, W * 3), float32.
        matrix: Converts a pixel to cd/m² in the metric's primaries.
    """

    rows: np.ndarray
    matrix: Matrix

    @classmethod
    def from_nits(cls, nits: np.ndarray) -> Self:
        """Wrap an image of shape (H, W, 3) that is already in cd/m² and in the metric's primaries."""
        return cls(flatten_rows(np.asarray(nits, np.float32)), to_kernel_matrix(np.eye(3)))

    @property
    def size(self) -> tuple[int, int]:
        """The (height, width) in pixels."""
        return self.rows.shape[0], self.rows.shape[1] // 3


@dataclass(frozen=True)
class Comparison:
    """A prediction and its reference, with equal sizes and finite pixels.

    Attributes:
        prediction: Image to score.
        reference: Image that the prediction is scored against.
        protocol: Scoring conventions.
        metrics: Keys of `METRICS` to compute.
    """

    prediction: HdrImage
    reference: HdrImage
    protocol: Protocol
    metrics: tuple[str, ...]

    def compute_scores(self, precomputed: dict[str, float] | None = None) -> dict[str, float]:
        """Compute the score columns of `metrics`, except for those that `precomputed` already holds."""
        scores = dict(precomputed or {})
        functions = {name: self._select_function(name) for name in self.metrics if name not in scores}
        for function in dict.fromkeys(functions.values()):
            module, _, name = function.rpartition(".")
            # Without the colon, `resolve_name` would hide an ImportError in the metric's module.
            result = pkgutil.resolve_name(f"{__package__}.{module}:{name}")(self)
            columns = list_score_columns(metric for metric in functions if functions[metric] == function)
            scores |= {column: result[column] for column in columns}
        return {column: float(scores[column]) for column in list_score_columns(self.metrics)}

    def _select_function(self, metric: str) -> str:
        is_unclipped = metric == "psnr_linear" and self.protocol.fixed_peak is not None
        return METRICS["psnr_linear_fixed_peak" if is_unclipped else metric].function

    def score_derived_images(self, suffix: str, prediction: HdrImage, reference: HdrImage) -> dict[str, float]:
        """Compute each metric named `BASE + suffix`, by applying the metric `BASE` to the given images."""
        base_metrics = tuple(name.removesuffix(suffix) for name in self.metrics if name.endswith(suffix))
        scores = Comparison(prediction, reference, self.protocol, base_metrics).compute_scores()
        return {name + suffix: value for name, value in scores.items()}

    def get_image_rows(self, primaries: str) -> tuple[ImageRows, ImageRows]:
        """Return the prediction and the reference for row-wise conversion to cd/m² in `primaries`."""

        def wrap_image(image: HdrImage) -> ImageRows:
            return ImageRows(flatten_rows(image.pixels), to_kernel_matrix(self._compute_matrix(image, primaries)))

        return wrap_image(self.prediction), wrap_image(self.reference)

    def nits(self, primaries: str) -> tuple[np.ndarray, np.ndarray]:
        """Convert both images to cd/m² in `primaries`, for metrics that cannot process one row at a time.

        Returns:
            Copies of the prediction and the reference, each of shape (H, W, 3), float32, clamped to at least 0.
        """

        def convert_image(image: HdrImage) -> np.ndarray:
            return apply_matrix(image.pixels, self._compute_matrix(image, primaries), min_value=0.0)

        return convert_image(self.prediction), convert_image(self.reference)

    def _compute_matrix(self, image: HdrImage, primaries: str) -> np.ndarray:
        return compute_conversion_matrix(image.primaries, primaries) * self.protocol.white_nits


@kernel
def convert_row_to_nits(image: ImageRows, y: int, out: np.ndarray) -> None:
    """Write row `y` to `out` (3, W) in cd/m², clamped to at least 0."""
    transform_row_to_planar(image.rows[y], image.matrix, out)
