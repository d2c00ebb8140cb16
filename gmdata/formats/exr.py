"""OpenEXR."""

import io

import numpy as np
import OpenEXR

from ..colour import PRIMARIES
from ..constants import SDR_WHITE_NITS
from ..errors import InputError, translate_decoder_errors
from ..image import HdrImage
from ..kernels.pointwise import compute_min_max
from ..kernels.resample import resize
from ..runtime.threads import get_thread_count
from .colour_encoding import compute_stored_rgb_to_xyz
from .exif import find_exif_block
from .exr_colour import read_encoding
from .image_file import ImageFile, LazyPixels, check_image_size
from .metadata import ImageMetadata, prepare_metadata

Window = tuple[np.ndarray, np.ndarray]  # the (x, y) of the top-left and bottom-right pixels
_HALF_MAX = float(np.finfo(np.float16).max)


def _configure_threads() -> int:
    """Enlarge the library's thread pool if necessary, and return the value for `num_threads`."""
    thread_count = get_thread_count()
    if thread_count == 1:
        return 0
    if OpenEXR.global_thread_count() < thread_count:
        OpenEXR.set_global_thread_count(thread_count)
    return thread_count


def _get_window_size(window: Window) -> tuple[int, int]:
    """Return the width and height in pixels."""
    left, top = window[0].tolist()
    right, bottom = window[1].tolist()
    return right - left + 1, bottom - top + 1


def read_exr(data: bytes) -> ImageFile:
    """Parse an EXR file. It decodes to the display window of the first part, without the premultiplied alpha."""
    with translate_decoder_errors("EXR"):
        file = OpenEXR.File(io.BytesIO(data), header_only=True)
        header = dict(file.header())
        data_window, display_window = header["dataWindow"], header["displayWindow"]
        part_windows = [part.header["dataWindow"] for part in file.parts]
    if header.get("type") in (OpenEXR.deepscanline, OpenEXR.deeptile):
        raise InputError("is a deep EXR: flatten it first")
    encoding, chromaticities = read_encoding(header)
    for window in part_windows:
        check_image_size(*_get_window_size(window))

    def decode() -> np.ndarray:
        thread_count = _configure_threads()
        with translate_decoder_errors("EXR"):
            decoded = OpenEXR.File(io.BytesIO(data), num_threads=thread_count)
            if len(decoded.parts) < len(part_windows):  # the library omits parts that it cannot decode
                raise InputError("the EXR is truncated or corrupt")
            channels = {name: channel.pixels for name, channel in decoded.channels().items()}
        luminance_weights = compute_stored_rgb_to_xyz(chromaticities or "bt709")[1]
        return _crop_to_display_window(
            _select_colour_channels(channels, luminance_weights), data_window, display_window
        )

    base = LazyPixels(*_get_window_size(display_window), 32, decode, is_float=True)
    return ImageFile("EXR", base, encoding, metadata=_read_metadata(header.get("exif"), header.get("xmp")))


def _read_metadata(exif: object, xmp: object) -> ImageMetadata:
    """Convert the header attributes `exif` and `xmp`. The format standardises neither, so their types may differ."""
    return ImageMetadata(
        find_exif_block(exif.data) if isinstance(exif, OpenEXR.Bytes) else b"",
        xmp.encode() if isinstance(xmp, str) else b"",
    )


def _select_colour_channels(channels: dict[str, np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the RGB or Y image. `weights`, shape (3,), are the luminance weights of its primaries."""
    layers = [name for name, pixels in channels.items() if pixels.ndim == 3]
    if colour_layers := [name for name in layers if name in ("RGB", "RGBA")] or (layers if len(layers) == 1 else []):
        pixels = channels[colour_layers[0]]
    elif {"R", "G", "B"} <= channels.keys():  # the library does not group channels of different types
        if not channels["R"].shape == channels["G"].shape == channels["B"].shape:
            raise InputError("has R, G and B channels with different subsampling")
        pixels = np.stack([channels[name] for name in "RGB"], axis=-1)
    elif {"Y", "RY", "BY"} <= channels.keys():
        luminance = channels["Y"].astype(np.float32)
        red, blue = (
            luminance * (1 + resize(channels[name].astype(np.float32), luminance.shape, "bilinear"))
            for name in ("RY", "BY")
        )
        green = (luminance - weights[0] * red - weights[2] * blue) / weights[1]
        pixels = np.stack([red, green, blue], axis=-1, dtype=np.float32)
    elif channels.keys() - {"A"} == {"Y"}:
        pixels = channels["Y"]
    else:
        raise InputError(f"has no single RGB or Y image among its channels: {', '.join(channels)}")
    return pixels if pixels.dtype.kind == "f" else pixels.astype(np.float32)


def _crop_to_display_window(pixels: np.ndarray, data_window: Window, display_window: Window) -> np.ndarray:
    if np.array_equal(data_window, display_window):
        return pixels
    if pixels.shape[:2] != _get_window_size(data_window)[::-1]:
        raise InputError(f"has subsampled channels of shape {pixels.shape} that do not fill its data window")
    canvas = np.zeros((*_get_window_size(display_window)[::-1], *pixels.shape[2:]), pixels.dtype)
    low = np.maximum(data_window[0], display_window[0]).astype(int)
    high = np.maximum(np.minimum(data_window[1], display_window[1]).astype(int) + 1, low)

    def get_overlap(window: Window) -> tuple[slice, slice]:
        (left, top), (right, bottom) = low - window[0], high - window[0]
        return slice(top, bottom), slice(left, right)

    if (high > low).all():
        canvas[get_overlap(display_window)] = pixels[get_overlap(data_window)]
    return canvas


def encode_exr(
    image: HdrImage, *, half: bool = False, comment: str = "", metadata: ImageMetadata | None = None
) -> bytes:
    """Encode `image` as lossless float32 or, with `half` and if all values are in range, as float16."""
    pixels = image.pixels
    if half and all(abs(extreme) <= _HALF_MAX for extreme in compute_min_max(pixels)):
        pixels = pixels.astype(np.float16)
    header = {
        "type": OpenEXR.scanlineimage,
        "compression": OpenEXR.ZIP_COMPRESSION,
        "chromaticities": tuple(PRIMARIES[image.primaries]),
        "whiteLuminance": SDR_WHITE_NITS,
    }
    if comment:
        header["comments"] = comment
    metadata = prepare_metadata(metadata, has_iptc=False)
    if metadata.exif:
        header["exif"] = OpenEXR.Bytes(metadata.exif)
    if metadata.xmp:
        header["xmp"] = metadata.xmp.decode()
    stream = io.BytesIO()
    OpenEXR.File(header, {"RGB": pixels}, num_threads=_configure_threads()).write(stream)
    return stream.getvalue()
