"""Scoring of a directory of predictions."""

import importlib.util
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from gmdata import __version__
from gmdata.dataset.manifest import MANIFEST_NAME, SETTINGS_NAME, is_dataset
from gmdata.dataset.reader import StoredPair
from gmdata.errors import InputError, import_extra
from gmdata.formats.colour_defaults import ColourDefaults
from gmdata.formats.suffixes import is_video_file
from gmdata.runtime.atomic_io import remove_partial_files, write_atomically
from gmdata.runtime.executor import Workers, run_tasks
from gmdata.runtime.hashing import compute_digest, get_file_signature
from gmdata.runtime.journal import Journal
from gmdata.runtime.outputs import check_output, create_marker, match_header, match_marker
from gmdata.runtime.paths import PathLike

from .matching import Match
from .preset_matching import match_files
from .protocol import Protocol, check_track
from .score_file import ScoreRow, ScoreSet, UnitError

if TYPE_CHECKING:
    import numpy as np


class _MapOutput(NamedTuple):
    """The directory of the visibility maps, and the marker that each map carries."""

    directory: Path
    marker: str

    def get_path(self, match: Match) -> Path:
        return self.directory / f"{match.name}.png"


class _Settings(NamedTuple):
    metrics: tuple[str, ...]
    protocol: Protocol
    prediction_defaults: ColourDefaults
    reference_defaults: ColourDefaults
    maps: _MapOutput | None


def score_folder(
    predictions: PathLike,
    references: PathLike,
    out: PathLike | None = None,
    *,
    metrics: str | Iterable[str] | None = None,
    protocol: Protocol | None = None,
    preset: str | None = None,
    prediction_defaults: ColourDefaults | None = None,
    reference_defaults: ColourDefaults | None = None,
    method: str | None = None,
    dataset: str | None = None,
    split: str = "test",
    track: str = "blind",
    maps: PathLike | None = None,
    workers: Workers | None = None,
    overwrite: bool = False,
) -> ScoreSet:
    """Score every reference against the prediction with the same name.

    A reference that cannot be scored keeps its row, which gives the reason in `error`. Two HDR10 or HLG
    video files give one row for each frame. They are scored in this process, and do not resume.

    Args:
        predictions: A directory, or one file.
        references: A directory or a data set, or one file if `predictions` is one.
        out: Score file to write. With it, an interrupted call resumes when it is repeated.
        metrics: Keys of `METRICS`, "default" or "all".
        protocol: None is `Protocol()`.
        preset: A public benchmark: "hdrtv1k", "gmnet-synthetic", "gmnet-real" or "ntire2021". Its layout, encoding
            and protocol are used, and its columns are the default `metrics`. It sets `protocol.preset`.
        prediction_defaults: Colour metadata to assume for untagged predictions.
        reference_defaults: Colour metadata to assume for untagged references.
        method: Name of the method on leaderboards. By default it is derived from the paths.
        dataset: Name of the test set on leaderboards. The default is the preset, or the name of `references`.
        split: The split to score if `references` is a data set.
        track: "max-gain" if the method was given each reference's maximum gain. Tracks are ranked separately.
        maps: Directory for HDR-VDP-3's visibility maps, as 8-bit PNG files.
        workers: Where the images are scored. None is `Workers()`.
        overwrite: Replace existing files that are not earlier outputs for the same inputs.

    Raises:
        InputError: A path or setting is invalid, an output would replace a file that must be kept, or the
            units of the predictions and references seem to differ.

    Example:
        >>> import gmdata, gmeval, numpy as np
        >>> gmdata.write_hdr("references/a.exr", gmdata.HdrImage(np.full((16, 16, 3), 2.0)))
        >>> gmdata.write_hdr("predictions/a.exr", gmdata.HdrImage(np.full((16, 16, 3), 1.0)))
        >>> scores = gmeval.score_folder(
        ...     "predictions", "references", metrics="psnr_linear", workers=gmdata.Workers(0)
        ... )
        >>> round(scores.means()["psnr_linear"], 2)
        6.02
    """
    predictions, references = Path(predictions), Path(references)
    score_path = None if out is None else Path(out)
    protocol = protocol or Protocol()
    if preset is not None:
        protocol = replace(protocol, preset=preset)
    settings = _Settings(
        protocol.select_metrics(metrics),
        protocol,
        prediction_defaults or ColourDefaults(),
        reference_defaults or ColourDefaults(),
        _create_map_output(Path(maps), predictions, references) if maps else None,
    )
    if protocol.preset and (defaults := f"{settings.prediction_defaults} {settings.reference_defaults}".strip()):
        raise InputError(f"preset={protocol.preset!r} sets the encoding of untagged files, got {defaults}")
    check_track(track)
    _check_dependencies(settings)
    is_video = _check_video_inputs(predictions, references, settings)
    matches = [] if is_video else match_files(predictions, references, split, protocol.preset)

    output_paths = []
    journal = None
    if settings.maps:
        output_paths += _check_map_outputs(settings.maps, matches, overwrite)
    if score_path is not None:
        check_score_output(score_path, predictions, references, overwrite=overwrite, inputs=_list_inputs(matches))
        output_paths.append(score_path)
        journal = Journal[ScoreRow](score_path.with_name(f".{score_path.name}.gmlut-journal"))

    if is_video:
        from .video_scoring import score_frames  # imports PyAV, which is optional

        rows = score_frames(predictions, references, protocol, settings.metrics)
    else:
        rows = _score_matches(matches, settings, journal, workers)
    metadata = {
        "method": method or "",
        "dataset": dataset or protocol.preset or references.resolve().name,
        "predictions": str(predictions.absolute()),
        "references": str(references.absolute()),
        "split": split if is_dataset(references) else "",
        "pred_untagged": str(settings.prediction_defaults),
        "gt_untagged": str(settings.reference_defaults),
        "gmeval_version": __version__,
        **({} if track == "blind" else {"track": track}),
    }
    scores = ScoreSet(settings.metrics, rows, settings.protocol.to_columns(), metadata, score_path)
    if score_path is not None:
        scores.write(score_path)
    remove_partial_files(output_paths)
    if journal and not scores.failures:
        journal.remove()
    return scores


