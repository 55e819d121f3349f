"""The commands. Each is the object `command` in the module of its name, imported only when it is called."""

import sys
from importlib import import_module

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


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"formal.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except InputError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="formal")
def main() -> None:
    """Machine-check the mathematics and the wiring of machine-learning work.

    \b
    Example:
      formal verify -e "(x+1)^2 = x^2 + 2x + 1"

    Exit status: 0 all as expected, 1 something is false or faulty, 2 unusable input, 3 something is unknown.
    """
