"""A hash that recognises an image after it was re-saved, resized, tone mapped, rotated or mirrored.

The hash is a 12 x 12 block of DCT coefficients, and the similarity of two images is the correlation of their
blocks. Rotation, mirroring and cropping are linear in these coefficients, so they need no access to the pixels.
"""

import base64
from collections.abc import Iterator, Sequence

import numpy as np

DUPLICATE_CORRELATION = 0.95
_IMAGE_SIZE = 32
_FREQUENCIES = np.arange(1, 13)
_WEIGHTS = np.hypot(_FREQUENCIES[:, None], _FREQUENCIES)
_BATCH_SIZE = 2048
_CROP_MARGINS = (0, 0.03, 0.06, 0.09, 0.12, 0.15)  # fractions of a side that a crop removes at each edge
_MAX_CROP_FRACTION = 0.25


def compute_perceptual_hash(linear_rgb: np.ndarray) -> str:
    """Return the coarse structure of an image, as 231 Base32 characters.

    The rank transform makes the hash invariant to tone curves. The first row and column of the DCT, which all
    images with a horizon have in common, are omitted. The rest is weighted by frequency, so that no few
    coefficients dominate.

    Args:
        linear_rgb: Shape (H, W, 3), in any unit.
    """
    from ..kernels.resample import compute_limited_size, resize  # only workers need numba

    reduced = resize(linear_rgb, compute_limited_size(linear_rgb.shape, 8 * _IMAGE_SIZE), "area")
    grey = np.maximum(reduced.mean(axis=2), 0)
    stops = resize(np.log2(grey + grey.mean() / 64 + 1e-30), (_IMAGE_SIZE, _IMAGE_SIZE), "area")
    ranks = np.searchsorted(np.sort(stops, axis=None), stops)
    basis = np.cos(np.pi / _IMAGE_SIZE * _FREQUENCIES[:, None] * (np.arange(_IMAGE_SIZE) + 0.5))
    coefficients = np.einsum("ay,yx,bx->ab", basis, ranks, basis) * _WEIGHTS
    codes = np.rint(coefficients * (127 / max(np.abs(coefficients).max(), 1.0))).astype(np.int8)
    return base64.b32encode(codes.tobytes()).decode().rstrip("=")


def decode_hashes(hashes: Sequence[str]) -> np.ndarray:
    """Return the coefficient blocks of `hashes`, shape (N, 12, 12), int8."""
    data = b"".join(base64.b32decode(text + "=" * (-len(text) % 8)) for text in hashes)
    return np.frombuffer(data, np.int8).reshape(len(hashes), *_WEIGHTS.shape)


def to_unit_vectors(blocks: np.ndarray) -> np.ndarray:
    """Flatten blocks of shape (..., K, K) to float32 vectors whose dot product is their correlation."""
    vectors = blocks.reshape(*blocks.shape[:-2], blocks.shape[-1] ** 2).astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1)
    return vectors


def compute_orientations(blocks: np.ndarray) -> np.ndarray:
    """Return the blocks of the 8 rotations and reflections of each image: shape (N, K, K) to (8, N, K, K).

    Mirroring an axis negates its odd frequencies, and transposing the image transposes the block.
    """
    mirrored = np.where(_FREQUENCIES[: blocks.shape[-1]] % 2, -1, 1).astype(np.int8)
    axis_signs = (np.ones_like(mirrored), mirrored)
    return np.stack(
        [
            transposed * y_signs[:, None] * x_signs
            for transposed in (blocks, blocks.swapaxes(1, 2))
            for y_signs in axis_signs
            for x_signs in axis_signs
        ]
    )


def _compute_crop_matrix(start: float, stop: float) -> np.ndarray:
    """Return the matrix from the DCT of a signal on [0, 1] to the DCT of its interval [start, stop]."""
    positions = (np.arange(64) + 0.5) / 64
    cropped_basis = np.cos(np.pi * _FREQUENCIES[:, None] * positions)
    original_basis = np.cos(np.pi * _FREQUENCIES[:, None] * (start + (stop - start) * positions))
    return cropped_basis @ original_basis.T * (2 / len(positions))


