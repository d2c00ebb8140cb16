"""Files in format version 1, written by release 0.1.0, must load, verify, resume and rank."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gmdata
import gmeval
import gmlut
from gmlut.models import create_model
from tests.support import IN_PROCESS, compute_max_stops_error, invoke_command

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
STATE_DICT_SHAPES = json.loads((FIXTURES / "state_dict_keys.json").read_text())


@pytest.fixture(params=["fixtures", "shared"])
def root(request, tmp_path):
    """A writable copy of a data set with its run, predictions and score file."""
    source = FIXTURES if request.param == "fixtures" else request.getfixturevalue("shared") / "format-v1"
    return shutil.copytree(source, tmp_path / "v1", copy_function=shutil.copyfile)


def test_dataset_verifies(root):
    assert gmdata.verify_dataset(root / "dataset", IN_PROCESS) == []


def test_pairs_decode_to_the_recorded_values():
    pairs = gmdata.Dataset(FIXTURES / "dataset").pairs()
    means = {stored.entry.id: stored.pair().hdr().pixels.mean(dtype=float) for stored in pairs}
    assert means == pytest.approx(EXPECTED["hdr_means"], rel=1e-6)


@pytest.mark.parametrize("root", ["fixtures"], indirect=True)
def test_rebuild_keeps_ids_splits_and_recipes(root):
    def list_rows(dataset):
        return [(entry.id, entry.split, entry.group, entry.recipe) for entry in dataset.entries]

    expected = list_rows(gmdata.Dataset(root / "dataset"))
    result = gmdata.build(root / "sources", root / "dataset", variants=2, workers=IN_PROCESS)
    assert (list_rows(result.dataset), result.failures) == (expected, [])


@pytest.mark.parametrize("root", ["fixtures"], indirect=True)
def test_interrupted_run_resumes_to_the_recorded_history(root):
    run = gmlut.train(root / "dataset", root / "run", **EXPECTED["train_settings"])
    for row, expected in zip(run.history, EXPECTED["resumed_history"], strict=True):
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_finished_run_is_not_trained_again(shared, tmp_path):
    root = shutil.copytree(shared / "format-v1", tmp_path / "v1", copy_function=shutil.copyfile)
    expected = (root / "run/weights.safetensors").read_bytes()
    run = gmlut.train(root / "dataset", root / "run", model="gmlut-plus", steps=20, device="cpu")
    assert (len(run.history), (root / "run/weights.safetensors").read_bytes()) == (20, expected)


def test_weights_reproduce_the_stored_predictions(root):
    predictor = gmlut.load(root / "run", "cpu")
    for stored in gmdata.Dataset(root / "dataset").require_pairs("test"):
        expected = gmdata.read_hdr(root / "predictions" / f"{stored.entry.id}.exr").pixels
        assert compute_max_stops_error(predictor.predict(stored.sdr()).pixels, expected) < 2e-3  # half precision


def test_stored_scores_rank_with_new_scores(root):
    gmeval.score_folder(root / "predictions", root / "dataset", root / "new.csv", method="new", workers=IN_PROCESS)
    first, second = gmeval.build_leaderboard([root / "scores.csv", root / "new.csv"]).rows
    metrics = gmeval.ScoreSet.read(root / "scores.csv").metrics
    assert len(metrics) == 8
    np.testing.assert_allclose([first[name] for name in metrics], [second[name] for name in metrics], rtol=1e-5)


def test_score_file_means():
    assert gmeval.ScoreSet.read(FIXTURES / "scores.csv").means() == EXPECTED["score_means"]


def test_inspect_json_keeps_its_keys_and_values(monkeypatch):
    monkeypatch.chdir(FIXTURES)
    for expected in json.loads((FIXTURES / "inspect.json").read_text()):
        (actual,) = json.loads(invoke_command("gmdata", "inspect", "--json", expected["file"]).stdout)
        for name, value in expected.pop("hdr").items():
            assert actual["hdr"][name] == pytest.approx(value, rel=1e-5)
        assert {name: actual[name] for name in expected} == expected


@pytest.mark.parametrize("name", STATE_DICT_SHAPES)
def test_state_dict_keeps_its_keys_order_and_shapes(name):
    actual = [(key, list(tensor.shape)) for key, tensor in create_model(name).state_dict().items()]
    assert actual == list(STATE_DICT_SHAPES[name].items())
