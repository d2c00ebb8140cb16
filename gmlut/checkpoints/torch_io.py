"""Reading state dicts from files that `torch.save` wrote, without running code from them."""

import io
import logging
import pickle
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gmdata.errors import InputError, attach_error_path, translate_decoder_errors

from .torch_legacy import SIGNATURE, LegacyCheckpoint, TensorRecord

logger = logging.getLogger(__name__)
MAX_FILE_BYTES = 1 << 30
MAX_ELEMENT_COUNT = 50_000_000  # of one state dict; an expanded tensor can be far larger than its file
_MAX_NESTING_DEPTH = 2
_HEADER_BYTES = 32
_PREFERRED_ENTRIES = ("params", "state_dict", "model")  # "params" is the one that BasicSR and BPAM load

StateDicts = dict[str, dict[str, Tensor]]  # by the dotted path of the entry in the file; "" is the file itself


def read_state_dicts(path: Path) -> StateDicts:
    """Return every dictionary of tensors in a checkpoint, which may also hold epochs or an optimiser's state.

    Raises:
        InputError: The file is corrupt or too large, or unpickling it would run code.
    """
    with attach_error_path(path):
        with path.open("rb") as stream:
            if (size := path.stat().st_size) > MAX_FILE_BYTES:
                raise InputError(f"has {size} bytes, but a checkpoint may have at most {MAX_FILE_BYTES}")
            data = stream.read(size)
        with translate_decoder_errors("PyTorch checkpoint"), warnings.catch_warnings(action="ignore"):
            try:
                return _decode_state_dicts(data)
            except pickle.UnpicklingError:  # torch's message advises loading the file without this protection
                raise InputError(
                    "is not a PyTorch checkpoint of plain tensors. Other Python objects are never loaded, because"
                    " they can run code: save only the network's state_dict()"
                ) from None


def _decode_state_dicts(data: bytes) -> StateDicts:
    if SIGNATURE not in data[:_HEADER_BYTES]:
        return dict(_find_dicts(torch.load(io.BytesIO(data), map_location="cpu", weights_only=True), Tensor))
    checkpoint = LegacyCheckpoint(data)
    return {
        entry: {name: checkpoint.create_tensor(record) for name, record in records.items()}
        for entry, records in _find_dicts(checkpoint.content, TensorRecord)
    }


def _find_dicts[T](
    content: object, value_type: type[T], keys: tuple[str, ...] = ()
) -> Iterator[tuple[str, dict[str, T]]]:
    """Yield the path and the items of type `value_type` of `content`, and of each dictionary nested in it."""
    if not isinstance(content, dict):
        return
    entries = {key: value for key, value in content.items() if isinstance(key, str)}
    if items := {key: value for key, value in entries.items() if isinstance(value, value_type)}:
        yield ".".join(keys), items
    if len(keys) < _MAX_NESTING_DEPTH:
        for key, value in entries.items():
            yield from _find_dicts(value, value_type, (*keys, key))


def select_networks(state_dicts: StateDicts, marker: str) -> StateDicts:
    """Return the networks that have a tensor named `marker`, without any prefix such as "module.".

    Each key of the result is the path of the entry, followed by the prefix.
    """
    networks = {}
    for entry, tensors in state_dicts.items():
        for prefix in [name.removesuffix(marker) for name in tensors if f".{name}".endswith(f".{marker}")]:
            selected = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
            networks[f"{entry}.{prefix}".strip(".")] = selected
    return networks


def extract_arrays(networks: StateDicts) -> dict[str, np.ndarray]:
    """Return the tensors of one of `networks`, which must not be empty, as float32 arrays.

    Raises:
        InputError: No network has a conventional name, or a tensor is not dense, floating-point and finite.
    """
    entries = list(networks)
    if len(entries) > 1:
        entries = [entry for entry in entries if entry.split(".")[0] in _PREFERRED_ENTRIES]
        if len(entries) != 1:
            raise InputError(f"contains several networks ({', '.join(networks)}): save one of them in its own file")
        logger.warning("The checkpoint contains several networks (%s). Importing %s.", ", ".join(networks), entries[0])
    # Batch normalisation has an integer counter. Without it, the importers can name the unsupported architecture.
    tensors = {name: value for name, value in networks[entries[0]].items() if not name.endswith("num_batches_tracked")}
    if (element_count := sum(tensor.numel() for tensor in tensors.values())) > MAX_ELEMENT_COUNT:
        raise InputError(f"has {element_count} parameters, but at most {MAX_ELEMENT_COUNT} can be imported")
    arrays = {}
    for name, tensor in tensors.items():
        if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested:
            raise InputError(f"tensor {name!r} must hold dense floating-point values, got {tensor.type()}")
        arrays[name] = tensor.float().numpy(force=True)
        if not np.isfinite(arrays[name]).all():
            raise InputError(f"tensor {name!r} contains values that are not finite")
    return arrays
