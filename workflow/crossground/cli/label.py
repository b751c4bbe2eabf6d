"""Defines the command `crossground label`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.errors import InputError, printable


class Format(StrEnum):
    coco = "coco"
    yolo = "yolo"
    voc = "voc"


def label(
    folder: Annotated[
        Path,
        typer.Argument(
            help="The photos in this folder and below it. Or an earlier --out: then it trains on "
            "the photos that you finished in the review, and proposes boxes for the rest again."
        ),
    ],
    names: Annotated[
        list[str] | None,
        typer.Argument(help="What to box. By default, a trained detector's classes."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="A JSON file for COCO; a folder for YOLO and VOC. After an earlier output, it "
            "gets a copy of the boxes as they stand."
        ),
    ] = None,
    format: Annotated[
        Format | None, typer.Option(help="The form of the boxes. By default, coco.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Keep the boxes that score at least this. By default, 0.5."
        ),
    ] = None,
    tiles: Annotated[
        int | None,
        typer.Option(help="For small things: also look at this many tiles along each side."),
    ] = None,
    model: options.BoxModel = None,
    device: options.Device = "auto",
    profile: options.Profile = None,
) -> None:
    """Box every instance of some names in every photo, and learn from your corrections."""
    with plain_errors(), options.cluster(profile):
        from crossground import BoxReview, Labeller
        from crossground.encoders.detectors.base import FOUND
        from crossground.runtime.process import keep_freed_memory
        from crossground.serving.search.searcher import name_skipped

        keep_freed_memory()
        form = cast(Literal["coco", "yolo", "voc"], (format or Format.coco).value)
        if not BoxReview.exists(folder):
            if out is None:
                raise InputError("say where the boxes go, as in: --out boxes.json")
            labelling = Labeller(model or options.only_detector(), device).label(
                folder,
                out,
                names or (),
                form,
                FOUND if threshold is None else threshold,
                1 if tiles is None else tiles,
            )
        elif out is None and format is None:
            out = folder
            labelling = BoxReview(out, device).propose(names or (), threshold, tiles, model)
        elif names or model or threshold is not None or tiles is not None:
            raise InputError(
                f"{folder}: with --out or --format, its boxes are copied as they stand; give "
                "names, --threshold, --tiles and --model in a command of their own"
            )
        else:
            review = BoxReview(folder)
            typer.echo(f"The boxes are in {review.export(out, form)}")
            if unfinished := sum(not photo.done for photo in review.photos()):
                typer.echo(
                    f"Photos that are not marked as done: {unfinished:,}. They are included, and "
                    "their boxes may be wrong or incomplete."
                )
            return
        name_skipped(labelling.skipped, f"{labelling.page} lists them")
    typer.echo(
        f"{printable(labelling.summary())}\nThey are in {out}, and {labelling.page} shows them."
    )
    typer.echo(f"To correct them: crossground serve --review {shlex.quote(str(out))}")
