"""Defines the command `crossground embed`."""

from pathlib import Path
from typing import Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.cli.search import check_pictures, read_queries
from crossground.errors import InputError, counted, printable


def embed(
    out: Annotated[
        Path | None, typer.Option(help="The Parquet file to write, with `id` and `vector`.")
    ] = None,
    queries: Annotated[
        Path | None,
        typer.Option(help="Embed queries: a file with a text, or a picture's path, on each line."),
    ] = None,
    folder: options.Folder = None,
    table: options.TableOption = None,
    gallery: options.GalleryOption = options.GalleryPart.all,
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    strip_html: options.StripHtml = False,
    where: options.Where = None,
    onnx: Annotated[
        Path | None,
        typer.Option(
            help="Write the model to this folder as ONNX files, in place of writing vectors."
        ),
    ] = None,
    model: options.SearchModel = None,
    matcher: options.Matcher = None,
    device: options.Device = "auto",
    profile: options.Profile = None,
) -> None:
    """Write the vectors of pictures or of queries, or the model that makes them."""
    with plain_errors(), options.cluster(profile):
        has_source = bool(folder or table or column or image_dir or where)
        if onnx and (out or queries or has_source):
            raise InputError("--onnx writes only the model; embed in a command of its own")
        if not (out or onnx):
            raise InputError("give --out FILE.parquet for vectors, or --onnx FOLDER for the model")
        if queries and has_source:
            raise InputError("give either --queries or the pictures; each gets a file of its own")
        from crossground.serving.vectors.table import onnx_output, vectors_output

        if out:  # a refusal comes before any model is fetched
            vectors_output(out, filter(None, (table, queries)))
        elif onnx:
            onnx_output(onnx)
        asked = read_queries(queries) if queries else []
        check_pictures([query for query in asked if isinstance(query, Path)])
        chosen, columns = options.pairs("--where", where), options.column_names(column)
        model = options.model_for(model, folder, table, queries)
        from crossground import Searcher
        from crossground.runtime.process import keep_freed_memory

        keep_freed_memory()
        searcher = Searcher(model, device, matcher=matcher)
        typer.echo(f"Model: {printable(searcher.name)}", err=True)
        if onnx:
            typer.echo(searcher.export_onnx(onnx))
            typer.echo(f"Wrote {printable(str(onnx))}. Its example.py shows how to run it.")
            return
        if queries:
            vectors = searcher.embed_queries(asked)
        else:
            vectors = searcher.embed(
                folder,
                table=table,
                columns=columns,
                image_dir=image_dir,
                strip_html=strip_html,
                where=chosen,
                gallery=gallery.value,
            )
        assert out
        vectors.save(out)
        typer.echo(vectors.summary)
        typer.echo(
            f"Wrote {counted(len(vectors.ids), 'vector')} of {vectors.vectors.shape[1]:,} numbers "
            f"to {printable(str(out))}."
        )
