"""The options of one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

from gmdata.errors import InputError
from gmdata.kernels.resample import compute_limited_size

MAX_HEADROOM_STOPS = 16
MAX_GAIN_RANGE = (0.3, 4.0)  # stops
CODE_TOLERANCE = 1e-3  # floating-point code values this far outside 0 to 1 are rounding errors, and are clamped


@dataclass(frozen=True)
class PredictionOptions:
    """Validated options of `Predictor.predict`.

    Attributes:
        headroom: Limit on the result's peak, in stops above SDR white.
        gain_side: Long side, in pixels, of the resolution at which the gain is computed.
        max_gain: The maximum gain of the result in stops, before `headroom` applies.
    """

    headroom: float | None = None
    gain_side: int | None = None
    max_gain: float | None = None

    def __post_init__(self) -> None:
        if self.headroom is not None and not 0 <= self.headroom <= MAX_HEADROOM_STOPS:
            raise InputError(f"headroom must be from 0 to {MAX_HEADROOM_STOPS} stops, got {self.headroom}")
        lowest, highest = MAX_GAIN_RANGE
        if self.max_gain is not None and (isinstance(self.max_gain, str) or not lowest <= self.max_gain <= highest):
            raise InputError(f"max_gain must be from {lowest:g} to {highest:g} stops, got {self.max_gain!r}")
        if self.gain_side is not None and self.gain_side < 1:
            raise InputError(f"gain_side must be at least 1, got {self.gain_side}")

    def get_gain_size(self, image_size: Sequence[int]) -> tuple[int, int] | None:
        """Return the gain map's (height, width) for an image of `image_size`, or None for full resolution."""
        if self.gain_side is None or max(image_size) <= self.gain_side:
            return None
        return compute_limited_size(tuple(image_size), self.gain_side)


def check_code_range(minimum: float, maximum: float) -> None:
    """Raise `InputError` unless floating-point code values with these extremes are from 0 to 1."""
    if not (minimum >= -CODE_TOLERANCE and maximum <= 1 + CODE_TOLERANCE):
        raise InputError(
            f"floating-point SDR code values must be from 0 to 1, got {minimum:g} to {maximum:g}."
            " Remove NaN, and divide 8-bit values by 255"
        )
