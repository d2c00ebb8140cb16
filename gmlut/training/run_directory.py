"""The files of a run: its description, best weights, checkpoint and logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gmdata.errors import InputError
from gmdata.runtime.atomic_io import remove_partial_files
from gmdata.runtime.csv_io import write_table
from gmdata.runtime.outputs import OwnershipTest, check_output, is_owned_file, match_header, match_marker
from gmdata.runtime.records import read_versioned_json, write_json

from ..checkpoints.safetensors_io import WEIGHTS_NAME, has_gmlut_metadata, write_tensors
from ..data.pixel_cache import check_cache_output
from .config import TrainingConfig
from .logs import CURVES_MARKER, EVENTS_VERSION, LOG_COLUMNS, write_curves, write_events
from .plan import RunPlan
from .state import HistoryRow, TrainingState, read_progress

FORMAT_VERSION = 1
DESCRIPTION_NAME = "run.json"
CHECKPOINT_NAME = "checkpoint.safetensors"
LOG_NAME = "log.csv"
CURVES_NAME = "curves.png"
EVENTS_NAME = "tensorboard/events.out.tfevents.0.gmlut"
TEMPORARY_CACHE_NAME = ".gmlut-cache"


def _is_run_description(path: Path) -> bool:
    return {"model", "train_pairs", "val_pairs"} <= read_versioned_json(path, FORMAT_VERSION).keys()


_OWNERSHIP_TESTS: dict[str, OwnershipTest] = {
    DESCRIPTION_NAME: _is_run_description,
    WEIGHTS_NAME: has_gmlut_metadata,
    CHECKPOINT_NAME: has_gmlut_metadata,
    LOG_NAME: match_header(LOG_COLUMNS),
    EVENTS_NAME: match_marker(EVENTS_VERSION),
    CURVES_NAME: match_marker(CURVES_MARKER),
}


@dataclass(frozen=True)
class Run:
    """A finished run. `gmlut.load(run.directory)` loads its best weights.

    Attributes:
        directory: The run directory.
        config: All settings.
        history: One row for each validation.
    """

    directory: Path
    config: TrainingConfig
    history: list[HistoryRow]

    @property
    def best(self) -> HistoryRow:
        """The validation whose weights were kept."""
        return find_best_row(self.history)


def find_best_row(history: list[HistoryRow]) -> HistoryRow:
    """Return the latest row with the highest score. Without validation pairs, that is the last row."""
    return max(reversed(history), key=lambda row: row["val_psnr_pq"] or 0)


def _is_owned(directory: Path, name: str) -> bool:
    """Apply the ownership test of the file `name`. A symbolic link to a weight file passes too."""
    return is_owned_file((directory / name).resolve(), _OWNERSHIP_TESTS[name])


def check_run_outputs(
    directory: Path, cache_directory: Path, plan: RunPlan, *, overwrite: bool, inputs: Sequence[Path] = ()
) -> None:
    """Check that `plan` may start or resume in `directory`. Nothing is written.

    Args:
        directory: The run directory.
        cache_directory: The directory for pixel caches.
        plan: The run.
        overwrite: Allow replacing files that gmlut did not write. The weights and the checkpoint of a run with
            other settings or data are never replaced.
        inputs: Input files other than the starting weights. They are never replaced.

    Raises:
        InputError: Training would destroy a file that must be kept.
    """
    if _is_owned(directory, WEIGHTS_NAME) or _is_owned(directory, CHECKPOINT_NAME):
        _check_same_run(directory, plan)
    if _is_owned(directory, CHECKPOINT_NAME):
        progress = read_progress(directory / CHECKPOINT_NAME)
        if progress.history and not _is_owned(directory, WEIGHTS_NAME):
            raise InputError(
                f"is missing or corrupt: restore it, or delete {CHECKPOINT_NAME} too to train from the start",
                directory / WEIGHTS_NAME,
            )
        if progress.is_finished:
            return  # a finished run writes nothing
    # Without a run description, even a file in the format of a run's log is only a user's copy.
    is_run = _is_owned(directory, DESCRIPTION_NAME)
    inputs = [*inputs, plan.start_weights] if plan.start_weights else inputs
    for name, is_owned in _OWNERSHIP_TESTS.items():
        check_output(directory / name, is_owned if is_run else None, overwrite=overwrite, inputs=inputs)
    for pairs in (plan.train_pairs, plan.val_pairs, plan.initialisation_pairs):
        check_cache_output(pairs, cache_directory, overwrite=overwrite)


def _check_same_run(directory: Path, plan: RunPlan) -> None:
    advice = "Choose another output directory, or delete this one; --overwrite never replaces trained weights"
    if not (directory / DESCRIPTION_NAME).exists():
        raise InputError(f"contains trained weights, but no {DESCRIPTION_NAME}. {advice}", directory)
    stored = read_versioned_json(directory / DESCRIPTION_NAME, FORMAT_VERSION)
    changes = [
        f"{key} was {stored.get(key)}, not {value}"
        for key, value in plan.create_description().items()
        if stored.get(key) != value
    ]
    if changes:
        raise InputError(
            f"contains another run ({'; '.join(changes)}). {advice}. To fine-tune it, pass it as --weights",
            directory,
        )


def initialise_run(directory: Path, plan: RunPlan) -> None:
    """Prepare a locked `directory` that has passed `check_run_outputs`, and write the run's description."""
    remove_partial_files(directory / name for name in _OWNERSHIP_TESTS)
    for name in (CHECKPOINT_NAME, WEIGHTS_NAME):
        if not _is_owned(directory, name):  # the check allows such a file only with `overwrite`
            (directory / name).unlink(missing_ok=True)
    if not (directory / CHECKPOINT_NAME).exists():
        description = {"format_version": FORMAT_VERSION, **plan.create_description()}
        write_json(directory / DESCRIPTION_NAME, description)


def save_validation(directory: Path, config: TrainingConfig, state: TrainingState) -> None:
    """Write the logs and the checkpoint after a validation, and the weights if they are the best so far.

    The checkpoint is written last, so that an interruption can only cause work to be repeated.
    """
    history = state.progress.history
    latest = history[-1]
    if find_best_row(history) is latest:
        metadata = {
            "model": config.model,
            "options": config.options,
            "step": latest["step"],
            "val_psnr_pq": latest["val_psnr_pq"],
        }
        write_tensors(directory / WEIGHTS_NAME, state.evaluation_model.state_dict(), metadata)
    write_table(directory / LOG_NAME, LOG_COLUMNS, history)
    write_events(directory / EVENTS_NAME, history)
    if state.progress.is_finished:
        write_curves(directory / CURVES_NAME, history)
    state.save_checkpoint(directory / CHECKPOINT_NAME)
