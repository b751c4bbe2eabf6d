"""Prints results, for a terminal or for another program."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from crossground.errors import printable

if TYPE_CHECKING:
    from crossground import Grounding, Hit, StoredFeatures

NEAREST = 3  # shown when nothing matches


def as_json(hit: "Hit") -> dict[str, Any]:
    return {key: value for key, value in asdict(hit).items() if key != "columns" or value}


def print_json(rows: Sequence[Mapping[str, Any]]) -> None:
    lines = ",\n".join(f"  {json.dumps(row, ensure_ascii=False)}" for row in rows)
    # A file's name may hold bytes that are no text; JSON's own escape stands for them.
    typer.echo(f"[\n{lines}\n]".encode(errors="backslashreplace").decode())


def print_hits(query: str, hits: Sequence["Hit"], top: int) -> None:
    """Prints the `top` best hits, with those that match first."""
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False)
    matching = [hit for hit in hits if hit.relevant]
    others = [hit for hit in hits if not hit.relevant]
    matching, others = matching[:top], others[: max(top - len(matching), 0)]
    groups = [(f"{printable(query)}:", matching, ""), ("Probably not matches:", others, "dim")]
    if not matching:
        groups = [(f"Nothing matches {printable(query)}. The nearest:", others[:NEAREST], "dim")]
    for heading, group, style in groups:
        if group:
            rows = list(map(_cells, group))
            shown = [n for n in range(len(rows[0])) if any(row[n] for row in rows)]
            columns = (Column(overflow="fold", no_wrap=not n) for n in shown)
            table = Table(*columns, box=None, show_header=False, row_styles=[style])
            for row in rows:
                table.add_row(*(printable(row[n]) for n in shown))
            console.print(heading, table, sep="\n")


def print_groundings(found: Sequence["Grounding"]) -> None:
    for grounding in found:
        if grounding.present:
            sure = "" if grounding.confidence is None else f" ({grounding.confidence:.0%} sure)"
            boxes = "; ".join(" ".join(map(str, box)) for box in grounding.instances)
            typer.echo(f"{printable(grounding.phrase)}{sure}: {boxes}")
    if absent := [printable(grounding.phrase) for grounding in found if not grounding.present]:
        typer.echo(f"Not found: {'; '.join(absent)}")


def print_store_contents(contents: Sequence["StoredFeatures"]) -> None:
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    table = Table("Model", "Holds", "Precision", "Entries", "Size", "Last used", box=None)
    for features in contents:
        amounts = f"{features.entries:,}", decimal(features.size), f"{features.last_used:%Y-%m-%d}"
        table.add_row(features.model, features.holds, features.precision, *amounts)
    if contents:
        Console(markup=False, width=200).print(table)


def _cells(hit: "Hit") -> list[str]:
    from crossground.serving.index.index import caption_of

    shown_id = "" if hit.content.endswith(hit.id) else hit.id
    return [f"{hit.score:.3f}", shown_id, hit.label or "", caption_of(hit, 50), hit.content]
