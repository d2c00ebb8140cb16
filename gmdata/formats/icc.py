"""ICC profiles, parsed and created with Little CMS."""

import functools
import struct
from collections.abc import Callable

import imagecodecs
import numpy as np

from .. import colour
from ..constants import PQ_PEAK_NITS
from ..errors import InputError, translate_decoder_errors
from .colour_encoding import CURVE_SAMPLES, ColourEncoding

_CURVE_TOLERANCE = 3e-4  # a tenth of an 8-bit step for 50% grey
_HDR_CURVE_TOLERANCE = 5e-3  # covers the interpolation error of a table with 64 entries
_NAMED_CURVES: tuple[tuple[str, Callable[[np.ndarray], np.ndarray], float], ...] = (
    ("srgb", colour.decode_srgb, _CURVE_TOLERANCE),
    ("linear", np.asarray, _CURVE_TOLERANCE),
    ("pq", functools.partial(colour.decode_pq, white_nits=PQ_PEAK_NITS), _HDR_CURVE_TOLERANCE),
    ("hlg", colour.decode_hlg, _HDR_CURVE_TOLERANCE),
)


def _create_profile(primaries: str, curve: np.ndarray | None) -> bytes:
    points = colour.PRIMARIES[primaries]
    profile = imagecodecs.cms_profile(
        "rgb",
        whitepoint=[*points[6:], 1.0],
        primaries=[value for index in (0, 2, 4) for value in (*points[index : index + 2], 1.0)],
        transferfunction=curve,
        gamma=1.0 if curve is None else None,
    )
    # A fixed date in the header, so that the output is reproducible.
    return profile[:24] + struct.pack(">6H", 2027, 1, 1, 0, 0, 0) + profile[36:]


@functools.cache
def create_srgb_curve_profile(primaries: str) -> bytes:
    """Return a profile with the sRGB transfer function and the named `primaries`."""
    curve = np.rint(colour.decode_srgb(np.linspace(0, 1, 1021)) * 65535).astype(np.uint16)
    return _create_profile(primaries, curve)


@functools.cache
def create_linear_profile(primaries: str) -> bytes:
    """Return a profile with a linear transfer function and the named `primaries`."""
    return _create_profile(primaries, None)


def convert_to_linear_bt2020(signal: np.ndarray, profile: bytes) -> np.ndarray:
    """Apply `profile` with the relative colorimetric intent, without clipping.

    Args:
        signal: Values from 0 to 1, shape (H, W, 3).
        profile: An RGB or greyscale ICC profile.

    Returns:
        Linear RGB in BT.2020 primaries, shape (H, W, 3), float32; 1.0 is white.
    """
    is_grey = profile[16:20] == b"GRAY"
    values = np.ascontiguousarray(signal[..., 0] if is_grey else signal, np.float32)
    target_profile = create_linear_profile("bt2020")
    with translate_decoder_errors("ICC profile"):
        return imagecodecs.cms_transform(
            values,
            profile,
            target_profile,
            colorspace="gray" if is_grey else "rgb",
            outcolorspace="rgb",
            outdtype=np.float32,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        )


def convert_cmyk_to_bt2020(inks: np.ndarray, profile: bytes) -> np.ndarray:
    """Apply a CMYK `profile`, with the relative colorimetric intent and black point compensation.

    Args:
        inks: Ink coverage, shape (H, W, 4), uint8 or uint16; 0 is no ink.
        profile: A CMYK ICC profile.

    Returns:
        Code values with the sRGB transfer function in BT.2020 primaries, shape (H, W, 3), uint16.
    """
    target_profile, flags = create_srgb_curve_profile("bt2020"), imagecodecs.CMS.FLAGS
    with translate_decoder_errors("ICC profile"):
        return imagecodecs.cms_transform(
            np.ascontiguousarray(inks),
            profile,
            target_profile,
            colorspace="cmyk",
            outcolorspace="rgb",
            outdtype=np.uint16,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=flags.BLACKPOINTCOMPENSATION | flags.HIGHRESPRECALC,
        )


def _read_hdr_cicp_tag(profile: bytes) -> tuple[int, int] | None:
    """Read the tag of ICC.1:2022, 9.2.17, if it specifies PQ or HLG. The tables then give only an SDR preview."""
    table = profile[132 : 132 + 12 * int.from_bytes(profile[128:132])]
    for name, offset, _ in struct.iter_unpack(">4sII", table[: len(table) // 12 * 12]):
        if name == b"cicp" and profile[offset + 9 : offset + 10] in (b"\x10", b"\x12"):
            return profile[offset + 8], profile[offset + 9]
    return None


def parse_embedded_profile(profile: bytes) -> ColourEncoding:
    """Return the encoding of an image with `profile`. An unusable profile counts as absent, as in browsers."""
    if not profile:
        return ColourEncoding()
    if cicp := _read_hdr_cicp_tag(profile):
        return ColourEncoding.from_cicp(*cicp)
    try:
        return parse_profile(profile)
    except InputError as error:
        return ColourEncoding(ignored_tag=f"ICC profile: {error.reason}")


@functools.lru_cache(maxsize=32)
def parse_profile(profile: bytes) -> ColourEncoding:
    """Sample an ICC profile, and represent it by curves and a matrix if they reproduce it accurately."""
    is_grey = profile[16:20] == b"GRAY"
    if profile[16:20] not in (b"RGB ", b"GRAY"):
        raise InputError(f"the ICC profile's colour space must be RGB or GRAY, got {profile[16:20]!r}")
    ramps = convert_to_linear_bt2020(CURVE_SAMPLES[None, :, None] * np.eye(3)[:, None, :], profile)
    if not (np.isfinite(ramps).all() and (is_grey or ramps[:, -1].sum(axis=1).all())):
        raise InputError("the ICC profile has a primary that is zero or not finite")

    if is_grey:
        curves, gamut = np.tile(ramps[0, :, 1], (3, 1)), ColourEncoding(primaries="bt709")
    else:
        to_bt2020 = ramps[:, -1].T.astype(float)
        curves = ramps.sum(axis=2) / ramps[:, -1:].sum(axis=2)
        sample_indices = np.random.default_rng(0).integers(len(CURVE_SAMPLES), size=(1, 64, 3))
        expected = curves[np.arange(3), sample_indices] @ to_bt2020.T
        if not np.allclose(convert_to_linear_bt2020(CURVE_SAMPLES[sample_indices], profile), expected, atol=2e-3):
            return ColourEncoding("profile", "bt2020", profile=profile)
        gamut = ColourEncoding().with_rgb_to_xyz(colour.compute_rgb_to_xyz_matrix("bt2020") @ to_bt2020)

    for transfer, decode, tolerance in _NAMED_CURVES:
        if np.abs(curves - decode(CURVE_SAMPLES)).max() < tolerance:
            return ColourEncoding(transfer, gamut.primaries, gamut.matrix)
    return ColourEncoding("curves", gamut.primaries, gamut.matrix, curves)
