"""Prediction for one input file: decode, run the model, encode and write."""

import functools
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmdata import __version__
from gmdata.dataset.reader import StoredPair
from gmdata.errors import InputError, attach_error_path
from gmdata.formats import avif, exr, png, ultrahdr
from gmdata.formats.metadata import ImageMetadata
from gmdata.formats.provenance import GAIN_MARKER, GAIN_SUFFIX, PREDICTION_MARKER
from gmdata.formats.reader import open_image
from gmdata.gain import compute_gain, compute_gamma_table, compute_max_gain
from gmdata.image import HdrImage, SdrImage
from gmdata.runtime.atomic_io import write_bytes
from gmdata.runtime.hashing import compute_digest, compute_sha256
from gmdata.runtime.outputs import create_marker, is_owned_file, match_marker

from .options import MAX_GAIN_RANGE, PredictionOptions
from .predictor import Predictor, load
from .preview import encode_preview

FORMAT_SUFFIXES = {"jpg": ".jpg", "avif": ".avif", "exr": ".exr", "png": ".png", "gain": GAIN_SUFFIX}
MAX_JPEG_GROWTH = 0.3


@dataclass(frozen=True)
class PredictionSettings:
    """The settings that all files of one `predict_files` call have in common.

    Attributes:
        weights: Absolute path of the weight file, or None for the shipped weights.
        weights_sha256: Identifies the content of that file.
        model: As for `load`.
        device: As for `load`.
        format: A key of `FORMAT_SUFFIXES`.
        options: Passed to `Predictor.predict`.
        overwrite: Write outputs even if they are up to date.
        uses_reference_max_gain: Set `options.max_gain` for each pair of a data set from its HDR reference.
    """

    weights: Path | None
    weights_sha256: str
    model: str | None
    device: str | None
    format: str
    options: PredictionOptions
    overwrite: bool
    uses_reference_max_gain: bool = False

    def load_predictor(self) -> Predictor:
        """Return the predictor, which each process loads once."""
        return _load_cached(self.weights, self.weights_sha256, self.model, self.device)


@functools.lru_cache(maxsize=1)
def _load_cached(weights: Path | None, sha256: str, model: str | None, device: str | None) -> Predictor:
    """Call `load`. `sha256` is only a cache key, so that a rewritten file is loaded again."""
    return load(weights, device, model=model)


class FileTask(NamedTuple):
    """One input and its output paths.

    Attributes:
        source: An image file, or a pair of a data set.
        target: Path of the prediction.
        preview: Path of the preview, or None.
    """

    source: Path | StoredPair
    target: Path
    preview: Path | None = None

    @property
    def input_path(self) -> Path:
        """The file that holds the SDR image."""
        return self.source if isinstance(self.source, Path) else self.source.path("sdr")

    @property
    def output_paths(self) -> list[Path]:
        """The files that the task writes."""
        return [self.target] if self.preview is None else [self.target, self.preview]


class OutputMarkers(NamedTuple):
    """The parts of the comment in an output, from which a later run learns how it was produced.

    A file with any of them is an earlier prediction for the same input, and may be replaced.

    Attributes:
        result: Identifies the input's content and all settings. A file that has it is up to date.
        input_path: Identifies the input's location, so that an edited input can replace its prediction.
        input_content: Identifies the input's content, so that a moved input can replace its prediction.
    """

    result: str
    input_path: str
    input_content: str


def create_output_markers(settings: PredictionSettings, input_path: Path, *encoding: object) -> OutputMarkers:
    """Return the markers for the outputs of `input_path`. `encoding` holds further settings that affect them."""
    sha256, options = compute_sha256(input_path), settings.options
    conditions = [settings.weights_sha256, settings.model, options.headroom, options.gain_side, __version__]
    conditions += [] if options.max_gain is None else [options.max_gain]
    return OutputMarkers(
        result=f"{PREDICTION_MARKER} {compute_digest(sha256, conditions, *encoding)}",
        input_path=create_marker("input path", input_path),
        input_content=f"gmlut input content {compute_digest(sha256)}",
    )


