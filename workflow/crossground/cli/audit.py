"""Defines the command `crossground audit`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.data.pictures.shard_folders import of_whole_shards
from crossground.errors import counted, printable


def audit(
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE_OR_FOLDER", help="A row for each picture, or class folders."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for audit.parquet and audit.html.")],
    corrected: Annotated[
        Path | None,
        typer.Option(
            help="Also write a copy of the table here, in which the clear cases are corrected."
        ),
    ] = None,
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    strip_html: options.StripHtml = False,
    where: options.Where = None,
    label_level: Annotated[
        list[int] | None,
        typer.Option(
            help="For labels such as Men/Tops: a level to keep, counted from 1, or from -1 for "
            "the last; may repeat."
        ),
    ] = None,
    model: options.PretrainedModel = None,
    device: options.Device = "auto",
    profile: options.Profile = None,
) -> None:
    """Find wrong labels, wrong or vague texts, and repeated rows and pictures."""
    with plain_errors(), options.cluster(profile):
        columns = options.column_names(column)
        chosen = options.pairs("--where", where)
        from crossground import Auditor

        auditor = Auditor(model, device)
        found = auditor.audit(
            table,
            out=out,
            corrected=corrected,
            columns=columns,
            image_dir=image_dir,
            strip_html=strip_html,
            where=chosen,
            label_levels=label_level,
            on_start=lambda: typer.echo(f"Model: {printable(auditor.name)}", err=True),
        )
    shards = of_whole_shards(found.left_out)
    for fault in shards:
        typer.echo(printable(fault), err=True)
    if rows := [fault for fault in found.left_out if fault not in shards]:
        typer.echo(
            printable(f"Left out {counted(len(rows), 'row')}. The first: {rows[0]}"), err=True
        )
    typer.echo(found.summary())
    if found.correction:
        typer.echo(printable(found.correction.summary()))
    typer.echo(printable(f"The findings are shown in {out / 'audit.html'}"))
    review = shlex.join(["crossground", "serve", "--review", str(out)])
    typer.echo(printable(f"To review and correct them: {review}"))
