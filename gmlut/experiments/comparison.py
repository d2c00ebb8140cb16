"""Training, prediction, scoring and profiling of several methods under the same conditions."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

import gmeval
from gmdata import __version__
from gmdata.dataset.reader import Dataset
from gmdata.errors import InputError
from gmdata.runtime.atomic_io import lock_directory, remove_partial_files
from gmdata.runtime.csv_io import write_table
from gmdata.runtime.executor import Workers
from gmdata.runtime.hashing import compute_digest
from gmdata.runtime.journal import Journal
from gmdata.runtime.outputs import check_output, match_header
from gmdata.runtime.paths import PathLike, normalise_name, to_paths
from gmeval.batch_scoring import check_score_output
from gmeval.leaderboards.html_report import check_report_output
from gmeval.leaderboards.table import Leaderboard, check_leaderboard_output
from gmeval.protocol import Protocol, check_track

from ..devices import select_device
from ..inference.batch import check_prediction_outputs, predict_files
from ..models import MODELS
from ..training.config import Settings, merge_settings, read_settings
from ..training.plan import RunPlan, create_run_plan
from ..training.run_directory import Run, check_run_outputs
from ..training.trainer import execute_run
from .evaluation_sets import select_test_sets
from .evaluations import (
    get_file_stem,
    list_external_evaluations,
    list_model_evaluations,
    raise_on_failures,
    score_predictions,
)
from .profiling import COST_COLUMNS, CostRow, describe_device, profile_model
from .scaled_predictions import check_scaled_outputs, scale_predictions

logger = logging.getLogger(__name__)
GLOBAL_BASELINES = ("sdr", "bt2446a", "curve")
DEFAULT_MODELS = tuple(name for name in MODELS if not name.startswith("gmlut-no-"))
COSTS_NAME, REPORT_NAME = "costs.csv", "report.html"
MAX_SEED_COUNT = 100
_LEADERBOARD_NAMES = ("leaderboard.csv", "leaderboard.md", "leaderboard.tex")
_COSTS_COLUMNS = (*COST_COLUMNS, "budget")
_FIXED_DOMAIN_MODELS = ("gmlut-no-gain", *GLOBAL_BASELINES)


class _BudgetRow(TypedDict):
    """The cells of `costs.csv` that need no profiling."""

    method: str
    parameters: int
    budget: str


def compare_models(
    dataset: PathLike,
    out: PathLike,
    *,
    models: Sequence[str] | None = None,
    tests: PathLike | Iterable[PathLike] = (),
    predictions: PathLike | Iterable[PathLike] = (),
    domain: str | None = None,
    metrics: str | Iterable[str] | None = None,
    seeds: int = 1,
    tracks: str | Iterable[str] = "blind",
    speed: bool = True,
    config: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
    workers: Workers | None = None,
    overwrite: bool = False,
    **settings: object,
) -> Leaderboard:
    """Train and evaluate models, and write `leaderboard.{csv,md,tex}` and `report.html` into `out`.

    All settings, test sets and output paths are checked before the first model trains. Calling it again skips
    the finished work.

    Args:
        dataset: The data set to train on. Its test split is the first test set.
        out: The output directory.
        models: Keys of `MODELS`, or "package.module:Class". The default is the `model` setting if there is one,
            and otherwise every model except the ablations.
        tests: Further data sets to test on.
        predictions: Directories of other methods' predictions, each named after its method. Each contains the
            images, or one subdirectory for each test set, with the name of that set.
        domain: Target domain of every model that has a choice. It overrides the `domain` option.
        metrics: As for `gmeval.score_folder`.
        seeds: Number of runs of each learned model, with consecutive seeds from the `seed` setting. The leaderboard
            gives their mean and standard deviation.
        tracks: "blind", "max-gain", or both. In "max-gain", each prediction has the maximum gain of its reference:
            it is the input of a model that has one, and the gain of every other method is scaled to match.
        speed: Also measure the costs of each model, as `profile_models` does.
        config: TOML file of training settings for every model.
        weights: As for `train`.
        device: Device for training, prediction and profiling.
        workers: Where scoring runs.
        overwrite: Replace files that are not earlier outputs. Trained weights are never replaced.
        **settings: Training settings for every model, such as `steps` or `minutes`. They override `config`.

    Raises:
        InputError: An input is invalid, a test set contains training data, or an output may not be replaced.

    Example:
        >>> import gmdata, gmlut
        >>> from gmdata.synthetic import render_scene
        >>> for seed in range(2):
        ...     gmdata.write_hdr(f"scenes/{seed}.exr", render_scene(seed, (64, 96)))
        >>> workers = gmdata.Workers(0)
        >>> _ = gmdata.build("scenes", "data", test=1, val=0, workers=workers)
        >>> board = gmlut.compare_models("data", "out", models=["sdr"], speed=False, workers=workers)
        >>> [row["method"] for row in board.rows]
        ['sdr']
    """
    root = Path(out)
    cache_directory = root / "cache"
    metric_names = Protocol().select_metrics(metrics)
    track_names = [check_track(name) for name in dict.fromkeys([tracks] if isinstance(tracks, str) else tracks)]
    if not track_names:
        raise InputError(f"tracks must name at least one track, got {tracks!r}")
    training_set = Dataset(dataset)
    test_sets = select_test_sets(training_set, to_paths(tests))
    plans = _create_plans(training_set, models, read_settings(config, settings), domain, weights, seeds)
    _check_method_names([*plans, *(path.resolve().name for path in to_paths(predictions))])
    model_evaluations = {
        name: list_model_evaluations(plan.config.model, name, test_sets, track_names, root)
        for name, plan in plans.items()
    }
    external_evaluations = [
        item for path in to_paths(predictions) for item in list_external_evaluations(path, test_sets, track_names, root)
    ]
    evaluations = [item for items in model_evaluations.values() for item in items] + external_evaluations
    select_device(device)

    with lock_directory(root):
        check_summary_outputs(root, overwrite=overwrite)
        for name, plan in plans.items():
            check_run_outputs(get_run_directory(root, name), cache_directory, plan, overwrite=overwrite)
            for item in model_evaluations[name]:
                check_prediction_outputs(item.test_set, item.predictions, overwrite=overwrite)
        for item in evaluations:
            check_score_output(item.score_file, item.predictions, item.test_set, overwrite=overwrite)
            if item.unscaled_predictions:
                check_scaled_outputs(item.unscaled_predictions, item.test_set, item.predictions, overwrite=overwrite)

        score_journal = Journal[bool](root / ".gmlut-scores-journal")
        for item in external_evaluations:  # first, so that a missing prediction is reported before training
            if item.unscaled_predictions:
                scale_predictions(item.unscaled_predictions, item.test_set, item.predictions)
            score_predictions(item, metric_names, score_journal, workers, overwrite)
        runs: dict[str, list[Run]] = defaultdict(list)
        for name, plan in plans.items():
            run = execute_run(plan, get_run_directory(root, name), cache_directory, device, overwrite=overwrite)
            for item in model_evaluations[name]:
                result = predict_files(
                    item.test_set,
                    item.predictions,
                    weights=run.directory,
                    model=item.method,
                    max_gain="reference" if item.track == "max-gain" else None,
                    device=device,
                    overwrite=overwrite,
                )
                raise_on_failures(name, result.failures)
                score_predictions(item, metric_names, score_journal, workers, overwrite)
            runs[plan.config.model].append(run)

        costs_journal = Journal[CostRow](root / ".gmlut-costs-journal")
        cost_rows = []
        for name, model_runs in runs.items():
            plan = plans[name]
            budget = _format_budget(model_runs) if plan.model.learned else ""
            row = _BudgetRow(method=name, parameters=plan.model.count_parameters(), budget=budget)
            cost_rows.append({**row, **_profile_with_journal(plan, device, costs_journal)} if speed else row)
        costs_path = root / COSTS_NAME
        write_table(costs_path, _COSTS_COLUMNS, cost_rows)
        remove_partial_files([costs_path])
        score_files = [item.score_file for item in evaluations]
        tables = [root / name for name in _LEADERBOARD_NAMES]
        board = gmeval.build_leaderboard(score_files, tables, costs=costs_path, seeds=True, overwrite=overwrite)
        gmeval.write_report(score_files, root / REPORT_NAME, costs=costs_path, seeds=True, overwrite=overwrite)
    return board


def check_summary_outputs(root: Path, *, overwrite: bool) -> None:
    """Raise `InputError` unless a comparison may write its costs, leaderboard and report into `root`."""
    check_output(root / COSTS_NAME, match_header(_COSTS_COLUMNS), overwrite=overwrite)
    for name in _LEADERBOARD_NAMES:
        check_leaderboard_output(root / name, overwrite=overwrite)
    check_report_output(root / REPORT_NAME, overwrite=overwrite)


def get_run_directory(root: Path, model: str) -> Path:
    """Return the run directory of `model` in the comparison `root`."""
    return root / "runs" / get_file_stem(model)


def _create_plans(
    dataset: Dataset,
    models: Sequence[str] | None,
    settings: Settings,
    domain: str | None,
    weights: PathLike | None,
    seed_count: int,
) -> dict[str, RunPlan]:
    """Return the runs by name: MODEL for the first seed, and MODEL-seedN for each further seed N."""
    if not 1 <= seed_count <= MAX_SEED_COUNT:
        raise InputError(f"seeds must be from 1 to {MAX_SEED_COUNT}, got {seed_count}")
    if "model" in settings:
        configured_model = str(settings["model"])
        if models is not None and list(models) != [configured_model]:
            raise InputError(
                f"--config sets model={configured_model!r}, but --models is {','.join(models)}: remove one"
            )
        models = [configured_model]
    plans = {}
    for name in dict.fromkeys(DEFAULT_MODELS if models is None else models):
        overrides: Settings = {"model": name}
        if domain and name in _FIXED_DOMAIN_MODELS:
            logger.info("%s: its target domain is fixed, so domain=%s does not apply", name, domain)
        elif domain:
            overrides["options"] = {"domain": domain}
        first = plans[name] = create_run_plan(dataset, merge_settings(settings, overrides), weights)
        for seed in range(first.config.seed + 1, first.config.seed + (seed_count if first.model.learned else 1)):
            seed_settings = merge_settings(settings, {**overrides, "seed": seed})
            plans[f"{name}-seed{seed}"] = create_run_plan(dataset, seed_settings, weights)
    return plans


def _check_method_names(names: list[str]) -> None:
    """Reject methods that would have the same score file, even on a file system that ignores letter case."""
    if not names:
        raise InputError("there is no method to compare: models and predictions are both empty")
    names_by_stem: dict[str, str] = {}
    for name in names:
        stem = normalise_name(get_file_stem(name))
        if stem in names_by_stem:
            raise InputError(
                f"the methods {names_by_stem[stem]!r} and {name!r} would write the same files:"
                " each model and each directory of predictions needs a distinct name"
            )
        names_by_stem[stem] = name


def _format_budget(runs: list[Run]) -> str:
    """Describe the budget of each seed of one model. A time limit gives the range of the step counts."""
    config = runs[0].config
    if config.minutes is None:
        return f"{config.steps} steps"
    step_counts = [run.history[-1]["step"] for run in runs]
    step_range = " to ".join(map(str, sorted({min(step_counts), max(step_counts)})))
    return f"{config.minutes:g} min ({step_range} steps)"


def _profile_with_journal(plan: RunPlan, device: str | None, journal: Journal[CostRow]) -> CostRow:
    """Return the costs of the model with its options, from the journal if it was measured on this device."""
    name, options = plan.config.model, plan.config.options
    key = compute_digest(name, options, describe_device(select_device(device)), __version__)
    if key in journal.records:
        return journal.records[key]
    logger.info("%s: profiling", name)
    row = profile_model(name, options, device)
    journal.add(key, row)
    return row
