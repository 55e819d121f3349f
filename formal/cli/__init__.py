"""The commands. Each is the object `command` in the module of its name, imported only when it is called."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NoReturn

import click

from formal import __version__
from formal.runtime.errors import InputError

COMMANDS = (
    "verify",
    "report",
    "draft",
    "compare",
    "code",
    "check",
    "run",
    "diff",
    "infer",
    "fit",
    "evaluate",
    "rank",
    "probe",
)

CLOSED_PIPE = 141  # as a shell reports SIGPIPE; the 1 that click and rich exit with would mean that something is false


def _abandon_output(status: int) -> NoReturn:
    """Exits without trying to flush standard output again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


@contextmanager
def _statuses() -> Iterator[None]:
    """Gives each way of failing its exit status, before click sees it."""
    try:
        yield
    except InputError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, SystemExit) as error:
        if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
            _abandon_output(CLOSED_PIPE)
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            click.echo("error: the disk is full\n  Free some space, or send the output elsewhere.", err=True)
            _abandon_output(2)
        raise


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"formal.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no β, nor a user's own letters
        # Trees and results live to the end, so sweeping for cycles, often or at the exit, would free little.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        return super().main(*args, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _statuses():  # --help is written from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _statuses():
            super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="formal")
def main() -> None:
    """Machine-check the mathematics and the wiring of machine-learning work.

    \b
    Example:
      formal verify -e "(x+1)^2 = x^2 + 2x + 1"

    Exit status: 0 all as expected, 1 something is false or faulty, 2 unusable input, 3 something is unknown.
    """
