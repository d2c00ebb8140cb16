"""Ranking of methods, with confidence intervals and significance tests."""

import math
import statistics
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from gmdata.errors import InputError
from gmdata.runtime.hashing import compute_digest
from gmdata.runtime.paths import PathLike, to_paths

from ..metrics import DEFAULT_METRICS, METRICS, list_score_columns, select_metrics
from ..presets import get_preset
from ..score_file import get_score
from . import bootstrap
from .costs import read_costs
from .grouping import MethodScores, RankingKey, group_score_files
from .quoted import read_quoted_rows
from .rows import LeaderboardRow
from .table import Leaderboard, check_leaderboard_output

_DEFAULT_RANKING_METRIC = "psnr_pq"


def build_leaderboard(
    score_files: PathLike | Iterable[PathLike],
    out: PathLike | Iterable[PathLike] = (),
    *,
    rank_by: str | None = None,
    costs: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    seeds: bool = False,
    quoted: PathLike | None = None,
    overwrite: bool = False,
) -> Leaderboard:
    """Rank the methods on each test set.

    Args:
        score_files: Files that `score_folder` wrote, one for each method and test set.
        out: Files to write, each ending in .csv, .md or .tex, or in .bib for the citations of the metrics.
        rank_by: A key of `METRICS`. The default is `psnr_pq`, or else the first metric that all files have.
        costs: A CSV file with a `method` column, such as `gmlut speed --out` writes.
        metrics: The metrics to show, as for `score_folder`. The default is all that the files have.
        seeds: Combine the files that store the same method name, as training seeds of that method.
        quoted: A CSV file of published scores, with a `method` column and a column for each metric.
        overwrite: Replace existing files that are not earlier leaderboards.

    Raises:
        InputError: The scores cannot be compared, or an output would replace a file that must be kept.

    Example:
        >>> import gmdata, gmeval, numpy as np
        >>> for name, value in {"references": 2.0, "dim": 1.0, "close": 1.9}.items():
        ...     gmdata.write_hdr(f"{name}/a.exr", gmdata.HdrImage(np.full((16, 16, 3), value)))
        >>> for name in ("dim", "close"):
        ...     _ = gmeval.score_folder(
        ...         name, "references", f"{name}.csv", metrics="psnr_pq", workers=gmdata.Workers(0)
        ...     )
        >>> [row["method"] for row in gmeval.build_leaderboard(["dim.csv", "close.csv"]).rows]
        ['close', 'dim']
    """
    score_paths, output_paths = to_paths(score_files), to_paths(out)
    for path in output_paths:
        check_leaderboard_output(path, overwrite=overwrite, inputs=[*score_paths, *filter(None, [costs, quoted])])
    rankings = group_score_files(score_paths, seeds=seeds)
    leaderboard = rank_methods(rankings, rank_by=rank_by, costs=costs, metrics=metrics, quoted=quoted)
    for path in output_paths:
        leaderboard.write(path)
    return leaderboard


def rank_methods(
    rankings: dict[RankingKey, list[MethodScores]],
    *,
    rank_by: str | None = None,
    costs: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    quoted: PathLike | None = None,
) -> Leaderboard:
    """Rank the result of `group_score_files`. The other arguments are those of `build_leaderboard`."""
    score_sets = [method.scores for methods in rankings.values() for method in methods]
    protocol = score_sets[0].protocol
    quoted_rows = read_quoted_rows(Path(quoted), list(rankings), protocol.get("preset")) if quoted else {}
    available = {name for scores in score_sets for name in scores.metrics}
    available |= {name for rows in quoted_rows.values() for row in rows for name in METRICS if name in row}
    columns = _select_columns(metrics, available, protocol.get("preset"))
    common_metrics = [name for name in columns if all(name in scores.metrics for scores in score_sets)]
    ranking_metric = select_ranking_metric(rank_by, common_metrics)
    sign = -1 if METRICS[ranking_metric].higher_is_better else 1
    costs_by_method = read_costs(Path(costs)) if costs else {}
    rows = []
    for key, methods in rankings.items():
        ranking = _rank_test_set(key, methods, columns, ranking_metric) + quoted_rows.get(key, [])
        ranking.sort(key=lambda row: sign * get_score(row, ranking_metric) if ranking_metric in row else math.inf)
        rows += [cast(LeaderboardRow, {**row, **costs_by_method.get(row["method"], {})}) for row in ranking]
    return Leaderboard(rows, columns, ranking_metric, protocol)


def _select_columns(requested: str | Iterable[str] | None, available: set[str], preset: str | None) -> tuple[str, ...]:
    if requested is None or requested == "all":
        return tuple(name for name in METRICS if name in available)
    metrics = select_metrics(requested, get_preset(preset).metrics if preset else DEFAULT_METRICS)
    if missing := [name for name in metrics if name not in available]:
        raise InputError(f"metrics must be in the score files, but none has {', '.join(missing)}")
    return metrics


