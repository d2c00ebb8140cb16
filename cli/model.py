"""The `gmlut` command."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

import gmlut
from gmdata.errors import InputError
from gmeval.protocol import TRACKS
from gmlut.models import MODELS
from gmlut.video.encoding import ENCODERS, QUALITIES, VIDEO_FORMATS, VideoEncoding

from .options import (
    PATH,
    SPLITS,
    Command,
    add_worker_options,
    create_command_group,
    exit_on_failures,
    overwrite_option,
)

if TYPE_CHECKING:
    from gmdata import Workers

weights_option = click.option(
    "--weights", type=PATH, help="A run directory or weight file.  [default: the shipped weights]"
)
device_option = click.option(
    "--device", help="A torch device, such as cpu, cuda or cuda:1.  [default: cuda if available, else cpu]"
)
gain_side_option = click.option(
    "--gain-side",
    type=click.IntRange(1),
    metavar="PIXELS",
    help="Compute the gain at this long side, such as 2048 or 1024.",
)
training_overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace existing files that are not earlier outputs. Inputs, and the weights of a run with other"
    " settings or data, are never replaced.",
)


def add_training_options(command: Command) -> Command:
    """Add the options that are common to `train` and `compare`."""
    options: list[Callable[[Command], Command]] = [
        click.option("--steps", type=int, help="The budget in steps.  [default: from the recipe]"),
        click.option("--minutes", type=float, help="The budget in minutes of training."),
        click.option("--recipe", type=click.Choice(["fast", "paper"]), help="The default settings.  [default: fast]"),
        click.option("--config", type=PATH, help="A TOML file of settings. Command-line options override it."),
        click.option("--seed", type=int, help="The random seed.  [default: 0]"),
        device_option,
        training_overwrite_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _parse_max_gain(text: str) -> float | str:
    return text if text == "reference" else float(text)


@create_command_group
def main() -> None:
    """Convert SDR images to HDR, and train and compare the models that do it."""


@main.command("predict")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
@click.option("--out", type=PATH, help="The output directory.  [default: next to each input, as NAME_hdr]")
@weights_option
@click.option("--model", help="sdr or bt2446a, which need no weights; or your own class, to allow its import.")
@click.option(
    "--format",
    type=click.Choice(["jpg", "avif", "exr", "png", "gain", *VIDEO_FORMATS]),
    help="Ultra HDR JPEG, PQ AVIF, linear EXR, PQ PNG, or the gain in stops; for video, HDR10 or HLG."
    "  [default: jpg; exr for a data set; hdr10 for video]",
)
@click.option("--codec", type=click.Choice(tuple(ENCODERS)), default=VideoEncoding.codec, help="The video codec.")
@click.option("--quality", type=click.Choice(QUALITIES), default=VideoEncoding.quality, help="The video quality.")
@click.option(
    "--max-gain",
    type=_parse_max_gain,
    metavar="STOPS",
    help="The strength, from 0.3 to 4 stops, or 'reference' for a data set."
    "  [default: the model's estimate; 1.5 for video]",
)
@click.option("--headroom", type=float, metavar="STOPS", help="Limit the peak to this many stops above SDR white.")
@click.option("--preview", is_flag=True, help="Also write a before-and-after image for SDR displays.")
@overwrite_option
@gain_side_option
@click.option("--split", type=SPLITS, default="test", help="The split to predict if INPUT is a data set.")
@device_option
@add_worker_options
def predict_images(
    inputs: tuple[Path, ...],
    out: Path | None,
    weights: Path | None,
    model: str | None,
    format: str | None,
    codec: str,
    quality: str,
    max_gain: float | Literal["reference"] | None,
    headroom: float | None,
    preview: bool,
    overwrite: bool,
    gain_side: int | None,
    split: str,
    device: str | None,
    workers: "Workers",
) -> None:
    """Predict HDR versions of images, videos, directories of images, or a data set."""
    result = gmlut.predict_files(
        inputs,
        out,
        weights=weights,
        model=model,
        format=format,
        codec=codec,
        quality=quality,
        max_gain=max_gain,
        headroom=headroom,
        gain_side=gain_side,
        preview=preview,
        overwrite=overwrite,
        split=split,
        device=device,
        workers=workers,
    )
    for path in result.written:
        click.echo(path)
    exit_on_failures(result.failures)


@main.command("train")
@click.argument("dataset", type=PATH)
@click.option("--out", required=True, type=PATH, help="The run directory. Repeat the command to resume.")
@click.option("--model", help="A name from `gmlut models`, or package.module:Class.  [default: gmlut]")
@add_training_options
@click.option("--batch", type=int, help="Images in one step, over all processes.  [default: from the recipe]")
@click.option("--weights", type=PATH, help="Fine-tune this run directory or weight file.")
@click.option("--cache", type=PATH, help="Keep sampled pixels in this directory for later runs.")
def train_model(
    dataset: Path,
    out: Path,
    config: Path | None,
    weights: Path | None,
    device: str | None,
    cache: Path | None,
    overwrite: bool,
    **settings: object,
) -> None:
    """Train a model on a data set, and keep the weights with the best validation score."""
    run = gmlut.train(
        dataset,
        out,
        config=config,
        weights=weights,
        device=device,
        cache=cache,
        overwrite=overwrite,
        **settings,
    )
    summary = f"{run.directory}: kept step {run.best['step']}"
    if run.best["val_psnr_pq"] is not None:
        summary += f", val PQ-PSNR {run.best['val_psnr_pq']:.2f} dB"
    if os.environ.get("RANK", "0") == "0":  # under torchrun, only the main process prints
        click.echo(summary)


@main.command("import")
@click.argument("checkpoint", type=PATH)
@click.option("--model", required=True, help="hdrunet, fmnet, kunet, gmnet, lutwithgrid, svdlut, itmlut or bpam.")
@click.option("--out", required=True, type=PATH, help="The run directory, for the --weights of other commands.")
@click.option(
    "--encoding",
    help="What the network reads and writes: hdrtv, ntire, gmnet-synthetic, gmnet-real, srgb, srgb-scaled, xyz or zyx."
    "  [default: that of the authors' release]",
)
@click.option("--setting", help="BPAM's setting: 4k, 480p or lcdp.  [default: from the checkpoint]")
@overwrite_option
def import_official_checkpoint(
    checkpoint: Path, model: str, out: Path, encoding: str | None, setting: str | None, overwrite: bool
) -> None:
    """Import a checkpoint of a baseline's official code. No code runs from the file."""
    run = gmlut.import_checkpoint(checkpoint, out, model=model, encoding=encoding, setting=setting, overwrite=overwrite)
    description = [run.model, *(f"{name}={value}" for name, value in run.options.items())]
    if run.release:
        description.append(f"the authors' {run.release}")
    click.echo(f"{run.directory}: {', '.join(description)}")


