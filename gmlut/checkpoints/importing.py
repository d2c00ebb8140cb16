"""Conversion of the baselines' official checkpoints to run directories."""

import hashlib
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from gmdata.errors import InputError, attach_error_path
from gmdata.runtime.outputs import check_output, is_owned_file
from gmdata.runtime.paths import PathLike

from ..models import create_model
from ..models.base import Model
from .importers import IMPORTERS
from .importers.spec import Arrays, Importer, Options
from .safetensors_io import WEIGHTS_NAME, check_shapes, read_metadata, write_tensors
from .torch_io import StateDicts, extract_arrays, read_state_dicts, select_networks

logger = logging.getLogger(__name__)
_SOURCE_KEY = "imported_from"  # in the metadata: the digest of the checkpoint's tensors


class ImportedRun(NamedTuple):
    """The result of `import_checkpoint`.

    Attributes:
        directory: The run directory, for `gmlut.load` or as the `weights` of `gmlut.train`.
        model: A key of `MODELS`.
        options: Arguments of the model's constructor, including `encoding`.
        release: Path of the checkpoint in the authors' repository, or None if they did not release these weights.
    """

    directory: Path
    model: str
    options: Options
    release: str | None


def import_checkpoint(
    checkpoint: PathLike,
    out: PathLike,
    *,
    model: str,
    encoding: str | None = None,
    setting: str | None = None,
    overwrite: bool = False,
) -> ImportedRun:
    """Convert a checkpoint of a baseline's official code to a run directory. No code runs from the file.

    Sizes are inferred from the shapes of the tensors. The authors' released checkpoints are recognised by the
    values of their tensors, which selects their encoding.

    Args:
        checkpoint: A file that `torch.save` wrote. The state dict may be nested, and its keys may have a prefix.
        out: The run directory.
        model: "hdrunet", "fmnet", "kunet", "gmnet", "lutwithgrid", "svdlut", "itmlut" or "bpam".
        encoding: The input and output encoding that the network was trained with, such as "hdrtv" or "ntire". For
            weights that are not a known release, the default is the model's usual one, with a warning.
        setting: BPAM's setting. The tensors do not distinguish "lcdp" from "4k".
        overwrite: Replace a weight file that is not an earlier import of the same tensors. Weights that gmlut
            trained are never replaced.

    Raises:
        InputError: The file is not a valid checkpoint of `model`, or the output may not be replaced.

    Example:
        >>> torch.save({"weight": torch.ones(3)}, "other.pth")
        >>> try:
        ...     import_checkpoint("other.pth", "run", model="itmlut")
        ... except InputError as error:
        ...     print(error.reason.partition(":")[0])
        is not an official checkpoint of model='itmlut'
    """
    if model not in IMPORTERS:
        raise InputError(f"model must be one of {', '.join(IMPORTERS)}, got {model!r}")
    path, directory, importer = Path(checkpoint), Path(out), IMPORTERS[model]
    with attach_error_path(path):
        arrays = _select_arrays(read_state_dicts(path), model)
        digest = _compute_array_digest(arrays)
        _check_outputs(directory, path, digest, overwrite=overwrite)
        release = importer.releases.get(digest)
        options = {"encoding": importer.encoding, **importer.infer_options(arrays)}
        options |= release.options if release else {}
        options |= {name: value for name, value in (("encoding", encoding), ("setting", setting)) if value is not None}
        with torch.random.fork_rng([]):
            network = create_model(model, **options)
        _load_official_arrays(network, importer, arrays)
    if release is None and encoding is None:
        logger.warning(
            "%s is not one of the authors' releases, so encoding=%s is assumed. Set --encoding if it was trained on"
            " other data.",
            path,
            importer.encoding,
        )
    write_tensors(
        directory / WEIGHTS_NAME, network.state_dict(), {"model": model, "options": options, _SOURCE_KEY: digest}
    )
    return ImportedRun(directory, model, options, release.path if release else None)


def _select_arrays(state_dicts: StateDicts, model: str) -> Arrays:
    """Return the tensors of `model`, or raise an error that names the model to which they belong."""
    marker = IMPORTERS[model].marker
    if networks := select_networks(state_dicts, marker):
        return extract_arrays(networks)
    for name, importer in IMPORTERS.items():
        if select_networks(state_dicts, importer.marker):
            raise InputError(f"is a checkpoint of {name!r}, but model={model!r} was requested: use --model {name}")
    raise InputError(f"is not an official checkpoint of model={model!r}: it has no tensor {marker!r}")


def _compute_array_digest(arrays: Arrays) -> str:
    """Return 16 hexadecimal digits that depend on the values alone, and not on how the file wraps them."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def _check_outputs(directory: Path, checkpoint: Path, digest: str, *, overwrite: bool) -> None:
    for path in sorted(directory.glob("*.safetensors")):
        if is_owned_file(path.resolve(), lambda path: _SOURCE_KEY not in read_metadata(path)):
            raise InputError(
                "contains trained weights, which --overwrite never replaces: choose another output directory", path
            )
    check_output(
        directory / WEIGHTS_NAME,
        lambda path: read_metadata(path).get(_SOURCE_KEY) == digest,
        overwrite=overwrite,
        inputs=[checkpoint],
    )


def _load_official_arrays(network: Model, importer: Importer, arrays: Arrays) -> None:
    """Copy `arrays` into the parameters of `network`. Errors give the authors' names of the tensors."""
    parameters = {importer.get_official_name(name): parameter for name, parameter in network.named_parameters()}
    arrays = {name: array for name, array in arrays.items() if not name.startswith(importer.unused_prefixes)}
    check_shapes(arrays, {name: tuple(parameter.shape) for name, parameter in parameters.items()})
    for name, parameter in parameters.items():
        row_order = importer.row_orders.get(name.rpartition(".")[0], np.s_[:])
        parameter.data.copy_(torch.from_numpy(arrays[name][row_order]))
