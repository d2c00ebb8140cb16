import shutil
from pathlib import Path

import numpy as np
import pytest

import gmdata
from gmdata import SdrImage
from tests.gmdata.dataset.helpers import (
    build_dataset,
    downgrade_settings,
    read_files,
    write_own_pair,
    write_sdr,
)
from tests.support import compute_psnr_pq, create_renditions, write_scenes


def get_kinds(result):
    return {entry.id: entry.kind for entry in result.dataset.entries}


def test_mismatched_own_pairs_are_reported(tmp_path):
    for seed, name in enumerate(["valid", "shifted", "smaller", "flipped", "unmatched"]):
        sdr, hdr = create_renditions(seed)
        changed = {
            "shifted": np.roll(sdr.pixels, 2, axis=1),
            "smaller": sdr.pixels[:-1],
            "flipped": sdr.pixels[::-1],
        }
        gmdata.write_hdr(tmp_path / f"hdr/{name}.png", hdr)
        sdr_name = name.replace("unmatched", "extra").upper()
        write_sdr(tmp_path / f"sdr/{sdr_name}.png", SdrImage(changed.get(name, sdr.pixels), "display-p3"))
    result = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr")
    reasons = {Path(failure.source).stem.lower(): failure.reason for failure in result.failures}
    expected = {
        "shifted": "x=-2, y=0",
        "smaller": "128 x 95",
        "flipped": "misaligned",
        "unmatched": "no SDR",
        "extra": "no HDR",
    }
    assert reasons.keys() == expected.keys()
    for name, text in expected.items():
        assert text in reasons[name]
    assert compute_psnr_pq(result.dataset["valid"].pair().hdr(), create_renditions(0)[1]) > 70


def test_sdr_directory_is_remembered_for_its_source_directory(tmp_path):
    write_own_pair(tmp_path / "in", "a")
    build_dataset(tmp_path / "in/hdr", tmp_path / "set", sdr=tmp_path / "in/sdr")
    write_own_pair(tmp_path / "in", "b", seed=1)
    write_scenes(tmp_path / "in/hdr", [2])
    write_scenes(tmp_path / "scenes", [3])
    result = build_dataset([tmp_path / "in/hdr", tmp_path / "scenes"], tmp_path / "set")
    assert result.built_count == 2
    assert get_kinds(result) == {"a": "own-pair", "b": "own-pair", "scene03": "scene"}
    assert [Path(failure.source).name for failure in result.failures] == ["scene02.exr"]

    moved = (tmp_path / "in").rename(tmp_path / "moved")
    assert get_kinds(build_dataset(moved / "hdr/a.exr", tmp_path / "set", long_side=20))["a"] == "own-pair"
    assert set(get_kinds(build_dataset(moved / "hdr", tmp_path / "set", reset=["sdr"])).values()) == {"scene"}


@pytest.mark.parametrize("is_version_1", [False, True])
def test_own_pair_is_never_developed_from_its_hdr_file_alone(tmp_path, is_version_1):
    write_own_pair(tmp_path, "a")
    build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr")
    if is_version_1:
        downgrade_settings(tmp_path / "set")
    else:
        shutil.rmtree(tmp_path / "sdr")
    expected_files = read_files(tmp_path / "set/sdr")
    assert build_dataset(tmp_path / "hdr", tmp_path / "set").failures == []
    (failure,) = build_dataset(tmp_path / "hdr", tmp_path / "set", long_side=20).failures
    assert "--sdr" in failure.reason
    assert read_files(tmp_path / "set/sdr") == expected_files
