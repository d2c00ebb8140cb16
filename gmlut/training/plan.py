"""Resolution and validation of everything that a run depends on, before any file is written."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import torch

from gmdata.dataset.reader import Dataset, StoredPair
from gmdata.errors import InputError, attach_error_path
from gmdata.runtime.hashing import compute_sha256
from gmdata.runtime.paths import PathLike

from ..checkpoints.safetensors_io import (
    load_state_arrays,
    read_arrays,
    read_model,
    read_model_metadata,
    resolve_weights_path,
)
from ..data.batches import subsample_pairs
from ..data.pixel_cache import compute_pairs_fingerprint
from ..models import MODELS, create_model
from ..models.base import Model
from .config import Settings, TrainingConfig, create_config, merge_settings

logger = logging.getLogger(__name__)
MAX_VALIDATION_PAIRS = 256
_MAX_UNCACHED_INITIALISATION_PAIRS = 64


@dataclass(frozen=True)
class RunPlan:
    """The validated inputs of a run.

    Attributes:
        config: All settings.
        model: The model with its initial weights, on the CPU. Training modifies it.
        train_pairs: The train split.
        val_pairs: At most `MAX_VALIDATION_PAIRS` pairs of the val split.
        start_weights: The weight file that is fine-tuned, if there is one.
        rng_state: State of torch's CPU generator after `model` was created from the seed.
    """

    config: TrainingConfig
    model: Model
    train_pairs: list[StoredPair]
    val_pairs: list[StoredPair]
    start_weights: Path | None
    rng_state: torch.Tensor

    @property
    def uses_scattered_pixels(self) -> bool:
        """Whether training samples are scattered pixels instead of crops."""
        return self.model.pointwise and self.config.pixels > 0

    @property
    def initialisation_pairs(self) -> list[StoredPair]:
        """The pairs for `Model.initialise_from_data`. Empty if the run does not call that method."""
        if self.start_weights or type(self.model).initialise_from_data is Model.initialise_from_data:
            return []
        if self.uses_scattered_pixels:  # these pairs are sampled for training in any case
            return self.train_pairs
        return subsample_pairs(self.train_pairs, _MAX_UNCACHED_INITIALISATION_PAIRS)

    def create_description(self) -> dict[str, object]:
        """Return the content of `run.json`, without the format version. Equal descriptions are the same run."""
        return json.loads(self.config.model_dump_json(by_alias=True)) | {
            "train_pairs": compute_pairs_fingerprint(self.train_pairs),
            "val_pairs": compute_pairs_fingerprint(self.val_pairs),
            "start_weights": compute_sha256(self.start_weights) if self.start_weights else None,
        }


def create_run_plan(dataset: Dataset, settings: Settings, weights: PathLike | None = None) -> RunPlan:
    """Resolve the settings, create the model and select the pairs.

    Args:
        dataset: Supplies the train and val splits.
        settings: The result of `read_settings`.
        weights: A run directory or weight file to fine-tune. It supplies the model, and the options that
            `settings` does not specify.

    Raises:
        InputError: The inputs are invalid, or contradict each other.
    """
    start_weights = None if weights is None else resolve_weights_path(weights)
    with torch.random.fork_rng([]):
        if start_weights:
            settings = _inherit_model_settings(settings, start_weights)
        config = create_config(settings)
        _check_fixed_options(config)
        torch.default_generator.manual_seed(config.seed)
        model = create_model(config.model, **config.options)
        rng_state = torch.get_rng_state()
    if start_weights:
        with attach_error_path(start_weights):
            load_state_arrays(model, read_arrays(start_weights))
    val_pairs = subsample_pairs(dataset.pairs("val"), MAX_VALIDATION_PAIRS)
    plan = RunPlan(config, model, dataset.require_pairs("train"), val_pairs, start_weights, rng_state)
    _report_unused_settings(plan, settings)
    return plan


def _inherit_model_settings(settings: Settings, start_weights: Path) -> Settings:
    """Add the model and options of a weight file to `settings`, which must not name another model."""
    metadata = read_model_metadata(start_weights)
    if "model" not in settings:
        read_model(start_weights)  # rejects a user's class, which only the user's own settings may import
    elif settings["model"] != metadata.model:
        raise InputError(
            f"--weights contains the model {metadata.model!r}, but --model or --config sets"
            f" model={settings['model']!r}: remove that setting, or choose weights of that model",
            start_weights,
        )
    return merge_settings({"model": metadata.model, "options": metadata.options}, settings)


def _check_fixed_options(config: TrainingConfig) -> None:
    """Reject an option that contradicts the definition of an ablation, such as grids=2 for gmlut-no-grid."""
    fixed_options = MODELS[config.model].options if config.model in MODELS else {}
    for name, fixed_value in fixed_options.items():
        if config.options.get(name, fixed_value) != fixed_value:
            raise InputError(
                f"model {config.model!r} is defined by {name}={fixed_value!r},"
                f" but options sets {name}={config.options[name]!r}"
            )


def _report_unused_settings(plan: RunPlan, settings: Settings) -> None:
    """Report a sampling setting that does not apply. It is no error: one settings file may serve many models."""
    config = plan.config
    if plan.model.learned and plan.uses_scattered_pixels and "crop" in settings:
        logger.warning("%s: crop=%d is unused: set pixels=0 to train on crops", config.model, config.crop)
    if not plan.model.pointwise and settings.get("pixels"):
        logger.warning("%s: pixels=%d is unused: this model trains on crops", config.model, config.pixels)