@main.command("compare")
@click.argument("dataset", type=PATH)
@click.option("--out", required=True, type=PATH, help="The output directory. Repeat the command to resume.")
@click.option(
    "--models",
    type=_split_names,
    metavar="A,B",
    help="Model names or package.module:Class.  [default: the model in --config, or all except the ablations]",
)
@click.option("--test", "tests", multiple=True, type=PATH, help="A further data set to test on. Repeatable.")
@click.option(
    "--predictions", multiple=True, type=PATH, help="A directory of another method's predictions. Repeatable."
)
@add_training_options
@click.option(
    "--domain",
    type=click.Choice(["gain", "srgb-gain", "pq", "linear"]),
    help="The target domain of every model that has a choice.  [default: gain]",
)
@click.option("--metrics", help="As for `gmeval score`.")
@click.option(
    "--seeds", default=1, metavar="N", help="Train each model with N seeds; report mean and standard deviation."
)
@click.option(
    "--track",
    "tracks",
    type=click.Choice(TRACKS),
    multiple=True,
    default=["blind"],
    help="Predict blind, or given each reference's maximum gain. Repeatable; tracks are ranked separately.",
)
@click.option("--speed/--no-speed", default=True, help="Profile each model at 4K and 2K.")
@add_worker_options
def compare_methods(
    dataset: Path,
    out: Path,
    models: list[str] | None,
    tests: tuple[Path, ...],
    predictions: tuple[Path, ...],
    config: Path | None,
    device: str | None,
    overwrite: bool,
    domain: str | None,
    metrics: str | None,
    seeds: int,
    tracks: tuple[str, ...],
    speed: bool,
    workers: "Workers",
    **settings: object,
) -> None:
    """Train, score and profile several models under the same conditions, and write a leaderboard and a report."""
    board = gmlut.compare_models(
        dataset,
        out,
        models=models,
        tests=tests,
        predictions=predictions,
        domain=domain,
        metrics=metrics,
        seeds=seeds,
        tracks=tracks,
        speed=speed,
        config=config,
        weights=None,
        device=device,
        workers=workers,
        overwrite=overwrite,
        **settings,
    )
    click.echo(board.to_markdown(), nl=False)


