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
        if out.name in ("", ".."):
            raise InputError(f"{out}: give --out a name of its own")
        from crossground.data.names import fold
        from crossground.serving.boxes.label_names import class_name, listable_photos
        from crossground.store.guard import Output
        from crossground.store.private_paths import without_folders

        given = [class_name(name) for name in names or []]
        wanted = list({fold(name): name for name in given if name}.values())
        page = out.with_name(f"{out.stem}.html")
        model = model or options.only_detector()
        if not wanted and not model:
            raise InputError(
                'name what to box, as in: crossground label photos dog "red car" --out boxes.json'
            )
        if out.exists() and out.is_dir() == (format == Format.coco):
            raise InputError(f"{out}: --out is a file for coco, and a folder for yolo and voc")
        if out.suffix.lower() == ".html":
            raise InputError(f"{out}: that name is for the page; give the boxes another")
        if format == Format.yolo and out.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{out}: it gets copies of the photos, so put it outside {folder}")
        options.make_folder(out.parent)
        boxes_output, page_output = (
            Output(path, "move it away, or choose another --out") for path in (out, page)
        )
        boxes_output.check()
        page_output.check()
        from crossground.reporting.pages.labels import LabelPage
        from crossground.runtime.process import keep_freed_memory
        from crossground.serving.boxes.box_files import WRITERS
        from crossground.serving.boxes.box_model import BoxModel
        from crossground.serving.boxes.labeller import Labeller, readable_photos
        from crossground.serving.search.searcher import name_skipped
        from crossground.store.place import store_folder

        photos, skipped = readable_photos(folder)
        if format != Format.coco:
            photos = listable_photos(folder, photos, skipped)
        name_skipped(skipped, f"{page} lists them")
        if not photos:
            raise InputError(f"{folder}: holds no photo that can be read")
        keep_freed_memory()
        labeller = Labeller(BoxModel(model, device, store_folder()))
        if not (wanted := wanted or labeller.classes):
            raise InputError(f"{labeller.model.name}: has no classes of its own; name what to box")
        typer.echo(f"Model: {printable(labeller.model.name)}", err=True)
        shown = LabelPage(wanted, len(photos))
        labelled = shown.watch(labeller.label(photos, wanted, threshold))
        model_name = without_folders(labeller.model.name)
        with boxes_output.writing() as scratch:
            WRITERS[format](scratch, labelled, wanted, model_name)
        with page_output.writing() as scratch:
            scratch.write_text(shown.html(str(folder), model_name, skipped), encoding="utf-8")
    typer.echo(f"{shown.summary()}\nThey are in {out}. Check them in {page}")
