"""The settings that a score depends on. Every score file records them."""

import math
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gmdata.errors import InputError
from gmdata.formats.colour_defaults import CHOICES

from .metrics import DEFAULT_METRICS, select_metrics
from .presets import get_preset

PROTOCOL_VERSION = 1  # incremented whenever the definition of a metric changes
DISPLAYS = ("led-lcd-wcg", "led-lcd-srgb", "oled", "ccfl-lcd", "crt")
TRACKS = ("blind", "max-gain")  # whether a method was given the maximum gain of each reference
MAX_PIXELS_PER_DEGREE = 1000
_METRES_PER_INCH = 0.0254


@dataclass(frozen=True)
class HdrVdpInstallation:
    """The official HDR-VDP-3 release, and the interpreter that runs it.

    Attributes:
        directory: The unpacked release, which contains `hdrvdp3.m`.
        program: Name or path of Octave or MATLAB.
        timeout_seconds: Time limit for one pair of images.
    """

    directory: Path
    program: str = "octave"
    timeout_seconds: float = 1800

    def __post_init__(self) -> None:
        object.__setattr__(self, "directory", Path(self.directory).absolute())

    def build_command(self) -> list[str]:
        """Return the arguments that start the interpreter.

        Raises:
            InputError: The release or the interpreter is missing.
        """
        if not (self.directory / "hdrvdp3.m").is_file():
            raise InputError(
                "contains no hdrvdp3.m: give the directory of the unpacked HDR-VDP-3 release", self.directory
            )
        if os.pathsep in str(self.directory):
            raise InputError(f"has a {os.pathsep!r} in its path, which Octave and MATLAB cannot search", self.directory)
        program_path = shutil.which(self.program)
        if program_path is None:
            raise InputError(f"{self.program} was not found: install Octave, or name it or MATLAB with --interpreter")
        program = Path(program_path).absolute()
        if "matlab" in program.name.lower():
            return [str(program), "-nodisplay", "-nosplash", "-r", "gmeval_serve"]
        return [str(program), "--no-gui", "--quiet", "--norc", "--no-history", "--eval", "gmeval_serve"]


@dataclass(frozen=True)
class Protocol:
    """Scoring settings. Scores can be ranked together only if their protocols are equal.

    Attributes:
        primaries: Primaries in which PSNR, SSIM and SR-SIM are computed. Other metrics define their own.
        white_nits: Luminance of linear 1.0 (SDR white), in cd/m².
        peak_nits: Divisor of the linear metrics, in cd/m². None uses the largest value of each reference.
        pixels_per_degree: Angular resolution for HDR-VDP-3.
        display: Emission spectrum for HDR-VDP-3, one of `DISPLAYS`.
        official: Runs the official HDR-VDP-3. None uses the native implementation.
        preset: A key of `PRESETS`. It sets `primaries`, `white_nits` and `peak_nits` to those of a public benchmark.

    Example:
        >>> Protocol(white_nits=100).to_columns()["white_nits"]
        '100'
    """

    primaries: str = "bt2020"
    white_nits: float = 203.0
    peak_nits: float | None = None
    pixels_per_degree: float = 50.0
    display: str = "led-lcd-wcg"
    official: HdrVdpInstallation | None = None
    preset: str | None = None

    def __post_init__(self) -> None:
        if self.preset is not None:
            self._apply_preset(self.preset)
        if self.primaries not in CHOICES["primaries"]:
            raise InputError(f"primaries must be one of {', '.join(CHOICES['primaries'])}, got {self.primaries!r}")
        if self.display not in DISPLAYS:
            raise InputError(f"display must be one of {', '.join(DISPLAYS)}, got {self.display!r}")
        _check_positive("white_nits", self.white_nits)
        if self.peak_nits is not None:
            _check_positive("peak_nits", self.peak_nits)
        if not 1 <= self.pixels_per_degree <= MAX_PIXELS_PER_DEGREE:
            raise InputError(
                f"pixels_per_degree must be from 1 to {MAX_PIXELS_PER_DEGREE}, got {self.pixels_per_degree}"
            )

    def _apply_preset(self, name: str) -> None:
        preset = get_preset(name)
        for key, value in (("primaries", preset.primaries), ("white_nits", preset.white_nits), ("peak_nits", None)):
            if getattr(self, key) not in (value, getattr(Protocol, key)):
                raise InputError(f"preset={name!r} sets {key}={value}, got {getattr(self, key)!r}")
            object.__setattr__(self, key, value)

    @property
    def fixed_peak(self) -> float | None:
        """The preset's peak relative to SDR white, if it has one."""
        return get_preset(self.preset).peak if self.preset else None

    def select_metrics(self, names: str | Iterable[str] | None) -> tuple[str, ...]:
        """Resolve `names` as `gmeval.metrics.select_metrics` does. A preset's columns are the default."""
        metrics = select_metrics(names, get_preset(self.preset).metrics if self.preset else DEFAULT_METRICS)
        if "psnr_linear_fixed_peak" in metrics and self.fixed_peak is None:
            raise InputError(
                f"psnr_linear_fixed_peak needs a GMNet preset, got preset={self.preset!r}."
                " For another fixed peak, use psnr_linear with --peak"
            )
        return metrics

    def to_columns(self) -> dict[str, str]:
        """Return the cells that a score file stores, keyed by column name. "preset" is present only if it is set."""
        return {
            "protocol_version": str(PROTOCOL_VERSION),
            "primaries": self.primaries,
            "white_nits": f"{self.white_nits:.6g}",
            "linear_peak": f"{self.peak_nits:.6g}" if self.peak_nits else "reference",
            "pixels_per_degree": f"{self.pixels_per_degree:.6g}",
            "display": self.display,
            "hdrvdp3_code": "official" if self.official else "native",
            **({"preset": self.preset} if self.preset else {}),
        }


def _check_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be positive and finite, got {value}")


PROTOCOL_COLUMNS = tuple(Protocol().to_columns())


def check_track(track: str) -> str:
    """Return `track`, or raise `InputError` unless it is one of `TRACKS`."""
    if track not in TRACKS:
        raise InputError(f"track must be one of {', '.join(TRACKS)}, got {track!r}")
    return track


def list_protocol_differences(first: dict[str, str], second: dict[str, str]) -> list[tuple[str, str, str]]:
    """List `(column, first value, second value)` where two results of `Protocol.to_columns` differ."""
    values = ((column, first.get(column, "none"), second.get(column, "none")) for column in first | second)
    return [item for item in values if item[1] != item[2]]


def compute_pixels_per_degree(diagonal_inches: float, resolution: tuple[int, int], distance_metres: float) -> float:
    """Return the angular resolution of a screen, averaged over its height as HDR-VDP-3 does.

    Args:
        diagonal_inches: Size of the screen.
        resolution: `(width, height)`, in square pixels.
        distance_metres: Viewing distance.
    """
    width, height = resolution
    _check_positive("diagonal_inches", diagonal_inches)
    _check_positive("resolution", min(width, height))
    _check_positive("distance_metres", distance_metres)
    height_metres = _METRES_PER_INCH * diagonal_inches / math.hypot(1, width / height)
    return height / math.degrees(2 * math.atan(height_metres / (2 * distance_metres)))
