"""The `gmeval` command."""

from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import click
from click.core import ParameterSource

import gmeval
from gmdata.formats.colour_defaults import ColourDefaults
from gmeval.metrics import METRICS
from gmeval.presets import PRESETS
from gmeval.protocol import DISPLAYS, TRACKS, HdrVdpInstallation, Protocol, compute_pixels_per_degree

from .options import (
    PATH,
    PRIMARIES,
    SPLITS,
    Command,
    add_colour_default_options,
    add_worker_options,
    create_command_group,
    exit_on_failures,
    overwrite_option,
)

if TYPE_CHECKING:
    from gmdata import Workers


class _RankingOptions(TypedDict):
    rank_by: str | None
    metrics: str | None
    costs: Path | None
    seeds: bool
    quoted: Path | None
    overwrite: bool


@create_command_group
def main() -> None:
    """Score HDR predictions, and rank methods."""


@main.command("score", epilog=f"Metrics: {', '.join(METRICS)}.")
@click.argument("predictions", metavar="PRED", type=PATH)
@click.argument("references", metavar="GT", type=PATH)
@click.option("--out", type=PATH, default="scores.csv", help="Score file to write.")
@click.option("--preset", type=click.Choice(tuple(PRESETS)), help="Use a benchmark's layout, encoding and metrics.")
@click.option(
    "--metrics", default="default", help="Comma-separated names, 'default' (the first eight, or the preset's) or 'all'."
)
@click.option("--method", help="Method name on leaderboards.  [default: the name of the score file]")
@click.option("--dataset", help="Test set name on leaderboards.  [default: the preset, or the name of GT]")
@click.option("--split", type=SPLITS, default="test", help="Split to score if GT is a data set.")
@click.option(
    "--track",
    type=click.Choice(TRACKS),
    default="blind",
    help="Whether the method was given each reference's maximum gain.",
)
@click.option("--primaries", type=PRIMARIES, default=Protocol.primaries, help="Primaries for PSNR, SSIM and SR-SIM.")
@click.option("--white", type=float, default=Protocol.white_nits, help="Luminance of linear 1.0 (SDR white), in cd/m2.")
@click.option("--peak", type=float, help="Divisor of the linear metrics, in cd/m2.  [default: each reference's peak]")
@add_colour_default_options("pred-", "predictions")
@add_colour_default_options("gt-", "references")
@click.option("--ppd", type=float, help="Pixels per degree for HDR-VDP-3.  [default: 50]")
@click.option(
    "--screen",
    type=(float, int, int, float),
    metavar="INCHES W H METRES",
    help="Compute --ppd from a screen's diagonal, resolution and viewing distance.",
)
@click.option("--display", type=click.Choice(DISPLAYS), default=Protocol.display, help="Display type for HDR-VDP-3.")
@click.option("--maps", type=PATH, help="Write HDR-VDP-3's visibility maps to this directory.")
@click.option("--official", type=PATH, help="Run the official HDR-VDP-3 from this directory.")
@click.option("--interpreter", default=HdrVdpInstallation.program, help="Octave or MATLAB, for --official.")
@click.option("--timeout", default=HdrVdpInstallation.timeout_seconds, help="Seconds per image, for --official.")
@overwrite_option
@add_worker_options
def run_score(
    *,
    predictions: Path,
    references: Path,
    out: Path,
    preset: str | None,
    metrics: str,
    method: str | None,
    dataset: str | None,
    split: str,
    track: str,
    primaries: str,
    white: float,
    peak: float | None,
    pred_transfer: str | None,
    pred_primaries: str | None,
    pred_unit: str | None,
    gt_transfer: str | None,
    gt_primaries: str | None,
    gt_unit: str | None,
    ppd: float | None,
    screen: tuple[float, int, int, float] | None,
    display: str,
    maps: Path | None,
    official: Path | None,
    interpreter: str,
    timeout: float,
    overwrite: bool,
    workers: "Workers",
) -> None:
    """Score the images in PRED against the references in GT, a directory or a data set; or score two videos."""
    for name in ("primaries", "white", "peak") if preset else ():
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--preset {preset} sets --{name}: remove one")
    protocol = Protocol(
        primaries=primaries,
        white_nits=white,
        peak_nits=peak,
        pixels_per_degree=_select_pixels_per_degree(ppd, screen),
        display=display,
        official=HdrVdpInstallation(official, interpreter, timeout) if official else None,
        preset=preset,
    )
    scores = gmeval.score_folder(
        predictions,
        references,
        out,
        metrics=metrics,
        protocol=protocol,
        prediction_defaults=ColourDefaults(pred_transfer, pred_primaries, pred_unit),
        reference_defaults=ColourDefaults(gt_transfer, gt_primaries, gt_unit),
        method=method,
        dataset=dataset,
        split=split,
        track=track,
        maps=maps,
        workers=workers,
        overwrite=overwrite,
    )
    if failures := scores.failures:
        click.echo(f"No means: {len(failures)} of {len(scores.rows)} images could not be scored.", err=True)
        exit_on_failures(failures)
    means = scores.means()
    click.echo(f"Means of {len(scores.rows)} images; the score of each image is in {out}")
    for name in scores.metrics:
        click.echo(f"  {name:<24}{means[name]:.{METRICS[name].digits + 1}f}")
    if errors := scores.list_temporal_errors():
        summary = f"{sum(errors) / len(errors):.4f} stops; at most {max(errors):.4f} in {len(errors)} frame pairs"
        click.echo(f"  {'temporal_error':<24}{summary}")