def check_score_output(
    out: PathLike,
    predictions: PathLike,
    references: PathLike,
    *,
    overwrite: bool,
    inputs: Iterable[Path] = (),
) -> None:
    """Check that the scores of `predictions` against `references` may be written to `out`.

    Args:
        out: Path of the score file.
        predictions: As for `score_folder`. It need not exist yet.
        references: As for `score_folder`.
        overwrite: Allow replacing a file that is not a score file of the same two paths.
        inputs: Further files that must never be replaced.

    Raises:
        InputError: `out` is a file that must be kept.
    """
    sources = {"predictions": Path(predictions), "references": Path(references)}

    def has_same_sources(path: Path) -> bool:
        scores = ScoreSet.read(path)
        is_unedited = match_header(scores.list_columns())
        return is_unedited(path) and all(
            Path(scores.metadata[column]).resolve() == source.resolve() for column, source in sources.items()
        )

    protected = [*sources.values(), Path(references, MANIFEST_NAME), Path(references, SETTINGS_NAME), *inputs]
    check_output(Path(out), has_same_sources, overwrite=overwrite, inputs=protected)


def _check_video_inputs(predictions: Path, references: Path, settings: _Settings) -> bool:
    """Return whether both inputs are videos. Raise `InputError` if only one is, or if a setting excludes video."""
    if not is_video_file(predictions) and not is_video_file(references):
        return False
    for path in (predictions, references):
        if not is_video_file(path):
            raise InputError("is not a video file, but the other input is one", path)
    has_defaults = f"{settings.prediction_defaults}{settings.reference_defaults}"
    if settings.protocol.preset or settings.maps or has_defaults:
        raise InputError("is a video, but preset, maps and colour defaults apply only to images", predictions)
    import_extra("av", "video")
    return True


def _list_inputs(matches: list[Match]) -> list[Path]:
    paths = []
    for match in matches:
        try:
            paths += match.list_files()
        except InputError:
            continue  # reported in the row of this match
    return paths


def _create_map_output(directory: Path, predictions: Path, references: Path) -> _MapOutput:
    for source in (predictions, references):
        if directory.resolve().is_relative_to(source.resolve()):
            raise InputError(f"maps must be outside {source}, or the maps would be scored as images", directory)
    return _MapOutput(directory.absolute(), create_marker("visibility map", predictions, references))


