import shutil
from dataclasses import replace

import numpy as np
import pytest

import gmdata
from gmdata import HdrImage, InputError
from gmdata.dataset.splits import find_test_leaks
from gmdata.synthetic import render_scene
from tests.gmdata.dataset.helpers import build_dataset, get_splits
from tests.support import create_renditions, encode_jpeg, write_file, write_scenes


@pytest.mark.parametrize("test", [2, 0.4])
def test_adding_sources_moves_no_pair(tmp_path, test):
    sources = write_scenes(tmp_path / "in", range(12))
    first_splits = get_splits(build_dataset(sources[:6], tmp_path / "set", test=test))
    second = build_dataset(sources[4:], tmp_path / "set")
    assert second.built_count == 6
    assert len(second.dataset) == 12
    assert first_splits.items() <= get_splits(second).items()
    if test == 2:
        assert len(second.dataset.pairs("test")) == 2
    else:
        assert get_splits(second) == get_splits(build_dataset(sources, tmp_path / "single", test=test))
    with pytest.raises(InputError, match="never change"):
        build_dataset(sources, tmp_path / "set", seed=5)


@pytest.mark.parametrize("seed", range(4))
def test_copies_variants_and_groups_stay_in_one_split(tmp_path, seed):
    sources = write_scenes(tmp_path / "in", range(5), (192, 256))
    shutil.copy(sources[0], tmp_path / "in/copy.exr")
    sdr, hdr = create_renditions(1, (192, 256))
    base = encode_jpeg(sdr.limit_size(160).pixels, quality=70)
    gmdata.write_hdr(tmp_path / "in/resaved.jpg", hdr.limit_size(160), base)
    groups = write_file(tmp_path / "groups.csv", b"file,group\nin/scene02.exr,walk\nSCENE03,Walk\n")
    splits = get_splits(
        build_dataset(tmp_path / "in", tmp_path / "set", test=0.34, val=0.33, variants=2, groups=groups, seed=seed)
    )
    assert splits["scene00_v0"] == splits["scene00_v1"] == splits["copy_v1"]
    assert splits["scene01_v0"] == splits["resaved_v1"]
    assert splits["scene02_v0"] == splits["scene03_v1"]


def test_rotated_and_mirrored_copies_stay_in_one_split(tmp_path):
    pixels = render_scene(0, (64, 96)).pixels
    for rotation in range(4):
        gmdata.write_hdr(tmp_path / f"in/rotated{rotation}.exr", HdrImage(np.rot90(pixels, rotation)))
        gmdata.write_hdr(tmp_path / f"in/mirrored{rotation}.exr", HdrImage(np.rot90(pixels[::-1], rotation)))
    splits = get_splits(build_dataset(tmp_path / "in", tmp_path / "set", test=0.34, val=0.33))
    assert len(splits) == 8
    assert len(set(splits.values())) == 1


def test_source_that_would_leak_is_rejected(tmp_path):
    (source,) = write_scenes(tmp_path / "in", [0])
    build_dataset(source, tmp_path / "set", split="train")
    result = build_dataset([source, shutil.copy(source, tmp_path / "copy.exr")], tmp_path / "set", split="test")
    assert get_splits(result) == {"scene00": "train"}
    assert sorted("leak" in failure.reason for failure in result.failures) == [False, True]


def test_count_can_follow_a_forced_split_and_is_filled_later(tmp_path):
    sources = write_scenes(tmp_path / "in", range(6), (32, 32))
    build_dataset(sources[0], tmp_path / "set", split="train")
    assert len(build_dataset(sources[1:3], tmp_path / "set", test=3, val=0).dataset.pairs("test")) == 2
    assert len(build_dataset(sources, tmp_path / "set").dataset.pairs("test")) == 3


def test_group_that_spans_existing_splits_is_rejected(dataset, tmp_path):
    root = shutil.copytree(dataset.root, tmp_path / "set")
    rows = "".join(f"{entry.source},all\n" for entry in dataset.entries)
    groups = write_file(tmp_path / "groups.csv", f"file,group\n{rows}".encode())
    with pytest.raises(InputError, match="group all is in test and train"):
        build_dataset(dataset.root.parent / "scenes", root, groups=groups)
    assert (root / "manifest.csv").read_bytes() == (dataset.root / "manifest.csv").read_bytes()


def test_leaks_between_datasets_depend_on_images_and_not_on_group_names(dataset):
    first, second, third = [replace(entry, group="same") for entry in dataset.entries[:3]]
    resaved = replace(second, source_sha256="0" * 64, group="other")
    assert find_test_leaks([first, second], [third, resaved]) == [(resaved, second)]
    assert find_test_leaks([], [third]) == find_test_leaks([first], []) == []
