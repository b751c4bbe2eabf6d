"""Shows bad input as a message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from crossground.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
