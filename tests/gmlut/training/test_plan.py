import pytest

from gmdata import InputError
from gmlut.checkpoints.safetensors_io import write_tensors
from gmlut.models import create_model
from gmlut.training.config import read_settings
from gmlut.training.plan import create_run_plan
from tests.support import invoke_command, write_file


@pytest.fixture
def weights(tmp_path):
    options = {"nodes": 9, "rank": 1, "domain": "gain"}
    path = tmp_path / "start.safetensors"
    write_tensors(path, create_model("svdlut", **options).state_dict(), {"model": "svdlut", "options": options})
    return path


def test_command_fails_when_config_and_weights_name_different_models(dataset, weights, tmp_path):
    config = write_file(tmp_path / "c.toml", b'model = "gmnet"\nsteps = 1')
    arguments = ("--out", tmp_path / "run", "--config", config, "--weights", weights)
    result = invoke_command("gmlut", "train", dataset.root, *arguments)
    assert result.exit_code == 1
    assert "'svdlut'" in result.stderr
    assert "model='gmnet'" in result.stderr
    assert not (tmp_path / "run").exists()


def test_options_in_the_file_override_those_of_the_weights(dataset, weights, tmp_path):
    settings = read_settings(write_file(tmp_path / "c.toml", b'[options]\ndomain = "pq"'), {})
    plan = create_run_plan(dataset, settings, weights)
    assert plan.config.model == "svdlut"
    assert plan.config.options == {"nodes": 9, "rank": 1, "domain": "pq"}


def test_options_that_change_the_shape_of_the_weights_are_rejected(dataset, weights):
    with pytest.raises(InputError, match=r"start\.safetensors: does not match the model"):
        create_run_plan(dataset, {"options": {"nodes": 17}}, weights)


def test_option_that_contradicts_an_ablation_is_rejected(dataset):
    with pytest.raises(InputError, match=r"grids=0.*grids=2"):
        create_run_plan(dataset, {"model": "gmlut-no-grid", "options": {"grids": 2}})


def test_unused_crop_setting_is_reported(dataset, caplog):
    create_run_plan(dataset, {"crop": 32})
    assert "crop=32 is unused" in caplog.text
