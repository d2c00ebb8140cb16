"""Recognition of the files that `gmlut predict` writes. They carry a marker in a comment field."""

from pathlib import Path

from ..errors import attach_error_path
from ..runtime.outputs import match_marker

PREDICTION_MARKER = "HDR predicted by gmlut"
GAIN_MARKER = "gmlut gain in stops"
GAIN_SUFFIX = ".gain.exr"
_EXR_HEADER_BYTES = 1 << 16


def is_prediction(path: Path) -> bool:
    """Return whether the file is a model's output, which must never be used as a reference."""
    with attach_error_path(path):
        return path.stat().st_size > 0 and match_marker(PREDICTION_MARKER)(path)


def is_gain_file(path: Path) -> bool:
    """Return whether the file is an EXR that holds gain in stops instead of linear RGB."""
    with attach_error_path(path), path.open("rb") as stream:
        return path.name.lower().endswith(GAIN_SUFFIX) or GAIN_MARKER.encode() in stream.read(_EXR_HEADER_BYTES)