@main.command("models")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def list_models(as_json: bool) -> None:
    """List the models, with their parameter counts."""
    from tabulate import tabulate

    descriptions = gmlut.describe_models()
    if as_json:
        click.echo(json.dumps(descriptions, indent=2))
    else:
        rows = [(model["name"], model["parameters"], model["description"]) for model in descriptions]
        click.echo(tabulate(rows, tablefmt="plain", intfmt=","))


@main.command("speed", epilog=f"Models: {', '.join(MODELS)}.")
@click.argument("model_arguments", metavar="[MODEL]...", nargs=-1)
@click.option("--model", "model_options", multiple=True, help="The same as a MODEL argument.")
@click.option("--out", type=PATH, help="Also write a CSV file, for `gmeval leaderboard --costs`.")
@overwrite_option
@gain_side_option
@device_option
def report_costs(
    model_arguments: tuple[str, ...],
    model_options: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    gain_side: int | None,
    device: str | None,
) -> None:
    """Report parameters, multiply-adds, time and peak memory at 4K and 2K. The default model is gmlut."""
    from tabulate import tabulate

    names = _split_names(",".join(model_arguments + model_options)) or ["gmlut"]
    costs = gmlut.profile_models(names, out, device=device, gain_side=gain_side, overwrite=overwrite)
    rows = [
        (
            row["method"],
            row["parameters"],
            f"{row['ms_4k']:.1f} / {row['ms_2k']:.1f}",
            f"{row['gmacs_4k']:.2f} / {row['gmacs_2k']:.2f}",
            f"{row['memory_mb_4k']:.0f} / {row['memory_mb_2k']:.0f}",
        )
        for row in costs
    ]
    headers = [f"4K / 2K on {costs[0]['device']}", "parameters", "ms", "GMAC", "MB"]
    alignment = ["left", "right", "right", "right", "right"]
    click.echo(tabulate(rows, headers, tablefmt="plain", intfmt=",", colalign=alignment))


@main.command("export")
@click.option("--out", required=True, type=PATH, help="A .onnx file for the model, or a .cube file for one image.")
@click.option("--picture", "image", type=PATH, help="The image whose global transform the .cube file stores.")
@weights_option
@overwrite_option
def export_model(out: Path, image: Path | None, weights: Path | None, overwrite: bool) -> None:
    """Export a model as ONNX, or its transform for one image as a 3D LUT."""
    if out.suffix.lower() == ".onnx" and image is None:
        gmlut.export_onnx(out, weights, overwrite=overwrite)
    elif out.suffix.lower() == ".cube" and image is not None:
        gmlut.export_cube(out, image, weights, overwrite=overwrite)
    else:
        raise InputError("--out must be a .onnx file without --picture, or a .cube file with --picture", out)
    click.echo(out)


@main.command("stages")
@click.argument("image", type=PATH)
@click.option("--out", type=PATH, default="stages.png", help="The PNG file to write.")
@weights_option
@overwrite_option
def plot_model_stages(image: Path, out: Path, weights: Path | None, overwrite: bool) -> None:
    """Plot the contributions of the grids, the LUT and the modulator to the gain of an image."""
    gmlut.plot_stages(image, out, weights, overwrite=overwrite)
    click.echo(out)


@main.command("demo")
@click.option("--out", type=PATH, default="demo", help="The output directory.")
@click.option("--steps", type=int, default=300, help="The budget in steps.")
@device_option
@training_overwrite_option
def run_demo(out: Path, steps: int, device: str | None, overwrite: bool) -> None:
    """Render scenes, build a data set, then train, predict, score and rank. Nothing is downloaded."""
    board = gmlut.run_demo(out, steps=steps, device=device, overwrite=overwrite)
    click.echo(board.to_markdown(), nl=False)
