"""`crossground cache`."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.errors import InputError

DAY = 24 * 3600


def cache(
    store: Annotated[Path | None, typer.Option(help="The store, if not the default one.")] = None,
    configfile: Annotated[
        Path | None, typer.Option(help="Take the store from this config.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what is chosen below; else only damaged files.")
    ] = False,
    model: Annotated[str | None, typer.Option(help="Choose models whose name has this.")] = None,
    unused_days: Annotated[
        float | None, typer.Option(min=0, help="Choose what no job has used for this long.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Choose everything.")] = False,
) -> None:
    """Show the feature store's size by model, or prune it."""
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    from crossground.specs.loading import read_config
    from crossground.store.place import store_folder
    from crossground.store.upkeep import holdings

    with plain_errors():
        folder = store_folder(
            store or (configfile and read_config(configfile).get("feature_store"))
        )
        if store and not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        held = list(holdings(folder))
        chosen = [
            own
            for own in held
            if (model or "").lower() in own.model.lower()
            and (unused_days is None or time.time() - own.used >= unused_days * DAY)
        ]
        if model and not chosen:
            age = " that has been unused for so long" * (unused_days is not None)
            raise InputError(f"{folder}: holds no model{age} with '{model}' in its name")
    if prune:
        whole = everything or model or unused_days is not None
        freed = sum(own.remove() if whole else own.tidy() for own in chosen)
        hint = "" if whole else " To delete features, add --model, --unused-days or --all."
        typer.echo(f"Freed {decimal(freed)} in {folder}.{hint}")
        return
    groups = defaultdict(list)
    for own in chosen:
        groups[own.model, own.holds, own.precision].append(own)
    table = Table("Model", "Holds", "Precision", "Entries", "Size", "Last used", box=None)
    total = 0
    for names, members in sorted(groups.items()):
        total += (size := sum(own.size() for own in members))
        used = time.strftime("%Y-%m-%d", time.localtime(max(own.used for own in members)))
        table.add_row(*names, f"{sum(own.entries() for own in members):,}", decimal(size), used)
    if groups:
        Console(markup=False, width=200).print(table)
    summary = f"{decimal(sum(own.size() for own in held))} in {folder}"
    if model or unused_days is not None:
        summary = f"--prune would free {decimal(total)} of the {summary}"
    typer.echo(summary)
    if damaged := sum(len(own.damaged()) for own in chosen):
        typer.echo(f"Damaged files: {damaged}. Runs ignore them, and --prune alone removes them.")