def _select_pixels_per_degree(ppd: float | None, screen: tuple[float, int, int, float] | None) -> float:
    if screen is None:
        return Protocol.pixels_per_degree if ppd is None else ppd
    if ppd is not None:
        raise click.UsageError("give --ppd or --screen, not both")
    diagonal_inches, width, height, distance_metres = screen
    return compute_pixels_per_degree(diagonal_inches, (width, height), distance_metres)


_score_files_argument = click.argument("score_files", metavar="SCORES.csv...", nargs=-1, required=True, type=PATH)


def _add_ranking_options(command: Command) -> Command:
    rank_by = click.option("--rank-by", metavar="METRIC", help="Metric to sort by.  [default: psnr_pq]")
    metrics = click.option("--metrics", help="Comma-separated metrics to show.  [default: all that the files have]")
    costs = click.option("--costs", type=PATH, help="CSV of each method's size and time, from gmlut speed.")
    seeds = click.option("--seeds", is_flag=True, help="Combine the files with the same method name as training seeds.")
    quoted = click.option("--quoted", type=PATH, help="CSV of published scores to include, labelled as quoted.")
    return _score_files_argument(rank_by(metrics(costs(seeds(quoted(overwrite_option(command)))))))


@main.command("leaderboard")
@click.option(
    "--out",
    type=PATH,
    multiple=True,
    default=["leaderboard.csv"],
    help="A .csv, .md or .tex file, or a .bib file with the citations of the metrics. Repeatable.",
)
@_add_ranking_options
def run_leaderboard(score_files: tuple[Path, ...], out: tuple[Path, ...], **options: Unpack[_RankingOptions]) -> None:
    """Rank methods on each test set. Score files with different protocols or references are rejected."""
    click.echo(gmeval.build_leaderboard(score_files, out, **options).to_markdown(), nl=False)


@main.command("report")
@click.option("--out", type=PATH, default="report.html", help="HTML file to write.")
@click.option("--worst", type=click.IntRange(0, 50), default=3, help="Number of images to show for each method.")
@_add_ranking_options
def run_report(score_files: tuple[Path, ...], out: Path, worst: int, **options: Unpack[_RankingOptions]) -> None:
    """Write an offline HTML page with the leaderboard, charts, and the worst images with error maps."""
    gmeval.write_report(score_files, out, worst=worst, **options)
    click.echo(out)


@main.command("figure")
@_score_files_argument
@click.option("--out", type=PATH, default="figure.pdf", help="A .pdf or .png file.")
@click.option(
    "--image",
    "images",
    multiple=True,
    metavar="NAME",
    help="An image's name in the first score file. Repeatable.  [default: the image with the median score]",
)
@click.option(
    "--crop",
    "crops",
    type=(int, int, int, int),
    multiple=True,
    metavar="X Y W H",
    help="The region to enlarge, in pixels; one for each image.  [default: where the mean error is largest]",
)
@click.option("--metric", help="The score to show for each image.  [default: psnr_pq]")
@overwrite_option
def run_figure(
    score_files: tuple[Path, ...],
    out: Path,
    images: tuple[str, ...],
    crops: tuple[tuple[int, int, int, int], ...],
    metric: str | None,
    overwrite: bool,
) -> None:
    """Plot methods side by side for a paper, with enlarged crops and error maps."""
    gmeval.plot_comparison(score_files, out, images=images, crops=crops, metric=metric, overwrite=overwrite)
    click.echo(out)
