"""`crossground ground`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.cli.options import Device, only_model
from crossground.cli.printing import print_json
from crossground.errors import InputError

Model = Annotated[
    Path | None,
    typer.Option("--model", "-m", help="A model folder. The default is the only one in results/."),
]


def ground(
    image: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    caption: Annotated[str, typer.Argument(help="Plain text; [brackets] choose the phrases.")],
    draw: Annotated[Path | None, typer.Option(help="Save the image with its boxes here.")] = None,
    model: Model = None,
    device: Device = Device.auto,
) -> None:
    """Find a box for each phrase of a caption, and print them as JSON."""
    with plain_errors():
        if draw and draw.exists() and draw.samefile(image):
            raise InputError(f"{draw}: --draw would overwrite the image; name another file")
        model = model or only_model("localization")
        from crossground.reporting.drawing import save_with_boxes
        from crossground.serving.grounder import Grounder

        found = Grounder(model, device).ground(image, caption)
        print_json(list(map(asdict, found)))
        if draw:
            save_with_boxes(draw, image, [(own.phrase, own.box) for own in found])
