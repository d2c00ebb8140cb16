"""The colour encoding of a file: its transfer function, primaries and unit."""

from dataclasses import dataclass, replace

import numpy as np

from .. import colour
from ..constants import HLG_GAMMA, HLG_PEAK_NITS, SDR_WHITE_NITS
from ..errors import InputError
from ..kernels.pointwise import apply_matrix, apply_table, to_float32
from .colour_defaults import ColourDefaults

UNIT_NITS = {"white": SDR_WHITE_NITS, "nits": 1.0}  # luminance of the value 1.0, in cd/m²

ADOBE_RGB = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *colour.D65)
ADOBE_RGB_GAMMA = 563 / 256
CIE_XYZ = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)

# ITU-T H.273, tables 2 and 3. Viewers decode still images tagged with the BT.709 OETF as sRGB.
CICP_PRIMARIES: dict[int, str | colour.Chromaticities] = {
    1: "bt709",
    9: "bt2020",
    12: "display-p3",
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *colour.D65),
    6: (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *colour.D65),
    7: (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *colour.D65),
    10: CIE_XYZ,
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351),
}
CICP_TRANSFERS = {1: "srgb", 6: "srgb", 13: "srgb", 14: "srgb", 15: "srgb", 8: "linear", 16: "pq", 18: "hlg"}
_CICP_GAMMAS = {4: 2.2, 5: 2.8}
_CICP_UNSPECIFIED = 2
CURVE_SAMPLES = np.linspace(0, 1, 255 * 16 + 1)  # includes every 8-bit code


def compute_stored_rgb_to_xyz(primaries: str | colour.Chromaticities) -> np.ndarray:
    """Return the (3, 3) matrix from a file's channels to CIE XYZ. XYZ channels get no white point adaptation."""
    if not isinstance(primaries, str) and np.allclose(primaries, CIE_XYZ, atol=1e-3):
        return np.eye(3)
    return colour.compute_rgb_to_xyz_matrix(primaries)


