"""The file layouts and encodings of the public benchmarks HDRTV1K, GMNet and NTIRE 2021.

Their files do not describe their own encoding. Like the benchmarks' own code, these functions read the stored code
values, and ignore colour tags and orientation.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..colour import decode_pq
from ..constants import SDR_WHITE_NITS
from ..errors import InputError, attach_error_path, translate_decoder_errors
from ..image import HdrImage, compute_signal_levels
from ..kernels.pointwise import apply_table
from ..kernels.resample import resize
from ..runtime.paths import find_files
from .reader import open_image

GMNET_GAMMA = 2.2
NTIRE_GAMMA = 2.24
NTIRE_RATIO_SUFFIX = "_alignratio.npy"
_GMNET_NAME_LENGTH = 7  # the characters of an image's name that select its metadata, as in IMG_365
_MAX_SCALAR_FILE_BYTES = 1 << 16


class GmnetFiles(NamedTuple):
    """The files of one GMNet reference.

    Attributes:
        image: The SDR image, an 8-bit RGB PNG.
        gain_map: An 8-bit grey PNG, with the size of `image` or half of it.
        metadata: A `.npy` file with the gain of code 255, in stops.
    """

    image: Path
    gain_map: Path
    metadata: Path


def list_gmnet_files(directory: Path) -> list[GmnetFiles]:
    """List the references of one split, which has the subdirectories `image`, `gainmap` and `metadata`.

    As in GMNet's loader, images and gain maps are paired in sorted order. A metadata file may be missing.

    Raises:
        InputError: A subdirectory is missing, or the images and gain maps cannot be paired.
    """
    for name in ("image", "gainmap", "metadata"):
        if not (directory / name).is_dir():
            raise InputError(f"is not a split of a GMNet data set: it has no subdirectory {name}", directory)
    images, gain_maps = (find_files(directory / name, {".png"}) for name in ("image", "gainmap"))
    if not images or len(images) != len(gain_maps):
        raise InputError(f"has {len(images)} PNG files in image, and {len(gain_maps)} in gainmap", directory)
    image_names = {image.name for image in images}
    for image, gain_map in zip(images, gain_maps, strict=True):
        if gain_map.name != image.name and gain_map.name in image_names:
            raise InputError(f"would pair image/{image.name} with gainmap/{gain_map.name}", directory)
    return [
        GmnetFiles(image, gain_map, directory / "metadata" / f"{image.stem[:_GMNET_NAME_LENGTH]}.npy")
        for image, gain_map in zip(images, gain_maps, strict=True)
    ]


def read_gmnet_reference(files: GmnetFiles, peak: float) -> HdrImage:
    """Rebuild a GMNet reference as `(code / 255)^2.2 * 2^gain`.

    Args:
        files: The files of the reference.
        peak: Largest value of the data set, relative to SDR white: 8 for the synthetic set, 5 for the real set.
            The gain is clipped to `log2(peak)`. GMNet's own TIFF files hold the result divided by `peak`.

    Returns:
        Linear RGB, shape (H, W, 3); 1.0 is SDR white. The primaries are not published, and BT.709 is assumed.
    """
    codes = read_codes(files.image, bits=8)
    gain_codes = read_codes(files.gain_map, bits=8)
    max_gain = _read_scalar(files.metadata)
    if max_gain < 0:
        raise InputError(f"Qmax must not be negative, got {max_gain}", files.metadata)
    (height, width), (gain_height, gain_width) = codes.shape[:2], gain_codes.shape[:2]
    if (height, width) not in ((gain_height, gain_width), (2 * gain_height, 2 * gain_width)):
        raise InputError(
            f"must have the size of its image ({width} x {height}) or half of it, got {gain_width} x {gain_height}",
            files.gain_map,
        )
    gain = resize(gain_codes, (height, width), "bilinear", gain=max_gain / 255)
    ratio = np.exp2(np.clip(gain, 0, math.log2(peak), out=gain), out=gain)
    return HdrImage(apply_table(codes, compute_signal_levels(codes) ** GMNET_GAMMA) * ratio, "bt709")


def find_ntire_ratio(reference: Path) -> Path:
    """Return the `ID_alignratio.npy` of the reference `ID_gt.png`. It need not exist.

    The file is in the same directory, or else in the sibling directory `alignratio`, where HDRUNet moves it.
    """
    name = reference.stem.removesuffix("_gt") + NTIRE_RATIO_SUFFIX
    candidates = [reference.with_name(name), reference.absolute().parent.parent / "alignratio" / name]
    return next((path for path in candidates if path.exists()), candidates[0])


def read_ntire_image(path: Path, ratio_path: Path) -> HdrImage:
    """Decode a 16-bit NTIRE 2021 PNG as `(code / ratio)^2.24`, with the ratio from its `.npy` file.

    Returns:
        Linear RGB, shape (H, W, 3); 1.0 is the white of the medium exposure. The primaries are not published,
        and BT.709 is assumed.
    """
    ratio = _read_scalar(ratio_path)
    if not 1e-6 <= ratio <= 1e12:  # keeps the linear values within the range of float32
        raise InputError(f"the alignment ratio must be from 1e-6 to 1e12, got {ratio}", ratio_path)
    return HdrImage(apply_table(read_codes(path, bits=16), (np.arange(1 << 16) / ratio) ** NTIRE_GAMMA), "bt709")


def read_hdrtv1k_image(path: Path) -> HdrImage:
    """Decode a 16-bit HDRTV1K frame, in which `code / 65535` is PQ in BT.2020.

    Returns:
        Linear RGB, shape (H, W, 3); 1.0 is SDR white.
    """
    codes = read_codes(path, bits=16)
    return HdrImage(apply_table(codes, decode_pq(compute_signal_levels(codes), white_nits=SDR_WHITE_NITS)), "bt2020")


def read_codes(path: Path, bits: int) -> np.ndarray:
    """Return the stored code values of an image, shape (H, W, 3), which must have `bits` unsigned bits."""
    pixels = open_image(path).base
    with attach_error_path(path):
        codes = pixels.decode_rgb()
        if codes.dtype != np.dtype(f"uint{bits}") or pixels.bits != bits:
            raise InputError(f"this benchmark stores {bits}-bit integers, got {pixels.bits} bits as {codes.dtype}")
    return codes


def _read_scalar(path: Path) -> float:
    with attach_error_path(path):
        if (size := path.stat().st_size) > _MAX_SCALAR_FILE_BYTES:
            raise InputError(f"must hold one number, got {size} bytes")
        with path.open("rb") as stream, translate_decoder_errors("NPY"):
            array = np.lib.format.read_array(stream, allow_pickle=False)
        if array.size != 1 or array.dtype.kind not in "fiu":
            raise InputError(f"must hold one number, got an array of shape {array.shape} and dtype {array.dtype}")
        if not math.isfinite(value := float(array.item())):
            raise InputError(f"must hold a finite number, got {value}")
    return value
