"""Conversion from any readable format to any writable format."""

from pathlib import Path

from .develop.tone_mapping import RAW_MAX_EXPOSURE, develop_scene
from .errors import InputError
from .formats import provenance, ultrahdr
from .formats.colour_defaults import ColourDefaults
from .formats.reader import open_image
from .formats.writer import JPEG_SUFFIXES, check_output_suffix, write_hdr
from .runtime.outputs import check_output
from .runtime.paths import PathLike


def convert(
    source: PathLike, target: PathLike, defaults: ColourDefaults | None = None, *, overwrite: bool = False
) -> None:
    """Write the HDR rendition of `source` to `target`.

    A RAW file is developed. A gain-map image that is converted to JPEG keeps its SDR rendition. EXIF, XMP and
    IPTC are kept where the format can hold them. A prediction keeps its marker, except in PFM and NPY.

    Args:
        source: Path of an HDR, gain-map or RAW file.
        target: Output path. Its suffix selects the format, as in `write_hdr`.
        defaults: Colour metadata to assume where `source` is untagged.
        overwrite: Allow replacing an existing `target`. `source` is never replaced.

    Raises:
        InputError: `source` is unreadable or holds no HDR image, or `target` may not be written.

    Example:
        >>> import gmdata, numpy as np
        >>> gmdata.write_hdr("scene.exr", gmdata.HdrImage(np.full((8, 8, 3), 2.0)))
        >>> gmdata.convert("scene.exr", "scene.jpg")
        >>> gmdata.inspect("scene.jpg")["kind"]
        'gain-map'
    """
    source, target = Path(source), Path(target)
    is_jpeg_output = check_output_suffix(target) in JPEG_SUFFIXES
    check_output(target, overwrite=overwrite, inputs=[source])
    image_file = open_image(source, defaults)
    if provenance.is_gain_file(source):
        raise InputError("holds gain in stops, not linear RGB, so it cannot be converted", source)

    sdr = None
    if image_file.kind == "raw":
        sdr, hdr = develop_scene(image_file.hdr(), max_exposure=RAW_MAX_EXPOSURE)
    elif image_file.gain_map and is_jpeg_output:
        sdr, hdr = image_file.read_renditions()
    else:
        hdr = image_file.hdr()

    base = image_file.jpeg if ultrahdr.can_be_base(image_file) else sdr
    comment = provenance.PREDICTION_MARKER if provenance.is_prediction(source) else ""
    write_hdr(target, hdr, base, comment=comment, metadata=image_file.metadata)
