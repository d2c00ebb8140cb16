from pathlib import Path

import pytest
import torch

from gmdata import InputError
from gmlut.checkpoints.safetensors_io import read_metadata, write_tensors
from gmlut.models import create_model
from gmlut.training.state import TrainingState
from tests.gmlut.training.support import read_tensors


def create_state():
    return TrainingState(create_model("curve"), max_decay=0.2)


def take_step(state):
    state.model.stops.grad = torch.ones(256)
    state.apply_gradients(0.5)


@pytest.fixture
def checkpoint(tmp_path):
    state = create_state()
    take_step(state)
    state.save_checkpoint(tmp_path / "checkpoint.safetensors")
    return tmp_path / "checkpoint.safetensors"


def test_average_starts_from_the_initial_weights_with_increasing_decay():
    state, expected = create_state(), torch.zeros(256)
    for decay in (1 / 10, 2 / 11, 0.2, 0.2):
        take_step(state)
        expected = decay * expected + (1 - decay) * state.model.stops.detach()
        torch.testing.assert_close(state.evaluation_model.stops, expected)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_loaded_checkpoint_is_not_memory_mapped(checkpoint):
    state = create_state()
    state.load_checkpoint(checkpoint)
    assert state.progress.step == 1
    assert str(checkpoint) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize(
    ("tensor_changes", "progress_changes", "reason"),
    [
        ({"model/stops": torch.zeros(3)}, {}, r"must have shape \(256,\), got \(3,\)"),
        ({"average/stops": None}, {}, "'stops' is missing"),
        ({"adam/0/exp_avg": None}, {}, "'exp_avg' is missing"),
        ({"adam/0/exp_avg_sq": torch.zeros(2)}, {}, "must have shape"),
        ({}, {"step": "1"}, "step must be a valid integer"),
        ({}, {"history": [{"step": 1}]}, "history"),
        ({}, {"finished": True}, "history must not be empty"),
    ],
)
def test_invalid_checkpoint_is_rejected(checkpoint, tensor_changes, progress_changes, reason):
    tensors = read_tensors(checkpoint.parent, "checkpoint") | tensor_changes
    progress = read_metadata(checkpoint)["progress"] | progress_changes
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    write_tensors(checkpoint, tensors, {"progress": progress})
    with pytest.raises(InputError, match=rf"checkpoint\.safetensors: .*{reason}"):
        create_state().load_checkpoint(checkpoint)
