"""`crossground search` and `crossground ground`."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from crossground.cli.errors import plain_errors
from crossground.errors import InputError


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


Model = Annotated[
    Path | None,
    typer.Option("--model", "-m", help="A model folder. The default is the only one in results/."),
]


def search(
    text: Annotated[str | None, typer.Argument(help="What to look for.")] = None,
    image: Annotated[Path | None, typer.Option(help="Search with this image, not a text.")] = None,
    folder: Annotated[Path | None, typer.Option(help="Rank these images, not the gallery.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many results to print.")] = 10,
    model: Model = None,
    device: Device = Device.auto,
) -> None:
    """Rank a run's gallery, or a folder of new images, and print the best as JSON."""
    with plain_errors():
        model = model or _only_model("retrieval")
        from crossground.serving.searcher import Searcher

        _print(Searcher(model, device).search(text, image=image, folder=folder, top=top))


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
        model = model or _only_model("localization")
        from crossground.reporting.drawing import save_with_boxes
        from crossground.serving.grounder import Grounder

        found = Grounder(model, device).ground(image, caption)
        _print(found)
        if draw:
            save_with_boxes(draw, image, [(own.phrase, own.box) for own in found])


def _only_model(task: str) -> Path:
    found = sorted(path.parent for path in Path("results").glob(f"*/models/{task}/*/*/model.json"))
    if len(found) != 1:
        listing = "".join(f"\n  {path}" for path in found)
        raise InputError(
            f"results/ holds {len(found)} {task} models; name one with --model{listing}"
        )
    return found[0]


def _print(results: list[Any]) -> None:
    rows = ",\n".join(f"  {json.dumps(asdict(own), ensure_ascii=False)}" for own in results)
    typer.echo(f"[\n{rows}\n]")
