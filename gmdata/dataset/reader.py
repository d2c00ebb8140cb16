"""Reading a data set. NumPy, the decoders and pydantic are imported on first use, to keep start-up quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError, attach_error_path
from ..runtime.paths import PathLike
from ..runtime.records import read_versioned_json
from .manifest import FORMAT_VERSION, MANIFEST_NAME, SETTINGS_NAME, get_part_path, is_dataset

if TYPE_CHECKING:
    import numpy as np

    from ..gain import Pair
    from ..image import SdrImage
    from .manifest_row import ManifestRow
    from .pair_io import Window


@dataclass(frozen=True, slots=True)
class StoredPair:
    """A handle to one pair on disk. It holds no pixels, so it is cheap to send to a worker.

    Attributes:
        root: Directory of the data set.
        entry: The pair's row of the manifest.
    """

    root: Path
    entry: "ManifestRow"

    def path(self, part: str) -> Path:
        """Return the path of the "sdr", "gain" or "thumbnail" file."""
        path = get_part_path(self.root, self.entry.id, part)
        has_link = path.is_symlink() or path.parent.is_symlink() or path.parent.is_junction()
        if has_link and not path.resolve().is_relative_to(self.root.resolve()):
            raise InputError("is a link to a file outside its data set", path)
        return path

    def read_codes(self, part: str, window: "Window | None" = None) -> "np.ndarray":
        """Read the stored integers of a file.

        Args:
            part: "sdr" or "gain".
            window: (top, left, height, width) in pixels. None reads the whole image.

        Returns:
            Code values, shape (H, W, 3), uint8 or uint16.
        """
        from .pair_io import read_codes

        path = self.path(part)
        with attach_error_path(path):
            if not self.entry.stored_bytes:
                raise InputError("was being replaced when its build was interrupted: run the build again")
            codes = read_codes(path, window)
            expected_bits = self.entry.gain_bits if part == "gain" else 8
            expected_shape = (*(window[2:] if window else (self.entry.height, self.entry.width)), 3)
            if codes.shape != expected_shape or codes.itemsize * 8 != expected_bits:
                raise InputError(
                    f"does not match the manifest: expected {expected_bits}-bit values of shape {expected_shape},"
                    f" got {codes.dtype} of shape {codes.shape}. Run `gmdata verify`"
                )
        return codes

    def sdr(self) -> "SdrImage":
        """Read the SDR image, whose pixels have shape (H, W, 3) and type uint8."""
        from ..image import SdrImage

        return SdrImage(self.read_codes("sdr"), self.entry.primaries)

    def gain(self, window: "Window | None" = None) -> "np.ndarray":
        """Read the gain in stops, shape (H, W, 3), float32, optionally of a (top, left, height, width) window."""
        from ..kernels.pointwise import apply_table
        from .pair_io import compute_gain_levels

        levels = compute_gain_levels(self.entry.gain_bits, self.entry.qmax)
        return apply_table(self.read_codes("gain", window), levels)

    def thumbnail(self) -> "np.ndarray":
        """Read the SDR code values of the whole image, reduced to shape (256, 256, 3), uint8."""
        from .pair_io import read_thumbnail

        path = self.path("thumbnail")
        with attach_error_path(path):
            return read_thumbnail(path)

    def pair(self) -> "Pair":
        """Read the SDR image and the gain."""
        from ..gain import Pair

        return Pair(self.sdr(), self.gain())


class Dataset:
    """A directory that `gmdata.build` wrote. Indexing it with an id returns a `StoredPair`.

    For a PyTorch `DataLoader`, use `gmlut.PairDataset`.

    Args:
        root: Path of the directory.

    Attributes:
        root: Absolute path of the directory.
        settings: Content of `dataset.json`.
        entries: One `ManifestRow` for each pair.

    Raises:
        InputError: `root` is not a data set, or its manifest is invalid.

    Example:
        >>> import gmdata
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (24, 32)))
        >>> _ = gmdata.build("scene.exr", "data", workers=gmdata.Workers(0))
        >>> gmdata.Dataset("data")["scene"].pair().hdr().pixels.shape
        (24, 32, 3)
    """

    def __init__(self, root: PathLike) -> None:
        from .manifest_row import read_manifest

        self.root = Path(root).absolute()
        if not is_dataset(self.root):
            raise InputError(f"is not a data set: it has no {SETTINGS_NAME}", root)
        self.settings = read_versioned_json(self.root / SETTINGS_NAME, FORMAT_VERSION)
        if not (self.root / MANIFEST_NAME).exists():
            raise InputError("is missing: if the build was interrupted, run it again", self.root / MANIFEST_NAME)
        self.entries = read_manifest(self.root)
        self._entries_by_id = {entry.id: entry for entry in self.entries}

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, pair_id: str) -> StoredPair:
        if not isinstance(pair_id, str):
            raise TypeError(
                f"pair_id must be a string, got {pair_id!r}. For a PyTorch DataLoader, use"
                f" gmlut.PairDataset({str(self.root)!r}); to iterate over the pairs, use pairs()"
            )
        return StoredPair(self.root, self._entries_by_id[pair_id])

    def pairs(self, split: str | None = None) -> list[StoredPair]:
        """Return the pairs of `split` ("train", "val" or "test"), or all pairs, in manifest order."""
        return [StoredPair(self.root, entry) for entry in self.entries if split in (None, entry.split)]

    def require_pairs(self, split: str) -> list[StoredPair]:
        """Return the pairs of `split`, and raise `InputError` if there are none."""
        pairs = self.pairs(split)
        if not pairs:
            raise InputError(f"has no {split} pairs: build it with --split {split}, or with more sources", self.root)
        return pairs
