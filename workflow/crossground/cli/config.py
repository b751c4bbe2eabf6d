"""Defines the command `crossground config`."""

import json
from typing import Annotated

import typer

from crossground.cli.errors import plain_errors


def config(
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of a merged config.")
    ] = False,
) -> None:
    """Print every key of the config and every installed part, as Markdown."""
    from crossground import config_reference, config_schema

    with plain_errors():
        typer.echo(json.dumps(config_schema(), indent=2) if schema else config_reference())
