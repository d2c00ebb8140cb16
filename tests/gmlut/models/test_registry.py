import json
import sys

import pytest

from gmdata import InputError
from gmlut.models import MODELS, create_model
from tests.support import invoke_command


@pytest.fixture
def write_user_module(tmp_path, monkeypatch):
    def write_module(source):
        (tmp_path / "user_model.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    yield write_module
    sys.modules.pop("user_model", None)


def test_models_command_lists_every_model_with_its_parameter_count():
    models = json.loads(invoke_command("gmlut", "models", "--json").stdout)
    parameter_counts = {model["name"]: model["parameters"] for model in models}
    assert parameter_counts.keys() == MODELS.keys()
    assert parameter_counts["gmlut-plus"] <= 1_000_000


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hdr-unet", "choose from hdrunet"),
        (":Model", "must have the form"),
        (".relative:Model", "must have the form"),
        ("json:", "must have the form"),
        ("missing_package.module:Model", "PYTHONPATH"),
        ("json.missing_module:Model", "PYTHONPATH"),
        ("json:Missing", "has no attribute 'Missing'"),
        ("json:JSONDecoder", "not a subclass"),
    ],
)
def test_invalid_model_name_is_rejected(name, message):
    with pytest.raises(InputError, match=message):
        create_model(name)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("gmlut", "grid", 1),
        ("gmlut", "name", "other"),
        ("gmlut", "grids", 17),
        ("gmlut", "grids", "3"),
        ("gmlut", "lut", 1),
        ("gmlut", "monotonic", "some"),
        ("gmlut-plus", "domain", "log"),
        ("gmnet", "channels", 2),
        ("svdlut", "nodes", 7),
        ("svdlut", "rank", 0),
        ("bpam", "setting", "8k"),
    ],
)
def test_error_for_invalid_option_gives_its_name_and_value(name, option, value):
    with pytest.raises(InputError, match=rf"\b{option}\b.*got {value!r}"):
        create_model(name, **{option: value})


def test_user_model_receives_options_and_reports_a_missing_one(write_user_module):
    write_user_module(
        "from gmlut.models.base import Model\n"
        "class Custom(Model):\n"
        "    def __init__(self, depth):\n"
        "        super().__init__()\n"
        "        self.depth = depth\n"
    )
    assert create_model("user_model:Custom", depth=4).depth == 4
    with pytest.raises(InputError, match=r"missing .* 'depth'"):
        create_model("user_model:Custom")


@pytest.mark.parametrize(
    ("source", "error_type"),
    [
        ("import missing_dependency", ModuleNotFoundError),
        ("from json import missing_name", ImportError),
        ("None.attribute", AttributeError),
        ("int('text')", ValueError),
        ("len(1)", TypeError),
    ],
)
def test_programming_error_in_user_module_keeps_its_type(write_user_module, source, error_type):
    write_user_module(source)
    with pytest.raises(error_type) as raised:
        create_model("user_model:Custom")
    assert raised.type is error_type
