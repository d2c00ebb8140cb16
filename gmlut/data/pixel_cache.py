"""A file of randomly sampled pixels from each pair, from which pointwise models train without decoding images.

The file has a header of `_HEADER_BYTES`, followed by one `RECORD_DTYPE` record for each pair.
"""

from pathlib import Path

import numpy as np
from filelock import FileLock

from gmdata.colour import decode_srgb
from gmdata.dataset.reader import StoredPair
from gmdata.errors import InputError
from gmdata.gain import THUMBNAIL_SIZE, apply_gain, compute_gamma_table, compute_max_gain
from gmdata.runtime.atomic_io import remove_partial_files, write_atomically
from gmdata.runtime.executor import Workers, run_tasks
from gmdata.runtime.hashing import compute_digest
from gmdata.runtime.outputs import check_output, is_owned_file

SAMPLE_COUNT = 32768  # pixels of each pair
POSITION_SCALE = 65535  # the stored value of the coordinate 1.0
RECORD_DTYPE = np.dtype(
    [
        ("thumbnail", np.uint8, (THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3)),
        ("sdr", np.uint8, (SAMPLE_COUNT, 3)),
        ("gain", np.float16, (SAMPLE_COUNT, 3)),  # within 0.002 stop, a quarter of an 8-bit step at white
        ("position", np.uint16, (SAMPLE_COUNT, 2)),
        ("max_gain", np.float32),  # of the whole pair in stops, estimated from the sampled pixels
    ]
)
_HEADER_BYTES = 4096  # one page, so that the records stay aligned
_HEADER = b"gmlut pixel cache\n".ljust(_HEADER_BYTES, b"\0")


def compute_pairs_fingerprint(pairs: list[StoredPair]) -> str:
    """Return a digest of the content and order of `pairs`. `run.json` stores it."""
    return compute_digest([(stored.entry.crc32, stored.entry.qmax) for stored in pairs])


def get_cache_path(pairs: list[StoredPair], directory: Path) -> Path:
    """Return the cache file for `pairs`. Its name identifies the pairs and the record layout."""
    digest = compute_digest(compute_pairs_fingerprint(pairs), str(RECORD_DTYPE))
    return directory / f"gmlut-samples-{digest}.bin"


def check_cache_output(pairs: list[StoredPair], directory: Path, *, overwrite: bool) -> None:
    """Raise `InputError` if `build_pixel_cache` would replace a file that is not a pixel cache."""
    check_output(get_cache_path(pairs, directory), _has_header, overwrite=overwrite)


def _has_header(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(_HEADER_BYTES) == _HEADER


def _is_complete(path: Path, pair_count: int) -> bool:
    return is_owned_file(path, _has_header) and path.stat().st_size == _get_offset(pair_count)


def _get_offset(pair_index: int) -> int:
    return _HEADER_BYTES + pair_index * RECORD_DTYPE.itemsize


def build_pixel_cache(pairs: list[StoredPair], directory: Path) -> Path:
    """Return the cache file for `pairs` in `directory`, and write it unless it is already complete.

    Concurrent runs may use the same `directory`: one writes the file while the others wait.
    """
    path = get_cache_path(pairs, directory)
    if not _is_complete(path, len(pairs)):
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if not _is_complete(path, len(pairs)):
                remove_partial_files([path])
                _write_records(pairs, path)
    return path


def map_record(path: Path, pair_index: int) -> np.ndarray:
    """Memory-map the record of one pair, as a read-only array of shape (1,) and type `RECORD_DTYPE`."""
    return np.memmap(path, RECORD_DTYPE, mode="r", offset=_get_offset(pair_index), shape=1)


def _write_records(pairs: list[StoredPair], path: Path) -> None:
    records = run_tasks(
        lambda index: _sample_record(pairs[index]), range(len(pairs)), Workers(), "sampling", threads=True
    )
    with write_atomically(path) as partial, partial.open("wb") as stream:
        stream.write(_HEADER)
        for index, record in records:
            if isinstance(record, InputError):
                raise record
            stream.seek(_get_offset(index))
            stream.write(record.tobytes())


def _sample_record(stored: StoredPair) -> np.ndarray:
    """Sample one pair. The choice of pixels depends only on the pair's content."""
    from gmdata.dataset.pair_io import compute_gain_levels  # a complete cache needs no TIFF decoder

    entry = stored.entry
    rng = np.random.default_rng(int(compute_digest(entry.crc32), 16))
    y, x = rng.integers((entry.height, entry.width), size=(SAMPLE_COUNT, 2)).T
    gain_levels = compute_gain_levels(entry.gain_bits, entry.qmax)
    position = np.stack([x / max(entry.width - 1, 1), y / max(entry.height - 1, 1)], axis=1)

    sdr = stored.read_codes("sdr")[y, x]
    gain = gain_levels[stored.read_codes("gain")[y, x]]
    hdr = apply_gain(sdr[None], compute_gamma_table(sdr), gain[None].copy())[0]

    record = np.empty((), RECORD_DTYPE)
    record["thumbnail"] = stored.thumbnail()
    record["sdr"] = sdr
    record["gain"] = gain
    record["position"] = np.rint(position * POSITION_SCALE)
    record["max_gain"] = compute_max_gain(decode_srgb(sdr / np.float32(255)), hdr, entry.primaries)
    return record