@dataclass(frozen=True, eq=False)
class ColourEncoding:
    """The mapping from stored values to linear RGB. None means that the file does not specify a field.

    Attributes:
        transfer: "srgb", "pq", "hlg", "linear", "curves" or "profile".
        primaries: Name of the primaries of the decoded pixels.
        matrix: Conversion from the file's own primaries to `primaries` if they differ, shape (3, 3).
        curves: For "curves", the linear value of each of `CURVE_SAMPLES`, shape (3, 4081).
        profile: For "profile", an ICC profile that curves and a matrix cannot represent.
        white_nits: Luminance of the linear value 1.0, in cd/m².
        narrow_range: Whether black and white are the codes 16 and 235, scaled to the bit depth.
        is_transfer_assumed: Whether `transfer` is only the convention for untagged floats, which defaults override.
        ignored_tag: Description of a colour tag that is corrupt or unknown, and therefore counts as absent.
    """

    transfer: str | None = None
    primaries: str | None = None
    matrix: np.ndarray | None = None
    curves: np.ndarray | None = None
    profile: bytes | None = None
    white_nits: float | None = None
    narrow_range: bool = False
    is_transfer_assumed: bool = False
    ignored_tag: str | None = None

    @classmethod
    def from_cicp(cls, primaries: int, transfer: int) -> "ColourEncoding":
        """Create the encoding for the code points of ITU-T H.273."""
        if primaries not in (*CICP_PRIMARIES, _CICP_UNSPECIFIED):
            raise InputError(f"colour primaries {primaries} of ITU-T H.273 are not supported")
        if transfer not in (*CICP_TRANSFERS, *_CICP_GAMMAS, _CICP_UNSPECIFIED):
            raise InputError(f"transfer characteristics {transfer} of ITU-T H.273 are not supported")
        gamma = _CICP_GAMMAS.get(transfer)
        encoding = cls.from_gamma(gamma) if gamma else cls(CICP_TRANSFERS.get(transfer))
        return encoding.with_primaries(CICP_PRIMARIES.get(primaries))

    @classmethod
    def from_gamma(cls, gamma: float) -> "ColourEncoding":
        """Create the encoding with the transfer function ``signal ** gamma``."""
        return cls("curves", curves=np.tile(CURVE_SAMPLES**gamma, (3, 1)))

    def with_primaries(self, primaries: str | colour.Chromaticities | None) -> "ColourEncoding":
        """Return a copy with `primaries`: a name, 8 chromaticity coordinates, or None for no change."""
        if primaries is None:
            return self
        try:
            with np.errstate(all="ignore"):
                rgb_to_xyz = compute_stored_rgb_to_xyz(primaries)
        except np.linalg.LinAlgError as error:
            raise InputError(f"the chromaticities {primaries} do not define a colour space") from error
        return self.with_rgb_to_xyz(rgb_to_xyz)

    def with_rgb_to_xyz(self, rgb_to_xyz: np.ndarray) -> "ColourEncoding":
        """Return a copy with the primaries of the (3, 3) matrix from linear RGB to CIE XYZ."""
        if not np.isfinite(rgb_to_xyz).all() or np.linalg.matrix_rank(rgb_to_xyz) < 3:
            raise InputError(f"the primaries do not define a colour space: RGB to XYZ is {rgb_to_xyz.tolist()}")
        name, matrix = colour.match_primaries(rgb_to_xyz)
        return replace(self, primaries=name, matrix=matrix)

    def with_defaults(self, defaults: ColourDefaults) -> "ColourEncoding":
        """Return a copy in which `defaults` fill the unspecified fields."""
        return replace(
            self,
            transfer=(defaults.transfer or self.transfer)
            if self.is_transfer_assumed
            else (self.transfer or defaults.transfer),
            primaries=self.primaries or defaults.primaries,
            white_nits=self.white_nits or UNIT_NITS.get(defaults.unit or ""),
        )

    @property
    def output_primaries(self) -> str:
        """Name of the primaries of the decoded pixels."""
        return self.primaries or ("bt2020" if self.transfer in ("pq", "hlg") else "bt709")

    @property
    def is_curve_only(self) -> bool:
        """Whether `compute_table` alone gives linear RGB in `output_primaries`."""
        return self.matrix is None and self.transfer not in ("hlg", "profile")

    @property
    def is_plain_srgb(self) -> bool:
        """Whether the stored values are full-range sRGB codes in `output_primaries`."""
        return self.transfer in ("srgb", None) and self.matrix is None and not self.narrow_range

    def compute_table(self, bits: int) -> np.ndarray:
        """Return the linear value of each code in the file's own primaries, shape (2**bits,) or (3, 2**bits)."""
        signal = np.linspace(0, 1, 1 << bits)
        if self.narrow_range:
            signal = np.clip((np.arange(1 << bits) / (1 << (bits - 8)) - 16) / 219, 0, 1)
        return self._apply_transfer(signal)

    def _apply_transfer(self, signal: np.ndarray) -> np.ndarray:
        if self.curves is not None:
            return np.stack([np.interp(signal, CURVE_SAMPLES, curve) for curve in self.curves])
        if self.transfer == "linear":
            return signal * (self.white_nits or SDR_WHITE_NITS) / SDR_WHITE_NITS
        if self.transfer == "pq":
            return colour.decode_pq(signal) / SDR_WHITE_NITS
        return colour.decode_hlg(signal) if self.transfer == "hlg" else colour.decode_srgb(signal)

    def decode_to_linear(self, values: np.ndarray, bits: int) -> np.ndarray:
        """Decode stored values. The encoding must have no `profile`.

        Args:
            values: Integer codes or floats, shape (H, W, 3).
            bits: Bit depth of integer codes.

        Returns:
            Linear RGB in `output_primaries`, shape (H, W, 3), float32; 1.0 is 203 cd/m².
        """
        assert self.profile is None, "ImageFile applies ICC profiles"
        linear_rgb = (
            self._decode_floats(values) if values.dtype.kind == "f" else apply_table(values, self.compute_table(bits))
        )
        if self.matrix is not None:
            linear_rgb = apply_matrix(linear_rgb, self.matrix)
        if self.transfer == "hlg":  # the OOTF of ITU-R BT.2100, table 5
            luminance = np.maximum(
                linear_rgb @ colour.get_luminance_weights(self.output_primaries).astype(np.float32), 0
            )
            scale = HLG_PEAK_NITS / SDR_WHITE_NITS
            linear_rgb *= scale * luminance[..., None] ** (HLG_GAMMA - 1)
        return linear_rgb

    def _decode_floats(self, values: np.ndarray) -> np.ndarray:
        values = to_float32(values)
        if self.transfer in ("linear", None):
            scale = (self.white_nits or SDR_WHITE_NITS) / SDR_WHITE_NITS
            return values if scale == 1 else values * np.float32(scale)
        if self.curves is not None:
            channels = [np.interp(values[..., c], CURVE_SAMPLES, self.curves[c]) for c in range(3)]
            # Above 1, each curve continues as the power function that matches it at 0.5.
            exponents = -np.log2(np.clip(self.curves[:, len(CURVE_SAMPLES) // 2], 1e-3, 1))
            return (np.stack(channels, axis=-1) * np.maximum(values, 1) ** exponents).astype(np.float32)
        signal = np.clip(values, 0, None if self.transfer == "srgb" else 1, dtype=np.float64)
        return self._apply_transfer(signal).astype(np.float32)
