"""What `verify` and `report` share: the options that say how claims are decided, and the line that shows progress."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from formal.prover.batch import Settings

_QUIET_SECONDS = 0.3

_OPTIONS = (
    click.option("-e", "expressions", multiple=True, metavar="CLAIM", help="A statement; undeclared names are reals."),
    click.option("--only", multiple=True, metavar="GLOB", help="Only the claims with such names."),
    click.option("--timeout", type=float, default=10, metavar="S", help="Seconds for one claim.  [default: 10]"),
    click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Workers.  [default: one for each core]"),
    click.option("--memory", type=click.IntRange(64), default=2048, metavar="MIB", help="For each.  [default: 2048]"),
    click.option("--no-cache", is_flag=True, help="Neither read nor store results."),
    click.option("--cluster", metavar="ADDRESS", help="Use the workers of this Dask scheduler."),
    click.option("--repair/--no-repair", default=None, help="Look for a proved repair of each refuted claim."),
)


def deciding_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def settings_from(options: dict[str, Any], repair: bool) -> "Settings":
    """Whether claims that are not as expected get repairs, unless an option says otherwise."""
    from formal.prover.batch import Settings

    return Settings(
        timeout=options["timeout"],
        jobs=options["jobs"],
        memory=options["memory"] * 2**20,
        cache=not options["no_cache"],
        cluster=options["cluster"],
        repair=None if repair and options["repair"] is None else bool(options["repair"]),
    )


class Screen:
    """Lines on standard output, above a line of progress on standard error if that is a terminal."""

    def __init__(self) -> None:
        self.started = self._drawn = time.monotonic()
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._is_showing = False

    def progress(self, done: int, total: int, running: list[str]) -> None:
        now = time.monotonic()
        if self._is_live and now > self._drawn + 0.1 and now > self.started + _QUIET_SECONDS:
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            filled = 20 * done // total
            line = f"[{'#' * filled:<20}] {done}/{total}  {now - self.started:.0f} s  {', '.join(running)}"
            click.echo(f"\r{line[:width]}\x1b[K", err=True, nl=False)
            self._drawn, self._is_showing = now, True

    def echo(self, text: str, err: bool = False) -> None:
        self.clear()
        click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)

    def clear(self) -> None:
        if self._is_showing:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._is_showing = False
