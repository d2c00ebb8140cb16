import contextlib
import csv
import io
import json
import re
import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gmdata
from gmdata import InputError
from gmdata.dataset.licences import resolve_attributions
from gmdata.runtime.hashing import compute_digest
from tests.gmdata.dataset.helpers import build_dataset, read_files
from tests.support import IN_PROCESS, invoke_command, write_file, write_scenes


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    paths = write_scenes(root / "scenes", range(4), (32, 48))
    paths[0].rename(paths[0].with_name("café.v2.exr"))
    build_dataset(paths[1], root / "set", split="test", gain_bits=8)
    return build_dataset(root / "scenes", root / "set", test=0, val=0, reset="gain_bits").dataset


def export(dataset, out, **options):
    return gmdata.export_dataset(dataset.root, out, workers=IN_PROCESS, **options)


def test_shards_hold_each_pair_once_and_losslessly(source, tmp_path):
    paths = export(source, tmp_path, shard_size=0.03)
    assert [path.name for path in paths] == ["train-000000.tar", "train-000001.tar", "test-000000.tar"]
    ids = []
    for path in paths:
        with tarfile.open(path) as archive:
            members = {member.name: archive.extractfile(member).read() for member in archive}
        for key in {name.partition(".")[0] for name in members}:
            metadata = json.loads(members[f"{key}.json"])
            stored = source[metadata["id"]]
            ids.append(metadata["id"])
            assert path.name.startswith(stored.entry.split)
            np.testing.assert_array_equal(Image.open(io.BytesIO(members[f"{key}.sdr.png"])), stored.sdr().pixels)
            np.testing.assert_array_equal(np.load(io.BytesIO(members[f"{key}.gain.npy"])), stored.read_codes("gain"))
    assert sorted(ids) == [entry.id for entry in source.entries]


def test_example_in_the_card_reconstructs_the_hdr_images_with_webdataset(source, tmp_path):
    pytest.importorskip("webdataset")
    export(source, tmp_path, shard_size=0.03)
    example = re.search(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)[1]
    images = {}
    with contextlib.chdir(tmp_path):
        exec(f"{example}    images[metadata['id']] = hdr", {"images": images})
    assert sorted(images) == [stored.entry.id for stored in source.pairs("train")]
    for pair_id, hdr in images.items():
        np.testing.assert_allclose(hdr, source[pair_id].pair().hdr().pixels, rtol=1e-5, atol=1e-7)


def test_card_and_table_give_sources_licences_and_splits(source, tmp_path, caplog):
    table = write_file(tmp_path / "credits.csv", b"file,licence,credit\nC:\\old\\SCENE02,CC-BY-4.0,A | B\n")
    export(source, tmp_path / "out", attribution=table)
    assert "3 of 4 sources have no stated licence" in caplog.text
    arguments = source.root, "--out", tmp_path / "out", "--attribution", table, "--licence", "CC0", "--workers", 0
    assert invoke_command("gmdata", "export", *arguments).exit_code == 0
    card = (tmp_path / "out/README.md").read_text()
    assert "| train | 3 | 3 |" in card
    assert "| test | 1 | 1 |" in card
    assert "| CC-BY-4.0 | A \\| B | 1 | 1 |" in card
    rows = list(csv.DictReader((tmp_path / "out/sources.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["licence"] for row in rows] == ["CC0", "CC0", "CC-BY-4.0", "CC0"]
    assert not any(str(source.root.parent).encode() in data for data in read_files(tmp_path / "out").values())


def test_default_licence_does_not_replace_the_terms_of_public_data_sets(source):
    own, frame, download = source.entries[:3]
    rows = [own, replace(frame, kind="hdrtv1k"), replace(download, origin=compute_digest(download.source))]
    licences = [attribution.licence for attribution in resolve_attributions(rows, None, "CC0").values()]
    assert licences == ["CC0", "academic use only", "non-commercial research and education only"]


@pytest.mark.parametrize(
    "rows, message", [("other.exr,CC0", "none of the sources"), ("scene02,CC0\nscene02,MIT", "different licences")]
)
def test_unusable_attribution_table_is_rejected(source, tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        resolve_attributions(source.entries, write_file(tmp_path / "a.csv", f"file,licence\n{rows}".encode()), None)


def test_rerun_removes_only_its_own_obsolete_shards(source, tmp_path):
    export(source, tmp_path, shard_size=0.001)
    write_file(tmp_path / "train-000007.tar", b"another archive")
    export(source, tmp_path, splits="train")
    assert sorted(path.name for path in tmp_path.glob("*.tar")) == ["train-000000.tar", "train-000007.tar"]
    with (tmp_path / "README.md").open("a") as stream:
        stream.write("My own notes\n")
    with pytest.raises(InputError, match="--overwrite"):
        export(source, tmp_path)


def test_corrupt_pair_leaves_no_card(source, tmp_path):
    copy = gmdata.Dataset(shutil.copytree(source.root, tmp_path / "set"))
    path = copy["scene02"].path("gain")
    path.write_bytes(path.read_bytes()[:-2] + b"??")
    with pytest.raises(InputError, match=r"scene02\.tif.*checksum"):
        export(copy, tmp_path / "out")
    assert not (tmp_path / "out/README.md").exists()


@pytest.mark.parametrize(
    "options, message",
    [({"splits": ["val"]}, "no val pairs"), ({"splits": "all"}, "--split"), ({"shard_size": 0}, "--shard-size")],
)
def test_invalid_option_writes_nothing(source, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        export(source, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
