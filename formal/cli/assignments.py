"""Options of the form NAME=VALUE."""

import click


def assignments(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in given]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter(f"write it as {option.metavar}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _sizes(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, int]:
    count = click.types.convert_type(click.IntRange(min=1))
    return {name: count.convert(value, option, ctx) for name, value in assignments(ctx, option, given).items()}


size_option = click.option(
    "--size", "sizes", multiple=True, metavar="NAME=N", callback=_sizes, help="Set a symbolic size or a dynamic axis."
)