_CROP_MATRICES = np.array(
    [
        _compute_crop_matrix(first, 1 - last)
        for first in _CROP_MARGINS
        for last in _CROP_MARGINS
        if first + last < _MAX_CROP_FRACTION
    ]
)


def compute_crops(block: np.ndarray) -> np.ndarray:
    """Estimate the blocks of an image's slight crops, and of the whole image: shape (12, 12) to (C, 12, 12)."""
    cropped_y = _CROP_MATRICES @ (block / _WEIGHTS)
    cropped = cropped_y[:, None] @ _CROP_MATRICES.swapaxes(1, 2)
    return cropped.reshape(-1, *_WEIGHTS.shape) * _WEIGHTS


def find_near_duplicates(blocks: np.ndarray, first_new: int) -> Iterator[tuple[int, int]]:
    """Yield index pairs that connect each image from `first_new` on to its copies in any orientation.

    Args:
        blocks: From `decode_hashes`, shape (N, 12, 12).
        first_new: Images with lower indices are not compared with each other.
    """
    invariants = _compute_invariants(blocks)
    for new_start in range(first_new, len(blocks), _BATCH_SIZE):
        new = slice(new_start, new_start + _BATCH_SIZE)
        for old_start in (*range(0, first_new, _BATCH_SIZE), *range(first_new, new_start + 1, _BATCH_SIZE)):
            old_limit = first_new if old_start < first_new else len(blocks)
            old = slice(old_start, min(old_start + _BATCH_SIZE, old_limit))
            is_candidate = invariants[new] @ invariants[old].T > DUPLICATE_CORRELATION - 1e-4
            if old_start == new_start:
                np.fill_diagonal(is_candidate, False)
            if is_candidate.any():
                new_indices = new_start + np.flatnonzero(is_candidate.any(axis=1))
                old_indices = old_start + np.flatnonzero(is_candidate.any(axis=0))
                yield from _link_copies(blocks, new_indices, old_indices)


def _compute_invariants(blocks: np.ndarray) -> np.ndarray:
    """Return vectors, shape (N, 78), that are the same for all orientations of an image.

    By the Cauchy-Schwarz inequality, their dot product is an upper bound of the correlation in any orientation.
    It therefore excludes nearly all pairs with one comparison instead of eight.
    """
    rows, columns = np.triu_indices(len(_FREQUENCIES))
    transposed = np.where(rows == columns, 0, blocks[:, columns, rows])
    invariants = np.hypot(blocks[:, rows, columns], transposed, dtype=np.float32)
    return invariants / np.maximum(np.linalg.norm(invariants, axis=1, keepdims=True), 1)


def _link_copies(blocks: np.ndarray, new_indices: np.ndarray, old_indices: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield a spanning forest of the matches, because a burst of similar frames has very many matches."""
    old_vectors = to_unit_vectors(blocks[old_indices])
    is_match = np.zeros((len(new_indices), len(old_indices)), bool)
    for new_vectors in to_unit_vectors(compute_orientations(blocks[new_indices])):
        is_match |= new_vectors @ old_vectors.T > DUPLICATE_CORRELATION
    is_match &= new_indices[:, None] != old_indices
    if not is_match.any():
        return
    from scipy import sparse  # slow to import, and rarely needed

    graph = sparse.block_array([[None, sparse.coo_array(is_match)], [sparse.coo_array(is_match.T.shape), None]])
    labels = sparse.csgraph.connected_components(graph)[1].tolist()
    first_by_label: dict[int, int] = {}
    for index, label in zip([*new_indices.tolist(), *old_indices.tolist()], labels, strict=True):
        if first_by_label.setdefault(label, index) != index:
            yield index, first_by_label[label]
