"""The training loop for all models."""

import logging
import math
import shutil
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import torch
from tqdm import tqdm

from gmdata.dataset.reader import Dataset, StoredPair
from gmdata.errors import InputError
from gmdata.runtime.atomic_io import lock_directory
from gmdata.runtime.paths import PathLike, to_paths

from ..data.batches import Batch, BatchDataset, move_to_device
from ..data.loader import load_batches
from ..data.pixel_cache import SAMPLE_COUNT, build_pixel_cache
from ..models.base import Model, convert_to_channels_last
from .config import read_settings
from .distributed import ProcessGroup, join_process_group
from .plan import RunPlan, create_run_plan
from .run_directory import (
    CHECKPOINT_NAME,
    TEMPORARY_CACHE_NAME,
    Run,
    check_run_outputs,
    initialise_run,
    save_validation,
)
from .state import HistoryRow, TrainingState

logger = logging.getLogger(__name__)
CHECKPOINT_INTERVAL_SECONDS = 60
VALIDATION_PIXELS = 8192  # of each image
_VALIDATION_BATCH_SIZE = 16
_INITIALISATION_PIXELS, _MAX_INITIALISATION_PAIRS = 4_000_000, 512
_PROGRESS_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def train(
    dataset: PathLike,
    out: PathLike,
    *,
    config: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
    cache: PathLike | None = None,
    overwrite: bool = False,
    **settings: object,
) -> Run:
    """Train a model on the train split, and keep the weights that score best on the val split.

    Calling it again with the same arguments resumes an interrupted run, and returns a finished one unchanged.

    Args:
        dataset: Directory of a data set.
        out: The run directory.
        config: TOML file of settings.
        weights: A run directory or weight file to fine-tune. It determines the model.
        device: Such as "cpu" or "cuda:1". The default is CUDA if it is available.
        cache: Directory in which sampled pixels are kept for later runs. By default they are deleted.
        overwrite: Replace files in `out` and `cache` that gmlut did not write. The weights of a run with other
            settings or data are never replaced.
        **settings: Fields of `TrainingConfig`, such as `model` and `steps`. They override `config`.

    Raises:
        InputError: An input is invalid, an output may not be replaced, or the loss is not finite.

    Example:
        >>> import gmdata, gmlut
        >>> from gmdata.synthetic import render_scene
        >>> gmdata.write_hdr("scene.exr", render_scene(0, (64, 96)))
        >>> _ = gmdata.build("scene.exr", "data", split="train", workers=gmdata.Workers(0))
        >>> gmlut.train("data", "run", steps=2, batch=1, validations=1).best["step"]
        2
    """
    plan = create_run_plan(Dataset(dataset), read_settings(config, settings), weights)
    cache_directory = Path(out, TEMPORARY_CACHE_NAME) if cache is None else Path(cache)
    return execute_run(plan, Path(out), cache_directory, device, overwrite=overwrite, inputs=to_paths(config or ()))


def execute_run(
    plan: RunPlan,
    directory: Path,
    cache_directory: Path,
    device: str | None,
    *,
    overwrite: bool,
    inputs: Sequence[Path] = (),
) -> Run:
    """Start or resume `plan` in `directory`. The arguments are those of `train` and `check_run_outputs`."""
    with (
        join_process_group(device) as process_group,
        lock_directory(directory) if process_group.is_main_process else nullcontext(),
        torch.random.fork_rng([]),
    ):
        if plan.config.batch % process_group.world_size:
            raise InputError(
                f"batch must be a multiple of the {process_group.world_size} processes, got {plan.config.batch}"
            )
        if process_group.is_main_process:
            check_run_outputs(directory, cache_directory, plan, overwrite=overwrite, inputs=inputs)
            initialise_run(directory, plan)
        process_group.synchronise()
        history = _Trainer(plan, directory, cache_directory, process_group).run_to_completion()
        process_group.synchronise()
        if process_group.is_main_process:
            shutil.rmtree(directory / TEMPORARY_CACHE_NAME, ignore_errors=True)
    return Run(directory, plan.config, history)


