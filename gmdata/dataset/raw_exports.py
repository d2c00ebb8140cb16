"""Recognition of a RAW file's exports.

An export differs from its RAW file by local tone mapping, white balance, lens correction and often a crop, so
its perceptual hash is too far away for `find_near_duplicates`. This module also searches over crops, and lowers
the threshold where the file name or the EXIF exposure settings agree.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from ..runtime.paths import normalise_name
from .manifest_row import ManifestRow
from .perceptual_hash import compute_crops, compute_orientations, to_unit_vectors

# The correlation that a match needs, by the number of agreements in file name and exposure settings. Among 155
# unrelated real images, 99.9% of the pairs are below 0.52, and the maximum, for two plain skies, is 0.79.
_MIN_CORRELATION = np.array([0.8, 0.6, -np.inf])
_EXPOSURE_TOLERANCE = 0.05  # natural logarithm; LibRaw reports f/5.02 where EXIF has f/5
_CANDIDATE_COUNT = 32  # for each RAW file; limits the time of the crop search
_COARSE_FREQUENCIES = 5  # a slight crop changes these little, so they select the candidates
_SEPARATOR = re.compile(r"[\W_]")


def find_raw_exports(rows: Sequence[ManifestRow], blocks: np.ndarray, first_new: int) -> Iterator[tuple[int, int]]:
    """Yield the indices of each RAW file and each of its exports.

    Args:
        rows: One row for each source file.
        blocks: Their decoded perceptual hashes, shape (N, 12, 12).
        first_new: Rows with lower indices are not compared with each other.
    """
    is_raw = np.array([row.kind == "raw" for row in rows], bool)
    if is_raw.all() or not is_raw.any():
        return
    export_indices = np.flatnonzero(~is_raw)
    exports = _ExportIndex([rows[index] for index in export_indices.tolist()], blocks[export_indices])
    first_new_export = int(np.searchsorted(export_indices, first_new))
    for raw_index in np.flatnonzero(is_raw).tolist():
        start = first_new_export if raw_index < first_new else 0
        if start < len(export_indices):
            for match in exports.find_matches(rows[raw_index], blocks[raw_index], start):
                yield raw_index, int(export_indices[match])


class _ExportIndex:
    """The sources that are not RAW files, prepared for repeated searches."""

    def __init__(self, rows: Sequence[ManifestRow], blocks: np.ndarray) -> None:
        self._blocks = blocks
        self._coarse_vectors = to_unit_vectors(blocks[:, :_COARSE_FREQUENCIES, :_COARSE_FREQUENCIES])
        self._log_exposures = np.array([_compute_log_exposure(row) for row in rows])
        self._indices_by_path: dict[PurePosixPath, list[int]] = defaultdict(list)
        self._indices_by_prefix: dict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            path = _normalise_path(row)
            self._indices_by_path[path].append(index)
            # Editors append to the name, so "dsc_1-edit" is listed under "dsc_1" too.
            for separator in _SEPARATOR.finditer(f"{path.name}."):
                self._indices_by_prefix[path.name[: separator.start()]].append(index)

    def find_matches(self, raw_row: ManifestRow, raw_block: np.ndarray, start: int) -> np.ndarray:
        """Return the indices, from `start` on, of the exports of one RAW file."""
        path = _normalise_path(raw_row)
        differences = np.abs(self._log_exposures - _compute_log_exposure(raw_row))
        agreement_counts = (differences < _EXPOSURE_TOLERANCE).all(axis=1).astype(int)
        agreement_counts[self._indices_by_prefix.get(path.name, [])] += 1
        agreement_counts[self._indices_by_path.get(path, [])] = 2  # the same stem in the same directory
        thresholds = _MIN_CORRELATION[agreement_counts]

        coarse_block = raw_block[None, :_COARSE_FREQUENCIES, :_COARSE_FREQUENCIES]
        coarse_vectors = to_unit_vectors(compute_orientations(coarse_block))[:, 0]
        coarse_correlations = (coarse_vectors @ self._coarse_vectors.T).max(axis=0)
        candidates = start + np.argsort((thresholds - coarse_correlations)[start:])[:_CANDIDATE_COUNT]

        crop_vectors = to_unit_vectors(compute_crops(raw_block))
        export_vectors = to_unit_vectors(compute_orientations(self._blocks[candidates]))
        correlations = (export_vectors @ crop_vectors.T).max(axis=(0, 2))
        return candidates[correlations > thresholds[candidates]]


def _normalise_path(row: ManifestRow) -> PurePosixPath:
    """Return the source's path without its suffix, for case-insensitive comparison."""
    path = PurePosixPath(normalise_name(row.source))
    return path.parent / path.stem


def _compute_log_exposure(row: ManifestRow) -> np.ndarray:
    """Return the logarithms of the four exposure settings. A missing one is NaN, which agrees with nothing."""
    return np.log(np.array([row.exposure_seconds, row.f_number, row.iso, row.focal_length_mm], float))
