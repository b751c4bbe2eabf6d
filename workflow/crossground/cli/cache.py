"""Defines the command `crossground cache`."""

from pathlib import Path
from typing import Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.cli.printing import print_store_contents


def cache(
    store: Annotated[Path | None, typer.Option(help="The store, if not the default one.")] = None,
    configfile: Annotated[
        Path | None, typer.Option(help="Take the store from this config.")
    ] = None,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune",
            help="Delete the features that the other options choose. With none of them, check "
            "every file and delete only damaged entries.",
        ),
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="Choose the models whose name contains this text.")
    ] = None,
    unused_days: Annotated[
        float | None,
        typer.Option(min=0, help="Choose the features that have not been used for this many days."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Choose everything.")] = False,
) -> None:
    """Show the feature store's size by model, or prune it."""
    from rich.filesize import decimal

    from crossground import FeatureStore

    narrowed = bool(model) or unused_days is not None
    with plain_errors():
        opened = FeatureStore(store, config_file=configfile)
        if prune:
            freed = opened.prune(model, unused_days, everything)
            message = f"Freed {decimal(freed)} in {opened.folder}."
            if not (everything or narrowed):
                message += " To delete features, add --model, --unused-days or --all."
            typer.echo(message)
            return
        contents = opened.contents(model, unused_days)
        print_store_contents(contents)
        size = decimal(sum(features.size for features in contents))
        if narrowed:
            size = f"--prune would free {size} of the {decimal(opened.size())}"
        typer.echo(f"{size} in {opened.folder}")
        if damaged := sum(features.damaged for features in contents):
            typer.echo(
                f"Damaged files: {damaged}. Runs ignore them, and --prune alone removes them."
            )
        if (spare := opened.writable_folder) != opened.folder:
            typer.echo(f"It is read-only, so what it lacks is kept in {spare}; see --store.")
