"""A leaderboard as a LaTeX table that fits the text width of a two-column page.

Columns that do not fit continue in a further block below. Widths are estimated from character counts, so the result
is also scaled down if it is still wider than the line, or taller than the page.
"""

import math
import re
from collections.abc import Sequence

from .rows import Cell, FormattedTable, replace_unprintable

TEXT_WIDTH_INCHES = 6.875  # of a CVPR page
_TEXT_WIDTH_POINTS = TEXT_WIDTH_INCHES * 72.27
_DIGIT_POINTS = 4.25  # in Computer Modern at 8 points; Times is narrower
_COLUMN_GAP_POINTS = 9
_NARROW_CHARACTERS = frozenset(" .,:-()†fijlrt")
_HEADING_LINE_LENGTH = 7
_PROLOGUE = r"\begingroup\footnotesize\setlength{\tabcolsep}{4.5pt}\sbox0{\begin{tabular}{@{}c@{}}"
# \resizebox is from graphicx, which the document need not load.
_EPILOGUE = (
    "\\end{tabular}}%\n"
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi"
    "\n"
    r"\ifdim\dimexpr\ht0+\dp0>0.95\textheight\sbox0{\resizebox*{!}{0.95\textheight}{\usebox0}}\fi\fi\usebox0\endgroup"
)
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "{''}",
        "†": r"$^\dagger$",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "μ": r"$\mu$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
    }
)


def format_latex(tables: list[FormattedTable], footnote: str) -> str:
    """Return one box for a `table` or `table*` environment, followed by `footnote` as a comment."""
    columns = tables[0].columns
    indices = list(range(1, len(columns)))
    if len(_split_columns(tables, indices)) == 1:
        blocks = [_format_block(tables, indices)]
    else:
        score_indices = [index for index in indices if not columns[index].is_cost]
        blocks = [_format_block(tables, part) for part in _split_columns(tables, score_indices)]
        cost_indices = [index for index in indices if columns[index].is_cost]
        rows = [row for table in tables for row in table.rows if any(row[index].text for index in cost_indices)]
        cost_tables = [FormattedTable("", columns, list({row[0].text: row for row in rows}.values()))]
        blocks += [_format_block(cost_tables, part) for part in _split_columns(cost_tables, cost_indices)]
    body = " \\\\ \\addlinespace\n".join(blocks)
    return f"{_PROLOGUE}\n{body}\n{_EPILOGUE}\n% {replace_unprintable(footnote)}\n"


def _split_columns(tables: list[FormattedTable], indices: list[int]) -> list[list[int]]:
    """Split `indices` into the fewest parts of equal length that fit together with the method names."""
    widths = {index: _estimate_column_width(tables, index) for index in [0, *indices]}
    parts = []
    for part_count in range(1, len(indices) + 1):
        length = math.ceil(len(indices) / part_count)
        parts = [indices[start : start + length] for start in range(0, len(indices), length)]
        if all(sum(widths[index] for index in [0, *part]) <= _TEXT_WIDTH_POINTS for part in parts):
            break
    return parts


def _estimate_column_width(tables: list[FormattedTable], index: int) -> float:
    """Return the width in points. A long name is capped, because more blocks cannot make it fit."""
    texts = [*_split_heading(tables[0].columns[index].heading)]
    texts += [row[index].text for table in tables for row in table.rows]
    digit_count = max(sum(map(_estimate_character_width, text)) for text in texts)
    return min(digit_count * _DIGIT_POINTS, _TEXT_WIDTH_POINTS / 3) + _COLUMN_GAP_POINTS


def _estimate_character_width(character: str) -> float:
    """Return the width relative to a digit."""
    return 0.6 if character in _NARROW_CHARACTERS else 1.4 if character.isupper() or character == "±" else 1


def _split_heading(heading: str) -> tuple[str, str]:
    """Return the two lines of a heading, broken at the space or hyphen that gives the narrowest column."""
    splits = [(heading[: match.end()].strip(), heading[match.end() :]) for match in re.finditer(r" (?=..)|-", heading)]
    if len(heading) <= _HEADING_LINE_LENGTH or not splits:
        return "", heading
    return min(splits, key=lambda lines: max(map(len, lines)))


def _format_block(tables: list[FormattedTable], value_indices: list[int]) -> str:
    indices = [0, *value_indices]
    lines = [rf"\begin{{tabular}}{{l{'r' * len(value_indices)}}}", r"\toprule"]
    headings = [_split_heading(tables[0].columns[index].heading) for index in indices]
    lines += [_format_row([Cell(text) for text in line]) for line in zip(*headings, strict=True) if any(line)]
    for table in tables:
        lines.append(r"\midrule")
        if table.title:
            lines.append(rf"\multicolumn{{{len(indices)}}}{{l}}{{\emph{{{_escape(table.title)}}}}} \\")
        lines += [_format_row([row[index] for index in indices]) for row in table.rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _format_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_format_cell, cells)) + r" \\"


def _format_cell(cell: Cell) -> str:
    """A score's dagger extends into the column gap, so that the digits stay aligned."""
    has_dagger = cell.value is not None and cell.text.endswith("†")
    text = _escape(cell.text[:-1] if has_dagger else cell.text)
    return (rf"\textbf{{{text}}}" if cell.is_best else text) + (rf"\rlap{{{_escape('†')}}}" if has_dagger else "")


def _escape(text: str) -> str:
    return replace_unprintable(text).translate(_ESCAPES)
