"""The `gmdata` command."""

import json
from collections.abc import Mapping
from pathlib import Path

import click

import gmdata
from gmdata.dataset.manifest import RESETTABLE_OPTIONS, Split
from gmdata.errors import Failure, InputError

from .options import (
    PATH,
    SPLITS,
    add_colour_default_options,
    add_worker_options,
    create_command_group,
    exit_on_failures,
    overwrite_option,
)


@create_command_group
def main() -> None:
    """Build data sets of SDR and gain-map pairs from RAW files, HDR scenes and gain-map images."""


def parse_split_size(text: str) -> int | float:
    """Parse a number of sources as an integer, and a fraction of the sources as a float."""
    return int(text) if text.strip().isdigit() else float(text)


@main.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, help="Directory of the data set to create or extend.")
@click.option("--long-side", type=int, help="Maximum width and height.  [default: full size; 3840 for RAISE]")
@click.option("--test", type=parse_split_size, metavar="N|FRACTION", help="Test sources.  [default: 0.1]")
@click.option("--val", type=parse_split_size, metavar="N|FRACTION", help="Validation sources.  [default: 0.1]")
@click.option("--groups", type=PATH, help="Table with file and group columns. A group stays in one split.")
@click.option("--split", type=SPLITS, help="Put all sources in this split.")
@click.option("--seed", type=int, help="Seed of the splits and the variants.  [default: 0]")
@click.option("--variants", type=int, help="Pairs per source: random tone mapping and crops, or video frames.")
@click.option("--phone-percent", type=int, help="Percentage of variants with a phone's simulated gain.  [default: 0]")
@click.option("--page-percent", type=int, help="Percentage of variants that become documents.  [default: 0]")
@click.option("--portrait-percent", type=int, help="Percentage of variants with synthetic faces.  [default: 0]")
@click.option(
    "--gain-bits",
    type=click.Choice([8, 16]),
    help="Bits per gain value. 8 is compact, but loses shadow detail.  [default: 16]",
)
@click.option("--sdr", type=PATH, help="Directory of SDR images with the same names as the HDR sources.")
@click.option("--camera", "cameras", multiple=True, help="Keep RAISE rows from this camera, such as D7000.")
@click.option("--keyword", "keywords", multiple=True, help="Keep RAISE rows with this keyword, such as outdoor.")
@click.option("--downloads", type=PATH, help="Directory of the RAISE files.  [default: OUT/downloads]")
@add_colour_default_options(files="sources")
@click.option(
    "--reset",
    multiple=True,
    type=click.Choice(RESETTABLE_OPTIONS),
    metavar="OPTION",
    help=f"Return a remembered option to its default: {', '.join(RESETTABLE_OPTIONS)}.",
)
@overwrite_option
@add_worker_options
def build(
    sources: tuple[Path, ...],
    out: Path,
    long_side: int | None,
    test: int | float | None,
    val: int | float | None,
    groups: Path | None,
    split: Split | None,
    seed: int | None,
    variants: int | None,
    phone_percent: int | None,
    page_percent: int | None,
    portrait_percent: int | None,
    gain_bits: int | None,
    sdr: Path | None,
    cameras: tuple[str, ...],
    keywords: tuple[str, ...],
    downloads: Path | None,
    transfer: str | None,
    primaries: str | None,
    unit: str | None,
    reset: tuple[str, ...],
    overwrite: bool,
    workers: "gmdata.Workers",
) -> None:
    """Build a data set from files, directories or a RAISE table.

    A directory in the layout of HDRTV1K, GMNet or NTIRE 2021 keeps its official splits.

    Run the command again to resume it or to add sources. The data set remembers its options.
    """
    result = gmdata.build(
        sources,
        out,
        long_side=long_side,
        test=test,
        val=val,
        groups=groups,
        split=split,
        seed=seed,
        variants=variants,
        phone_percent=phone_percent,
        page_percent=page_percent,
        portrait_percent=portrait_percent,
        gain_bits=gain_bits,
        sdr=sdr,
        cameras=cameras,
        keywords=keywords,
        downloads=downloads,
        transfer=transfer,
        primaries=primaries,
        unit=unit,
        reset=reset,
        overwrite=overwrite,
        workers=workers,
    )
    split_sizes = ", ".join(f"{len(result.dataset.pairs(name))} {name}" for name in SPLITS.choices)
    failure_note = f", {len(result.failures)} failed" if result.failures else ""
    click.echo(f"{out}: {len(result.dataset)} pairs ({split_sizes}); {result.built_count} made now{failure_note}")
    exit_on_failures(result.failures)


