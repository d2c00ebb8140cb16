"""WebDataset shards: tar files in which consecutive members with the same key form one sample."""

import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..runtime.atomic_io import write_atomically
from ..runtime.hashing import compute_digest
from .licences import Attribution
from .manifest import Split
from .reader import StoredPair
from .verification import verify_pair

# The columns that serve only later builds, or describe files that a shard does not contain.
_OMITTED_COLUMNS = ("stored_bytes", "crc32", "origin", "inputs", "likeness")


class Shard(NamedTuple):
    """The content of one tar file.

    Attributes:
        path: Output path.
        split: The split of all its pairs.
        samples: Its pairs in order, each with the attribution of its source.
        marker: Identifies the file as an export of the data set. At most 31 characters.
    """

    path: Path
    split: Split
    samples: list[tuple[StoredPair, Attribution]]
    marker: str


def plan_shards(
    pairs: Sequence[StoredPair], attributions: Mapping[str, Attribution], directory: Path, max_bytes: float, marker: str
) -> list[Shard]:
    """Divide the pairs of one split into shards whose uncompressed pixels take at most `max_bytes`, or one pair.

    The order is a fixed shuffle, because a streaming reader can only shuffle within a small buffer.
    """
    shards: list[Shard] = []
    byte_count = 0
    for stored in sorted(pairs, key=lambda stored: compute_digest(stored.entry.id)):
        row = stored.entry
        pair_bytes = row.width * row.height * 3 * (1 + row.gain_bits // 8)
        if not shards or byte_count + pair_bytes > max_bytes:
            shards.append(Shard(directory / f"{row.split}-{len(shards):06}.tar", row.split, [], marker))
            byte_count = 0
        shards[-1].samples.append((stored, attributions[row.origin]))
        byte_count += pair_bytes
    return shards


def get_sample_key(pair_id: str) -> str:
    """Return the key of a pair. WebDataset ends a key at its first dot, so dots are percent-encoded.

    Example:
        >>> get_sample_key("scene.v2")
        'scene%2Ev2'
    """
    key = pair_id.replace("%", "%25").replace(".", "%2E")
    return "%5F" + key[1:] if key.startswith("__") else key  # WebDataset skips some names that start like this


def write_shard(shard: Shard) -> None:
    """Write `shard` atomically. Equal pairs give equal bytes.

    Raises:
        InputError: A file of a pair does not match the manifest.
    """
    with write_atomically(shard.path) as partial, tarfile.open(partial, "w") as archive:
        for stored, attribution in shard.samples:
            for suffix, data in _encode_sample(stored, attribution).items():
                member = tarfile.TarInfo(f"{get_sample_key(stored.entry.id)}.{suffix}")
                member.size, member.uname = len(data), shard.marker
                archive.addfile(member, io.BytesIO(data))


def _encode_sample(stored: StoredPair, attribution: Attribution) -> dict[str, bytes]:
    """Return the members of a sample by suffix. The gain is not an image, which readers would reduce to 8 bits."""
    import numpy as np  # only workers need these

    from ..formats.png import encode_sdr_png

    for failure in verify_pair(stored):
        raise InputError(failure.reason, failure.source)
    gain = io.BytesIO()
    np.save(gain, stored.read_codes("gain"))
    record = {key: value for key, value in stored.entry.to_record().items() if key not in _OMITTED_COLUMNS}
    return {
        "json": json.dumps(record | attribution._asdict()).encode(),
        "sdr.png": encode_sdr_png(stored.sdr()),
        "gain.npy": gain.getvalue(),
        "thumbnail.png": stored.path("thumbnail").read_bytes(),
    }
