"""Defines the command `crossground ground`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.cli.printing import print_groundings, print_json
from crossground.errors import printable, show_notice


def ground(
    image: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    caption: Annotated[str, typer.Argument(help="Plain text; [brackets] choose the phrases.")],
    draw: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Save the image with its boxes here.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, as a pipe gets.")] = False,
    model: options.BoxModel = None,
    device: options.Device = "auto",
) -> None:
    """Find a box for each phrase of a caption."""
    with plain_errors():
        from crossground.api.drawing import draw_boxes, drawing_output

        if draw:
            drawing_output(image, draw)  # a refusal comes before any model is fetched
        if not model and options.exported_models("localization"):
            model = str(options.only_model("localization", ", or `--model pretrained`"))
        from crossground.data.pictures.images import checked_size

        checked_size(image)  # before any model is fetched
        from crossground import Grounder

        grounder = Grounder(model, device)
        if sys.stderr.isatty() or not model:
            typer.echo(f"Model: {printable(grounder.name)}", err=True)
        found = grounder.ground(image, caption)
        if sys.stdout.isatty() and not json:
            print_groundings(found)
        else:
            print_json(list(map(asdict, found)))
        if not found[0].proven:
            show_notice("The search was cut short, so this matching is not proven best.")
        if draw:
            draw_boxes(image, found, draw)
