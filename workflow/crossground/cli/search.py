"""Defines the command `crossground search`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.cli.printing import as_json, print_hits, print_json
from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.errors import Faults, InputError, printable


def search(
    text: Annotated[str | None, typer.Argument(help="What to look for.")] = None,
    image: Annotated[Path | None, typer.Option(help="Search with this image, not a text.")] = None,
    queries: Annotated[
        Path | None, typer.Option(help="A file with a text, or a picture's path, on each line.")
    ] = None,
    folder: options.Folder = None,
    table: options.TableOption = None,
    gallery: options.GalleryOption = options.GalleryPart.all,
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    strip_html: options.StripHtml = False,
    where: options.Where = None,
    top: Annotated[int, typer.Option(min=1, help="How many results to print.")] = 10,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, as a pipe gets.")] = False,
    skipped: Annotated[
        bool, typer.Option("--skipped", help="Search nothing; list the files that are left out.")
    ] = False,
    model: options.SearchModel = None,
    matcher: options.Matcher = None,
    device: options.Device = "auto",
) -> None:
    """Find pictures in a folder, a table or a run's own data."""
    with plain_errors():
        if [bool(text and text.strip()), bool(image), bool(queries), skipped].count(True) != 1:
            raise InputError("give one of a text, --image and --queries")
        if text and text.lower().endswith(IMAGE_SUFFIXES):
            typer.echo(
                "Searching for those words; to search with a picture, use --image.", err=True
            )
        asked = _read_queries(queries) if queries else [image or text or ""]
        _check_pictures([query for query in asked if isinstance(query, Path)])
        chosen = options.pairs("--where", where)
        columns = options.column_names(column)
        model = options.model_for(model, folder, table)
        from crossground import Searcher
        from crossground.runtime.process import keep_freed_memory

        keep_freed_memory()
        searcher = Searcher(model, device, matcher=matcher)
        find: Callable[..., Any] = partial(
            searcher.search, gallery=gallery.value, image_dir=image_dir
        )
        typer.echo(f"Model: {printable(searcher.name)}", err=True)
        if folder or table:
            index = searcher.index(
                folder,
                table=table,
                columns=columns,
                image_dir=image_dir,
                strip_html=strip_html,
                where=chosen,
            )
            find = index.search
        if skipped:
            left_out = index.skipped if folder or table else {}
            return print_json([{"file": name, "cause": cause} for name, cause in left_out.items()])
        from crossground.serving.index.index import DECIDING

        for_reader = sys.stdout.isatty() and not json
        # A reader is shown the matches first, and some may lie just below the top.
        fetched = max(top, DECIDING) if for_reader else top
        answers = []
        for query in _with_progress(asked):
            how = {"image": query} if isinstance(query, Path) else {"text": query}
            answers.append((str(query), find(**how, top=fetched, where=chosen)))
        if for_reader:
            for query, hits in answers:
                print_hits(f'"{query}"', hits, top)
        elif queries:
            print_json(
                [{"query": query, "hits": list(map(as_json, hits))} for query, hits in answers]
            )
        else:
            print_json(list(map(as_json, answers[0][1])))


def _check_pictures(paths: list[Path]) -> None:
    """Refuses the queries that cannot be read as pictures, before any model is loaded."""
    if paths:
        from crossground.data.pictures.images import checked_size

        faults = Faults("The query")
        for path in paths:
            try:
                checked_size(path)
            except InputError as error:
                faults.messages.append(str(error))
        faults.raise_any()


def _read_queries(path: Path) -> list[str | Path]:
    """Reads a query from each line. A picture's name is taken as a path from the file's folder."""
    from crossground.data.decoding.text_files import read_lines
    from crossground.data.tabular.cells import image_path

    found: list[str | Path] = []
    for number, line in read_lines(path):
        found.append(
            image_path(path.parent, line) if line.lower().endswith(IMAGE_SUFFIXES) else line
        )
        if isinstance(found[-1], Path) and not found[-1].is_file():
            raise InputError(f"{path}, line {number}: {found[-1]}: no such image")
    if not found:
        raise InputError(f"{path}: has no query")
    return found


def _with_progress(asked: list[str | Path]) -> Any:
    from crossground.runtime.progress import progress

    return progress(asked, "Queries") if len(asked) > 1 else asked