def _check_map_outputs(maps: _MapOutput, matches: list[Match], overwrite: bool) -> list[Path]:
    """Check that the visibility maps may be written, and return their paths."""
    inputs = {path.resolve() for path in _list_inputs(matches)}
    paths = [maps.get_path(match) for match in matches if match.prediction]
    for path in paths:
        check_output(path, match_marker(maps.marker), overwrite=overwrite, inputs=inputs & {path.resolve()})
    return paths


def _check_dependencies(settings: _Settings) -> None:
    """Report a missing optional dependency once, instead of once for each image."""
    if "cvvdp" in settings.metrics and not importlib.util.find_spec("pycvvdp"):
        import_extra("pycvvdp", "cvvdp")
    if settings.protocol.official:
        settings.protocol.official.build_command()


def _score_matches(
    matches: list[Match], settings: _Settings, journal: Journal[ScoreRow] | None, workers: Workers | None
) -> list[ScoreRow]:
    """Return one row for each match. A journalled row is reused if its files and settings are unchanged."""
    rows: dict[str, ScoreRow] = {}
    journal_keys = {}
    pending = []
    settings_digest = compute_digest(settings, __version__)
    for match in matches:
        try:
            key = journal_keys[match.name] = _compute_journal_key(match, settings_digest)
        except InputError as error:
            rows[match.name] = _create_error_row(match, error)
            continue
        is_map_missing = settings.maps is not None and not settings.maps.get_path(match).exists()
        if journal and key in journal.records and not is_map_missing:
            rows[match.name] = journal.records[key]
        else:
            pending.append(match)

    with closing(run_tasks(partial(_score_match, settings), pending, workers, "scoring")) as results:
        for match, result in results:
            if isinstance(result, UnitError):
                raise result
            if isinstance(result, InputError):
                rows[match.name] = _create_error_row(match, result)
                continue
            rows[match.name] = result
            if journal:
                journal.add(journal_keys[match.name], result)
    return [rows[match.name] for match in matches]


def _compute_journal_key(match: Match, settings_digest: str) -> str:
    """Return a digest of everything that the row depends on, or raise `InputError` if it cannot be scored."""
    if match.prediction is None:
        raise InputError(match.reason)
    return compute_digest(match, [get_file_signature(path) for path in match.list_files()], settings_digest)


def _create_error_row(match: Match, error: InputError) -> ScoreRow:
    """Shorten the path in the message, because score files are published and a path can identify a user."""
    if error.file is None:
        return ScoreRow(name=match.name, error=error.reason)
    path = Path(error.file)
    return ScoreRow(name=match.name, error=f"{Path(path.parent.name, path.name).as_posix()}: {error.reason}")


def _score_match(settings: _Settings, match: Match) -> ScoreRow:
    # Imported here because only the workers need the decoders and kernels.
    from .pair_loader import compute_reference_fingerprint, load_pair
    from .scoring import compute_scores_and_map, create_comparison

    prediction, reference = load_pair(
        match, settings.prediction_defaults, settings.reference_defaults, settings.protocol.preset
    )
    comparison = create_comparison(prediction, reference, settings.protocol, settings.metrics)
    if settings.maps:
        scores, probabilities = compute_scores_and_map(comparison)
        _write_visibility_map(settings.maps.get_path(match), probabilities, settings.maps.marker)
    else:
        scores = comparison.compute_scores()
    height, width = reference.pixels.shape[:2]
    fingerprint = compute_reference_fingerprint(match, settings.reference_defaults)
    row = ScoreRow(name=match.name, width=width, height=height, gt_fingerprint=fingerprint)
    if isinstance(match.reference, StoredPair):
        row["group"] = match.reference.entry.group
    return cast(ScoreRow, {**row, **scores})


def _write_visibility_map(path: Path, probabilities: "np.ndarray", marker: str) -> None:
    from PIL import Image, PngImagePlugin

    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Comment", marker)
    with write_atomically(path) as partial_path:
        Image.fromarray((probabilities * 255 + 0.5).astype("u1")).save(partial_path, "PNG", pnginfo=metadata)
