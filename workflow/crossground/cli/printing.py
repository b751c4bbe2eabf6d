"""Results, for a terminal or for another program."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from crossground.errors import printable

if TYPE_CHECKING:
    from crossground.serving.boxes.grounder import Grounding
    from crossground.serving.index.index import Hit

NEAREST = 3  # shown when nothing matches


def as_json(hit: "Hit") -> dict[str, Any]:
    return {key: own for key, own in asdict(hit).items() if key != "columns" or own}


def print_json(rows: Sequence[Mapping[str, Any]]) -> None:
    lines = ",\n".join(f"  {json.dumps(own, ensure_ascii=False)}" for own in rows)
    # A file's name may hold bytes that are no text; JSON's own escape stands for them.
    typer.echo(f"[\n{lines}\n]".encode(errors="backslashreplace").decode())


def print_hits(query: str, hits: Sequence["Hit"], top: int) -> None:
    """The `top` best, with those that match first."""
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False)
    matching, others = ([hit for hit in hits if hit.relevant == own] for own in (True, False))
    matching, others = matching[:top], others[: max(top - len(matching), 0)]
    groups = [(f"{printable(query)}:", matching, ""), ("Probably not matches:", others, "dim")]
    if not matching:
        groups = [(f"Nothing matches {printable(query)}. The nearest:", others[:NEAREST], "dim")]
    for heading, own, style in groups:
        if own:
            rows = list(map(_cells, own))
            shown = [n for n in range(len(rows[0])) if any(row[n] for row in rows)]
            columns = (Column(overflow="fold", no_wrap=not n) for n in shown)
            table = Table(*columns, box=None, show_header=False, row_styles=[style])
            for row in rows:
                table.add_row(*(printable(row[n]) for n in shown))
            console.print(heading, table, sep="\n")


def print_groundings(found: Sequence["Grounding"]) -> None:
    for own in found:
        if own.present:
            sure = "" if own.confidence is None else f" ({own.confidence:.0%} sure)"
            boxes = "; ".join(" ".join(map(str, box)) for box in own.instances)
            typer.echo(f"{printable(own.phrase)}{sure}: {boxes}")
    if absent := [printable(own.phrase) for own in found if not own.present]:
        typer.echo(f"Not found: {'; '.join(absent)}")


def _cells(hit: "Hit") -> list[str]:
    from crossground.serving.index.index import caption_of

    own_id = "" if hit.content.endswith(hit.id) else hit.id
    return [f"{hit.score:.3f}", own_id, hit.label or "", caption_of(hit, 50), hit.content]