class _DecodedInput(NamedTuple):
    sdr: SdrImage
    metadata: ImageMetadata | None = None
    base_jpeg: bytes | None = None  # the input itself, if it can be the base image of an Ultra HDR file
    base_codes: np.ndarray | None = None  # the pixels of `base_jpeg`, before orientation and colour conversion
    has_gain_map: bool = False


def predict_file(settings: PredictionSettings, task: FileTask) -> str | None:
    """Write the outputs of `task` unless they are up to date. Return a warning for the user, or None."""
    if settings.uses_reference_max_gain:
        settings = replace(settings, options=replace(settings.options, max_gain=measure_max_gain(task.source)))
    markers = create_output_markers(settings, task.input_path)
    if not settings.overwrite and all(_is_up_to_date(path, markers) for path in task.output_paths):
        return None
    decoded = _decode_input(task.source)
    hdr = settings.load_predictor().predict(decoded.sdr, **asdict(settings.options))
    comment = "; ".join(markers)
    if task.preview is not None:  # first, because encoding the prediction may overwrite `hdr`
        write_bytes(task.preview, encode_preview(decoded.sdr, hdr, comment))
    write_bytes(task.target, _encode_prediction(settings.format, decoded, hdr, comment))
    if decoded.has_gain_map:
        return "already has a gain map. The prediction uses only its SDR image"
    return None


def measure_max_gain(source: Path | StoredPair) -> float:
    """Return the maximum gain of the HDR reference, limited to the range that `predict` accepts."""
    if not isinstance(source, StoredPair):
        raise InputError("has no HDR reference: max_gain 'reference' applies only to data sets", source)
    pair = source.pair()
    max_gain = compute_max_gain(pair.sdr.to_linear().pixels, pair.hdr().pixels, pair.sdr.primaries)
    return float(np.clip(max_gain, *MAX_GAIN_RANGE))


def _is_up_to_date(path: Path, markers: OutputMarkers) -> bool:
    if not is_owned_file(path, match_marker(markers.result)):
        return False
    try:
        open_image(path).base.decode_rgb()
    except InputError:  # truncated or corrupt since it was written
        return False
    return True


def _decode_input(source: Path | StoredPair) -> _DecodedInput:
    if isinstance(source, StoredPair):
        return _DecodedInput(source.sdr())
    image = open_image(source)
    has_gain_map = image.gain_map is not None
    if not ultrahdr.can_be_base(image):
        return _DecodedInput(image.sdr(flatten=True), image.metadata, has_gain_map=has_gain_map)
    with attach_error_path(source):
        codes = image.base.decode_rgb()
    return _DecodedInput(image.convert_to_sdr(codes), image.metadata, image.jpeg, codes, has_gain_map)


def _encode_prediction(format: str, decoded: _DecodedInput, hdr: HdrImage, comment: str) -> bytes:
    """Return the content of the output file. The pixels of `hdr` may be overwritten."""
    sdr = decoded.sdr
    if format == "jpg":
        base_jpeg = decoded.base_jpeg or ultrahdr.encode_base(sdr, decoded.metadata)
        return ultrahdr.encode_ultrahdr(
            base_jpeg, hdr, decoded.base_codes, comment, consume=True, max_growth=MAX_JPEG_GROWTH
        )
    if format == "png":
        return png.encode_pq_png(hdr, comment, decoded.metadata)
    if format == "avif":
        return avif.encode_pq_avif(hdr, comment, decoded.metadata)
    if format == "gain":
        gain = compute_gain(sdr.pixels, compute_gamma_table(sdr.pixels), hdr.pixels)
        return exr.encode_exr(HdrImage(gain, sdr.primaries), half=True, comment=f"{comment}; {GAIN_MARKER}")
    return exr.encode_exr(hdr, half=True, comment=comment, metadata=decoded.metadata)
