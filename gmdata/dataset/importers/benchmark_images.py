"""The SDR input and the HDR reference of one benchmark sample. This part of a build runs on the workers."""

from pathlib import Path

from ...errors import InputError
from ...formats import benchmarks
from ...formats.reader import open_image
from ...image import HdrImage, SdrImage
from ..sources import BenchmarkSample

_GMNET_SYNTHETIC_PEAK, _GMNET_REAL_PEAK = 8, 5


def read_benchmark_sample(path: Path, sample: BenchmarkSample) -> tuple[SdrImage, HdrImage]:
    """Decode a sample as the benchmark's own code does.

    Args:
        path: The source file: the SDR image for GMNet, and otherwise the reference.
        sample: Its other files.

    Returns:
        The unchanged SDR code values in BT.709, and the reference. Both have shape (H, W, 3).
    """
    sdr_path = path if sample.benchmark == "gmnet" else sample.companions[0]
    codes = benchmarks.read_codes(sdr_path, bits=8)
    if sample.benchmark == "gmnet":
        files = benchmarks.GmnetFiles(path, *sample.companions)
        is_real_set = open_image(files.gain_map).base.width < codes.shape[1]  # only its gain maps have half size
        hdr = benchmarks.read_gmnet_reference(files, _GMNET_REAL_PEAK if is_real_set else _GMNET_SYNTHETIC_PEAK)
    elif sample.benchmark == "ntire2021":
        hdr = benchmarks.read_ntire_image(path, sample.companions[1])
    else:
        hdr = benchmarks.read_hdrtv1k_image(path)
    if codes.shape != hdr.pixels.shape:
        height, width = hdr.pixels.shape[:2]
        raise InputError(f"is {width} x {height}, but {sdr_path} is {codes.shape[1]} x {codes.shape[0]}", path)
    return SdrImage(codes, "bt709"), hdr
