"""The rows of a leaderboard, and their formatting as cells of text that every output format uses."""

from typing import NamedTuple, NotRequired, TypedDict

from ..metrics import METRICS
from ..score_file import get_score
from .costs import COST_COLUMNS
from .grouping import RankingKey


class LeaderboardRow(TypedDict):
    """One method on one test set.

    A row also has the mean of each score column, and any known `COST_COLUMNS`. With several seeds, `METRIC_std` is
    the sample standard deviation of the seeds' means. A quoted row has no rank, counts, interval or lead.

    Attributes:
        dataset: Name of the test set.
        method: Name of the method.
        track: "max-gain" if the method was given each reference's maximum gain. A blind method has none.
        rank: 1 is the best. Equal means have equal ranks.
        images: Number of images.
        groups: Number of independent groups of images that the bootstrap resamples.
        seeds: Number of training seeds, if there are several.
        interval_low: Lower bound of the 95% interval of the ranking metric's mean.
        interval_high: Upper bound of that interval.
        lead: Margin over the next method, in the unit of the ranking metric. The last method has none.
        lead_low: Lower bound of the 95% interval of `lead`.
        lead_high: Upper bound of that interval.
        not_significant: The metrics in which the margin over the next method is not significant.
        quoted: The source of the scores, if they are quoted instead of computed.
        quoted_digits: Number of decimal places of each quoted score in its source.
    """

    dataset: str
    method: str
    track: NotRequired[str]
    rank: NotRequired[int]
    images: NotRequired[int]
    groups: NotRequired[int]
    seeds: NotRequired[int]
    interval_low: NotRequired[float]
    interval_high: NotRequired[float]
    lead: NotRequired[float]
    lead_low: NotRequired[float]
    lead_high: NotRequired[float]
    not_significant: list[str]
    quoted: NotRequired[str]
    quoted_digits: NotRequired[dict[str, int]]


class Cell(NamedTuple):
    """A formatted table cell, with its numeric value and whether that is the best in its column."""

    text: str
    value: float | None = None
    is_best: bool = False


class Column(NamedTuple):
    """The heading of a column, and whether it holds a cost, which does not depend on the test set."""

    heading: str
    is_cost: bool = False


class FormattedTable(NamedTuple):
    """One ranking, with one list of cells for each method. The first column holds the method's name."""

    title: str
    columns: list[Column]
    rows: list[list[Cell]]


def get_ranking_key(row: LeaderboardRow) -> RankingKey:
    """Return the test set and track of `row`."""
    return RankingKey(row["dataset"], row.get("track", "blind"))


def format_tables(all_rows: list[LeaderboardRow], metrics: tuple[str, ...], ranked_by: str) -> list[FormattedTable]:
    """Return one table for each test set and track. The arguments are the attributes of a `Leaderboard`."""
    cost_columns = [column for column in COST_COLUMNS if any(column in row for row in all_rows)]
    has_seeds = any("seeds" in row for row in all_rows)
    has_tracks = any("track" in row for row in all_rows)
    headings = ["Method", *map(_format_heading, metrics), f"{METRICS[ranked_by].label}, 95%"]
    columns = [*map(Column, headings), *([Column("Seeds")] if has_seeds else [])]
    columns += [Column(COST_COLUMNS[column].label, is_cost=True) for column in cost_columns]
    tables = []
    for key in dict.fromkeys(map(get_ranking_key, all_rows)):
        rows = [row for row in all_rows if get_ranking_key(row) == key]
        cells = [
            [
                Cell(f"{row['method']} (quoted)" if "quoted" in row else row["method"]),
                *(_create_score_cell(row, metric, rows) for metric in metrics),
                _create_interval_cell(row, METRICS[ranked_by].digits),
                *([Cell("" if "quoted" in row else str(row.get("seeds", 1)))] if has_seeds else []),
                *(_create_cost_cell(row, column) for column in cost_columns),
            ]
            for row in rows
        ]
        computed_row = next(row for row in rows if "quoted" not in row)
        tables.append(FormattedTable(_format_title(computed_row, has_tracks), columns, cells))
    return tables


def replace_unprintable(text: str) -> str:
    """Replace line breaks and other control characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def _format_title(row: LeaderboardRow, has_tracks: bool) -> str:
    track = ", given the maximum gain" if "track" in row else ", blind" if has_tracks else ""
    title = f"{row['dataset']}{track}: {_format_count(row['images'], 'image')}"
    return title if row["groups"] == row["images"] else f"{title} in {_format_count(row['groups'], 'group')}"


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _format_heading(metric: str) -> str:
    return f"{METRICS[metric].label} {'↑' if METRICS[metric].higher_is_better else '↓'}"


def _create_score_cell(row: LeaderboardRow, metric: str, test_set_rows: list[LeaderboardRow]) -> Cell:
    if metric not in row:
        return Cell("")
    value = get_score(row, metric)
    values = [get_score(other, metric) for other in test_set_rows if metric in other]
    best_value = max(values) if METRICS[metric].higher_is_better else min(values)
    digits = min(METRICS[metric].digits, row.get("quoted_digits", {}).get(metric, METRICS[metric].digits))
    deviation = f" ± {get_score(row, f'{metric}_std'):.{digits}f}" if f"{metric}_std" in row else ""
    dagger = "†" if metric in row["not_significant"] else ""
    is_best = len(test_set_rows) > 1 and value == best_value
    return Cell(f"{value:.{digits}f}{deviation}{dagger}", value, is_best)


def _create_interval_cell(row: LeaderboardRow, digits: int) -> Cell:
    return Cell("" if "quoted" in row else f"{row['interval_low']:.{digits}f} to {row['interval_high']:.{digits}f}")


def _create_cost_cell(row: LeaderboardRow, column: str) -> Cell:
    value = row.get(column, "")
    if not isinstance(value, float | int):
        return Cell(str(value))
    cost = COST_COLUMNS[column]
    return Cell(f"{value / cost.divisor:.{cost.digits}f}", value)
