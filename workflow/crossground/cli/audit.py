"""Defines the command `crossground audit`."""

from pathlib import Path
from typing import Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.errors import printable


def audit(
    table: Annotated[Path, typer.Argument(help="It has a row for each picture and text.")],
    out: Annotated[Path, typer.Option(help="The folder for audit.parquet and audit.html.")],
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    strip_html: options.StripHtml = False,
    where: options.Where = None,
    label_level: Annotated[
        list[int] | None,
        typer.Option(help="For labels such as Men/Tops: a step to keep, from 1 or -1; may repeat."),
    ] = None,
    model: options.PretrainedModel = None,
    device: options.Device = "auto",
) -> None:
    """Find the pairs of a table that are wrong, vague or repeated."""
    with plain_errors():
        columns = options.column_names(column)
        chosen = options.pairs("--where", where)
        from crossground import Auditor

        auditor = Auditor(model, device)
        found = auditor.audit(
            table,
            out=out,
            columns=columns,
            image_dir=image_dir,
            strip_html=strip_html,
            where=chosen,
            label_levels=label_level,
        )
    typer.echo(f"Model: {printable(auditor.name)}", err=True)
    if found.left_out:
        first = printable(found.left_out[0])
        typer.echo(f"Left out {len(found.left_out):,} rows. The first: {first}", err=True)
    typer.echo(f"{found.summary()}\nThe worst cases are in {out / 'audit.html'}")
