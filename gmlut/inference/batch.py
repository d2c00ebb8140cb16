"""Prediction for image files, video files, directories and data sets."""

import functools
import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gmdata.dataset.manifest import is_dataset
from gmdata.errors import Failure, InputError, attach_error_path, import_extra
from gmdata.formats.suffixes import is_video_file
from gmdata.runtime.atomic_io import remove_partial_files
from gmdata.runtime.executor import Workers, run_tasks
from gmdata.runtime.hashing import compute_sha256
from gmdata.runtime.outputs import check_output, match_marker
from gmdata.runtime.paths import PathLike, to_paths

from ..checkpoints.safetensors_io import resolve_weights_path
from ..video.encoding import VIDEO_FORMATS, VideoEncoding
from .file_task import FORMAT_SUFFIXES, FileTask, PredictionSettings, create_output_markers, predict_file
from .options import PredictionOptions
from .planning import plan_tasks

logger = logging.getLogger(__name__)
_Results = Iterator[tuple[FileTask, str | InputError | None]]  # each task with its warning or its error


@dataclass(frozen=True)
class Predictions:
    """The result of `predict_files`.

    Attributes:
        written: Paths of the predictions, including those that were already up to date.
        failures: The inputs that have no prediction, each with the reason.
    """

    written: list[Path]
    failures: list[Failure]


def predict_files(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    weights: PathLike | None = None,
    model: str | None = None,
    format: str | None = None,
    codec: str = VideoEncoding.codec,
    quality: str = VideoEncoding.quality,
    max_gain: float | Literal["reference"] | None = None,
    headroom: float | None = None,
    gain_side: int | None = None,
    preview: bool = False,
    overwrite: bool = False,
    split: str = "test",
    device: str | None = None,
    workers: Workers | None = None,
) -> Predictions:
    """Write an HDR version of each input image or video.

    An earlier prediction for the same input is kept if it is up to date, and replaced otherwise. If an output path
    holds any other file, nothing is written, and each conflict is returned as a failure.

    Args:
        inputs: Image files, video files, directories of images, or data sets.
        out: Output directory. With None, each output is written next to its input as NAME_hdr.
        weights: As for `load`.
        model: As for `load`.
        format: "jpg" (Ultra HDR), "avif" or "png" (PQ), "exr" (linear RGB) or "gain" (the gain in stops, as
            EXR). The default is "exr" if an input is a data set, and otherwise "jpg". For video, "hdr10"
            (the default) or "hlg".
        codec: For video, "hevc" or "av1".
        quality: For video, "low", "medium", "high" or "highest".
        max_gain: The maximum gain of each result, from 0.3 to 4 stops. None uses the model's own estimate.
            "reference" measures it on the HDR image of each pair of a data set, and limits it to that range.
            For video, this and `headroom` are as for `VideoPredictor`.
        headroom: Limit on the peak, in stops above SDR white.
        gain_side: Compute the gain at this long side in pixels, and upsample it.
        preview: Also write NAME.preview.jpg, a comparison for SDR displays.
        overwrite: Replace any file at an output path, except an input.
        split: The split to predict in a data set.
        device: As for `load`, but the shipped weights run on the CPU by default.
        workers: Where the files are processed. By default, on threads that use one copy of the model.

    Example:
        >>> from PIL import Image
        >>> Image.new("RGB", (64, 48), "white").save("a.jpg")
        >>> [path.name for path in predict_files("a.jpg", device="cpu").written]
        ['a_hdr.jpg']
    """
    paths = to_paths(inputs)
    options = PredictionOptions(headroom, gain_side, None if max_gain == "reference" else max_gain)
    encoding = VideoEncoding(format if format in VIDEO_FORMATS else VideoEncoding.format, codec, quality)
    _check_video_options(paths, format, device, preview or gain_side is not None or max_gain == "reference")
    if device is None and weights is None and model is None:
        device = "cpu"  # decoding and encoding dominate, so a GPU would not repay the import of torch
    image_format = None if format in VIDEO_FORMATS else format
    settings = _create_settings(paths, weights, model, device, image_format, options, overwrite)
    settings = replace(settings, uses_reference_max_gain=max_gain == "reference")
    tasks, failures = _plan_tasks(paths, out, settings, split, preview)
    if conflicts := _find_conflicts(tasks, settings):
        logger.error("Nothing was written, because %d output paths are not available.", len(conflicts))
        return Predictions([], sorted(failures + conflicts))

    image_results = _predict_images(settings, [task for task in tasks if not is_video_file(task.input_path)], workers)
    video_results = _predict_videos(settings, [task for task in tasks if is_video_file(task.input_path)], encoding)
    written = []
    for task, result in itertools.chain(image_results, video_results):
        if isinstance(result, InputError):
            failures.append(_create_failure(task, result))
            continue
        if result is not None:
            logger.warning("%s: %s", task.input_path, result)
        written.append(task.target)
    remove_partial_files(path for task in tasks for path in task.output_paths)
    return Predictions(sorted(written), sorted(failures))


