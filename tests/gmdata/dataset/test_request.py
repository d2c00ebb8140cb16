"""A data set remembers its options."""

import shutil
from pathlib import Path

import pytest

from tests.gmdata.dataset.helpers import build_dataset, downgrade_settings, get_recipes, get_splits
from tests.support import invoke_command, write_file, write_scenes

FIXTURES = Path(__file__).parents[2] / "fixtures/v1"


def get_groups(result):
    return {entry.id: entry.group for entry in result.dataset.entries}


@pytest.mark.parametrize("is_version_1", [False, True])
def test_rerun_keeps_the_options_and_applies_them_to_new_sources(tmp_path, is_version_1):
    write_scenes(tmp_path / "in", [0])
    options = {"long_side": 30, "variants": 2, "gain_bits": 8, "transfer": "linear", "primaries": "bt2020"}
    build_dataset(tmp_path / "in", tmp_path / "set", seed=4, unit="nits", **options)
    if is_version_1:
        downgrade_settings(tmp_path / "set")
    assert build_dataset(tmp_path / "in", tmp_path / "set").built_count == 0
    recipes = get_recipes(build_dataset(write_scenes(tmp_path / "other", [1]), tmp_path / "set"))
    expected = "developer=2 long_side=30 variants=2 gain_bits=8 seed=4 transfer=linear primaries=bt2020 unit=nits"
    assert list(recipes.values()) == [expected] * 4


def test_moved_version_1_sources_keep_their_options(tmp_path):
    root = shutil.copytree(FIXTURES, tmp_path / "v1")
    result = build_dataset(root / "sources", root / "dataset")
    assert len(result.dataset) == 8
    assert set(get_recipes(result).values()) == {"developer=2 variants=2 gain_bits=16 seed=3"}


def test_each_directory_keeps_its_own_variants_and_split(tmp_path):
    directories = [tmp_path / "first", tmp_path / "second"]
    write_scenes(directories[0], [0])
    write_scenes(directories[1], [1])
    build_dataset(directories[0], tmp_path / "set", variants=1, split="val")
    build_dataset(directories[1], tmp_path / "set", variants=2, split="test")
    write_scenes(directories[0], [2])
    result = build_dataset(directories, tmp_path / "set")
    assert result.built_count == 1
    assert get_splits(result) == {
        "scene00_v0": "val",
        "scene01_v0": "test",
        "scene01_v1": "test",
        "scene02_v0": "val",
    }


def test_given_option_changes_only_itself_and_reset_restores_the_default(tmp_path):
    write_scenes(tmp_path / "in", [0])
    build_dataset(tmp_path / "in", tmp_path / "set", variants=1, gain_bits=8)
    arguments = ["gmdata", "build", tmp_path / "in", "--out", tmp_path / "set", "--workers", 0]
    assert invoke_command(*arguments, "--long-side", 20).exit_code == 0
    assert "long_side=20 variants=1 gain_bits=8" in (tmp_path / "set/manifest.csv").read_text()
    assert invoke_command(*arguments, "--reset", "variants", "--reset", "gain-bits").exit_code == 0
    recipes = get_recipes(build_dataset(write_scenes(tmp_path / "other", [1]), tmp_path / "set"))
    assert recipes == dict.fromkeys(["scene00", "scene01"], "developer=2 long_side=20 gain_bits=16 seed=0")


def test_remembered_groups_apply_to_later_sources(tmp_path):
    rows = f"file,group\nscene00,walk\n{tmp_path}/later/scene01.exr,walk\nscene03,walk\n"
    table = write_file(tmp_path / "groups.csv", rows.encode())
    write_scenes(tmp_path / "in", [0])
    build_dataset(tmp_path / "in", tmp_path / "set", groups=table, split="val")
    assert tmp_path.name not in (tmp_path / "set/dataset.json").read_text()

    table.write_text(f"{rows}scene02,added\n")
    write_scenes(tmp_path / "in", [2])
    assert get_groups(build_dataset(tmp_path / "in", tmp_path / "set"))["scene02"] == "added"

    table.unlink()
    result = build_dataset(write_scenes(tmp_path / "later", [1]), tmp_path / "set", test=0, val=0)
    assert get_groups(result)["scene01"] == "walk"
    assert get_splits(result)["scene01"] == "val"

    result = build_dataset(write_scenes(tmp_path / "later", [3]), tmp_path / "set", reset=["groups"])
    assert get_groups(result)["scene03"].startswith("sha-")
