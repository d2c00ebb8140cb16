"""The scoring protocols of public benchmarks. This module does not import NumPy."""

from dataclasses import dataclass
from typing import Literal

from gmdata.constants import SDR_WHITE_NITS
from gmdata.errors import InputError


@dataclass(frozen=True)
class Preset:
    """An entry of `PRESETS`.

    Attributes:
        layout: The directory layout and encoding, which `gmdata.formats.benchmarks` implements.
        metrics: The benchmark's own columns, as keys of `METRICS`.
        primaries: Primaries of the benchmark's files, in which they are scored.
        white_nits: Luminance of SDR white, in cd/m².
        peak: The value that 1.0 in the benchmark's linear files stands for, relative to SDR white. A benchmark
            with such a peak computes linear PSNR without clipping negative values.
    """

    layout: Literal["hdrtv1k", "gmnet", "ntire"]
    metrics: tuple[str, ...]
    primaries: str
    white_nits: float = SDR_WHITE_NITS
    peak: float | None = None


_GMNET_METRICS = ("psnr_linear", "psnr_linear_fixed_peak")
PRESETS = {
    "hdrtv1k": Preset("hdrtv1k", ("psnr_pq", "ssim_pq", "srsim_pq", "delta_e_itp"), "bt2020"),
    "gmnet-synthetic": Preset("gmnet", _GMNET_METRICS, "bt709", white_nits=100, peak=8),
    "gmnet-real": Preset("gmnet", _GMNET_METRICS, "bt709", peak=5),
    "ntire2021": Preset("ntire", ("psnr_l", "psnr_mu"), "bt709"),
}


def get_preset(name: str) -> Preset:
    """Return `PRESETS[name]`, or raise `InputError`."""
    if name not in PRESETS:
        raise InputError(f"preset must be one of {', '.join(PRESETS)}, got {name!r}")
    return PRESETS[name]
