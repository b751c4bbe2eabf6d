"""Shows bad input, or a lack of memory or disk, as a message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from crossground.errors import InputError
from crossground.shortage import naming_shortages


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        with naming_shortages():
            yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo("\nStopped. What was encoded is kept for the next time.", err=True)
        raise typer.Exit(130) from None