class _Trainer:
    """One process's part of a run, from the first step or from the last checkpoint."""

    def __init__(self, plan: RunPlan, directory: Path, cache_directory: Path, process_group: ProcessGroup) -> None:
        self.plan = plan
        self.config = plan.config
        self.directory = directory
        self.cache_directory = cache_directory
        self.process_group = process_group

        model = plan.model
        is_resuming = (directory / CHECKPOINT_NAME).exists()
        torch.set_rng_state(plan.rng_state)
        if plan.initialisation_pairs and not is_resuming:
            model.initialise_from_data(*self._create_initialisation_batch())
        model = convert_to_channels_last(model.to(process_group.device))
        self.state = TrainingState(model, self.config.averaging if model.learned else 0)
        if is_resuming:
            self.state.load_checkpoint(directory / CHECKPOINT_NAME)

    def run_to_completion(self) -> list[HistoryRow]:
        """Use the rest of the budget, and return the whole history."""
        plan, progress = self.plan, self.state.progress
        if progress.is_finished:
            return progress.history
        if progress.step:
            logger.info("Resuming %s at step %d", self.directory, progress.step)
        if not plan.val_pairs and self.process_group.is_main_process:
            logger.warning("The data set has no val pairs, so the last weights are kept instead of the best.")
        val_batches = self._create_batches(plan.val_pairs, VALIDATION_PIXELS if plan.model.pointwise else 0)
        if plan.model.learned:
            self._run_steps(self._create_train_batches(), val_batches)
        else:
            progress.is_finished = True
            self._validate_and_save(val_batches, learning_rate=None)
        return progress.history

    def _create_batches(self, pairs: list[StoredPair], pixel_count: int) -> BatchDataset:
        """Sample `pixel_count` scattered pixels of each pair, or a crop if `pixel_count` is 0."""
        model = self.plan.model
        crop_side = math.ceil(self.config.crop / model.multiple) * model.multiple
        if not pairs or not (pixel_count or model.pointwise):
            return BatchDataset(pairs, None, crop_side)
        if self.process_group.is_main_process:
            build_pixel_cache(pairs, self.cache_directory)
        self.process_group.synchronise()
        cache_path = build_pixel_cache(pairs, self.cache_directory)
        return BatchDataset(pairs, cache_path, pixel_count or crop_side, use_crops=not pixel_count)

    def _create_train_batches(self) -> BatchDataset:
        pixel_count = self.config.pixels if self.plan.uses_scattered_pixels else 0
        return replace(
            self._create_batches(self.plan.train_pairs, pixel_count),
            augment=self.config.augment,
            seed=self.config.seed,
            batch_size=self.config.batch,
            rank=self.process_group.rank,
            world_size=self.process_group.world_size,
        )

    def _create_initialisation_batch(self) -> Batch:
        pairs = self.plan.initialisation_pairs
        pair_indices = range(0, len(pairs), math.ceil(len(pairs) / _MAX_INITIALISATION_PAIRS))
        pixel_count = min(_INITIALISATION_PIXELS // len(pair_indices), SAMPLE_COUNT)
        return self._create_batches(pairs, pixel_count).create_batch([(index, 0) for index in pair_indices])

    def _run_steps(self, train_batches: BatchDataset, val_batches: BatchDataset) -> None:
        """Optimise until the budget is used up, with validations and checkpoints on the way."""
        config, process_group, progress = self.config, self.process_group, self.state.progress
        network = process_group.wrap_model(self.state.model)
        fraction = min(1.0, config.compute_budget_fraction(progress.step, progress.seconds))
        with (
            closing(load_batches(train_batches, progress.step, process_group.device)) as batches,
            tqdm(
                total=1,
                initial=fraction,
                disable=None if process_group.is_main_process else True,
                leave=False,
                bar_format=_PROGRESS_BAR_FORMAT,
            ) as bar,
        ):
            batch = next(batches)  # before the clock starts, so that worker start-up uses none of the budget
            step_start = checkpoint_time = time.monotonic()
            while True:
                learning_rate = config.compute_learning_rate(progress.step, progress.seconds)
                loss, gradient_norm = self._compute_gradients(network, batch)
                seconds = time.monotonic() - step_start
                loss, gradient_norm, seconds = process_group.reduce_mean(loss, gradient_norm, seconds)
                step_start = time.monotonic()
                if not math.isfinite(loss + gradient_norm):
                    raise self._create_divergence_error()
                self.state.apply_gradients(learning_rate)
                progress.seconds += seconds
                progress.loss_sum += loss

                previous_fraction = fraction
                fraction = min(1.0, config.compute_budget_fraction(progress.step, progress.seconds))
                progress.is_finished = fraction == 1
                bar.set_postfix_str(f"step {progress.step}, loss {loss:.4f}", refresh=False)
                bar.update(min(fraction - previous_fraction, 1 - bar.n))
                is_validation_due = self._count_validations(fraction) > self._count_validations(previous_fraction)
                is_checkpoint_due = step_start - checkpoint_time > CHECKPOINT_INTERVAL_SECONDS
                if is_validation_due or progress.is_finished:
                    bar.clear()
                    self._validate_and_save(val_batches, learning_rate)
                    step_start = checkpoint_time = time.monotonic()
                elif is_checkpoint_due and process_group.is_main_process and self.state.is_finite():
                    self.state.save_checkpoint(self.directory / CHECKPOINT_NAME)
                    checkpoint_time = step_start
                if progress.is_finished:
                    return
                batch = next(batches)

    def _count_validations(self, budget_fraction: float) -> int:
        """Return the number of validations that are due by `budget_fraction`, allowing for rounding error."""
        return int(budget_fraction * self.config.validations + 1e-9)

    def _compute_gradients(self, network: torch.nn.Module, batch: Batch) -> tuple[float, float]:
        """Run the forward and backward passes, and return the loss and the gradient norm before clipping."""
        config, state, device = self.config, self.state, self.process_group.device
        view, target = move_to_device(batch, device)
        dropout_seed = hash((config.seed, state.progress.step, self.process_group.rank)) % 2**32
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(dropout_seed)
        else:
            torch.default_generator.manual_seed(dropout_seed)
        state.model.train()
        with torch.autocast(device.type, torch.bfloat16, enabled=config.precision == "bfloat16"):
            output = network(view)
        loss = state.model.compute_loss(output, view, target)
        state.optimiser.zero_grad()
        loss.backward()
        gradient_norm = torch.nn.utils.clip_grad_norm_(state.model.parameters(), config.clip or math.inf)
        return loss.item(), gradient_norm.item()

    def _create_divergence_error(self) -> InputError:
        return InputError(
            f"the loss is not finite at step {self.state.progress.step + 1}. The last valid checkpoint and the"
            f" best weights, if any, are kept. Try a learning_rate below {self.config.learning_rate:g}",
            self.directory,
        )

    def _validate_and_save(self, val_batches: BatchDataset, learning_rate: float | None) -> None:
        state, process_group, progress = self.state, self.process_group, self.state.progress
        psnr = 0.0
        if val_batches.pairs and process_group.is_main_process:
            psnr = compute_validation_psnr(state.evaluation_model, val_batches, process_group.device)
        (psnr,) = process_group.reduce_sum(psnr)  # the other processes contribute 0
        if not (math.isfinite(psnr) and state.is_finite()):
            raise self._create_divergence_error()

        step_count = progress.step - (progress.history[-1]["step"] if progress.history else 0)
        row = HistoryRow(
            step=progress.step,
            seconds=progress.seconds,
            loss=progress.loss_sum / step_count if step_count else None,
            learning_rate=learning_rate,
            val_psnr_pq=psnr if val_batches.pairs else None,
        )
        progress.history.append(row)
        progress.loss_sum = 0.0
        if process_group.is_main_process:
            save_validation(self.directory, self.config, state)
            logger.info("%s: %s", self.config.model, _format_row(row))


def _format_row(row: HistoryRow) -> str:
    parts = [f"step {row['step']}", f"{row['seconds']:.0f} s"]
    if row["loss"] is not None:
        parts.append(f"loss {row['loss']:.4f}")
    if row["val_psnr_pq"] is not None:
        parts.append(f"val PQ-PSNR {row['val_psnr_pq']:.2f} dB")
    return ", ".join(parts)


@torch.no_grad()
def compute_validation_psnr(model: Model, batches: BatchDataset, device: torch.device) -> float:
    """Return the mean PQ-PSNR in dB over `batches.pairs`, on the same pixels or crop of each in every call."""
    model.eval()
    squared_errors = []
    for indices in torch.arange(len(batches.pairs)).split(_VALIDATION_BATCH_SIZE):
        batch = batches.create_batch([(index, index) for index in indices.tolist()])
        view, target = move_to_device(batch, device)
        squared_errors.append(target.compute_pq_error(model.to_hdr(model(view).value, view.sdr)))
    return float(-10 * torch.cat(squared_errors).clamp(min=1e-12).log10().mean())
