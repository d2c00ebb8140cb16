"""Description of an image file's content, and of the assumptions made when reading it."""

from pathlib import Path

import numpy as np

from .constants import SDR_WHITE_NITS
from .errors import attach_error_path
from .formats.colour_defaults import ColourDefaults
from .formats.image_file import GainMap, ImageFile
from .formats.provenance import is_gain_file
from .formats.reader import open_image
from .runtime.paths import PathLike

_MAX_DECODED_PIXELS = 64_000_000  # larger images are described without decoding them


def inspect(path: PathLike, defaults: ColourDefaults | None = None) -> dict[str, object]:
    """Describe an image file.

    Args:
        path: Path of the file.
        defaults: Colour metadata to assume where the file is untagged.

    Returns:
        The JSON-serialisable object that `gmdata inspect --json` prints. "kind" is "sdr", "hdr", "gain-map",
        "raw", or "gain" for an EXR that holds stops. Sizes are [width, height] in pixels, as stored. "hdr" has
        statistics of the linear RGB values (1.0 is 203 cd/m²), for HDR images of up to 64 megapixels.

    Raises:
        InputError: The file is corrupt or unsupported.

    Example:
        >>> import gmdata
        >>> gmdata.write_hdr("scene.exr", gmdata.HdrImage(np.full((2, 3, 3), 2.0)))
        >>> report = gmdata.inspect("scene.exr")
        >>> report["size"], report["hdr"]["peak_nits"]
        ([3, 2], 406.0)
    """
    image_file = open_image(path, defaults)
    image_file.check_gain_map_integrity()
    base = image_file.base
    kind = "gain" if is_gain_file(Path(path)) else image_file.kind
    report: dict[str, object] = {
        "file": str(path),
        "format": image_file.container,
        "kind": kind,
        "size": [base.width, base.height],
        "bits": base.bits,
        "orientation": image_file.orientation,
        "transfer": image_file.encoding.transfer or "srgb",
        "primaries": image_file.encoding.output_primaries,
        **image_file.exif.capture,
        "gain_map": _describe_gain_map(image_file.gain_map) if image_file.gain_map else None,
    }
    if base.width * base.height <= _MAX_DECODED_PIXELS:
        if kind in ("sdr", "gain"):
            with attach_error_path(path):
                base.decode_rgb()  # detects corrupt pixel data
        else:
            report["hdr"] = _compute_statistics(image_file.hdr().pixels)
    report["notes"] = ["It holds gain in stops, not linear RGB."] if kind == "gain" else _list_notes(image_file)
    return report


def _describe_gain_map(gain_map: GainMap) -> dict[str, object]:
    metadata = gain_map.metadata
    return {
        "size": [gain_map.plane.width, gain_map.plane.height],
        "bits": gain_map.plane.bits,
        "standard": metadata.standard,
        "min": metadata.min,
        "max": metadata.max,
        "gamma": metadata.gamma,
        "base_offset": metadata.base_offset,
        "alternate_offset": metadata.alternate_offset,
        "base_headroom": metadata.base_headroom,
        "alternate_headroom": metadata.alternate_headroom,
        "use_base_space": metadata.use_base_space,
        "base_is_hdr": metadata.base_is_hdr,
    }


def _compute_statistics(pixels: np.ndarray) -> dict[str, object]:
    is_finite = np.isfinite(pixels)
    finite_pixels = np.where(is_finite, pixels, 0)
    peak = float(finite_pixels.max())
    return {
        "mean": [float(finite_pixels[..., channel].mean(dtype=np.float64)) for channel in range(3)],
        "peak": peak,
        "peak_nits": peak * SDR_WHITE_NITS,
        "negative_values": int(np.count_nonzero(finite_pixels < 0)),
        "non_finite_values": int(is_finite.size - np.count_nonzero(is_finite)),
    }


def _list_notes(image_file: ImageFile) -> list[str]:
    encoding = image_file.encoding
    primaries = encoding.output_primaries
    notes = []
    if image_file.gain_map_error or image_file.kind == "sdr":
        notes.append(f"It {image_file.create_gain_map_error().reason}.")
    if encoding.ignored_tag:
        notes.append(f"An unusable colour tag is ignored ({encoding.ignored_tag}).")
    if encoding.transfer is None and image_file.base.bits > 8 and not image_file.gain_map:
        notes.append("It does not specify its transfer function: if it is HDR, pass --transfer pq or hlg.")
    if encoding.primaries is None:
        notes.append(f"It does not specify its primaries: {primaries} is assumed unless --primaries is given.")
    if encoding.matrix is not None or encoding.profile is not None:
        notes.append(f"Its own primaries are converted to {primaries} on reading.")
    if image_file.has_unknown_unit:
        notes.append("It does not specify its unit: 1.0 is read as SDR white unless --unit nits is given.")
    return notes
