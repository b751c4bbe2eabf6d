"""`crossground label`."""

from collections import Counter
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
        from crossground.store.atomic import atomic, write_text

        given = [" ".join(printable(own).split()) for own in names or []]
        wanted = list({fold(own): own for own in given if own}.values())
        page = out.with_name(f"{out.stem}.html")
        model = model or options.only_detector()
        if not wanted and not model:
            raise InputError(
                'name what to box, as in: crossground label photos dog "red car" --out boxes.json'
            )
        if out.exists() and out.is_dir() == (format == Format.coco):
            raise InputError(f"{out}: --out is a file for coco, and a folder for yolo and voc")
        _check_target(out, page)
        from crossground.reporting.label_page import LabelPage
        from crossground.runtime.process import keep_freed_memory
        from crossground.serving.box_files import WRITERS
        from crossground.serving.box_model import BoxModel
        from crossground.serving.labeller import Labeller, readable_photos
        from crossground.serving.searcher import name_skipped
        from crossground.store.place import usable_store

        photos, skipped = readable_photos(folder)
        name_skipped(skipped, f"{page} lists them")
        if not photos:
            raise InputError(f"{folder}: holds no photo that can be read")
        stems = Counter(str(Path(name).with_suffix("")) for name in photos)
        if format != Format.coco and max(stems.values()) > 1:
            stem = stems.most_common(1)[0][0]
            raise InputError(f"{folder}: two photos are named {stem}, and would share one file")
        keep_freed_memory()
        labeller = Labeller(BoxModel(model, device, usable_store()))
        if not (wanted := wanted or labeller.classes):
            raise InputError(f"{labeller.model.name}: has no classes of its own; name what to box")
        typer.echo(f"Model: {printable(labeller.model.name)}", err=True)
        shown = LabelPage(wanted, len(photos))
        with atomic(out) as scratch:
            WRITERS[format](
                scratch,
                shown.watch(labeller.label(photos, wanted, threshold)),
                wanted,
                labeller.model.name,
            )
            _check_target(out, page)  # it may have been corrected meanwhile
        write_text(page, shown.html(str(folder), labeller.model.name, skipped))
        write_text(_record(out), _digest(out))
    typer.echo(f"{shown.summary()}\nThey are in {out}. Check them in {page}")


def _check_target(out: Path, page: Path) -> None:
    """Only what an earlier `label` wrote, and nobody has corrected since, is replaced."""
    if out.suffix.lower() == ".html":
        raise InputError(f"{out}: that name is for the page; give the boxes another")
    options.make_folder(out.parent)
    ours = _record(out).is_file()
    if page.is_file() and b"<title>crossground boxes" not in page.read_bytes()[:500]:
        raise InputError(f"{page}: the page would replace this file; choose another --out")
    taken = out.is_file() or (out.is_dir() and any(out.iterdir()))
    if taken and not (ours and _record(out).read_text(encoding="utf-8") == _digest(out)):
        raise InputError(f"{out}: holds work that this command did not write; choose another --out")


def _record(out: Path) -> Path:
    return out.with_name(f".{out.name}.labelled")


def _digest(out: Path) -> str:
    from crossground.store.digests import bytes_digest, digest

    files = sorted(own for own in [out, *out.rglob("*")] if own.is_file())
    return digest([(str(own.relative_to(out)), bytes_digest(own.read_bytes())) for own in files])
