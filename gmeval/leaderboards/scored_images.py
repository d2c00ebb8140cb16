"""The images behind a score file, and their error maps."""

from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np

from gmdata.colour import encode_pq, get_luminance_weights
from gmdata.constants import PQ_PEAK_NITS
from gmdata.errors import InputError
from gmdata.formats.colour_defaults import ColourDefaults
from gmdata.image import HdrImage
from gmdata.runtime.csv_io import parse_number

from ..matching import Match
from ..pair_loader import compute_reference_fingerprint, load_pair
from ..preset_matching import match_files
from ..protocol import Protocol
from ..score_file import ScoreRow, ScoreSet
from ..scoring import create_comparison

ERROR_RANGE = 0.1  # the top of the colour scale of every error map, as a fraction of the PQ signal range
ERROR_COLOUR_MAP = matplotlib.colormaps["inferno"]


class ScoredPair(NamedTuple):
    """The images of one row of a score file.

    Attributes:
        prediction: Linear RGB, shape (H, W, 3).
        reference: The same shape.
        error: Absolute difference in PQ-encoded luminance, as in Figure 3 of the GMLUT paper, shape (H, W).
    """

    prediction: HdrImage
    reference: HdrImage
    error: np.ndarray


def find_matches(scores: ScoreSet) -> dict[str, Match]:
    """Return the matches that are still at the paths that were scored, by name."""
    metadata = scores.metadata
    paths = Path(metadata["predictions"]), Path(metadata["references"])
    try:
        matches = match_files(*paths, metadata["split"] or "test", scores.protocol.get("preset"))
    except InputError:
        return {}
    return {match.name: match for match in matches if match.prediction}


def load_scored_pair(row: ScoreRow, matches: dict[str, Match], scores: ScoreSet) -> ScoredPair:
    """Decode the images of `row` as they were scored. `matches` is the result of `find_matches`.

    Raises:
        InputError: An image is missing or unreadable, or the reference has changed.
    """
    match = matches.get(row["name"])
    prediction_defaults = ColourDefaults.parse(scores.metadata["pred_untagged"])
    reference_defaults = ColourDefaults.parse(scores.metadata["gt_untagged"])
    if match is None or compute_reference_fingerprint(match, reference_defaults) != row["gt_fingerprint"]:
        raise InputError(f"The images of {row['name']} have moved or changed since they were scored.", scores.path)
    prediction, reference = load_pair(match, prediction_defaults, reference_defaults, scores.protocol.get("preset"))
    protocol = Protocol(white_nits=parse_number(scores.protocol["white_nits"]))
    prediction_nits, reference_nits = create_comparison(prediction, reference, protocol, ()).nits("bt2020")
    error = np.abs(_compute_pq_luminance(prediction_nits) - _compute_pq_luminance(reference_nits))
    return ScoredPair(prediction, reference, error)


def _compute_pq_luminance(bt2020_nits: np.ndarray) -> np.ndarray:
    weights = get_luminance_weights("bt2020").astype(np.float32)
    return encode_pq(np.minimum(bt2020_nits @ weights, PQ_PEAK_NITS))
