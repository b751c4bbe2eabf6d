"""Defines the command `crossground serve`."""

from pathlib import Path
from typing import Annotated

import typer

import crossground
from crossground.cli import options
from crossground.cli.errors import plain_errors


def serve(
    folder: options.Folder = None,
    table: options.TableOption = None,
    gallery: options.GalleryOption = options.GalleryPart.all,
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    strip_html: options.StripHtml = False,
    where: options.Where = None,
    review: Annotated[
        Path | None,
        typer.Option(
            help="Open the output of audit, classify or label for correction, in place of a search."
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="Accept requests from other machines at this address, such as 0.0.0.0."),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="A column that clients see and filter by; may repeat. By default all, and with "
            "--host none.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            help="The port to listen on. By default 8765, or any free port if that is taken.",
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    model: options.SearchModel = None,
    matcher: options.Matcher = None,
    detector: Annotated[
        str | None, typer.Option(help="The model for boxes, as `ground --model` takes it.")
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Serve a page and an HTTP API to search a folder, a table or a run's data, or to review."""
    with plain_errors():
        chosen = options.pairs("--where", where)
        columns = options.column_names(column)
        if review is None:
            model = options.model_for(model, folder, table)
        from crossground.runtime.process import keep_freed_memory

        keep_freed_memory()
        crossground.serve(
            folder,
            table=table,
            columns=columns,
            image_dir=image_dir,
            strip_html=strip_html,
            where=chosen,
            gallery=gallery.value,
            review=review,
            model=model,
            matcher=matcher,
            detector=detector,
            device=device,
            host=host,
            show=show or (),
            port=port,
            browser=browser,
        )