def check_prediction_outputs(
    inputs: PathLike | Iterable[PathLike], out: PathLike, *, format: str | None = None, overwrite: bool
) -> None:
    """Raise `InputError` if `predict_files` with these arguments would reject an output path, whatever the model."""
    paths = to_paths(inputs)
    settings = _create_settings(paths, None, None, None, format, PredictionOptions(), overwrite)
    tasks, _ = _plan_tasks(paths, out, settings, "test", preview=False)
    if conflicts := _find_conflicts(tasks, settings):
        raise InputError(conflicts[0].reason)


def _check_video_options(inputs: list[Path], format: str | None, device: str | None, has_image_options: bool) -> None:
    """Raise `InputError` if an option does not apply to the kind of an input."""
    for path in inputs:
        if not is_video_file(path):
            if format in VIDEO_FORMATS:
                raise InputError(f"is not a video file, but format={format!r} applies only to video", path)
            continue
        if format is not None and format not in VIDEO_FORMATS:
            raise InputError(f"is a video, so format must be one of {', '.join(VIDEO_FORMATS)}, got {format!r}", path)
        if has_image_options:
            raise InputError("is a video, but preview, gain_side and max_gain='reference' apply only to images", path)
        if device not in (None, "cpu"):
            raise InputError(f"is a video, which is converted only on the CPU, got device={device!r}", path)
        with attach_error_path(path):
            import_extra("av", "video")


def _predict_images(settings: PredictionSettings, tasks: list[FileTask], workers: Workers | None) -> _Results:
    is_pointwise = settings.load_predictor().backend.is_pointwise
    workers = workers or Workers()
    use_threads = workers.count is None
    if use_threads and not workers.scheduler and not is_pointwise:
        workers = Workers(0)  # a convolutional network uses all CPUs, and gigabytes of memory, for one image
    return run_tasks(functools.partial(predict_file, settings), tasks, workers, "predicting", threads=use_threads)


def _predict_videos(settings: PredictionSettings, tasks: list[FileTask], encoding: VideoEncoding) -> _Results:
    """Convert one video at a time in this process, because an encoder uses all CPUs."""
    for task in tasks:
        from ..video.file_task import predict_video_file  # imports PyAV, which is optional

        try:
            yield task, predict_video_file(settings, encoding, task)
        except InputError as error:
            yield task, error


def _create_settings(
    inputs: list[Path],
    weights: PathLike | None,
    model: str | None,
    device: str | None,
    format: str | None,
    options: PredictionOptions,
    overwrite: bool,
) -> PredictionSettings:
    format = format or ("exr" if any(map(is_dataset, inputs)) else "jpg")
    if format not in FORMAT_SUFFIXES:
        raise InputError(f"format must be one of {', '.join(FORMAT_SUFFIXES)}, got {format!r}")
    weights_file = resolve_weights_path(weights).absolute()
    sha256 = compute_sha256(weights_file)
    return PredictionSettings(
        None if weights is None else weights_file, sha256, model, device, format, options, overwrite
    )


def _plan_tasks(
    inputs: list[Path], out: PathLike | None, settings: PredictionSettings, split: str, preview: bool
) -> tuple[list[FileTask], list[Failure]]:
    output_directory = None if out is None else Path(out).absolute()
    return plan_tasks(inputs, output_directory, FORMAT_SUFFIXES[settings.format], split=split, preview=preview)


def _find_conflicts(tasks: list[FileTask], settings: PredictionSettings) -> list[Failure]:
    """Return a failure for each task that would replace a file other than its own earlier prediction."""
    conflicts = []
    for task in tasks:
        is_owned = functools.partial(_is_prediction_for, settings, task.input_path)
        try:
            for path in task.output_paths:
                check_output(path, is_owned, overwrite=settings.overwrite)
        except InputError as error:
            conflicts.append(_create_failure(task, error))
    return conflicts


def _is_prediction_for(settings: PredictionSettings, input_path: Path, output_path: Path) -> bool:
    return match_marker(*create_output_markers(settings, input_path))(output_path)


def _create_failure(task: FileTask, error: InputError) -> Failure:
    is_input_error = error.file is None or Path(error.file) == task.input_path
    return Failure(str(task.input_path), error.reason if is_input_error else str(error))
