"""Weight and checkpoint files: named arrays and JSON metadata in the safetensors format.

The format contains no executable code. Reading arrays needs neither torch nor the models, which are imported
late because they take seconds to load.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from gmdata.errors import InputError, attach_error_path, translate_decoder_errors
from gmdata.runtime.atomic_io import write_bytes
from gmdata.runtime.paths import PathLike
from gmdata.runtime.records import check_version

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ..models.base import Model

FORMAT_VERSION = 1
WEIGHTS_NAME = "weights.safetensors"
SHIPPED_WEIGHTS = Path(__file__).parents[1] / "gmlut-plus.safetensors"
_METADATA_KEY = "gmlut"


class ModelMetadata(NamedTuple):
    """The model that a weight file belongs to.

    Attributes:
        model: A key of `MODELS`, or "package.module:Class".
        options: Arguments of the model's constructor.
    """

    model: str
    options: dict[str, object]


def write_tensors(path: Path, tensors: Mapping[str, "Tensor"], metadata: Mapping[str, object]) -> None:
    """Write `tensors` and the JSON-serialisable `metadata`, atomically and durably."""
    arrays = {name: _convert_to_array(tensor) for name, tensor in tensors.items()}
    header = {_METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **metadata})}
    write_bytes(path, safetensors.numpy.save(arrays, header), durable=True)


def _convert_to_array(tensor: "Tensor") -> np.ndarray:
    import torch

    if tensor.dtype == torch.bfloat16:  # numpy has no such type, and float32 represents it exactly
        tensor = tensor.float()
    return tensor.contiguous().numpy(force=True)


def _read_header(path: Path) -> dict[str, str]:
    path.open("rb").close()  # the decoder would report an unreadable file as missing or corrupt
    with translate_decoder_errors("safetensors"), safetensors.safe_open(path, "numpy") as file:
        return file.metadata() or {}


def has_gmlut_metadata(path: Path) -> bool:
    """Return whether any release of gmlut wrote the safetensors file `path`. This is an ownership test."""
    return _METADATA_KEY in _read_header(path)


def read_metadata(path: Path) -> dict[str, object]:
    """Return the metadata that `write_tensors` stored, without reading the arrays.

    Raises:
        InputError: The file is corrupt, was written by another program, or has a newer format.
    """
    with attach_error_path(path):
        header = _read_header(path)
        if _METADATA_KEY not in header:
            raise InputError("was not written by gmlut: it has no gmlut metadata")
        with translate_decoder_errors("JSON"):
            metadata = json.loads(header[_METADATA_KEY])
        if not isinstance(metadata, dict):
            raise InputError(f"the gmlut metadata must be a JSON object, got {metadata!r}")
        check_version(metadata.get("format_version"), FORMAT_VERSION)
    return metadata


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read all arrays into memory. They do not map the file, so it may be replaced while they are in use.

    Raises:
        InputError: The file is corrupt, or contains NaN or infinity.
    """
    with attach_error_path(path):
        data = path.read_bytes()
        with translate_decoder_errors("safetensors"):
            arrays = safetensors.numpy.load(data)
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise InputError(f"tensor {name!r} contains values that are not finite")
    return arrays


def check_shapes(arrays: Mapping[str, np.ndarray], expected: Mapping[str, tuple[int, ...]]) -> None:
    """Raise `InputError` unless `arrays` has exactly the names and shapes in `expected`."""
    for name, shape in expected.items():
        if name not in arrays:
            raise InputError(f"does not match the model and its options: tensor {name!r} is missing")
        if arrays[name].shape != shape:
            raise InputError(
                f"does not match the model and its options: tensor {name!r} must have shape {shape},"
                f" got {arrays[name].shape}"
            )
    if unexpected := arrays.keys() - expected.keys():
        raise InputError(f"does not match the model and its options: unexpected tensor {min(unexpected)!r}")


def load_state_arrays(module: "nn.Module", arrays: Mapping[str, np.ndarray]) -> None:
    """Copy `arrays` into the parameters and buffers of `module`, after `check_shapes`."""
    import torch

    check_shapes(arrays, {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()})
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})


def resolve_weights_path(weights: PathLike | None) -> Path:
    """Return the weight file for a run directory or a file path. None selects the shipped weights."""
    path = SHIPPED_WEIGHTS if weights is None else Path(weights)
    if path.is_dir() and not (path / WEIGHTS_NAME).exists():
        raise InputError(
            f"contains no {WEIGHTS_NAME}: it is not a run directory, or the run has not been validated yet",
            path,
        )
    if not path.exists():
        raise InputError("no such run directory or weight file", path)
    return path / WEIGHTS_NAME if path.is_dir() else path


def read_model_metadata(path: Path) -> ModelMetadata:
    """Return the model name and options that the weight file `path` stores."""
    metadata = read_metadata(path)
    model, options = metadata.get("model"), metadata.get("options")
    if "progress" in metadata:
        raise InputError(f"is a training checkpoint: use the run's {WEIGHTS_NAME}", path)
    if not isinstance(model, str):
        raise InputError(f"model must be a string, got {model!r}", path)
    if not isinstance(options, dict):
        raise InputError(f"options must be a JSON object, got {options!r}", path)
    return ModelMetadata(model, options)


def read_model(weights: PathLike | None, name: str | None = None) -> tuple["Model", ModelMetadata]:
    """Create the model that a weight file describes, on the CPU, and load its weights.

    Args:
        weights: As for `resolve_weights_path`.
        name: The expected model. A file may name a user's class, but that class is imported only if `name`
            names it too.

    Raises:
        InputError: The file is invalid, or belongs to a model other than `name`.
    """
    from ..models import MODELS, create_model

    path = resolve_weights_path(weights)
    metadata = read_model_metadata(path)
    with attach_error_path(path):
        if name not in (None, metadata.model):
            raise InputError(f"contains the model {metadata.model!r}, but model={name!r} was requested")
        if metadata.model not in MODELS and name is None:
            raise InputError(
                f"needs to import the class {metadata.model!r}: if you trust that code, name it with --model"
            )
        # The stored options become the sizes of torch layers, which reject them with arbitrary exceptions.
        with translate_decoder_errors("model options"):
            model = create_model(metadata.model, **metadata.options)
        load_state_arrays(model, read_arrays(path))
    return model, metadata
