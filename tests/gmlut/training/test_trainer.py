import shutil

import numpy as np
import pandas
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gmdata
import gmlut
from gmdata import InputError
from gmlut.checkpoints.safetensors_io import read_metadata
from gmlut.models.gmlut import Gmlut
from gmlut.training import trainer
from tests.gmlut.training.support import SMALL_SETTINGS, read_tensors, train_until_interrupted
from tests.support import IN_PROCESS, compute_psnr_pq, invoke_command, write_scenes


def test_training_outperforms_the_sdr_baseline_and_writes_logs(dataset, tmp_path):
    def compute_mean_psnr(predictor):
        pairs = dataset.pairs("val")
        return np.mean([compute_psnr_pq(predictor.predict(item.sdr()), item.pair().hdr()) for item in pairs])

    run = gmlut.train(dataset.root, tmp_path, model="gmlut-plus", steps=60, **SMALL_SETTINGS)
    psnr = compute_mean_psnr(gmlut.load(tmp_path))
    assert psnr > compute_mean_psnr(gmlut.load(model="sdr")) + 2
    assert psnr == pytest.approx(run.best["val_psnr_pq"], abs=0.3)  # validation uses sampled pixels
    assert list(pandas.read_csv(tmp_path / "log.csv").step) == [30, 60]
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    assert [event.step for event in events] == [30, 60]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "settings",
    [{"model": "gmlut"}, {"model": "lutwithgrid", "recipe": "paper", "crop": 16}],
    ids=["fast", "dropout"],
)
def test_interrupted_run_resumes_to_identical_weights(dataset, tmp_path, settings):
    settings = SMALL_SETTINGS | {"steps": 8, "pixels": None} | settings
    gmlut.train(dataset.root, tmp_path / "continuous", **settings)
    train_until_interrupted(dataset, tmp_path / "resumed", 6, **settings)
    gmlut.train(dataset.root, tmp_path / "resumed", **settings)
    actual = read_tensors(tmp_path / "resumed", "checkpoint")
    torch.testing.assert_close(actual, read_tensors(tmp_path / "continuous", "checkpoint"), rtol=0, atol=0)


def test_best_weights_are_kept_and_test_pairs_are_not_read(dataset, tmp_path, monkeypatch):
    root = shutil.copytree(dataset.root, tmp_path / "set")
    for stored in gmdata.Dataset(root).pairs("test"):
        stored.path("sdr").unlink()
    scores = iter([20.0, 30.0, 25.0])
    monkeypatch.setattr(trainer, "compute_validation_psnr", lambda *arguments: next(scores))
    gmlut.train(root, tmp_path / "run", **SMALL_SETTINGS | {"steps": 3, "validations": 3})
    assert read_metadata(tmp_path / "run/weights.safetensors")["step"] == 2


def test_non_finite_loss_stops_training_and_keeps_the_last_valid_state(dataset, tmp_path, monkeypatch):
    compute_loss, factors = Gmlut.compute_loss, iter([1, 1, 1, np.nan])
    monkeypatch.setattr(Gmlut, "compute_loss", lambda *arguments: compute_loss(*arguments) * next(factors))
    with pytest.raises(InputError, match="not finite at step 4"):
        gmlut.train(dataset.root, tmp_path, steps=4, **SMALL_SETTINGS)
    assert all(tensor.isfinite().all() for tensor in read_tensors(tmp_path, "checkpoint").values())
    assert np.isfinite(gmlut.load(tmp_path).predict(dataset.pairs()[0].sdr()).pixels).all()


def test_fine_tuning_starts_from_the_given_weights(dataset, tmp_path):
    start, tuned = tmp_path / "start", tmp_path / "tuned"
    gmlut.train(dataset.root, start, model="svdlut", minutes=0.005, **SMALL_SETTINGS)
    gmlut.train(dataset.root, tuned, weights=start, steps=1, learning_rate=1e-9, seed=7, **SMALL_SETTINGS)
    torch.testing.assert_close(read_tensors(tuned, "weights"), read_tensors(start, "weights"))


def test_command_fails_when_train_split_is_empty(tmp_path):
    gmdata.build(write_scenes(tmp_path, [0]), tmp_path / "set", split="test", workers=IN_PROCESS)
    result = invoke_command("gmlut", "train", tmp_path / "set", "--out", tmp_path / "run")
    assert "has no train pairs" in result.stderr
