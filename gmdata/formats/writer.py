"""Writing HDR images in every supported format."""

from collections.abc import Callable
from pathlib import Path

from ..errors import InputError, attach_error_path
from ..image import HdrImage, SdrImage
from ..runtime.atomic_io import write_bytes
from ..runtime.paths import PathLike
from . import avif, exr, npy, pfm, png, radiance, tiff, ultrahdr
from .metadata import ImageMetadata

# Each encoder takes an image, a comment and metadata. The last three formats hold no metadata, and are written in
# BT.709, because other programs honour no primaries in them.
ENCODERS: dict[str, Callable[[HdrImage, str, ImageMetadata | None], bytes]] = {
    ".avif": avif.encode_pq_avif,
    ".exr": lambda image, comment, metadata: exr.encode_exr(image, comment=comment, metadata=metadata),
    ".png": png.encode_pq_png,
    ".tif": tiff.encode_tiff,
    ".tiff": tiff.encode_tiff,
    ".hdr": lambda image, comment, _: radiance.encode_radiance(image.replace_non_finite().to("bt709").pixels, comment),
    ".pfm": lambda image, *_: pfm.encode_pfm(image.to("bt709").pixels),
    ".npy": lambda image, *_: npy.encode_npy(image.to("bt709").pixels),
}
JPEG_SUFFIXES = (".jpg", ".jpeg")


def check_output_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, or raise `InputError` if it is not that of a writable format."""
    suffix = path.suffix.lower()
    suffixes = (*JPEG_SUFFIXES, *ENCODERS)
    if suffix not in suffixes:
        raise InputError(f"the output suffix must be one of {', '.join(suffixes)}, got {suffix!r}", path)
    return suffix


def write_hdr(
    path: PathLike,
    image: HdrImage,
    base: SdrImage | bytes | None = None,
    *,
    comment: str = "",
    metadata: ImageMetadata | None = None,
) -> None:
    """Write an HDR image atomically. Like `numpy.save`, this replaces an existing file.

    Args:
        path: Output path, ending in .jpg or .jpeg (Ultra HDR), .avif or .png (PQ), .exr, .tif, .tiff, .hdr,
            .pfm or .npy.
        image: Linear RGB, shape (H, W, 3); 1.0 is 203 cd/m².
        base: For Ultra HDR, the SDR rendition: an image of the same size, or an encoded JPEG whose pixel data
            is copied unchanged. By default, the highlights of `image` are compressed to the SDR range.
        comment: Text for the file's comment field. PFM and NPY have none.
        metadata: EXIF, XMP and IPTC to copy. Radiance, PFM and NPY hold none, and an encoded `base` keeps its own.

    Example:
        >>> import gmdata, numpy as np
        >>> gmdata.write_hdr("bright.exr", gmdata.HdrImage(np.full((2, 2, 3), 4.0), "bt2020"))
        >>> gmdata.read_hdr("bright.exr").primaries
        'bt2020'
    """
    path = Path(path)
    suffix = check_output_suffix(path)
    with attach_error_path(path):
        if suffix in JPEG_SUFFIXES:
            if not isinstance(base, bytes):
                base = ultrahdr.encode_base(base or SdrImage.from_tone_mapping(image), metadata)
            data = ultrahdr.encode_ultrahdr(base, image, comment=comment)
        else:
            data = ENCODERS[suffix](image, comment, metadata)
    write_bytes(path, data)
