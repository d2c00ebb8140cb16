"""The complete workflow in one call, on synthetic scenes."""

import hashlib
import logging
from pathlib import Path

import gmdata
from gmdata.dataset.manifest import is_dataset
from gmdata.develop.tone_mapping import develop_scene
from gmdata.errors import InputError
from gmdata.formats.ultrahdr import encode_base, encode_ultrahdr
from gmdata.runtime.atomic_io import remove_partial_files, write_bytes
from gmdata.runtime.hashing import compute_sha256
from gmdata.runtime.outputs import check_output, is_owned_file
from gmdata.runtime.paths import PathLike
from gmdata.synthetic import encode_dng, render_scene
from gmeval.leaderboards.table import Leaderboard

from ..devices import select_device
from ..inference.batch import check_prediction_outputs, predict_files
from ..training.config import read_settings
from .comparison import (
    GLOBAL_BASELINES,
    REPORT_NAME,
    check_summary_outputs,
    compare_models,
    get_run_directory,
)

logger = logging.getLogger(__name__)
SCENE_COUNT, TEST_SCENE_COUNT, VAL_SCENE_COUNT = 36, 8, 4


def run_demo(
    out: PathLike = "demo", *, steps: int = 300, device: str | None = None, overwrite: bool = False
) -> Leaderboard:
    """Render scenes as DNG and Ultra HDR files, build a data set, then train, predict, score and rank.

    Args:
        out: The output directory.
        steps: Training budget of the `gmlut` model.
        device: Such as "cpu" or "cuda:1". The default is CUDA if it is available.
        overwrite: Replace files that are not earlier outputs. Trained weights and another data set are never
            replaced.

    Example:
        >>> import gmlut
        >>> gmlut.run_demo("demo", steps=60).rows[0]["method"]  # doctest: +SKIP
        'gmlut'
    """
    root = Path(out)
    dataset_directory, jpeg_directory = root / "dataset", root / "ultrahdr"
    read_settings(None, {"steps": steps})  # rejects an invalid budget before any file is written
    select_device(device)
    check_summary_outputs(root, overwrite=overwrite)

    logger.info("Rendering %d scenes into %s", SCENE_COUNT, root / "sources")
    sources = _render_sources(root / "sources")
    digests = {hashlib.sha256(data).hexdigest() for data in sources.values()}

    def is_demo_source(path: Path) -> bool:  # rendering is deterministic, so the content proves ownership
        return compute_sha256(path) == hashlib.sha256(sources[path]).hexdigest()

    for path in sources:
        check_output(path, is_demo_source, overwrite=overwrite)
    missing_sources = [path for path in sources if not is_owned_file(path, is_demo_source)]
    _check_dataset_output(dataset_directory, digests, was_started=not missing_sources, overwrite=overwrite)
    for path in missing_sources:
        write_bytes(path, sources[path])
    remove_partial_files(sources)

    logger.info("Building %s", dataset_directory)
    result = gmdata.build(
        list(sources), dataset_directory, test=TEST_SCENE_COUNT, val=VAL_SCENE_COUNT, overwrite=overwrite
    )
    if result.failures:
        raise InputError("\n".join(str(failure) for failure in result.failures))
    # The names of the predictions are known only now. `compare_models` also checks before it trains.
    check_prediction_outputs(dataset_directory, jpeg_directory, format="jpg", overwrite=overwrite)
    board = compare_models(
        dataset_directory,
        root,
        models=["gmlut", *GLOBAL_BASELINES],
        steps=steps,
        validations=5,
        speed=False,
        device=device,
        overwrite=overwrite,
    )
    weights = get_run_directory(root, "gmlut")
    predictions = predict_files(
        dataset_directory, jpeg_directory, weights=weights, format="jpg", device=device, overwrite=overwrite
    )
    if predictions.failures:
        raise InputError("\n".join(str(failure) for failure in predictions.failures))
    logger.info("The report is %s, and Ultra HDR JPEGs are in %s", root / REPORT_NAME, jpeg_directory)
    return board


def _render_sources(directory: Path) -> dict[Path, bytes]:
    """Return the content of each source file by path: DNG for even seeds, and Ultra HDR JPEG for odd seeds."""
    sources = {}
    for seed in range(SCENE_COUNT):
        scene = render_scene(seed)
        if seed % 2 == 0:
            sources[directory / f"scene{seed:02}.dng"] = encode_dng(scene)
        else:
            sdr, hdr = develop_scene(scene)
            sources[directory / f"scene{seed:02}.jpg"] = encode_ultrahdr(encode_base(sdr), hdr)
    return sources


def _check_dataset_output(directory: Path, digests: set[str], *, was_started: bool, overwrite: bool) -> None:
    """Prevent `gmdata.build` from adding the demo's scenes to a user's data set or directory.

    Args:
        directory: Directory of the demo's data set.
        digests: SHA-256 of each of the demo's source files.
        was_started: An earlier demo wrote all the sources, so an unfinished data set is its own.
        overwrite: Allow a directory that contains files, but no pairs.
    """
    if directory.is_file():
        raise InputError("is a file, but the output must be a directory", directory)
    try:
        rows = gmdata.Dataset(directory).entries
    except InputError:  # no data set, or one whose build was interrupted
        rows = []
    if foreign_rows := [row for row in rows if row.source_sha256 not in digests]:
        raise InputError(
            f"is a data set that this demo did not build (it contains {foreign_rows[0].source}):"
            " choose another output directory",
            directory,
        )
    is_demo_dataset = bool(rows) or (was_started and is_dataset(directory))
    if not is_demo_dataset and not overwrite and any(directory.glob("[!.]*")):
        raise InputError(
            "already contains files that are not the demo's data set: choose another output directory,"
            " or pass --overwrite to build into it",
            directory,
        )