@main.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list with one object per file.")
@add_colour_default_options()
def inspect(files: tuple[Path, ...], as_json: bool, **colour_defaults: str) -> None:
    """Describe the content of each file, and how it is interpreted."""
    reports: list[Mapping[str, object]] = []
    failures = []
    for file in files:
        try:
            report = gmdata.inspect(file, gmdata.ColourDefaults(**colour_defaults))
        except InputError as error:
            failures.append(Failure(str(file), error.reason))
            reports.append({"file": str(file), "error": error.reason})
            continue
        reports.append(report)
        if not as_json:
            click.echo(file)
            _print_metadata({key: value for key, value in report.items() if key != "file"}, indent="  ")
    if as_json:
        click.echo(json.dumps(reports, indent=2))
    exit_on_failures(failures)


def _print_metadata(metadata: Mapping[str, object], indent: str) -> None:
    for key, value in metadata.items():
        label = indent + key.replace("_", " ")
        items = value if isinstance(value, list | tuple) else ["none" if value is None else value]
        if isinstance(value, dict):
            click.echo(f"{label}:")
            _print_metadata(value, indent + "  ")
        elif key == "notes":
            for note in items:
                click.echo(f"{indent}{note}")
        else:
            separator = " x " if key == "size" else ", "
            texts = (f"{item:.6g}" if isinstance(item, float) else str(item) for item in items)
            click.echo(f"{label}: {separator.join(texts)}")


@main.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("target", metavar="OUT", type=PATH)
@add_colour_default_options()
@overwrite_option
def convert(source: Path, target: Path, overwrite: bool, **colour_defaults: str) -> None:
    """Write the HDR image of IN as .jpg (Ultra HDR), .avif or .png (PQ), .exr, .tif, .hdr, .pfm or .npy."""
    gmdata.convert(source, target, gmdata.ColourDefaults(**colour_defaults), overwrite=overwrite)


@main.command()
@click.argument("dataset", type=PATH)
@add_worker_options
def verify(dataset: Path, workers: "gmdata.Workers") -> None:
    """Find corrupt or missing files in a data set."""
    exit_on_failures(gmdata.verify_dataset(dataset, workers))
    click.echo(f"{dataset}: all files match the manifest")


@main.command()
@click.argument("dataset", type=PATH)
@click.option("--out", type=PATH, default="sheet.png", help="Path of the PNG file.")
@click.option("--count", type=click.IntRange(1, 400), default=24, help="Number of pairs to show.")
@overwrite_option
def sheet(dataset: Path, out: Path, count: int, overwrite: bool) -> None:
    """Plot a contact sheet: the SDR image and gain of sample pairs, and a histogram of Qmax."""
    gmdata.plot_contact_sheet(dataset, out, count, overwrite=overwrite)
    click.echo(out)


@main.command()
@click.argument("dataset", type=PATH)
@click.option("--out", required=True, type=PATH, help="Directory for the shards and the data card.")
@click.option("--split", "splits", multiple=True, type=SPLITS, help="Export this split.  [default: all]")
@click.option("--shard-size", type=float, default=1000, metavar="MB", help="Maximum size of a shard's pixels.")
@click.option("--licence", help="Licence of the sources that have no other, such as CC-BY-4.0.")
@click.option("--attribution", type=PATH, help="Table with file, licence and optional credit columns.")
@overwrite_option
@add_worker_options
def export(
    dataset: Path,
    out: Path,
    splits: tuple[str, ...],
    shard_size: float,
    licence: str | None,
    attribution: Path | None,
    overwrite: bool,
    workers: "gmdata.Workers",
) -> None:
    """Write a data set as WebDataset shards, with a data card of its sources, licences and splits."""
    paths = gmdata.export_dataset(
        dataset,
        out,
        splits=splits,
        shard_size=shard_size,
        licence=licence,
        attribution=attribution,
        overwrite=overwrite,
        workers=workers,
    )
    click.echo(f"{out}: {len(paths)} shards and a data card")
