"""Matching of HDR sources with the user's SDR images, by file name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import Failure, InputError
from ..formats.provenance import is_prediction
from ..formats.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_video_file
from ..runtime.paths import find_files, normalise_name
from .manifest_row import ManifestRow
from .request import BuildRequest
from .settings import DatasetSettings, from_relative_path, to_relative_path
from .sources import Source, find_images


class SdrMatcher:
    """Finds the SDR image of each source in the given --sdr directory, or else in a remembered one.

    The constructor records a given directory in `settings`.
    """

    def __init__(self, request: BuildRequest, settings: DatasetSettings, sources: Sequence[Source]) -> None:
        self._request = request
        self._given_directory = request.sdr.resolve() if request.sdr else None
        self._images_by_directory: dict[Path, Mapping[str, list[Path]]] = {}
        self._matched_images: set[Path] = set()
        collections = {source.collection: settings.get_collection(source.collection) for source in sources}
        if request.sdr or "sdr" in request.reset:
            for collection, stored in collections.items():
                stored.sdr = to_relative_path(request.sdr, collection) if request.sdr else None
        if self._given_directory:
            self._list_images(self._given_directory)  # fails now if the directory is unreadable
        self._own_paths = {collection: stored.sdr for collection, stored in collections.items()}
        self._all_paths = sorted({stored.sdr for stored in settings.collections.values() if stored.sdr})

    def attach_sdr_image(self, source: Source, previous_row: ManifestRow | None) -> Source:
        """Return `source` with its SDR image, or unchanged if it is to be built without one.

        Raises:
            InputError: The source needs an SDR image, but has none or several.
        """
        if source.benchmark:
            return source
        if self._given_directory:
            if source.path.is_relative_to(self._given_directory):
                raise InputError("is in the --sdr directory: keep the HDR images in a separate one")
            if image := self._find_image(source, self._given_directory):
                return replace(source, sdr=image)
            raise InputError(f"has no SDR image in {self._given_directory}")
        if "sdr" in self._request.reset or (previous_row and previous_row.kind != "own-pair"):
            return source

        # The relative paths of other collections serve directories that have moved, or have the same layout.
        own_path = self._own_paths[source.collection]
        for relative_path in [own_path] if own_path else self._all_paths:
            directory = from_relative_path(relative_path, source.collection)
            is_usable = directory.is_dir() and not source.path.is_relative_to(directory)
            if is_usable and (image := self._find_image(source, directory)):
                return replace(source, sdr=image)
        if own_path or previous_row:
            raise InputError(
                "has no SDR image, but it or its directory was built with --sdr: pass --sdr DIRECTORY,"
                " or --reset sdr to develop the HDR file alone"
            )
        return source

    def list_unmatched_images(self) -> list[Failure]:
        """Return a failure for each image in the given directory that no source has matched."""
        images_by_stem = self._list_images(self._given_directory) if self._given_directory else {}
        return [
            Failure(str(path), "has no HDR image")
            for paths in images_by_stem.values()
            for path in paths
            if path not in self._matched_images and not (path.is_file() and is_prediction(path))
        ]

    def _list_images(self, directory: Path) -> Mapping[str, list[Path]]:
        if directory not in self._images_by_directory:
            images_by_stem = defaultdict(list)
            for path in find_images(directory, self._request.root):
                images_by_stem[normalise_name(path.stem)].append(path)
            self._images_by_directory[directory] = images_by_stem
        return self._images_by_directory[directory]

    def _find_image(self, source: Source, directory: Path) -> Path | None:
        stem = normalise_name(source.path.stem)
        if is_video_file(source.path):
            candidates = [path for path in find_files(directory, VIDEO_SUFFIXES) if normalise_name(path.stem) == stem]
        else:
            candidates = self._list_images(directory).get(stem, [])
        # Prefer a supported format, and then a subdirectory with the same name as the source's.
        candidates = [path for path in candidates if path.suffix.lower() in IMAGE_SUFFIXES] or candidates
        candidates = [path for path in candidates if path.parent.name == source.path.parent.name] or candidates
        self._matched_images.update(candidates)
        if len(candidates) > 1:
            raise InputError(f"matches several SDR images: {', '.join(map(str, candidates))}")
        return candidates[0] if candidates else None
