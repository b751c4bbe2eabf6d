"""`crossground label`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.errors import InputError, printable


class Format(StrEnum):
    coco = "coco"
    yolo = "yolo"
    voc = "voc"


def label(
    folder: Annotated[Path, typer.Argument(help="The photos in this folder and below it.")],
    out: Annotated[Path, typer.Option(help="A JSON file for COCO; a folder for YOLO and VOC.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(help="What to box. By default, a trained detector's classes."),
    ] = None,
    format: Annotated[Format, typer.Option(help="The form of the boxes.")] = Format.coco,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="The least score of a box that is kept.")
    ] = 0.5,
    model: options.BoxModel = None,
    device: options.Device = "auto",
) -> None:
    """Box every instance of some names in every photo, for a labelling tool or for training."""
    with plain_errors():
        from crossground.reporting.pages.labels import label_page
        from crossground.runtime.process import keep_freed_memory
        from crossground.serving.boxes.labeller import REMEDY, Labeller
        from crossground.serving.search.searcher import name_skipped
        from crossground.store.guard import Output

        if out.suffix.lower() == ".html":
            raise InputError(f"{out}: that name is for the page; give the boxes another")
        page = Output(out.parent / f"{out.stem}.html", REMEDY)
        page.check()
        keep_freed_memory()
        labeller = Labeller(model or options.only_detector(), device)
        labelling = labeller.label(folder, out, names or (), format.value, threshold)
        with page.writing() as scratch:
            scratch.write_text(label_page(labelling, str(folder)), encoding="utf-8")
        typer.echo(f"Model: {printable(labeller.name)}", err=True)
        name_skipped(labelling.skipped, f"{page.path} lists them")
    typer.echo(f"{labelling.summary()}\nThey are in {out}. Check them in {page.path}")
