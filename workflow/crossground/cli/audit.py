"""`crossground audit`."""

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
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", help="A SigLIP, SigLIP 2 or CLIP model, by folder or name."),
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Find the pairs of a table that are wrong, vague or repeated."""
    with plain_errors():
        from crossground.data.tabular.catalogue import read_catalogue
        from crossground.errors import Faults
        from crossground.serving.search.searcher import Searcher, table_settings
        from crossground.store.guard import Output

        columns = {"text": "text"} | options.column_names(column)
        chosen = options.pairs("--where", where)
        levels = label_level and {"levels": label_level}
        settings = table_settings(
            table, columns, image_dir, strip_html, chosen, label_path=levels or None
        )
        assert settings
        read_catalogue(settings, ["image"], faults := Faults(table))  # before any download
        options.make_folder(out)
        scores, page = (
            Output(out / name, "move it away, or choose another --out", inputs=[table.expanduser()])
            for name in ("audit.parquet", "audit.html")
        )
        scores.check()
        page.check()
        from crossground.reporting.pages.audit import audit_counts, audit_page
        from crossground.serving.auditor import AUDIT, audit_table
        from crossground.store.private_paths import without_folders
        from crossground.store.tables import write_table

        judge = Searcher(model, device)._model
        typer.echo(f"Model: {printable(judge.name)}", err=True)
        rows = audit_table(judge, settings)
        with page.writing() as page_file, scores.writing() as scores_file:
            write_table(scores_file, rows, AUDIT, model=without_folders(judge.name))
            page_file.write_text(audit_page(rows, table.name, judge.name), encoding="utf-8")
    if faults.messages:
        typer.echo(
            f"Left out {len(faults.messages):,} rows. The first: {printable(faults.messages[0])}",
            err=True,
        )
    typer.echo("\n".join([*audit_counts(rows), f"The worst cases are in {out / 'audit.html'}"]))
