import shutil

import pytest

import gmlut
from gmdata import InputError
from gmlut.data.pixel_cache import get_cache_path
from tests.gmlut.training.support import TINY_RUN, read_files, train_until_interrupted
from tests.support import invoke_command, write_file

OUTPUT_NAMES = [
    "run.json",
    "log.csv",
    "curves.png",
    "weights.safetensors",
    "checkpoint.safetensors",
    "tensorboard/events.out.tfevents.0.gmlut",
]


@pytest.fixture(scope="module")
def finished_run(dataset, tmp_path_factory):
    return gmlut.train(dataset.root, tmp_path_factory.mktemp("run"), **TINY_RUN).directory


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_foreign_file_stops_training_before_any_write(dataset, tmp_path, name):
    write_file(tmp_path / name, b'{"format_version": 1}')
    result = invoke_command("gmlut", "train", dataset.root, "--out", tmp_path, "--steps", 1)
    assert result.exit_code == 1
    assert f"{name}: already exists" in result.stderr
    assert read_files(tmp_path) == {name: b'{"format_version": 1}'}


def test_overwrite_replaces_foreign_outputs_and_keeps_other_files(dataset, finished_run, tmp_path):
    other_names = ["cache/notes.txt", "tensorboard/events.out.tfevents.1.host"]
    for name in OUTPUT_NAMES + other_names:
        write_file(tmp_path / name, b"user data")
    gmlut.train(dataset.root, tmp_path, overwrite=True, **TINY_RUN)
    files = read_files(tmp_path)
    assert sorted(files) == sorted(OUTPUT_NAMES + other_names)
    assert sorted(name for name, data in files.items() if data == b"user data") == other_names
    assert files["weights.safetensors"] == (finished_run / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["log.csv", "curves.png"])
def test_foreign_file_stops_a_resumed_run(dataset, tmp_path, name):
    train_until_interrupted(dataset, tmp_path, 3, **TINY_RUN)
    write_file(tmp_path / name, b"user data")
    with pytest.raises(InputError, match=f"{name}: already exists"):
        gmlut.train(dataset.root, tmp_path, **TINY_RUN)


def test_foreign_file_in_the_cache_directory_is_kept(dataset, tmp_path):
    path = write_file(get_cache_path(dataset.pairs("val"), tmp_path / "cache"), b"user data")
    with pytest.raises(InputError, match="already exists"):
        gmlut.train(dataset.root, tmp_path / "run", cache=tmp_path / "cache", **TINY_RUN)
    assert read_files(tmp_path) == {f"cache/{path.name}": b"user data"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_run_with_other_settings_is_never_replaced(dataset, finished_run, run_copy, overwrite):
    with pytest.raises(InputError, match="seed was 0, not 1"):
        gmlut.train(dataset.root, run_copy, overwrite=overwrite, seed=1, **TINY_RUN)
    assert read_files(run_copy) == read_files(finished_run)


@pytest.mark.parametrize("overwrite", [False, True])
def test_finished_run_is_returned_unchanged(dataset, finished_run, run_copy, overwrite):
    run = gmlut.train(dataset.root, run_copy, overwrite=overwrite, **TINY_RUN)
    assert [row["step"] for row in run.history] == [2, 4]
    assert read_files(run_copy) == read_files(finished_run)


@pytest.mark.parametrize("name", ["run.json", "weights.safetensors", "checkpoint.safetensors"])
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_truncated_file_is_reported_and_kept(dataset, run_copy, name, fraction):
    data = (run_copy / name).read_bytes()
    write_file(run_copy / name, data[: int(len(data) * fraction)])
    expected = read_files(run_copy)
    with pytest.raises(InputError, match=name):
        gmlut.train(dataset.root, run_copy, **TINY_RUN)
    assert read_files(run_copy) == expected


def test_weights_without_a_description_are_never_replaced(dataset, run_copy):
    (run_copy / "run.json").unlink()
    with pytest.raises(InputError, match=r"trained weights, but no run\.json"):
        gmlut.train(dataset.root, run_copy, overwrite=True, **TINY_RUN)
