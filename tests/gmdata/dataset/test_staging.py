"""A build replaces only the files that it wrote."""

import pytest

import gmdata
from gmdata import InputError
from gmdata.dataset import pair_generation, staging
from tests.gmdata.dataset.helpers import build_dataset, read_files
from tests.support import IN_PROCESS, write_file, write_scenes

PAIR_FILES = ["sdr/scene01.tif", "gain/scene01.tif", "thumbnail/scene01.png"]


def assert_overwrite_is_required(sources, root, monkeypatch, **options):
    expected_files = read_files(root)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="--overwrite"):
        patch.setattr(pair_generation, "generate_pairs", lambda task: pytest.fail("work has started"))
        build_dataset(sources, root, **options)
    assert read_files(root) == expected_files
    assert build_dataset(sources, root, overwrite=True, **options).failures == []
    assert gmdata.verify_dataset(root, IN_PROCESS) == []


@pytest.mark.parametrize("name", ["dataset.json", "manifest.csv", "failures.csv", "sdr/other.tif", *PAIR_FILES])
def test_foreign_file_in_a_new_directory_needs_overwrite(tmp_path, monkeypatch, name):
    write_file(tmp_path / "set" / name, b'{"format_version": 1, "owner": "user"}')
    assert_overwrite_is_required(write_scenes(tmp_path, [1]), tmp_path / "set", monkeypatch)


@pytest.mark.parametrize("name", ["failures.csv", "sdr/scene01_v1.tif", *PAIR_FILES])
def test_foreign_file_in_a_dataset_needs_overwrite(tmp_path, monkeypatch, name):
    build_dataset(write_scenes(tmp_path, [0]), tmp_path / "set")
    write_file(tmp_path / "set" / name, b"user data")
    variants = 2 if "_v1" in name else None
    assert_overwrite_is_required(write_scenes(tmp_path, [1]), tmp_path / "set", monkeypatch, variants=variants)


def test_added_manifest_column_needs_overwrite(tmp_path, monkeypatch):
    sources = write_scenes(tmp_path, [0])
    build_dataset(sources, tmp_path / "set")
    manifest = tmp_path / "set/manifest.csv"
    manifest.write_text(manifest.read_text().replace("\n", ",note\n"))
    assert_overwrite_is_required(sources, tmp_path / "set", monkeypatch)


def test_unrelated_files_are_kept(tmp_path):
    sources = write_scenes(tmp_path, [0])
    paths = [write_file(tmp_path / "set" / name, b"user data") for name in (".staging/journal", "downloads/a.NEF")]
    build_dataset(sources, tmp_path / "set", variants=2)
    paths.append(write_file(tmp_path / "set/sdr/scene00_v7.tif", b"user data"))
    build_dataset(sources, tmp_path / "set", variants=1)
    assert [path.read_bytes() for path in paths] == [b"user data"] * 3


def test_input_is_not_replaced_even_with_overwrite(tmp_path):
    gmdata.write_hdr(tmp_path / "gain/a.tif", gmdata.read_hdr(*write_scenes(tmp_path, [0])))
    with pytest.raises(InputError, match="is an input"):
        build_dataset(tmp_path / "gain/a.tif", tmp_path, overwrite=True)


def test_build_resumes_after_an_interruption_before_the_manifest_is_written(tmp_path, monkeypatch):
    def interrupt(root, rows):
        raise KeyboardInterrupt

    sources = write_scenes(tmp_path, [0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(staging, "write_manifest", interrupt)
        build_dataset(sources, tmp_path / "set", variants=3)
    assert len(build_dataset(sources, tmp_path / "set", variants=2).dataset) == 2
    assert len(list((tmp_path / "set/sdr").iterdir())) == 2
