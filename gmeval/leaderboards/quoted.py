"""A user's table of published scores."""

import logging
import math
from collections import defaultdict
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import cast

from gmdata.errors import InputError, attach_error_path
from gmdata.runtime.csv_io import read_table

from ..metrics import METRICS
from .grouping import RankingKey
from .rows import LeaderboardRow

logger = logging.getLogger(__name__)
_TEXT_COLUMNS = ("method", "dataset", "track", "preset", "source")
_MISSING_SCORES = ("", "-", "\N{EN DASH}")


def read_quoted_rows(
    path: Path, rankings: list[RankingKey], preset: str | None
) -> dict[RankingKey, list[LeaderboardRow]]:
    """Read a CSV file with a `method` column, keys of `METRICS`, and optionally the other `_TEXT_COLUMNS`.

    Args:
        path: The table.
        rankings: The test sets and tracks of the computed scores.
        preset: The preset of the computed scores.

    Raises:
        InputError: A row has no valid score, belongs to none of `rankings`, or repeats a method.
    """
    rows: dict[RankingKey, list[LeaderboardRow]] = defaultdict(list)
    with attach_error_path(path):
        records = list(read_table(path, ["method"]))
        if not records:
            raise InputError("has no rows")
        if ignored := [column for column in records[0] if column and column not in (*METRICS, *_TEXT_COLUMNS)]:
            logger.warning("%s: these columns are not metric names, and are ignored: %s", path, ", ".join(ignored))
        for record in records:
            key = _find_ranking(record, rankings, preset)
            if any(row["method"] == record["method"] for row in rows[key]):
                raise InputError(f"method={record['method']!r} occurs in more than one row for {key.dataset}")
            rows[key].append(_parse_row(record, key, record.get("source") or path.name))
    return rows


def _find_ranking(record: dict[str, str], rankings: list[RankingKey], preset: str | None) -> RankingKey:
    subject = f"method={record['method']!r}"
    if record.get("preset") not in (None, "", preset):
        raise InputError(f"{subject} has preset={record['preset']!r}, but the score files have preset={preset!r}")
    datasets = list(dict.fromkeys(key.dataset for key in rankings))
    dataset = record.get("dataset") or (datasets[0] if len(datasets) == 1 else "")
    if dataset not in datasets:
        raise InputError(f"{subject}: dataset must be one of {', '.join(datasets)}, got {dataset!r}")
    key = RankingKey(dataset, record.get("track") or "blind")
    if key not in rankings:
        raise InputError(f"{subject}: no score file of {dataset} has track={key.track!r}")
    return key


def _parse_row(record: dict[str, str], key: RankingKey, source: str) -> LeaderboardRow:
    scores = {name: _parse_score(record, name) for name in METRICS if record.get(name, "") not in _MISSING_SCORES}
    if not scores:
        raise InputError(f"method={record['method']!r} has no score in a column that is named after a metric")
    digits = {name: max(0, -int(score.as_tuple().exponent)) for name, score in scores.items()}
    row = LeaderboardRow(
        dataset=key.dataset, method=record["method"], not_significant=[], quoted=source, quoted_digits=digits
    )
    if key.track != "blind":
        row["track"] = key.track
    return cast(LeaderboardRow, {**row, **{name: float(score) for name, score in scores.items()}})


def _parse_score(record: dict[str, str], metric: str) -> Decimal:
    """Parse to a `Decimal`, which keeps the number of digits. A decimal comma is accepted."""
    try:
        score = Decimal(record[metric].replace(",", "."))
    except InvalidOperation:
        score = Decimal("NaN")
    if not (score.is_finite() and math.isfinite(score)):
        raise InputError(f"method={record['method']!r}: {metric} must be a finite number, got {record[metric]!r}")
    return score
