"""Every command that writes must leave files that it did not write unchanged."""

import contextlib
import shutil
from pathlib import Path

import pytest
import torch

import gmdata
from gmlut.experiments.profiling import COST_COLUMNS
from tests.gmlut.checkpoints.official_weights import create_state_dict, describe_svdlut
from tests.gmlut.video.support import create_frame, create_scene, write_clip
from tests.support import create_ultrahdr, invoke_command, write_file, write_scenes

# Each command runs in an empty directory. "@NAME" is the input NAME.
COMMANDS = {
    "build": "gmdata build @scenes @corrupt.exr --out out --workers 0",
    "convert": "gmdata convert @image.jpg out.exr",
    "export shards": "gmdata export @dataset --out out --split test --workers 0",
    "sheet": "gmdata sheet @dataset --count 1",
    "score": "gmeval score @predictions @dataset --metrics psnr_pq --maps maps --workers 0",
    "leaderboard": "gmeval leaderboard @scores.csv --out board.csv --out board.md --out board.tex --out board.bib",
    "figure": "gmeval figure @scores.csv",
    "report": "gmeval report @scores.csv --worst 0",
    "predict": "gmlut predict @image.jpg --out out --preview",
    "predict data set": "gmlut predict @dataset --out out --model sdr",
    "predict video": "gmlut predict @clip.mp4 --out out --quality low",
    "train": "gmlut train @dataset --out out --model curve",
    "train with cache": "gmlut train @dataset --out out --model curve --cache cache",
    "compare": "gmlut compare @dataset --out out --models curve --metrics psnr_pq --no-speed --workers 0",
    "import": "gmlut import @checkpoint.pth --model svdlut --out out",
    "speed": "gmlut speed sdr --out costs.csv",
    "export onnx": "gmlut export --out model.onnx",
    "export cube": "gmlut export --out look.cube --picture @image.jpg",
    "stages": "gmlut stages @image.jpg",
    "demo": "gmlut demo --steps 1",
}
READ_ONLY_COMMANDS = {"gmdata inspect", "gmdata verify", "gmlut models"}
COST_ROW = dict.fromkeys(COST_COLUMNS, 1) | {"method": "sdr", "device": "cpu"}
# Typical names of working files, which a user may also use
WORKING_NAMES = ["cache/a.bin", "downloads/a.NEF", ".staging/a", ".journal", ".lock"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, dataset):
    root = tmp_path_factory.mktemp("inputs")
    shutil.copytree(dataset.root, root / "dataset")
    write_scenes(root / "scenes", range(2))
    write_file(root / "corrupt.exr", b"corrupt")
    write_file(root / "image.jpg", create_ultrahdr())
    write_clip(root / "clip.mp4", [create_frame(create_scene(0))])
    torch.save(create_state_dict(describe_svdlut()), root / "checkpoint.pth")
    for stored in dataset.pairs("test"):
        gmdata.write_hdr(root / f"predictions/{stored.entry.id}.exr", stored.sdr().to_linear())
    arguments = root / "predictions", root / "dataset", "--out", root / "scores.csv", "--workers", 0
    assert invoke_command("gmeval", "score", *arguments).exit_code == 0
    return root


@pytest.fixture(autouse=True)
def shorten_slow_commands(monkeypatch):
    """Replace the timing runs of `gmlut speed` with a constant, and give the demo three scenes."""
    for name, count in (("SCENE_COUNT", 3), ("TEST_SCENE_COUNT", 1), ("VAL_SCENE_COUNT", 1)):
        monkeypatch.setattr(f"gmlut.experiments.demo.{name}", count)
    monkeypatch.setattr("gmlut.experiments.profiling.profile_model", lambda name, *unused: COST_ROW)


def run_in(directory, name, inputs, *options):
    directory.mkdir(exist_ok=True)
    arguments = [inputs / word[1:] if word.startswith("@") else word for word in COMMANDS[name].split()]
    with contextlib.chdir(directory):
        return invoke_command(*arguments, *options)


def read_files(directory):
    """Return the content of each file by relative path, except for those with reserved names."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {path: (directory / path).read_bytes() for path in paths if "gmlut-" not in str(path)}


def write_foreign_files(directory, paths):
    for path in paths:
        write_file(directory / path, f"the user's own {path}\n".encode())
    return read_files(directory)


@pytest.mark.parametrize("name", COMMANDS)
def test_command_keeps_foreign_files_and_replaces_its_own(name, inputs, tmp_path):
    # Foreign files with the names of working files neither stop the command nor change.
    working_paths = [Path(parent, name) for parent in (".", "out", "demo") for name in WORKING_NAMES]
    foreign = write_foreign_files(tmp_path / "first", working_paths)
    first = run_in(tmp_path / "first", name, inputs)
    assert first.exit_code == (1 if name == "build" else 0), first.stderr
    files = read_files(tmp_path / "first")
    assert foreign.items() <= files.items()
    outputs = sorted(files.keys() - foreign.keys())
    assert outputs

    # A rerun replaces its own outputs. Only convert cannot prove ownership, because some formats have no comment.
    second = run_in(tmp_path / "first", name, inputs, *(["--overwrite"] if name == "convert" else []))
    assert second.exit_code == first.exit_code
    assert "--overwrite" not in second.stderr

    # Foreign files at all output paths, and then at one path of each kind, stop it before any work.
    one_of_each_kind = {(path.parent.parts[:2], path.suffix, path.stem[:3]): path for path in outputs}.values()
    for index, paths in enumerate([outputs, *([path] for path in one_of_each_kind)]):
        directory = tmp_path / f"conflict{index}"
        foreign = write_foreign_files(directory, paths)
        result = run_in(directory, name, inputs)
        assert result.exit_code == 1, paths
        if name == "demo" and len(paths) == 1:  # it must build its data set to learn the names of later outputs
            assert foreign.items() <= read_files(directory).items(), paths
            assert not list(directory.rglob("checkpoint.safetensors")) or paths[0].name == "checkpoint.safetensors"
        else:
            assert read_files(directory) == foreign, paths


def test_every_command_is_covered():
    from gmlut_cli import data, evaluate, model

    groups = {"gmdata": data.main, "gmeval": evaluate.main, "gmlut": model.main}
    commands = {
        f"{program} {name}": command for program in groups for name, command in groups[program].commands.items()
    }
    writers = {" ".join(line.split()[:2]) for line in COMMANDS.values()}
    assert commands.keys() == writers | READ_ONLY_COMMANDS
    for name in writers:
        assert "overwrite" in [parameter.name for parameter in commands[name].params], name
