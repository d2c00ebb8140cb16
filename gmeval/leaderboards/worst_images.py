"""Thumbnails and error maps of a method's lowest-scoring images."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from gmdata.errors import InputError
from gmdata.formats import ultrahdr
from gmdata.image import HdrImage, SdrImage
from gmdata.kernels.resample import compute_limited_size, resize
from gmdata.runtime.executor import Workers, run_tasks

from ..metrics import METRICS
from ..score_file import ScoreSet, get_score
from .scored_images import ERROR_COLOUR_MAP, ERROR_RANGE, ScoredPair, find_matches, load_scored_pair

_THUMBNAIL_LONG_SIDE = 480
_TONE_MAPPING_PEAK = 8.0  # the same for both images, so that their difference is also visible in SDR


class RenderedImage(NamedTuple):
    """One image of a report.

    Attributes:
        name: Name of its row in the score file.
        score: Its value of the ranking metric.
        jpegs: JPEG files keyed by caption. Empty if there is an error.
        error: Why the image could not be rendered.
    """

    name: str
    score: float
    jpegs: dict[str, bytes]
    error: str = ""


def render_worst_images(scores: ScoreSet, metric: str, count: int) -> list[RenderedImage]:
    """Render the `count` images with the worst `metric`, worst first, from the paths that were scored."""
    rows = sorted(scores.rows, key=lambda row: get_score(row, metric), reverse=not METRICS[metric].higher_is_better)
    worst_rows = rows[:count]
    matches = find_matches(scores)
    results = run_tasks(
        lambda row: _render_pair(load_scored_pair(row, matches, scores)),
        worst_rows,
        Workers(),
        "rendering",
        threads=True,
    )
    images = {}
    for row, result in results:
        name, score = row["name"], get_score(row, metric)
        if isinstance(result, InputError):
            images[name] = RenderedImage(name, score, {}, result.reason)
        else:
            images[name] = RenderedImage(name, score, result)
    return [images[row["name"]] for row in worst_rows]


def _render_pair(pair: ScoredPair) -> dict[str, bytes]:
    return {
        "Reference": _encode_thumbnail(pair.reference),
        "Prediction": _encode_thumbnail(pair.prediction),
        "Error": _encode_error_map(pair.error),
    }


def _encode_thumbnail(image: HdrImage) -> bytes:
    thumbnail = image.limit_size(_THUMBNAIL_LONG_SIDE)
    base = ultrahdr.encode_base(SdrImage.from_tone_mapping(thumbnail, peak=_TONE_MAPPING_PEAK))
    return ultrahdr.encode_ultrahdr(base, thumbnail)


def _encode_error_map(error: np.ndarray) -> bytes:
    error = resize(error, compute_limited_size(error.shape, _THUMBNAIL_LONG_SIDE), "area")
    stream = io.BytesIO()
    Image.fromarray(ERROR_COLOUR_MAP(error / ERROR_RANGE, bytes=True)[..., :3]).save(stream, "JPEG", quality=90)
    return stream.getvalue()
