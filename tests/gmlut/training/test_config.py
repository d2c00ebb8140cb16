import pytest

from gmdata import InputError
from gmlut.training.config import create_config, read_settings
from gmlut.training.state import ADAM_BETAS
from tests.support import write_file


def test_paper_recipe_matches_the_paper():
    config = create_config({"recipe": "paper", "model": "gmnet"})
    assert config.batch == 16
    assert config.crop == 256
    assert config.pixels == 0
    assert config.augment == "all"
    assert ADAM_BETAS == (0.9, 0.99)
    steps = (0, 199_999, 200_000, 400_000, 600_000, 800_000, 1_200_000)
    rates = [config.compute_learning_rate(step, 0) for step in steps]
    assert rates == [2e-4, 2e-4, 1e-4, 5e-5, 2.5e-5, 1.25e-5, 1.25e-5]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"learning_rat = 0.1", "did you mean learning_rate"),
        (b'steps = "5"', "steps must be a valid integer, got '5'"),
        (b"batch = 0", "batch must be greater than or equal to 1, got 0"),
        (b"clip = nan", "clip must be a finite number"),
        (b"steps: 5", "TOML"),
        (b"steps = 1\nminutes = 1", "not both"),
        (b"[options]\ngrids = 2027-01-01", "options must be representable as JSON"),
        ("steps = 5".encode("utf-16"), "save it as UTF-8"),
        ("steps = 5".encode("utf-16-le"), "save it as UTF-8"),
        ("# cd/m²\nsteps = 5".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_invalid_file_is_rejected_with_its_path(tmp_path, data, reason):
    with pytest.raises(InputError, match=rf"c\.toml.*{reason}"):
        read_settings(write_file(tmp_path / "c.toml", data), {})


def test_arguments_override_the_file_which_overrides_the_recipe(tmp_path):
    text = 'recipe = "paper"\r\nbatch = 4\r\nsteps = 9\r\n[options]\r\ngrids = 1\r\nlut = true\r\n'
    path = write_file(tmp_path / "c.toml", text.encode("utf-8-sig"))
    config = create_config(read_settings(path, {"minutes": 2, "batch": None, "options": {"lut": False}}))
    assert config.crop == 256
    assert config.batch == 4
    assert config.steps is None
    assert config.minutes == 2
    assert config.options == {"grids": 1, "lut": False}
