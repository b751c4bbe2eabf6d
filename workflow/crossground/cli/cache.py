"""`crossground cache`."""

import time
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.errors import InputError

if TYPE_CHECKING:
    from crossground.store.upkeep import Holding

DAY = 24 * 3600


def cache(
    store: Annotated[Path | None, typer.Option(help="The store, if not the default one.")] = None,
    configfile: Annotated[
        Path | None, typer.Option(help="Take the store from this config.")
    ] = None,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune", help="Delete what is chosen below; else check all, and delete damage."
        ),
    ] = False,
    model: Annotated[str | None, typer.Option(help="Choose models whose name has this.")] = None,
    unused_days: Annotated[
        float | None, typer.Option(min=0, help="Choose what no job has used for this long.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Choose everything.")] = False,
) -> None:
    """Show the feature store's size by model, or prune it."""
    from crossground.specs.loading import read_config
    from crossground.store.place import store_folder, writable_store
    from crossground.store.upkeep import holdings

    with plain_errors():
        folder = store_folder(
            store or (configfile and read_config(configfile).get("feature_store"))
        )
        if store and not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        held = list(holdings(folder))
        chosen = [
            holding
            for holding in held
            if (model or "").lower() in holding.model.lower()
            and (unused_days is None or time.time() - holding.used() >= unused_days * DAY)
        ]
        if model and not chosen:
            age = "" if unused_days is None else " that has been unused for so long"
            raise InputError(f"{folder}: holds no model{age} with '{model}' in its name")
        narrowed = bool(model) or unused_days is not None
        if prune:
            _prune(folder, chosen, everything or narrowed)
            return
        _show(folder, chosen, held if narrowed else None)
        if (spare := writable_store(folder)) != folder:
            typer.echo(f"It is read-only, so what it lacks is kept in {spare}; see --store.")


def _prune(folder: Path, chosen: list["Holding"], whole: bool) -> None:
    from rich.filesize import decimal

    from crossground.store.place import is_writable

    for place in (folder, *(holding.folder for holding in chosen)):
        if place.exists() and not is_writable(place):
            raise InputError(f"{place}: is read-only, so nothing was pruned")
    try:
        freed = sum(holding.remove() if whole else holding.tidy() for holding in chosen)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be pruned ({error.strerror})") from None
    hint = "" if whole else " To delete features, add --model, --unused-days or --all."
    typer.echo(f"Freed {decimal(freed)} in {folder}.{hint}")


def _show(folder: Path, chosen: list["Holding"], among: list["Holding"] | None) -> None:
    """`among` is all that the store holds, if only some of it was chosen."""
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    groups = defaultdict(list)
    for holding in chosen:
        groups[holding.model, holding.holds, holding.precision].append(holding)
    table = Table("Model", "Holds", "Precision", "Entries", "Size", "Last used", box=None)
    total = 0
    for names, members in sorted(groups.items()):
        total += (size := sum(member.size() for member in members))
        used = time.strftime("%Y-%m-%d", time.localtime(max(member.used() for member in members)))
        entries = sum(member.entries() for member in members)
        table.add_row(*names, f"{entries:,}", decimal(size), used)
    if groups:
        Console(markup=False, width=200).print(table)
    if among is None:
        typer.echo(f"{decimal(total)} in {folder}")
    else:
        whole = decimal(sum(holding.size() for holding in among))
        typer.echo(f"--prune would free {decimal(total)} of the {whole} in {folder}")
    if damaged := sum(len(holding.damaged()) for holding in chosen):
        typer.echo(f"Damaged files: {damaged}. Runs ignore them, and --prune alone removes them.")
