"""Serves the search page, as `crossground serve` does."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from crossground.errors import InputError
from crossground.serving.index.index import Where
from crossground.serving.search.searcher import GalleryPart, Searcher
from crossground.serving.web.server import Page, listen, run


def serve(
    folder: str | Path | None = None,
    *,
    table: str | Path | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    image_dir: str | Path | None = None,
    strip_html: bool = False,
    where: Where | None = None,
    gallery: GalleryPart = "all",
    model: str | Path | None = None,
    matcher: str | None = None,
    detector: str | Path | None = None,
    device: str = "auto",
    feature_store: str | Path | None = None,
    port: int | None = None,
    browser: bool = True,
) -> None:
    """Serves a search page on this machine only, until Ctrl-C. It prints the address on stderr.

    The page answers while the pictures are still being encoded.

    Args:
        folder, table, columns, image_dir, strip_html, where, gallery: What is searched, as for
            `Searcher.index`.
        model, matcher, device, feature_store: As for `Searcher`.
        detector: The model for boxes, as `Grounder` takes it. It is loaded on first use.
        port: By default 8765, or any free one if that is taken.
        browser: Whether to open the page, if the program runs in a terminal.

    Example:
        serve("photos", port=8000)
    """
    with listen(port) as socket:  # a port that is taken is an error before any download
        searcher = Searcher(model, device, feature_store, matcher)
        items = searcher.items(
            folder,
            table=table,
            columns=columns,
            image_dir=image_dir,
            strip_html=strip_html,
            where=where,
            gallery=gallery,
        )
        if lost := items.lost_pictures():
            raise InputError(lost)
        page = Page(searcher.model, items, where or {}, str(detector) if detector else None)
        run(page, socket, browser)
