import csv
import shutil

import pandas
import pytest

import gmdata
from gmdata import Dataset, InputError
from gmdata.synthetic import encode_dng, render_scene
from tests.gmdata.dataset.helpers import build_dataset, get_splits, write_own_pair
from tests.support import (
    IN_PROCESS,
    create_renditions,
    create_ultrahdr,
    encode_jpeg,
    invoke_command,
    write_file,
    write_scenes,
)


def test_invalid_files_are_reported_and_the_others_are_built(tmp_path):
    directory = tmp_path / "in"
    write_file(directory / "GOOD.JPG", create_ultrahdr())
    write_file(directory / "nested/raw.DNG", encode_dng(render_scene(5, (64, 64))))
    for name in (".hidden.jpg", "._GOOD.JPG", "GOOD.xmp", "Thumbs.db", "__MACOSX/a.jpg"):
        write_file(directory / name, b"not an image")
    invalid_files = {
        "empty.exr": b"",
        "plain.jpg": encode_jpeg(create_renditions()[0].pixels),
        "truncated.jpg": create_ultrahdr(1)[:3000],
        "text.nef": b"text",
        "unsupported.JXL": b"\xff\x0a",
    }
    for name, data in invalid_files.items():
        write_file(directory / name, data)
    result = invoke_command(
        "gmdata", "build", directory, tmp_path / "missing.exr", "--out", directory / "set", "--workers", 0
    )
    assert result.exit_code == 1
    for text in (*invalid_files, "missing.exr", "no gain map"):
        assert text in result.stderr
    assert [entry.id for entry in Dataset(directory / "set").entries] == ["GOOD", "raw"]
    assert len(pandas.read_csv(directory / "set/failures.csv")) == 6

    for name in invalid_files:
        (directory / name).unlink()
    rerun = build_dataset(directory, directory / "set")  # must not use its own files as sources
    assert rerun.built_count == 0
    assert rerun.failures == []
    assert not (directory / "set/failures.csv").exists()


def test_failure_report_contains_no_absolute_path(tmp_path):
    home = tmp_path / "Some Owner"
    for name in ("valid", "corrupt", "ambiguous", "unmatched"):
        write_own_pair(home, name)
    write_file(home / "sdr/corrupt.png", b"text")
    shutil.copy(home / "sdr/ambiguous.png", home / "sdr/ambiguous.jpg")
    (home / "sdr/unmatched.png").rename(home / "sdr/extra.png")
    for options in ({"sdr": home / "sdr"}, {}):
        build_dataset([home / "hdr", home / "missing.exr"], tmp_path / "set", **options)
        report = (tmp_path / "set/failures.csv").read_text()
        assert "hdr/corrupt.exr,sdr/corrupt.png: " in report.replace('"', "")
        assert "sdr/ambiguous.jpg, sdr/ambiguous.png" in report
        assert "\nmissing.exr," in report
        assert "Owner" not in report
        assert "Owner" not in (tmp_path / "set/dataset.json").read_text()


def test_nested_dataset_is_not_a_source(tmp_path):
    write_scenes(tmp_path / "in", [0])
    build_dataset(tmp_path / "in", tmp_path / "in/first")
    result = build_dataset(tmp_path / "in", tmp_path / "second")
    assert result.failures == []
    assert len(result.dataset) == 1


def test_result_is_independent_of_order_and_workers(tmp_path):
    sources = write_scenes(tmp_path / "in", range(10))
    first = build_dataset(sources, tmp_path / "a", test=3, val=0.3)
    build_dataset(sources[::-1], tmp_path / "b", test=3, val=0.3, workers=gmdata.Workers(2))
    assert (tmp_path / "a/manifest.csv").read_text() == (tmp_path / "b/manifest.csv").read_text()
    assert len(first.dataset.pairs("test")) == 3
    assert get_splits(build_dataset(sources, tmp_path / "c", test=3, val=0.3, seed=1)) != get_splits(first)


def test_colliding_and_unusual_names_get_distinct_safe_ids(tmp_path):
    names = ["a/x.exr", "b/x.exr", "b/X.pfm", "=1+1.exr", 'é "q" <b>.exr', "007.exr", "NA.exr"]
    for seed, name in enumerate(names):
        gmdata.write_hdr(tmp_path / "in" / name, render_scene(seed, (16, 24)))
    ids = get_splits(build_dataset(tmp_path / "in", tmp_path / "set")).keys()
    assert len({pair_id.lower() for pair_id in ids}) == len(names)
    assert {"=1+1", "007", "NA"} <= ids
    with (tmp_path / "set/manifest.csv").open(newline="") as stream:
        assert not any(cell.startswith(("=", "+", "-", "@")) for row in csv.reader(stream) for cell in row)
    assert gmdata.verify_dataset(tmp_path / "set", IN_PROCESS) == []


def test_rerun_builds_only_missing_or_outdated_pairs(tmp_path):
    root = tmp_path / "set"
    sources = write_scenes(tmp_path / "in", range(3))
    expected_splits = get_splits(build_dataset(tmp_path / "in", root, test=1))
    (root / "gain/scene00.tif").unlink()
    gmdata.write_hdr(sources[1], render_scene(9, (32, 32)))
    result = build_dataset(tmp_path / "in", root)
    assert result.built_count == 2
    assert result.dataset["scene01"].entry.width == 32
    assert get_splits(result) == expected_splits

    assert {entry.width for entry in build_dataset(tmp_path / "in", root, long_side=20).dataset.entries} == {20}
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    assert get_splits(build_dataset(moved, root, long_side=20)) == expected_splits
    assert len(build_dataset(moved, root, variants=2).dataset) == 6
    assert len(list((root / "sdr").iterdir())) == 6
    assert gmdata.verify_dataset(root, IN_PROCESS) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain_bits": 12}, "gain_bits must be 8 or 16, got 12"),
        ({"variants": 0}, "variants must be .* got 0"),
        ({"unit": "lux"}, "unit must be .* got 'lux'"),
        ({"test": 0.7, "val": 0.7}, "got 0.7 and 0.7"),
        ({"split": "test", "test": 1}, "cannot be combined"),
        ({"reset": ["colour"]}, "got 'colour'"),
        ({"cameras": ["D90"]}, "RAISE table"),
    ],
    ids=str,
)
def test_invalid_option_is_rejected_before_the_directory_is_created(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        build_dataset(write_scenes(tmp_path, [0]), tmp_path / "set", **options)
    assert not (tmp_path / "set").exists()
