"""Options, error handling and exit status common to the three commands."""

import functools
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from gmdata import __version__
from gmdata.errors import Failure, InputError
from gmdata.formats.colour_defaults import CHOICES

PATH = click.Path(path_type=Path)
PRIMARIES = click.Choice(CHOICES["primaries"])
SPLITS = click.Choice(["train", "val", "test"])
Command = Callable[..., None]

overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace existing files that are not earlier outputs. Inputs are never replaced.",
)


class ErrorHandlingGroup(click.Group):
    """A command group that logs to standard error, and reports input and I/O errors without a traceback."""

    def invoke(self, context: click.Context) -> object:
        """Run the selected command."""
        handler = logging.StreamHandler()
        for package in ("gmdata", "gmeval", "gmlut"):
            logging.getLogger(package).handlers = [handler]
            logging.getLogger(package).setLevel(logging.INFO)
        try:
            return super().invoke(context)
        except BrokenPipeError:  # click handles this one itself
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


def create_command_group(function: Command) -> click.Group:
    """Make `function` a top-level command group, with `--help` and `--version`."""
    settings = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110}
    with_version = click.version_option(__version__)(function)
    return click.group(cls=ErrorHandlingGroup, context_settings=settings)(with_version)


def add_worker_options(command: Command) -> Command:
    """Add `--workers` and `--scheduler`, and pass them to `command` as one `workers` argument."""

    @click.option(
        "--workers",
        type=click.IntRange(0),
        help="Number of local workers.  [default: as CPUs and memory allow]",
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    @functools.wraps(command)
    def run_with_workers(workers: int | None, scheduler: str | None, **options: object) -> None:
        from gmdata import Workers

        command(workers=Workers(workers, scheduler), **options)

    return run_with_workers


def add_colour_default_options(prefix: str = "", files: str = "files") -> Callable[[Command], Command]:
    """Return a decorator that adds the options for the colour encoding of untagged files.

    Args:
        prefix: Inserted before each option name, as "gt-" in `--gt-unit`.
        files: The noun for the files in the help text.
    """
    help_texts = {
        "unit": f"Meaning of 1.0 in untagged linear {files}: SDR white, or 1 cd/m2.",
        "primaries": f"Colour primaries of untagged {files}.",
        "transfer": f"Transfer function of untagged {files}.",
    }

    def add_options(command: Command) -> Command:
        for name, text in help_texts.items():
            command = click.option(f"--{prefix}{name}", type=click.Choice(CHOICES[name]), help=text)(command)
        return command

    return add_options


def exit_on_failures(failures: Sequence[Failure]) -> None:
    """Print each failure to standard error, and exit with status 1 if there are any."""
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    if failures:
        sys.exit(1)
