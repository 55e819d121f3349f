"""What all commands share: the `--json` option and its one document."""

import json

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Write one JSON document to standard output.")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=1, allow_nan=False))
