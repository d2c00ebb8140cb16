"""A self-contained HTML page with the leaderboard, its charts and each method's worst images."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from gmdata.errors import InputError
from gmdata.runtime.atomic_io import remove_partial_files, write_bytes
from gmdata.runtime.outputs import check_output, create_marker, match_signature, sign_text
from gmdata.runtime.paths import PathLike, to_paths

from ..metrics import METRICS
from .grouping import group_score_files
from .plots import plot_quality_against_speed, plot_score_distribution
from .ranking import rank_methods
from .rows import FormattedTable, get_ranking_key
from .scored_images import ERROR_COLOUR_MAP, ERROR_RANGE
from .table import Leaderboard
from .worst_images import RenderedImage, render_worst_images

_MARKER = create_marker("report")


class _Section(NamedTuple):
    """The content for one test set."""

    table: FormattedTable
    charts: dict[str, bytes]  # SVG files by title
    worst_images: dict[str, list[RenderedImage]]  # by method


def write_report(
    score_files: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    rank_by: str | None = None,
    costs: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    seeds: bool = False,
    quoted: PathLike | None = None,
    worst: int = 3,
    overwrite: bool = False,
) -> None:
    """Write an HTML report that needs no network access.

    Images are read from the paths that were scored. If they are no longer there, the page says so.

    Args:
        score_files: Files that `score_folder` wrote.
        out: The HTML file to write.
        rank_by: As for `build_leaderboard`.
        costs: As for `build_leaderboard`.
        metrics: As for `build_leaderboard`.
        seeds: As for `build_leaderboard`. The score distribution and the images are those of the first seed.
        quoted: As for `build_leaderboard`.
        worst: Number of lowest-scoring images to show for each method.
        overwrite: Replace an existing file that is not an unedited earlier report.

    Example:
        >>> import gmdata, gmeval, numpy as np
        >>> gmdata.write_hdr("gt/a.exr", gmdata.HdrImage(np.full((16, 16, 3), 2.0)))
        >>> gmdata.write_hdr("dim/a.exr", gmdata.HdrImage(np.full((16, 16, 3), 1.0)))
        >>> scores = gmeval.score_folder("dim", "gt", "dim.csv", metrics="psnr_pq", workers=gmdata.Workers(0))
        >>> gmeval.write_report(scores.path, "report.html")
    """
    if worst < 0:
        raise InputError(f"worst must not be negative, got {worst}")
    score_paths, report_path = to_paths(score_files), Path(out)
    check_report_output(report_path, overwrite=overwrite, inputs=[*score_paths, *filter(None, [costs, quoted])])
    rankings = group_score_files(score_paths, seeds=seeds)
    leaderboard = rank_methods(rankings, rank_by=rank_by, costs=costs, metrics=metrics, quoted=quoted)
    metric = leaderboard.ranked_by
    sections = []
    for (key, methods), table in zip(rankings.items(), leaderboard.format_tables(), strict=True):
        rows = [row for row in leaderboard.rows if get_ranking_key(row) == key and "quoted" not in row]
        methods_by_name = {item.method: item for item in methods}
        ranked_methods = [methods_by_name[row["method"]] for row in rows]
        figures = {
            "Quality against speed": plot_quality_against_speed(rows, metric),
            "Score distribution": plot_score_distribution(ranked_methods, metric),
        }
        charts = {title: _encode_svg(figure) for title, figure in figures.items() if figure is not None}
        worst_images = {
            item.method: render_worst_images(item.scores, metric, worst) for item in ranked_methods if worst > 0
        }
        sections.append(_Section(table, charts, worst_images))
    write_bytes(report_path, sign_text(_render_page(leaderboard, sections), _MARKER, "<!-- {} -->"))
    remove_partial_files([report_path])


def check_report_output(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Check that a report may be written to `path`.

    Args:
        path: Path of the HTML file.
        overwrite: Allow replacing a file that is not an unedited earlier report.
        inputs: Files that must never be replaced.

    Raises:
        InputError: `path` is a file that must be kept.
    """
    check_output(Path(path), match_signature(_MARKER), overwrite=overwrite, inputs=to_paths(inputs))


def _render_page(leaderboard: Leaderboard, sections: list[_Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gmeval.leaderboards", "."),
        autoescape=True,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["to_data_uri"] = _to_data_uri
    return environment.get_template("report.html.jinja").render(
        sections=sections,
        footnote=leaderboard.format_footnote(),
        metric=METRICS[leaderboard.ranked_by],
        error_range=ERROR_RANGE,
        gradient_colours=", ".join(to_hex(ERROR_COLOUR_MAP(level)) for level in np.linspace(0, 1, 9)),
    )


def _to_data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _encode_svg(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return stream.getvalue()
