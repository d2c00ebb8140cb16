"""Settings of a run. Explicit arguments override a TOML file, which overrides the recipe."""

import json
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self, cast

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gmdata.errors import InputError, attach_error_path, translate_decoder_errors
from gmdata.runtime.paths import PathLike
from gmdata.runtime.records import validate_record

from ..data.pixel_cache import SAMPLE_COUNT
from ..models import resolve_model_class

Settings = dict[str, object]  # a subset of the keys of `TrainingConfig`
DEFAULT_MODEL = "gmlut"
_HALVING_INTERVAL_STEPS, _MAX_HALVINGS = 200_000, 4

RECIPES: dict[str, Settings] = {
    "fast": {},
    "paper": {
        "steps": 1_000_000,
        "pixels": 0,
        "crop": 256,
        "augment": "all",
        "learning_rate": 2e-4,
        "schedule": "halving",
        "averaging": 0.0,
        "clip": 0.0,
        "validations": 200,
    },
}


class TrainingConfig(BaseModel):
    """All settings of a run. The defaults are the `fast` recipe, and the aliases are the keys in `run.json`.

    Attributes:
        model: A key of `MODELS`, or "package.module:Class".
        options: Arguments of the model's constructor.
        recipe: The key of `RECIPES` that supplies the unspecified settings.
        steps: Budget in optimiser steps. Exactly one of `steps` and `minutes` is set.
        minutes: Budget in minutes of training steps, without sampling and validation.
        batch: Images in one step, over all processes.
        pixels: Scattered pixels of each image, for pointwise models. 0 selects crops.
        crop: Side of a crop in pixels.
        augment: "mirror" flips horizontally, and "all" also flips vertically and rotates.
        learning_rate: Base learning rate, which `schedule` scales.
        schedule: "one-cycle" is a warm-up and a cosine decay. "halving" is the paper's schedule.
        averaging: Decay of the exponential moving average of the weights. 0 disables it.
        clip: Maximum gradient norm. 0 disables clipping.
        precision: Data type of the forward pass.
        validations: Number of validations, evenly spaced over the budget.
        seed: Seed for the initial weights, the batches and dropout.
    """

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    model: str = Field(default=DEFAULT_MODEL, alias="model")
    options: dict[str, object] = Field(default={}, alias="options")
    recipe: Literal["fast", "paper"] = Field(default="fast", alias="recipe")
    steps: int | None = Field(default=2000, alias="steps", ge=1, le=10**9)
    minutes: float | None = Field(default=None, alias="minutes", ge=1e-3, le=1e6)
    batch: int = Field(default=16, alias="batch", ge=1, le=4096)
    pixels: int = Field(default=2048, alias="pixels", ge=0, le=SAMPLE_COUNT)
    crop: int = Field(default=64, alias="crop", ge=8, le=4096)
    augment: Literal["none", "mirror", "all"] = Field(default="mirror", alias="augment")
    learning_rate: float = Field(default=1e-3, alias="learning_rate", ge=1e-12, le=1e30)
    schedule: Literal["one-cycle", "halving"] = Field(default="one-cycle", alias="schedule")
    averaging: float = Field(default=0.99, alias="averaging", ge=0, le=0.99999)
    clip: float = Field(default=1.0, alias="clip", ge=0, le=1e9)
    precision: Literal["float32", "bfloat16"] = Field(default="float32", alias="precision")
    validations: int = Field(default=20, alias="validations", ge=1, le=10_000)
    seed: int = Field(default=0, alias="seed", ge=0, le=2**32 - 1)

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, object]) -> dict[str, object]:
        try:
            json.dumps(options, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(f"options must be representable as JSON, got {options!r}") from None
        return options

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError(
                f"set either steps or minutes, not both: got steps={self.steps} and minutes={self.minutes}"
            )
        return self

    def compute_budget_fraction(self, step: int, seconds: float) -> float:
        """Return the fraction of the budget that `step` steps and `seconds` of training have used."""
        if self.minutes is not None:
            return seconds / (60 * self.minutes)
        assert self.steps is not None
        return step / self.steps

    def compute_learning_rate(self, step: int, seconds: float) -> float:
        """Return the learning rate of the next step, after `step` steps and `seconds` of training."""
        if self.schedule == "halving":
            return self.learning_rate * 0.5 ** min(step // _HALVING_INTERVAL_STEPS, _MAX_HALVINGS)
        fraction = self.compute_budget_fraction(step, seconds)
        warm_up = min(1, 0.04 + fraction / 0.08)
        return self.learning_rate * warm_up * (0.01 + 0.99 * (1 + math.cos(math.pi * fraction)) / 2)


def _validate_settings(settings: Mapping[str, object]) -> Settings:
    """Check one source of settings, and drop its None values. Either kind of budget replaces both kinds."""
    specified = {key: value for key, value in settings.items() if value is not None}
    if "steps" in specified or "minutes" in specified:
        specified = {"steps": None, "minutes": None} | specified
    validate_record(TrainingConfig, specified)
    return specified


def _read_toml(path: Path) -> Settings:
    data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 without a BOM decodes to null characters
        raise InputError("is not UTF-8 text, which TOML requires: save it as UTF-8")
    with translate_decoder_errors("TOML"):
        return tomllib.loads(text)


def merge_settings(defaults: Settings, overrides: Settings) -> Settings:
    """Return `defaults` updated with `overrides`. The `options` tables are merged key by key."""
    options: dict[str, object] = {}
    for settings in (defaults, overrides):
        options |= cast(dict[str, object], settings.get("options", {}))
    return defaults | overrides | {"options": options}


def read_settings(path: PathLike | None, overrides: Mapping[str, object]) -> Settings:
    """Return the settings that the user specified, without the recipe's defaults.

    Args:
        path: A TOML file in UTF-8, or None.
        overrides: Settings that override the file's. None values are ignored.

    Raises:
        InputError: The file is unreadable, a key is unknown, or a value is invalid.
    """
    with attach_error_path(path):
        file_settings = {} if path is None else _validate_settings(_read_toml(Path(path)))
    return merge_settings(file_settings, _validate_settings(overrides))


def create_config(settings: Settings) -> TrainingConfig:
    """Complete the result of `read_settings` from its recipe, which a model class may adjust if it is `fast`."""
    specified = validate_record(TrainingConfig, settings)
    defaults = dict(RECIPES[specified.recipe])
    if specified.recipe == "fast":
        defaults.update(resolve_model_class(specified.model).fast_recipe)
    return validate_record(TrainingConfig, defaults | settings)
