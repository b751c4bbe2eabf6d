"""`crossground serve`."""

from typing import Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.errors import InputError


def serve(
    folder: options.Folder = None,
    table: options.Table = None,
    gallery: options.GalleryOption = options.Gallery.all,
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    strip_html: options.StripHtml = False,
    where: options.Where = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8765, or any free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    model: options.SearchModel = None,
    matcher: options.Matcher = None,
    detector: Annotated[
        str | None, typer.Option(help="The model for boxes, as `ground --model` takes it.")
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Open a search page, on this machine only, for a folder, a table or a run's own data."""
    with plain_errors():
        chosen = options.pairs("--where", where)
        columns = options.column_names(column)
        model = options.model_for(model, folder, table)
        from crossground.runtime.process import keep_freed_memory
        from crossground.serving.search.gallery import GalleryItems
        from crossground.serving.search.searcher import Searcher, table_settings
        from crossground.serving.web.server import Page, listen, run

        keep_freed_memory()
        with listen(port) as socket:
            searcher = Searcher(model, device, matcher=matcher)
            settings = table_settings(table, columns, image_dir, strip_html, chosen)
            items = searcher._items(folder, settings, gallery.value, image_dir)
            if isinstance(items, GalleryItems) and (lost := items.lost_pictures()):
                raise InputError(lost)
            run(Page(searcher._model, items, chosen, detector), socket, browser)