def select_ranking_metric(rank_by: str | None, common_metrics: list[str]) -> str:
    """Resolve `rank_by` to one of `common_metrics`. The default is `psnr_pq`, or else the first."""
    if rank_by:
        metric = select_metrics([rank_by])[0]
        if metric not in common_metrics:
            raise InputError(f"rank_by must be a selected metric that every score file has, got {metric}")
        return metric
    if not common_metrics:
        raise InputError("the score files have no metric in common to rank by")
    return _DEFAULT_RANKING_METRIC if _DEFAULT_RANKING_METRIC in common_metrics else common_metrics[0]


def _rank_test_set(
    key: RankingKey, methods: list[MethodScores], metrics: tuple[str, ...], ranking_metric: str
) -> list[LeaderboardRow]:
    """Return one row for each method, best first."""
    # Sorting by fingerprint aligns the images of all methods, whatever their files were named.
    frames = {
        item.method: [run.to_frame().sort_values(["gt_fingerprint", "name"]) for run in item.runs] for item in methods
    }
    group_indices = _assign_group_indices([frame for runs in frames.values() for frame in runs])
    image_count, group_count = len(group_indices), int(group_indices.max()) + 1
    samples = _resample_methods(frames, metrics, group_indices)
    means = {item.method: _summarise_seeds(item, metrics) for item in methods}
    mean_table = pd.DataFrame.from_dict(means, orient="index").reindex(columns=metrics).sort_index()

    def compute_interval(values: pd.Series) -> tuple[float, float]:
        if group_count == 1 and image_count > 1:
            return -math.inf, math.inf  # the variants of one scene give no estimate of the variance
        return bootstrap.compute_interval(values.to_numpy())

    ranks = mean_table[ranking_metric].rank(method="min", ascending=not METRICS[ranking_metric].higher_is_better)
    rows = {}
    for method in ranks.sort_values(kind="stable").index:
        low, high = compute_interval(samples[method, ranking_metric])
        row = LeaderboardRow(
            dataset=key.dataset,
            method=method,
            rank=int(ranks[method]),
            images=image_count,
            groups=group_count,
            interval_low=low,
            interval_high=high,
            not_significant=[],
        )
        if key.track != "blind":
            row["track"] = key.track
        rows[method] = cast(LeaderboardRow, {**row, **means[method]})

    for metric in metrics:
        sign = 1 if METRICS[metric].higher_is_better else -1
        best_first = (-sign * mean_table[metric].dropna()).sort_values(kind="stable").index
        for better, worse in pairwise(best_first):
            row = rows[better]
            low, high = compute_interval(sign * (samples[better, metric] - samples[worse, metric]))
            if group_count < bootstrap.MIN_GROUP_COUNT or low <= 0:
                row["not_significant"].append(metric)
            if metric == ranking_metric:
                better_mean, worse_mean = means[better][metric], means[worse][metric]
                row["lead"] = 0.0 if better_mean == worse_mean else abs(better_mean - worse_mean)  # inf - inf is NaN
                row["lead_low"], row["lead_high"] = low, high
    return list(rows.values())


def _summarise_seeds(method: MethodScores, metrics: tuple[str, ...]) -> dict[str, float]:
    """Return the mean of each score column. Several seeds also give `seeds` and each `METRIC_std`."""
    run_means = [run.means() for run in method.runs]
    summary: dict[str, float] = {"seeds": len(run_means)} if method.other_seeds else {}
    for column in list_score_columns(name for name in metrics if name in method.scores.metrics):
        values = [means[column] for means in run_means]
        summary[column] = statistics.mean(values)
        if method.other_seeds and column in metrics:
            summary[f"{column}_std"] = statistics.stdev(values) if math.isfinite(summary[column]) else math.nan
    return summary


def _assign_group_indices(frames: list[pd.DataFrame]) -> np.ndarray:
    """Number the group of each image, shape (images,). An image without a group is a group of its own.

    If the files disagree, for example because only some have a `group` column, the fewest groups are used.
    """
    groupings = [list(range(len(frames[0])))]
    for frame in frames:
        if "group" in frame:
            labels = ("group " + frame["group"].str.casefold()).fillna("image " + frame["name"])
            indices, _ = pd.factorize(labels)
            groupings.append(indices.tolist())
    return np.array(min(groupings, key=lambda indices: (max(indices), indices)))


def _resample_methods(
    frames: dict[str, list[pd.DataFrame]], metrics: tuple[str, ...], group_indices: np.ndarray
) -> pd.DataFrame:
    """Return bootstrap means, with one row for each resample and one column for each (method, metric)."""
    runs = [frame.reindex(columns=metrics, fill_value=0.0).to_numpy() for items in frames.values() for frame in items]
    run_means = bootstrap.resample_means(np.stack(runs, axis=1), group_indices)
    offsets = np.cumsum([len(items) for items in frames.values()])[:-1]
    samples = [
        bootstrap.resample_seeds(means, np.random.default_rng(int(compute_digest(method), 16)))
        for method, means in zip(frames, np.split(run_means, offsets, axis=1), strict=True)
    ]
    return pd.DataFrame(np.hstack(samples), columns=pd.MultiIndex.from_product([list(frames), metrics]))
