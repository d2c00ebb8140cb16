"""The registry of models. A model's module is imported on first use, so listing the names does not import torch."""

import difflib
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from gmdata.errors import InputError

if TYPE_CHECKING:
    from .base import Model


class ModelSpec(NamedTuple):
    """An entry of `MODELS`.

    Attributes:
        class_path: "module:Class", relative to `gmlut.models`.
        description: One line for `gmlut models`.
        options: Constructor arguments that define this entry. They take precedence over the caller's.
    """

    class_path: str
    description: str
    options: Mapping[str, object] = {}


class ModelDescription(TypedDict):
    """A model's key in `MODELS`, its number of parameters with default options, and its description."""

    name: str
    parameters: int
    description: str


MODELS = {
    "gmlut": ModelSpec("gmlut:Gmlut", "GMLUT as the paper describes it"),
    "gmlut-plus": ModelSpec("gmlut_plus:GmlutPlus", "Our improved GMLUT, on the same kernels"),
    "gmlut-no-gain": ModelSpec("gmlut:Gmlut", "Ablation: regresses linear HDR, not a gain map", {"domain": "linear"}),
    "gmlut-no-grid": ModelSpec("gmlut:Gmlut", "Ablation: no bilateral grids", {"grids": 0}),
    "gmlut-no-lut": ModelSpec("gmlut:Gmlut", "Ablation: no LUT", {"lut": False}),
    "gmlut-no-modulation": ModelSpec("gmlut:Gmlut", "Ablation: no neural modulation", {"modulation": False}),
    "hdrunet": ModelSpec("hdrunet:HdrUnet", "HDRUNet (Chen et al. 2021)"),
    "fmnet": ModelSpec("fmnet:FmNet", "FMNet (Xu et al. 2022)"),
    "kunet": ModelSpec("kunet:KuNet", "KUNet (Wang et al. 2022)"),
    "gmnet": ModelSpec("gmnet:GmNet", "GMNet (Liao et al. 2025), with a colour map"),
    "lutwithgrid": ModelSpec("lutwithgrid:LutWithGrid", "LUTwithBGrid (Kim and Cho 2024)"),
    "svdlut": ModelSpec("svdlut:SvdLut", "SVDLUT (Kim et al. 2025)"),
    "itmlut": ModelSpec("itmlut:ItmLut", "ITM-LUT (Guo et al. 2023)"),
    "bpam": ModelSpec("bpam:Bpam", "BPAM (2025), in its 4K setting"),
    "sdr": ModelSpec("global_baselines:SdrIdentity", "The unmodified SDR image"),
    "bt2446a": ModelSpec("global_baselines:Bt2446A", "ITU-R BT.2446 Method A"),
    "curve": ModelSpec("global_baselines:GlobalCurve", "One global curve, fitted on the training split"),
}


def resolve_model_class(name: str) -> "type[Model]":
    """Import the class of a key of `MODELS`, or of a user's model given as "package.module:Class".

    Raises:
        InputError: `name` does not identify a model. Exceptions raised by a user's module propagate unchanged.
    """
    if name in MODELS:
        return pkgutil.resolve_name(f"{__name__}.{MODELS[name].class_path}")
    if ":" in name:
        return _import_user_model(name)
    suggestions = difflib.get_close_matches(name, MODELS, 3) or MODELS
    raise InputError(f"unknown model {name!r}: choose from {', '.join(suggestions)}, or give package.module:Class")


def _import_user_model(name: str) -> "type[Model]":
    from .base import Model  # late, because it imports torch

    module_name, _, class_name = name.partition(":")
    if not class_name or not all(module_name.split(".")):
        raise InputError(f"model must have the form package.module:Class, got {name!r}")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # the user's module exists, and one of its own imports failed
        raise InputError(f"model {name!r} cannot be imported ({error}): is it on PYTHONPATH?") from error
    model_class = getattr(module, class_name, None)
    if model_class is None:
        raise InputError(f"model {name!r} cannot be imported: {module_name} has no attribute {class_name!r}")
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise InputError(f"model {name!r} is not a subclass of gmlut.models.base.Model")
    return model_class


def create_model(name: str, /, **options: object) -> "Model":
    """Create an untrained model.

    Args:
        name: A key of `MODELS`, or "package.module:Class".
        **options: Arguments of the model's constructor.

    Raises:
        InputError: The model or an option is unknown, a required option is missing, or a value is invalid.
    """
    constructor: Callable[..., Model] = resolve_model_class(name)
    signature = inspect.signature(constructor)
    for option, value in options.items():
        if option not in signature.parameters:
            valid_options = ", ".join(signature.parameters) or "none"
            raise InputError(f"{name} has no option {option!r} (got {value!r}); its options are: {valid_options}")
        expected_type = type(signature.parameters[option].default)
        if expected_type in (bool, int, str) and type(value) is not expected_type:
            raise InputError(f"{name}: {option} must be of type {expected_type.__name__}, got {value!r}")
    if name in MODELS:
        options.update(MODELS[name].options)
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InputError(f"{name}: invalid options {options!r}: {error}") from error
    return constructor(**options)


def describe_models() -> list[ModelDescription]:
    """List the name, parameter count and description of each entry of `MODELS`.

    Example:
        >>> import gmlut
        >>> gmlut.describe_models()[0]
        {'name': 'gmlut', 'parameters': 641545, 'description': 'GMLUT as the paper describes it'}
    """
    return [
        ModelDescription(name=name, parameters=create_model(name).count_parameters(), description=spec.description)
        for name, spec in MODELS.items()
    ]
