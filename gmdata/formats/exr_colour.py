"""The colour attributes of an OpenEXR header."""

import math
from dataclasses import replace

from .. import colour
from ..errors import InputError
from .colour_encoding import ADOBE_RGB, ADOBE_RGB_GAMMA, CIE_XYZ, ColourEncoding

_ACES_WHITE = (0.32168, 0.33767)
# A colour interop ID of the ASWF Color Interop Forum is a transfer function, a gamut, and "scene" or "display".
_GAMUTS: dict[str, colour.Chromaticities] = {
    "rec709": colour.PRIMARIES["bt709"],
    "p3d65": colour.PRIMARIES["display-p3"],
    "rec2020": colour.PRIMARIES["bt2020"],
    "adobergb": ADOBE_RGB,
    "ap0": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE),
    "ap1": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *_ACES_WHITE),
    "ciexyzd65": CIE_XYZ,
    "xyzd65": CIE_XYZ,
}
_TRANSFERS = {"lin": "linear", "srgb": "srgb", "srgbe": "srgb", "pq": "pq", "hlg": "hlg"}
_GAMMAS = {"g18": 1.8, "g22": 2.2, "g24": 2.4, "g26": 2.6}


def _describe_attribute(value: object) -> str:
    """Format a header value. The library fails to format attributes of an unknown type."""
    return repr(value) if isinstance(value, int | float | str | tuple) else type(value).__name__


def read_encoding(header: dict[str, object]) -> tuple[ColourEncoding, colour.Chromaticities | None]:
    """Return the encoding, and the file's own chromaticities or None. A known `colorInteropID` takes precedence."""
    chromaticities, white_nits = header.get("chromaticities"), header.get("whiteLuminance")
    if white_nits is not None and not (isinstance(white_nits, int | float) and 0 < white_nits < math.inf):
        raise InputError(f"whiteLuminance must be a positive number, got {_describe_attribute(white_nits)}")
    if chromaticities is not None and not (isinstance(chromaticities, tuple) and len(chromaticities) == 8):
        raise InputError(f"chromaticities must be 8 numbers, got {_describe_attribute(chromaticities)}")

    encoding = ColourEncoding("linear")
    primaries: colour.Chromaticities | None = chromaticities
    interop_id = header.get("colorInteropID")
    name = interop_id.rpartition(":")[2] if isinstance(interop_id, str) else ""  # without its namespace
    transfer, gamut, *_ = f"{name}_".split("_")
    if gamut in _GAMUTS and transfer in _TRANSFERS:
        encoding, primaries = ColourEncoding(_TRANSFERS[transfer]), _GAMUTS[gamut]
    elif gamut in _GAMUTS and transfer in _GAMMAS:
        gamma = ADOBE_RGB_GAMMA if (transfer, gamut) == ("g22", "adobergb") else _GAMMAS[transfer]
        encoding, primaries = ColourEncoding.from_gamma(gamma), _GAMUTS[gamut]
    elif interop_id is not None:
        encoding = replace(encoding, ignored_tag=f"colorInteropID {_describe_attribute(interop_id)}")
    return replace(encoding, white_nits=white_nits).with_primaries(primaries), primaries
