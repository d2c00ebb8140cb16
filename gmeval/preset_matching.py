"""Pairing of predictions with references in the directory layout of a public benchmark."""

from dataclasses import replace
from pathlib import Path

from gmdata.dataset.manifest import is_dataset
from gmdata.errors import InputError
from gmdata.runtime.paths import find_files

from .matching import Match, list_images, match_names, match_predictions
from .presets import get_preset


def match_files(predictions: Path, references: Path, split: str, preset: str | None) -> list[Match]:
    """Return one `Match` for each reference in the layout of `preset`, or else as `match_predictions` does.

    Raises:
        InputError: A path does not have the layout.
    """
    if not preset:
        return match_predictions(predictions, references, split)
    layout = get_preset(preset).layout
    if is_dataset(references):
        raise InputError(f"is a gmdata data set, but preset={preset!r} reads the benchmark's own files", references)
    if split != "test":
        raise InputError(f"split={split!r} does not apply to preset={preset!r}: give the directory of that split")
    if layout == "hdrtv1k":
        return match_predictions(predictions, _find_subdirectory(references, "test_set/test_hdr", "test_hdr"))
    if not references.is_dir():
        raise InputError(f"must be a directory for preset={preset!r}", references)
    if layout == "gmnet":
        return _match_gmnet(predictions, _find_subdirectory(references, "test", "test_set").absolute())
    return _match_ntire(predictions, references.absolute())


def _find_subdirectory(root: Path, *names: str) -> Path:
    """Return the first of `names` that exists in `root`, or else `root`."""
    return next((root / name for name in names if (root / name).is_dir()), root)


def _match_gmnet(predictions: Path, references: Path) -> list[Match]:
    from gmdata.formats.benchmarks import list_gmnet_files  # imports the decoders

    files = list_gmnet_files(references)
    matches = match_names([(item.image.stem, item.image) for item in files], list_images(predictions, references))
    return [
        replace(match, reference_sidecars=(item.gain_map, item.metadata))
        for match, item in zip(matches, files, strict=True)
    ]


def _match_ntire(predictions: Path, references: Path) -> list[Match]:
    from gmdata.formats.benchmarks import NTIRE_RATIO_SUFFIX, find_ntire_ratio  # imports the decoders

    paths = [path for path in find_files(references, {".png"}, predictions) if path.stem.endswith("_gt")]
    if not paths:
        raise InputError("contains no NTIRE 2021 reference named ID_gt.png", references)
    files = [file for file in list_images(predictions, references) if not file.path.name.endswith(NTIRE_RATIO_SUFFIX)]
    matches = []
    for path, match in zip(paths, match_names([(path.stem[:-3], path) for path in paths], files), strict=True):
        reference_ratio = find_ntire_ratio(path)
        # A prediction has its own ratio. The reference's would rescale it silently.
        names = (match.prediction.stem, match.name) if match.prediction else ()
        candidates = [match.prediction.with_name(name + NTIRE_RATIO_SUFFIX) for name in names if match.prediction]
        ratios = [ratio for ratio in candidates if ratio.exists() and ratio.resolve() != reference_ratio.resolve()]
        matches.append(replace(match, reference_sidecars=(reference_ratio,), prediction_sidecars=tuple(ratios[:1])))
    return matches
