"""The state from which a run resumes exactly, and its checkpoint file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self, TypedDict, cast

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, model_validator
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from gmdata.errors import InputError, attach_error_path
from gmdata.runtime.records import validate_record

from ..checkpoints.safetensors_io import (
    check_shapes,
    load_state_arrays,
    read_arrays,
    read_metadata,
    write_tensors,
)
from ..models.base import Model

ADAM_BETAS = (0.9, 0.99)
_ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")


class HistoryRow(TypedDict):
    """The result of one validation. The keys are the columns of `log.csv`.

    Attributes:
        step: Number of finished steps.
        seconds: Total duration of those steps.
        loss: Mean training loss since the previous row. None for a model without an optimiser.
        learning_rate: Rate of the last step. None for a model without an optimiser.
        val_psnr_pq: Mean validation PQ-PSNR in dB. None if there are no validation pairs.
    """

    step: int
    seconds: float
    loss: float | None
    learning_rate: float | None
    val_psnr_pq: float | None


class Progress(BaseModel):
    """The counters of a run. The aliases are the keys in the checkpoint's metadata.

    Attributes:
        step: Number of finished steps.
        seconds: Total duration of those steps, without sampling and validation.
        loss_sum: Sum of the losses since the last validation.
        history: One row for each validation.
        is_finished: Whether the budget is used up.
    """

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    step: int = Field(alias="step", ge=0, le=2**53)
    seconds: float = Field(alias="seconds", ge=0)
    loss_sum: float = Field(alias="loss_sum")
    history: list[HistoryRow] = Field(alias="history")
    is_finished: bool = Field(alias="finished")

    @model_validator(mode="after")
    def _check_history(self) -> Self:
        if self.is_finished and not self.history:
            raise ValueError("history must not be empty in a finished run")
        return self


def read_progress(checkpoint_path: Path) -> Progress:
    """Return the progress that a checkpoint stores, without reading its tensors."""
    with attach_error_path(checkpoint_path):
        progress = read_metadata(checkpoint_path).get("progress")
        if not isinstance(progress, dict):
            raise InputError(f"is not a checkpoint: progress must be a JSON object, got {progress!r}")
        return validate_record(Progress, progress)


class TrainingState:
    """A model with its optimiser, the moving average of its weights, and the run's progress.

    Args:
        model: The model to train, already on its device.
        max_decay: Decay of the moving average. 0 disables the average.
    """

    def __init__(self, model: Model, max_decay: float) -> None:
        self.model = model
        self.optimiser = torch.optim.Adam([{"params": model.parameters()}], betas=ADAM_BETAS, fused=True)
        self.progress = Progress(step=0, seconds=0.0, loss_sum=0.0, history=[], finished=False)
        self._max_decay = max_decay
        self._average: AveragedModel | None = None
        if max_decay:
            self._average = AveragedModel(model, multi_avg_fn=self._update_average).requires_grad_(False)
            self._restore_average_count()

    @property
    def evaluation_model(self) -> Model:
        """The model that is validated and saved: the moving average, if there is one."""
        return self.model if self._average is None else cast(Model, self._average.module)

    def apply_gradients(self, learning_rate: float) -> None:
        """Take one optimiser step, and update the moving average and the step count."""
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.step()
        self.progress.step += 1
        if self._average is not None:
            self._average.update_parameters(self.model)

    def is_finite(self) -> bool:
        """Return whether every parameter is finite."""
        return all(parameter.isfinite().all() for parameter in self.model.parameters())

    def save_checkpoint(self, path: Path) -> None:
        """Write the whole state to `path`, atomically."""
        tensors: dict[str, Tensor] = {}
        for prefix, model in self._get_models().items():
            tensors |= {f"{prefix}/{name}": tensor for name, tensor in model.state_dict().items()}
        for index, adam_state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": tensor for name, tensor in adam_state.items()}
        write_tensors(path, tensors, {"progress": self.progress.model_dump(by_alias=True)})

    def load_checkpoint(self, path: Path) -> None:
        """Restore the state that `save_checkpoint` wrote.

        Raises:
            InputError: The file is corrupt, or belongs to another model.
        """
        self.progress = read_progress(path)
        arrays = read_arrays(path)
        with attach_error_path(path):
            for prefix, model in self._get_models().items():
                load_state_arrays(model, _select_by_prefix(arrays, f"{prefix}/"))
            adam_states = {}
            for index, parameter in enumerate(self.model.parameters()):
                if adam_arrays := _select_by_prefix(arrays, f"adam/{index}/"):
                    adam_states[index] = _create_adam_state(parameter, adam_arrays)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": adam_states})
        self._restore_average_count()

    def _get_models(self) -> dict[str, Model]:
        """Return the models by their prefix in the checkpoint."""
        if self._average is None:
            return {"model": self.model}
        return {"model": self.model, "average": self.evaluation_model}

    def _restore_average_count(self) -> None:
        """Count the initial weights as the first sample. At a count of 0, an update would overwrite them."""
        if self._average is not None:
            self._average.n_averaged.fill_(self.progress.step + 1)

    def _update_average(
        self,
        averages: tuple[Tensor, ...] | list[Tensor],
        parameters: tuple[Tensor, ...] | list[Tensor],
        count: Tensor | int,
    ) -> None:
        step = self.progress.step  # equal to `count`, which may be on the GPU
        decay = min(self._max_decay, step / (step + 9))  # low at first, so that the initial weights decay fast
        get_ema_multi_avg_fn(decay)(averages, parameters, count)


def _select_by_prefix(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _create_adam_state(parameter: Tensor, arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    check_shapes(arrays, {"step": (), **dict.fromkeys(_ADAM_MOMENTS, tuple(parameter.shape))})
    state = {"step": torch.from_numpy(arrays["step"])}
    for name in _ADAM_MOMENTS:  # fused Adam needs each moment to have the memory layout of its parameter
        state[name] = torch.empty_like(parameter).copy_(torch.from_numpy(arrays[name]))
    return state
