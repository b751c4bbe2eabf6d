"""`crossground config`."""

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
    from crossground.specs.config import Config
    from crossground.specs.manual import reference

    with plain_errors():
        typer.echo(
            json.dumps(Config.model_json_schema(), indent=2) if schema else reference().strip()
        )
