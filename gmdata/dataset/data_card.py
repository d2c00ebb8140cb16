"""The data card of an export: a Markdown page whose header is in the format of the Hugging Face Hub."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from .manifest import SPLITS
from .manifest_row import ManifestRow
from .shards import Shard

SOURCES_NAME = "sources.csv"
_KIND_DESCRIPTIONS = {
    "raw": "Camera RAW files, developed by gmdata",
    "scene": "HDR images, developed by gmdata",
    "gain-map": "Images with their own gain map",
    "own-pair": "Separate SDR and HDR images",
    "hdrtv1k": "HDRTV1K benchmark",
    "gmnet": "GMNet benchmark",
    "ntire2021": "NTIRE 2021 benchmark",
}
_SAMPLE_SECTION = """\
## Samples

| Member | Content |
|---|---|
| `sdr.png` | The 8-bit RGB SDR image, in the sample's `primaries`. |
| `gain.npy` | The gain of each pixel and channel, shape (height, width, 3), as unsigned codes of `gain_bits` bits. |
| `thumbnail.png` | The whole SDR image, averaged to 256 x 256 pixels. |
| `json` | `id`, `split`, `group`, size, `primaries`, `qmax`, `gain_bits`, source, capture settings and licence. |

The HDR image is linear RGB in the sample's `primaries`, where 1.0 is SDR white (203 cd/m²). To read it, run this
in the directory of the shards:

```python
import numpy as np
import webdataset

for sample in webdataset.WebDataset("{pattern}", shardshuffle=False).decode("rgb8"):
    metadata = sample["json"]
    middle_code = 2 ** (metadata["gain_bits"] - 1)
    gain = metadata["qmax"] * (sample["gain.npy"].astype(np.float32) - middle_code) / (middle_code - 1)  # stops
    hdr = np.maximum(((sample["sdr.png"] / 255) ** 2.2 + 1 / 64) * 2**gain - 1 / 64, 0)
```
"""


def format_data_card(name: str, shards: Sequence[Shard]) -> str:
    """Return the card of the data set `name`, which has at least one shard."""
    shards_by_split = {
        split: group for split in SPLITS if (group := [shard for shard in shards if shard.split == split])
    }
    header = ["task_categories:", "- image-to-image", "tags:", "- webdataset", "- hdr", "- gain-map", "configs:"]
    header += ["- config_name: default", "  data_files:"]
    split_rows = []
    for split, split_shards in shards_by_split.items():
        header += [f"  - split: {split}", "    path:", *(f"    - {shard.path.name}" for shard in split_shards)]
        rows = [stored.entry for shard in split_shards for stored, _ in shard.samples]
        megabytes = sum(shard.path.stat().st_size for shard in split_shards) / 1e6
        split_rows.append([split, *_count_pairs(rows), f"{megabytes:.1f}", _format_pattern(split_shards)])

    rows_by_source: dict[tuple[str, ...], list[ManifestRow]] = defaultdict(list)
    rows_by_recipe: dict[str, list[ManifestRow]] = defaultdict(list)
    for stored, attribution in (sample for shard in shards for sample in shard.samples):
        row = stored.entry
        directory = (*PurePosixPath(row.source).parts[:-1], "")[0]
        rows_by_source[directory, _KIND_DESCRIPTIONS.get(row.kind, row.kind), *attribution].append(row)
        rows_by_recipe[row.recipe].append(row)

    sections = [
        "\n".join(["---", *header, "---\n"]),
        f"# {_escape_markdown(name)}\n",
        "Pairs of an SDR image and the gain that reconstructs its HDR rendition, for inverse tone mapping. They were\n"
        "built with `gmdata`, and are stored as WebDataset shards.\n",
        "## Splits\n",
        _format_table(["Split", "Pairs", "Sources", "Size in MB", "Shards"], split_rows),
        "## Sources and licences\n",
        f"A pair is derived from its source, whose terms apply to it. `{SOURCES_NAME}` lists each source file with\n"
        "its SHA-256, split, licence and credit.\n",
        _format_table(
            ["Directory", "Content", "Licence", "Credit", "Pairs", "Sources"],
            ([*map(_escape_markdown, key), *_count_pairs(rows)] for key, rows in sorted(rows_by_source.items())),
        ),
        "## Build options\n",
        _format_table(
            ["Recipe", "Pairs", "Sources"],
            ([_escape_markdown(recipe), *_count_pairs(rows)] for recipe, rows in sorted(rows_by_recipe.items())),
        ),
        _SAMPLE_SECTION.format(pattern=_format_pattern(next(iter(shards_by_split.values())))),
    ]
    return "\n".join(sections) + "\n"


def _count_pairs(rows: Sequence[ManifestRow]) -> list[str]:
    """Return the number of pairs and the number of their sources."""
    return [str(len(rows)), str(len({row.origin for row in rows}))]


def _format_pattern(shards: Sequence[Shard]) -> str:
    """Return the brace notation for the file names of one split."""
    return shards[0].path.name if len(shards) == 1 else f"{shards[0].split}-{{000000..{len(shards) - 1:06}}}.tar"


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]|]", r"\\\g<0>", " ".join(text.split()))


def _format_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (columns, ["---"] * len(columns), *rows))
