"""Decoding of the two images of a match, with a check that their units agree."""

import math
from pathlib import Path
from typing import NamedTuple

from gmdata.dataset.reader import StoredPair
from gmdata.errors import InputError
from gmdata.formats import benchmarks
from gmdata.formats.colour_defaults import ColourDefaults
from gmdata.formats.reader import open_image
from gmdata.image import HdrImage
from gmdata.runtime.hashing import compute_digest, compute_sha256
from gmdata.runtime.threads import run_concurrently

from .matching import Match
from .presets import Preset, get_preset
from .score_file import UnitError
from .scoring import compute_mean_value

MAX_MEAN_RATIO = 30  # confusing SDR white with cd/m² gives a ratio of 203


class _LoadedImage(NamedTuple):
    image: HdrImage
    has_unknown_unit: bool


def load_pair(
    match: Match, prediction_defaults: ColourDefaults, reference_defaults: ColourDefaults, preset: str | None = None
) -> tuple[HdrImage, HdrImage]:
    """Decode `(prediction, reference)` to linear RGB, in which 1.0 is SDR white.

    With a `preset`, the benchmark's encoding replaces the defaults.

    Raises:
        UnitError: A file does not state its unit, and the means differ by more than `MAX_MEAN_RATIO`.
        InputError: The match has no prediction, or a file cannot be read as HDR.
    """
    prediction_path = match.prediction
    if prediction_path is None:
        raise InputError(match.reason)
    if preset:
        images = run_concurrently(
            lambda: _load_benchmark_prediction(prediction_path, match, get_preset(preset)),
            lambda: _load_benchmark_reference(match, get_preset(preset)),
        )
        return images[0], images[1]
    prediction, reference = run_concurrently(
        lambda: _load_image(prediction_path, prediction_defaults),
        lambda: _load_image(match.reference, reference_defaults),
    )
    if prediction.has_unknown_unit or reference.has_unknown_unit:
        _check_units(prediction, reference, prediction_path)
    return prediction.image, reference.image


def _load_image(source: Path | StoredPair, defaults: ColourDefaults) -> _LoadedImage:
    if isinstance(source, StoredPair):
        return _LoadedImage(source.pair().hdr(), has_unknown_unit=False)
    image_file = open_image(source, defaults)
    if image_file.kind == "sdr" and defaults.transfer == "srgb":
        return _LoadedImage(image_file.sdr().to_linear(), has_unknown_unit=False)
    return _LoadedImage(image_file.hdr(), image_file.has_unknown_unit)


def _load_benchmark_reference(match: Match, preset: Preset) -> HdrImage:
    assert isinstance(match.reference, Path)
    if preset.layout == "hdrtv1k":
        return benchmarks.read_hdrtv1k_image(match.reference)
    if preset.layout == "ntire":
        return benchmarks.read_ntire_image(match.reference, *match.reference_sidecars)
    assert preset.peak is not None
    files = benchmarks.GmnetFiles(match.reference, *match.reference_sidecars)
    return benchmarks.read_gmnet_reference(files, preset.peak)


def _load_benchmark_prediction(path: Path, match: Match, preset: Preset) -> HdrImage:
    """Decode a file in the benchmark's encoding, unless it is HDR and states its own unit."""
    if match.prediction_sidecars:
        return benchmarks.read_ntire_image(path, *match.prediction_sidecars)
    image_file = open_image(path)
    image_file.check_gain_map_integrity()
    if image_file.kind != "sdr" and not image_file.has_unknown_unit:
        return image_file.hdr()
    if preset.layout == "hdrtv1k":
        return benchmarks.read_hdrtv1k_image(path)
    if preset.layout == "ntire":
        ratio_name = match.name + benchmarks.NTIRE_RATIO_SUFFIX
        raise InputError(f"needs its own {ratio_name} in the same directory, which is not the reference's", path)
    assert preset.peak is not None
    if image_file.kind == "sdr":
        raise InputError(f"must hold linear floating-point RGB, got {image_file.base.bits}-bit integers", path)
    image = image_file.hdr()
    return HdrImage(image.pixels * preset.peak, image.primaries)


def _check_units(prediction: _LoadedImage, reference: _LoadedImage, prediction_path: Path) -> None:
    """Compare the means, because a peak value does not indicate the unit."""
    prediction_mean = compute_mean_value(prediction.image)
    reference_mean = compute_mean_value(reference.image)
    if not (0 < prediction_mean < math.inf and 0 < reference_mean < math.inf):
        return
    ratio = prediction_mean / reference_mean
    if max(ratio, 1 / ratio) <= MAX_MEAN_RATIO:
        return
    images_by_option = {"--pred-unit": prediction, "--gt-unit": reference}
    options = [option for option, loaded in images_by_option.items() if loaded.has_unknown_unit]
    likely_option = "--pred-unit" if ratio > 1 else "--gt-unit"
    hint = f" (probably {likely_option} nits)" if likely_option in options else ""
    raise UnitError(
        f"its mean is {ratio:.3g} times the mean of its reference, so their units seem to differ."
        f" Set {' and '.join(options)} to white or nits{hint}",
        prediction_path,
    )


def compute_reference_fingerprint(match: Match, reference_defaults: ColourDefaults) -> str:
    """Return a digest of the reference's content and interpretation, which is the same on every machine.

    Score files store it, so the algorithm must not change.
    """
    if isinstance(match.reference, Path):
        digests = map(compute_sha256, (match.reference, *match.reference_sidecars))
        return "g" + compute_digest(*digests, reference_defaults.to_dict())
    row = match.reference.entry
    return "g" + compute_digest(row.crc32.split()[:2], f"{row.qmax:.7g}", row.primaries)
