"""Defines the command `crossground search`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.cli.hits import as_json, print_hits
from crossground.cli.printing import print_json
from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.pictures.picture_files import picture_exists
from crossground.errors import Faults, InputError, printable

if TYPE_CHECKING:
    from crossground import Hits, Index, Query
    from crossground.serving.index.index import Where


def search(
    text: Annotated[str | None, typer.Argument(help="What to look for.")] = None,
    image: Annotated[
        Path | None, typer.Option(help="Look for this picture; a text may add to it.")
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="THING", help="Something that the hits should not show; may repeat."),
    ] = None,
    thorough: Annotated[
        bool,
        typer.Option("--thorough", help="Check the best hits with a detector, and give its boxes."),
    ] = False,
    check: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Like --thorough, but check this many hits in place of 50."
        ),
    ] = None,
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
        bool,
        typer.Option(
            "--skipped", help="List the files that cannot be read, in place of searching."
        ),
    ] = False,
    rescan: Annotated[
        bool,
        typer.Option(
            "--rescan",
            help="Check every file for changes, even in a folder of more than 20,000 photos.",
        ),
    ] = False,
    model: options.SearchModel = None,
    matcher: options.Matcher = None,
    detector: Annotated[
        str | None, typer.Option(help="The model for --thorough, as `ground --model` takes it.")
    ] = None,
    device: options.Device = "auto",
    profile: options.Profile = None,
) -> None:
    """Find pictures in a folder, a table or a run's own data."""
    with plain_errors(), options.cluster(profile):
        is_single = bool(text and text.strip()) or bool(image) or bool(without and not queries)
        if [is_single, bool(queries), skipped].count(True) != 1:
            raise InputError("give a text, --image or both; or else --queries")
        if text and text.lower().endswith(IMAGE_SUFFIXES):
            typer.echo(
                "Searching for those words; to search with a picture, use --image.", err=True
            )
        from crossground import Query, Searcher
        from crossground.runtime.process import keep_freed_memory
        from crossground.runtime.progress import progress

        given = Query(text, image, without=without or ())
        asked = [
            replace(given, image=line) if isinstance(line, Path) else replace(given, text=line)
            for line in (read_queries(queries) if queries else [])
        ] or [given]
        check_pictures([query.image for query in asked if isinstance(query.image, Path)])
        chosen = options.pairs("--where", where)
        columns = options.column_names(column)
        model = options.model_for(model, folder, table)
        keep_freed_memory()
        searcher = Searcher(model, device, matcher=matcher, detector=detector)
        typer.echo(f"Model: {printable(searcher.name)}", err=True)
        index = None
        if folder or table:
            index = searcher.index(
                folder,
                table=table,
                columns=columns,
                image_dir=image_dir,
                strip_html=strip_html,
                where=chosen,
                rescan=rescan,
            )
        if skipped:
            left_out = {} if index is None else index.skipped
            return print_json([{"file": name, "cause": cause} for name, cause in left_out.items()])
        answers = []
        for query in progress(asked, "Queries") if queries else asked:
            searched = (
                searcher.gallery_for(query, gallery.value, image_dir) if index is None else index
            )
            answers.append((query, _hits(searched, query, top, chosen, check or thorough)))
        _print(answers, is_list=bool(queries), for_reader=sys.stdout.isatty() and not json)
        sys.stdout.flush()
        searcher.model.prepare()


def _hits(index: "Index", query: "Query", top: int, where: "Where", thorough: int) -> "Hits":
    """Searches, and says what was understood wherever that is more than the words themselves."""
    from crossground.runtime.progress import progress

    steps = index.steps(query, top=top, where=where, thorough=thorough)
    hits = next(steps)
    if (understood := hits.understood) and (thorough or understood.without):
        unchecked = "; it is not checked" if thorough and not hits.to_check else ""
        typer.echo(f"Understood: {printable(understood.summary)}{unchecked}", err=True)
    if understood and understood.ignores_a_negation:
        whole = printable(understood.text)
        note = f'"{whole}" is searched for as written; to leave a thing out, use --without.'
        typer.echo(note, err=True)
    for step in progress(steps, "Checking pictures", hits.to_check, 2) if hits.to_check else ():
        hits = step
    return hits


def _print(answers: list[tuple["Query", "Hits"]], is_list: bool, for_reader: bool) -> None:
    if for_reader:
        for query, hits in answers:
            print_hits(f'"{_named(query)}"', hits)
    elif is_list:
        print_json(
            [
                {"query": _named(query), "answer": hits.answer, "hits": list(map(as_json, hits))}
                for query, hits in answers
            ]
        )
    else:
        print_json(list(map(as_json, answers[0][1])))


def _named(query: "Query") -> str:
    parts = [str(part) for part in (query.image, query.text) if part]
    return " + ".join(parts) or f"without {', '.join(query.without)}"


def check_pictures(paths: list[Path]) -> None:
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


def read_queries(path: Path) -> list[str | Path]:
    """Reads a query from each line. A picture's name is taken as a path from the file's folder."""
    from crossground.data.decoding.text_files import read_lines
    from crossground.data.tabular.cells import image_path

    found: list[str | Path] = []
    for number, line in read_lines(path):
        found.append(
            image_path(path.parent, line) if line.lower().endswith(IMAGE_SUFFIXES) else line
        )
        if isinstance(found[-1], Path) and not picture_exists(found[-1]):
            raise InputError(f"{path}, line {number}: {found[-1]}: no such image")
    if not found:
        raise InputError(f"{path}: has no query")
    return found
