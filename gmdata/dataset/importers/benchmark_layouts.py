"""Recognition of the directory layouts of HDRTV1K, GMNet and NTIRE 2021, and of their official splits."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...errors import Failure, InputError
from ...runtime.paths import normalise_name
from ..manifest import Split
from ..sources import BenchmarkSample, Source

logger = logging.getLogger(__name__)
_HDRTV1K_DIRECTORY = re.compile(r"(train|val|test)_hdr")
_NTIRE_REFERENCE = re.compile(r"(\d+)_gt\.png")
_NTIRE_INPUT = re.compile(r"(\d+)_(short|medium|long)\.png")
_NTIRE_ARRAY_SUFFIXES = ("_alignratio.npy", "_exposures.npy")
_SPLIT_WORDS: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_WORDS |= {"val": "val", "valid": "val", "validation": "val"}
_MAX_LISTED_FILES = 10

_ImagesByDirectory = dict[Path, list[Path]]


@dataclass
class _Layout:
    """One split of a benchmark.

    Attributes:
        root: Directory of the whole benchmark. Its other images are usually predictions.
        samples: The sample that each source file represents.
        members: All images that belong to the layout, including those that a pair does not use.
        failures: The images that lack their counterpart.
    """

    root: Path
    samples: dict[Path, BenchmarkSample] = field(default_factory=dict)
    members: set[Path] = field(default_factory=set)
    failures: list[Failure] = field(default_factory=list)


def import_benchmarks(sources: Sequence[Source]) -> tuple[list[Source], list[Failure]]:
    """Replace the files of each benchmark layout by one source for each of its pairs.

    Args:
        sources: All images below one directory, from `find_sources`.

    Returns:
        The sources, including those outside any benchmark's directory, and a failure for each unpaired image.
    """
    images: _ImagesByDirectory = defaultdict(list)
    for source in sources:
        if source.path.suffix.lower() == ".png" and not source.is_named:
            images[source.path.parent].append(source.path)
    layouts = [
        layout
        for directory in list(images)
        for match_layout in (_match_hdrtv1k, _match_gmnet, _match_ntire)
        if (layout := match_layout(directory, images))
    ]
    if not layouts:
        return list(sources), []

    samples = _rename_collisions({path: sample for layout in layouts for path, sample in layout.samples.items()})
    members = {path for layout in layouts for path in layout.members}
    members.update(*(sample.companions for sample in samples.values()))
    imported, skipped_labels = [], []
    for source in sources:
        if source.path in samples:
            imported.append(replace(source, benchmark=samples[source.path]))
        elif not any(source.path.is_relative_to(layout.root) for layout in layouts):
            imported.append(source)
        elif source.path not in members and not source.path.name.endswith(_NTIRE_ARRAY_SUFFIXES):
            skipped_labels.append(source.label)
    if skipped_labels:
        logger.warning(
            "Skipping %d images that are in a benchmark's directory but not part of its layout: %s%s."
            " To build them, name them or their own directory as a source.",
            len(skipped_labels),
            ", ".join(skipped_labels[:_MAX_LISTED_FILES]),
            " and others" if len(skipped_labels) > _MAX_LISTED_FILES else "",
        )
    return imported, [failure for layout in layouts for failure in layout.failures]


def _rename_collisions(samples: dict[Path, BenchmarkSample]) -> dict[Path, BenchmarkSample]:
    """Prefix the split to names that also occur in the test split, whose ids must stay those of the benchmark."""
    test_names = {normalise_name(sample.name) for sample in samples.values() if sample.split == "test"}
    return {
        path: replace(sample, name=f"{sample.split}_{sample.name}")
        if sample.split in ("train", "val") and normalise_name(sample.name) in test_names
        else sample
        for path, sample in samples.items()
    }


def _parse_split(directory: Path) -> Split | None:
    """Return the one split that the words in the name of `directory` mention, such as "test" for `test_set`."""
    splits = {_SPLIT_WORDS[word] for word in re.findall("[a-z]+", directory.name.lower()) if word in _SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def _find_root(split_directory: Path) -> Path:
    return split_directory.parent if _parse_split(split_directory) else split_directory


def _match_hdrtv1k(directory: Path, images: _ImagesByDirectory) -> _Layout | None:
    """Match `train_hdr` or `test_hdr`, with the sibling `train_sdr` or `test_sdr`."""
    match = _HDRTV1K_DIRECTORY.fullmatch(directory.name)
    if not match or (sdr_directory := directory.parent / f"{match[1]}_sdr") not in images:
        return None
    layout = _Layout(_find_root(directory.parent), members={*images[directory], *images[sdr_directory]})
    sdr_images = {path.stem: path for path in images[sdr_directory]}
    for path in images[directory]:
        if sdr := sdr_images.pop(path.stem, None):
            layout.samples[path] = BenchmarkSample("hdrtv1k", path.stem, _parse_split(directory), (sdr,))
        else:
            layout.failures.append(Failure(str(path), f"has no SDR image in {sdr_directory}"))
    layout.failures += [Failure(str(path), f"has no HDR image in {directory}") for path in sdr_images.values()]
    return layout


def _match_gmnet(directory: Path, images: _ImagesByDirectory) -> _Layout | None:
    """Match `gainmap`, with the siblings `image` and `metadata`."""
    parent = directory.parent
    if directory.name != "gainmap" or parent / "image" not in images or not (parent / "metadata").is_dir():
        return None
    from ...formats.benchmarks import list_gmnet_files  # imports the decoders

    members = {path for name in ("image", "gainmap", "thumbnail") for path in images.get(parent / name, [])}
    layout = _Layout(_find_root(parent), members=members)
    try:
        for image, gain_map, metadata in list_gmnet_files(parent):
            layout.samples[image] = BenchmarkSample("gmnet", image.stem, _parse_split(parent), (gain_map, metadata))
    except InputError as error:
        layout.failures.append(Failure(str(parent), error.reason))
    return layout


def _match_ntire(directory: Path, images: _ImagesByDirectory) -> _Layout | None:
    """Match a directory of `ID_gt.png` files with ratios. The inputs are in it, or in the sibling `medium`."""
    references = {match[1]: path for path in images[directory] if (match := _NTIRE_REFERENCE.fullmatch(path.name))}
    if not references:
        return None
    from ...formats.benchmarks import find_ntire_ratio  # imports the decoders

    if not any(find_ntire_ratio(path).exists() for path in references.values()):
        return None
    is_flat = any(_NTIRE_INPUT.fullmatch(path.name) for path in images[directory])
    split_directory = directory if is_flat else directory.parent
    input_directories = [directory] if is_flat else [directory.parent / name for name in ("short", "medium", "long")]
    inputs = [
        path for parent in input_directories for path in images.get(parent, []) if _NTIRE_INPUT.fullmatch(path.name)
    ]
    if not inputs:
        return None
    # The challenge's scorer reads the references of the test images from `ref`.
    split = "test" if directory.name == "ref" else _parse_split(directory) or _parse_split(split_directory)
    layout = _Layout(_find_root(split_directory), members={*references.values(), *inputs})
    medium_images = {path.name.partition("_")[0]: path for path in inputs if path.stem.endswith("medium")}
    for name, path in references.items():
        if sdr := medium_images.pop(name, None):
            layout.samples[path] = BenchmarkSample("ntire2021", name, split, (sdr, find_ntire_ratio(path)))
        else:
            layout.failures.append(Failure(str(path), f"has no SDR image {name}_medium.png"))
    layout.failures += [Failure(str(path), f"has no HDR image {name}_gt.png") for name, path in medium_images.items()]
    return layout
