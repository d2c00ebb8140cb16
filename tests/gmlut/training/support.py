"""Helpers for the tests of training."""

import pytest
import safetensors.torch

import gmlut
from gmlut.training.state import TrainingState

SMALL_SETTINGS = {"batch": 2, "pixels": 256, "validations": 2, "device": "cpu"}
TINY_RUN = SMALL_SETTINGS | {"model": "svdlut", "options": {"nodes": 9, "rank": 1}, "steps": 4}


def read_tensors(directory, stem):
    return safetensors.torch.load((directory / f"{stem}.safetensors").read_bytes())


def read_files(directory):
    """Return the content of every file below `directory`, except locks."""
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != ".gmlut-lock")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def train_until_interrupted(dataset, out, step, **settings):
    apply_gradients = TrainingState.apply_gradients

    def interrupt_or_apply(self, learning_rate):
        if self.progress.step == step:
            raise KeyboardInterrupt
        apply_gradients(self, learning_rate)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingState, "apply_gradients", interrupt_or_apply)
        gmlut.train(dataset.root, out, **settings)
