"""The options of the video encoders. This module imports no numerical library."""

import math
from dataclasses import dataclass

from gmdata.errors import InputError

VIDEO_FORMATS = {"hdr10": 16, "hlg": 18}  # transfer characteristics of ITU-T H.273
ENCODERS = {"hevc": "libx265", "av1": "libsvtav1"}
QUALITIES = ("low", "medium", "high", "highest")
_CRF_AND_PRESET = {  # for each of QUALITIES
    "hevc": ((26, "ultrafast"), (20, "veryfast"), (14, "medium"), (2, "medium")),
    "av1": ((38, "12"), (28, "10"), (16, "8"), (2, "8")),
}
_MIN_MASTERING_NITS = 1000
# SMPTE ST 2086, in the syntax of each encoder: a P3-D65 display with a black level of 0.0001 cd/m²
_X265_DISPLAY = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L({}0000,1)"
_SVT_DISPLAY = "G(0.265,0.690)B(0.150,0.060)R(0.680,0.320)WP(0.3127,0.3290)L({},0.0001)"


def check_choice(parameter: str, value: str, choices: tuple[str, ...]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(f"{parameter} must be one of {', '.join(choices)}, got {value!r}")


@dataclass(frozen=True)
class VideoEncoding:
    """Validated video options of `predict_files`.

    Attributes:
        format: A key of `VIDEO_FORMATS`.
        codec: A key of `ENCODERS`.
        quality: One of `QUALITIES`.
    """

    format: str = "hdr10"
    codec: str = "hevc"
    quality: str = "medium"

    def __post_init__(self) -> None:
        check_choice("format", self.format, tuple(VIDEO_FORMATS))
        check_choice("codec", self.codec, tuple(ENCODERS))
        check_choice("quality", self.quality, QUALITIES)

    def create_encoder_options(self, peak_nits: float) -> dict[str, str]:
        """Return FFmpeg's options for the encoder. MaxCLL is `peak_nits`, and MaxFALL is 0, which means unknown."""
        crf, preset = _CRF_AND_PRESET[self.codec][QUALITIES.index(self.quality)]
        options = {"crf": str(crf), "preset": preset}
        max_cll = math.ceil(round(peak_nits, 3))
        display_nits = max(max_cll, _MIN_MASTERING_NITS)
        if self.codec == "hevc":
            options["x265-params"] = "info=0:log-level=error"
            if self.format == "hdr10":
                display = _X265_DISPLAY.format(display_nits)
                options["x265-params"] += f":hdr10-opt=1:max-cll={max_cll},0:master-display={display}"
        elif self.format == "hdr10":
            display = _SVT_DISPLAY.format(display_nits)
            options["svtav1-params"] = f"content-light={max_cll},0:mastering-display={display}"
        return options
