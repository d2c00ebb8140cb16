"""A leaderboard, and its output as CSV, Markdown and LaTeX."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tabulate import tabulate

from gmdata.errors import InputError
from gmdata.runtime.atomic_io import remove_partial_files, write_bytes
from gmdata.runtime.csv_io import write_table
from gmdata.runtime.outputs import check_output, create_marker, match_header, match_signature, sign_text
from gmdata.runtime.paths import PathLike, to_paths

from ..metrics import METRICS
from ..protocol import PROTOCOL_COLUMNS
from ..score_file import list_extra_columns
from .citations import format_bibtex
from .costs import COST_COLUMNS
from .latex import format_latex
from .rows import FormattedTable, LeaderboardRow, format_tables, replace_unprintable

if TYPE_CHECKING:
    import pandas as pd

_MARKER = create_marker("leaderboard")
_MAX_HEADER_BYTES = 1 << 16
_STATISTICS_COLUMNS = (
    *("ranked_by", "rank", "images", "interval_low", "interval_high"),
    *("lead", "lead_low", "lead_high", "not_significant"),
)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*|<>\[\]&~$#]|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True)
class Leaderboard:
    """The ranking of methods on one or more test sets.

    Attributes:
        rows: One row for each test set, track and method. Within a ranking, the best method is first.
        metrics: The metrics that at least one method has.
        ranked_by: The metric that determines the order.
        protocol: Result of `Protocol.to_columns`, which is the same for all rows.
    """

    rows: list[LeaderboardRow]
    metrics: tuple[str, ...]
    ranked_by: str
    protocol: dict[str, str]

    def write(self, path: PathLike) -> None:
        """Write a .csv, .md, .tex or .bib file, replacing any file at `path`."""
        path = Path(path)
        suffix = _get_format_suffix(path)
        if suffix == ".md":
            write_bytes(path, sign_text(self.to_markdown() + "\n", _MARKER, "<!-- {} -->"))
        elif suffix == ".tex":
            write_bytes(path, sign_text(self.to_latex(), _MARKER, "% {}"))
        elif suffix == ".bib":
            write_bytes(path, sign_text(self.to_bibtex(), _MARKER, "% {}"))
        else:
            constant_cells = {"ranked_by": self.ranked_by, **self.protocol}
            records = [
                {"track": "blind", **row, **constant_cells, "not_significant": " ".join(row["not_significant"])}
                for row in self.rows
            ]
            write_table(path, _list_csv_columns(self.metrics, set(self.protocol).union(*self.rows)), records)
        remove_partial_files([path])

    def to_frame(self) -> "pd.DataFrame":
        """Return `rows` as a pandas DataFrame, with NaN for missing values."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def to_markdown(self) -> str:
        """Return Markdown tables with aligned columns, which are also readable in a terminal."""
        paragraphs = []
        for title, columns, rows in self.format_tables():
            headings = [column.heading for column in columns]
            texts = [[_escape_markdown(cell.text) for cell in row] for row in rows]
            alignments = ["left"] + ["right"] * (len(headings) - 1)
            table = tabulate(texts, headings, "pipe", disable_numparse=True, colalign=alignments)
            paragraphs += [_escape_markdown(title), table]
        return "\n\n".join([*paragraphs, self.format_footnote()]) + "\n"

    def to_latex(self) -> str:
        """Return a table for the booktabs package that fits a two-column page, with the best scores in bold."""
        return format_latex(self.format_tables(), self.format_footnote())

    def to_bibtex(self) -> str:
        """Return BibTeX entries for the metrics and the preset's benchmark."""
        return format_bibtex(self.metrics, self.protocol.get("preset"))

    def format_tables(self) -> list[FormattedTable]:
        """Return one table for each test set and track. All tables have the same headings."""
        return format_tables(self.rows, self.metrics, self.ranked_by)

    def format_footnote(self) -> str:
        """Return the meaning of the symbols that the cells have, followed by the protocol."""
        sentences = []
        has_seeds = any("seeds" in row for row in self.rows)
        if has_seeds:
            sentences.append("± is the standard deviation over training seeds.")
        if any(row["not_significant"] for row in self.rows):
            units = "images and seeds" if has_seeds else "images"
            sentences.append(
                "† The margin over the next best computed score in the column is not significant"
                f" (paired bootstrap over {units}, 95%)."
            )
        if sources := dict.fromkeys(row["quoted"] for row in self.rows if "quoted" in row):
            sentences.append(f"Quoted scores were not computed here, and come from {'; '.join(sources)}.")
        settings = ", ".join(f"{column.replace('_', ' ')} {value}" for column, value in self.protocol.items())
        return " ".join([*sentences, f"Protocol: {settings}."])


def check_leaderboard_output(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Check that a leaderboard may be written to `path`.

    Args:
        path: A .csv, .md, .tex or .bib file.
        overwrite: Allow replacing a file that is not an earlier leaderboard.
        inputs: Files that must never be replaced.

    Raises:
        InputError: `path` has another suffix, or is a file that must be kept.
    """
    path = Path(path)
    is_owned = _has_leaderboard_header if _get_format_suffix(path) == ".csv" else match_signature(_MARKER)
    check_output(path, is_owned, overwrite=overwrite, inputs=to_paths(inputs))


def _get_format_suffix(path: Path) -> str:
    if path.suffix.lower() not in (".csv", ".md", ".tex", ".bib"):
        raise InputError(f"the suffix of a leaderboard must be .csv, .md, .tex or .bib, got {path.suffix!r}", path)
    return path.suffix.lower()


def _list_csv_columns(metrics: tuple[str, ...], present: Collection[str]) -> list[str]:
    """Return the header. It ends with the optional columns that are in `present`."""
    score_and_cost_columns = [*metrics, *COST_COLUMNS, *list_extra_columns(metrics)]
    optional = ["preset", "track", "quoted", "seeds", *(f"{metric}_std" for metric in metrics)]
    columns = ["method", "dataset", *score_and_cost_columns, *_STATISTICS_COLUMNS, *PROTOCOL_COLUMNS]
    return columns + [column for column in optional if column in present]


def _has_leaderboard_header(path: Path) -> bool:
    """Return whether the header is exactly that of a leaderboard, with any selection of metrics."""
    with path.open(encoding="utf-8", errors="replace") as stream:
        columns = stream.readline(_MAX_HEADER_BYTES).rstrip().split(",")
    metrics = tuple(column for column in columns if column in METRICS)
    return match_header(_list_csv_columns(metrics, columns))(path)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", replace_unprintable(text))
