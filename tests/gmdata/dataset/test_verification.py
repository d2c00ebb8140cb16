import shutil
from dataclasses import replace

import gmdata
from gmdata.dataset.manifest_row import write_manifest
from tests.support import IN_PROCESS, invoke_command, write_file


def test_missing_corrupt_and_misdescribed_files_are_reported(dataset, tmp_path):
    root = shutil.copytree(dataset.root, tmp_path / "set")
    assert invoke_command("gmdata", "verify", root, "--workers", 0).exit_code == 0
    (root / "thumbnail/scene01.png").unlink()
    data = bytearray((root / "gain/scene02.tif").read_bytes())
    data[len(data) // 2] ^= 1
    write_file(root / "gain/scene02.tif", data)
    text = (root / "manifest.csv").read_text()
    (root / "manifest.csv").write_text(text.replace(repr(dataset["scene03"].entry.qmax), "1.234"))
    result = invoke_command("gmdata", "verify", root, "--workers", 0)
    assert result.exit_code == 1
    assert [index for index in range(5) if f"scene0{index}" in result.stderr] == [1, 2, 3]


def test_similar_images_in_two_splits_are_logged_without_a_failure(dataset, tmp_path, caplog):
    root = shutil.copytree(dataset.root, tmp_path / "set")
    test_row, training_row = dataset.pairs("test")[0].entry, dataset.pairs("train")[0].entry
    write_manifest(root, [training_row, replace(test_row, perceptual_hash=training_row.perceptual_hash)])
    assert gmdata.verify_dataset(root, IN_PROCESS) == []
    assert f"{test_row.source} in test appears to be the same image as {training_row.source}" in caplog.text
