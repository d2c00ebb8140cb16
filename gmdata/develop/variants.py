"""Data augmentation: several pairs from one source image.

Each function yields one pair for each generator in `rngs`, so a variant does not depend on the number of variants.
No side of a pair exceeds `long_side` pixels, unless `long_side` is None.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..gain import Pair
from ..image import HdrImage, SdrImage
from .pages import render_page
from .parameters import ToneMappingParameters
from .phone_gain import PROFILES, render_phone_rendition, sample_phone_rendition
from .portraits import render_portrait
from .projection import is_panorama, sample_crop, sample_perspective_view
from .sdr_export import ExportParameters, export_sdr
from .tone_mapping import RAW_MAX_EXPOSURE, develop_scene

_EXPORT_PROBABILITY = 0.6
PAGE_MAX_GAIN = 0.25  # stops: white reaches 242 cd/m²


def generate_scene_variants(
    scene: HdrImage, rngs: Iterable[np.random.Generator], long_side: int | None, *, raw: bool
) -> Iterator[Pair]:
    """Tone map a scene-linear image with random parameters, and pass some of the results to `export_sdr`.

    Each variant of a panorama is a different perspective view. If `raw` is true, the scene comes from a RAW
    file: it is never treated as a panorama, and its exposure is limited to `RAW_MAX_EXPOSURE`.
    """
    use_projection = not raw and is_panorama(scene)
    if not use_projection:
        scene = scene.limit_size(long_side)
    max_exposure = RAW_MAX_EXPOSURE if raw else np.inf
    for rng in rngs:
        view = sample_perspective_view(scene, rng).limit_size(long_side) if use_projection else scene
        sdr, hdr = develop_scene(view, ToneMappingParameters.sample(rng), max_exposure)
        if rng.random() < _EXPORT_PROBABILITY:
            sdr, hdr = export_sdr(hdr, ExportParameters.sample(rng))
        yield Pair.from_images(sdr, hdr)


def generate_graded_variants(
    image: HdrImage, rngs: Iterable[np.random.Generator], long_side: int | None
) -> Iterator[Pair]:
    """Crop an image that is already graded for an HDR display, and export it with random parameters."""
    for rng in rngs:
        cropped = HdrImage(image.pixels[sample_crop(image.pixels, 0.5, rng)], image.primaries)
        sdr, hdr = export_sdr(cropped.limit_size(long_side), ExportParameters.sample(rng))
        yield Pair.from_images(sdr, hdr)


def generate_pair_variants(
    sdr: SdrImage, hdr: HdrImage, rngs: Iterable[np.random.Generator], long_side: int | None
) -> Iterator[Pair]:
    """Yield the uncropped pair, and then random crops of it.

    The crops keep at least 70% of each side, because the pair's gain was chosen for the whole image.
    """
    for index, rng in enumerate(rngs):
        crop = sample_crop(sdr.pixels, 1 if index == 0 else 0.7, rng)
        cropped_sdr = SdrImage(sdr.pixels[crop], sdr.primaries)
        cropped_hdr = HdrImage(hdr.pixels[crop], hdr.primaries)
        yield Pair.from_images(cropped_sdr.limit_size(long_side), cropped_hdr.limit_size(long_side))


def replace_variants(
    pairs: Iterable[Pair],
    rngs: Iterable[np.random.Generator],
    page_percent: int,
    phone_percent: int,
    portrait_percent: int,
) -> Iterator[Pair]:
    """Replace a random selection of `pairs`, and yield the others unchanged.

    Args:
        pairs: The variants of one source.
        rngs: The generator of each variant.
        page_percent: Probability in percent that a variant becomes a document or screenshot with little gain.
        phone_percent: Probability in percent that a variant keeps its SDR image and gets a phone's gain.
        portrait_percent: Probability in percent that a variant gets synthetic faces and lamps.
    """
    for pair, rng in zip(pairs, rngs, strict=True):
        percentile = rng.uniform(0, 100)
        if percentile < page_percent:
            page = render_page(pair.sdr, rng)
            yield Pair.from_images(page, render_phone_rendition(page, PROFILES["midtones"], PAGE_MAX_GAIN))
        elif percentile < page_percent + phone_percent:
            yield Pair.from_images(pair.sdr, sample_phone_rendition(pair.sdr, rng))
        elif percentile < page_percent + phone_percent + portrait_percent:
            yield render_portrait(pair.sdr, rng)
        else:
            yield pair
