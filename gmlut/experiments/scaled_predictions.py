"""Scaling of another method's predictions to the maximum gain of their references."""

from functools import partial
from pathlib import Path

from gmdata import __version__
from gmdata.dataset.reader import StoredPair
from gmdata.errors import InputError, attach_error_path
from gmdata.formats.colour_defaults import ColourDefaults
from gmdata.formats.provenance import PREDICTION_MARKER
from gmdata.formats.writer import write_hdr
from gmdata.image import HdrImage
from gmdata.runtime.atomic_io import remove_partial_files
from gmdata.runtime.executor import Workers, run_tasks
from gmdata.runtime.hashing import compute_digest, get_file_signature
from gmdata.runtime.outputs import check_output, create_marker, is_owned_file, match_marker
from gmeval.matching import Match, match_predictions
from gmeval.pair_loader import load_pair
from gmeval.protocol import Protocol
from gmeval.scoring import create_comparison

from ..inference.file_task import measure_max_gain
from ..inference.options import PredictionOptions
from ..inference.strength import adjust_strength

_MARKER = create_marker("scaled prediction")


def check_scaled_outputs(predictions: Path, test_set: Path, out: Path, *, overwrite: bool) -> None:
    """Raise `InputError` unless every pair has a prediction, and `scale_predictions` may write into `out`."""
    for match in match_predictions(predictions, test_set):
        if match.prediction is None:
            raise InputError(f"{match.name}: {match.reason}", predictions)
        check_output(_get_path(out, match), match_marker(_MARKER), overwrite=overwrite, inputs=match.list_files())


def scale_predictions(predictions: Path, test_set: Path, out: Path) -> None:
    """Write each prediction to `out` as EXR, with its gain scaled as `max_gain="reference"` scales a model's.

    Files that are up to date are kept. Call `check_scaled_outputs` first.
    """
    matches = match_predictions(predictions, test_set)
    for _, result in run_tasks(partial(_scale_prediction, out), matches, Workers(), "scaling", threads=True):
        if isinstance(result, InputError):
            raise result
    remove_partial_files(_get_path(out, match) for match in matches)


def _get_path(out: Path, match: Match) -> Path:
    return out / f"{match.name}.exr"


def _scale_prediction(out: Path, match: Match) -> None:
    assert isinstance(match.reference, StoredPair)
    signatures = [get_file_signature(path) for path in match.list_files()]
    comment = f"{PREDICTION_MARKER}; {_MARKER} {compute_digest(signatures, match.reference.entry.qmax, __version__)}"
    if is_owned_file(_get_path(out, match), match_marker(comment)):
        return
    prediction, reference = load_pair(match, ColourDefaults(), ColourDefaults())
    with attach_error_path(match.prediction):
        create_comparison(prediction, reference, Protocol(), ())  # checks the size, and that the pixels are finite
    sdr = match.reference.sdr()
    options = PredictionOptions(max_gain=measure_max_gain(match.reference))
    pixels = prediction.to(sdr.primaries).pixels.clip(0)  # a negative value has no gain in stops
    pixels = adjust_strength(pixels, sdr.pixels, sdr.primaries, options)
    write_hdr(_get_path(out, match), HdrImage(pixels, sdr.primaries), comment=comment)
