"""`formal check`."""

import sys
from pathlib import Path

import click

from formal.cli.assignments import assignments, size_option
from formal.cli.output import json_option, print_json


@click.command("check")
@click.argument("path", type=Path, required=False)
@click.option("--causal", is_flag=True, help="No output may depend on a later token.")
@click.option("--waivers", type=Path, metavar="FILE", help="Findings that are deliberate, each with its reason.")
@size_option
@click.option(
    "--layout",
    "layouts",
    multiple=True,
    metavar="INPUT=AXES",
    callback=assignments,
    help="A model input's axes, as in x=batch,feature,token.",
)
@click.option("-v", "--verbose", is_flag=True, help="List every vector and concept, and every finding.")
@click.option("--picture", type=Path, metavar="FILE.svg", help="Draw the system.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of specs, for an editor.")
@json_option
def command(
    path: Path | None,
    causal: bool,
    waivers: Path | None,
    sizes: dict[str, int],
    layouts: dict[str, str],
    verbose: bool,
    picture: Path | None,
    schema: bool,
    as_json: bool,
) -> None:
    """Check the wiring of a .yaml spec or an .onnx model.

    \b
    Examples:
      formal check examples/architectures/encoder.yaml
      formal check gpt2.onnx --causal

    Exit status: 0 coordinated, 1 faulty, 2 unusable input, 3 unknown.
    """
    from formal.systems.checking import check
    from formal.systems.specs import format

    if schema:
        return print_json(format.schema())
    if path is None:
        raise click.UsageError("Give the PATH of a spec or a model.")
    if picture and picture.suffix.lower() != ".svg":
        raise click.BadParameter("the picture is SVG, so its name must end in .svg", param_hint="--picture")
    axes = {name: [role.strip().lower() for role in text.split(",")] for name, text in layouts.items()}
    result = check(path, causal=causal, waivers=waivers or (), sizes=sizes, layouts=axes)
    if picture:
        from formal.render.architecture import architecture_svg
        from formal.runtime.files import write_text

        write_text(picture, architecture_svg(result))
    if as_json:
        print_json(result.to_json())
    else:
        from formal.render.systems_terminal import show_coordination

        show_coordination(result, verbose)
    sys.exit(result.exit_status)
