"""The parameters with which a scene is tone mapped."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MAX_HEADROOM = 3.0  # stops above SDR white, as in the GMLUT paper


@dataclass(frozen=True)
class ToneMappingParameters:
    """Parameters of `develop_scene`. The defaults are calibrated on real gain-map images (docs/datasets.md).

    Attributes:
        exposure: Stops added to the automatic exposure.
        contrast: Log-log slope of the tone curve below its shoulder.
        saturation: Chroma scale factor; 0 is monochrome.
        temperature: White balance: gain of red relative to blue, in stops.
        tint: White balance: gain of green, in stops.
        edge_compression: Fraction of edge contrast that the SDR rendition of a high-contrast scene loses.
        vertical_gradient: Additional darkening of bright regions from the bottom row to the top row, in stops.
        hdr_highlight_fraction: Fraction of the local darkening that the HDR rendition also receives.
        hdr_shadow_fraction: Fraction of the local brightening that the HDR rendition also receives.
        shoulder: Sharpness of the SDR tone curve's shoulder.
        sdr_peak: Asymptote of the SDR tone curve; 1.0 is SDR white. Above 1, the brightest regions clip.
        hue_preservation: See `ToneCurve`.
        hdr_exposure: Stops by which the whole HDR rendition is brighter than the SDR one.
        headroom: Peak of the HDR rendition, in stops above SDR white.
        luminance_gain_weight: From 0 to 1. At 1, the gain is equal in all channels, so that the HDR rendition
            has the chromaticities of the SDR one, as in images from phones.
    """

    exposure: float = 0.0
    contrast: float = 1.55
    saturation: float = 1.0
    temperature: float = 0.0
    tint: float = 0.0
    edge_compression: float = 0.75
    vertical_gradient: float = 0.9
    hdr_highlight_fraction: float = 0.65
    hdr_shadow_fraction: float = 0.9
    shoulder: float = 2.6
    sdr_peak: float = 1.03
    hue_preservation: float = 0.7
    hdr_exposure: float = -0.05
    headroom: float = MAX_HEADROOM
    luminance_gain_weight: float = 0.0

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Sample parameters from the range that image editors and phones produce."""
        # The order of the calls to `rng` determines the pixels of every variant in a data set.
        is_phone = rng.random() < 0.3
        return cls(
            exposure=rng.normal(0, 0.5),
            contrast=rng.uniform(1.2, 2.0),
            saturation=0.0 if rng.random() < 0.04 else rng.uniform(0.85, 1.35),
            temperature=rng.normal(0, 0.25),
            tint=rng.normal(0, 0.06),
            edge_compression=rng.uniform(0.5, 0.95),
            vertical_gradient=rng.uniform(0, 1.8),
            hdr_highlight_fraction=rng.uniform(0.15, 0.6) if is_phone else rng.uniform(0.3, 0.95),
            hdr_shadow_fraction=1.0 if is_phone else rng.uniform(0.75, 1.0),
            shoulder=rng.uniform(1.8, 3.4),
            sdr_peak=rng.uniform(1.0, 1.12),
            hue_preservation=rng.uniform(0.3, 1.0),
            hdr_exposure=0.0 if is_phone else rng.normal(-0.05, 0.25),
            headroom=rng.uniform(1.5, MAX_HEADROOM),
            luminance_gain_weight=float(is_phone),
        )
