"""The `crossground` command. Heavy modules are imported inside the commands that use them."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from crossground.errors import InputError
from crossground.planning.home import HOME

app = typer.Typer(
    help="Match images with text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Preset(StrEnum):
    demo = "demo"
    subset = "subset"


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


Model = Annotated[
    Path | None,
    typer.Option("--model", "-m", help="A model folder. The default is the only one in results/."),
]


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    preset: Annotated[Preset | None, typer.Option(help="Start from a built-in config.")] = None,
    configfile: Annotated[list[Path] | None, typer.Option(help="Your config; may repeat.")] = None,
) -> None:
    """Run the workflow in this folder. Other options and targets go to Snakemake.

    `--profile gpu` and `--profile slurm` name the built-in profiles.
    """
    arguments, configs = list(context.args), [HOME / "config" / f"{preset}.yaml"] if preset else []
    configs += configfile or []
    for place, (flag, value) in enumerate(pairwise(arguments.copy()), 1):
        built_in = HOME / "workflow" / "profiles" / value
        if flag == "--profile" and built_in.is_dir() and not Path(value).exists():
            arguments[place] = str(built_in)
    if not any(a.startswith(("-c", "--cores", "-j", "--jobs", "--profile")) for a in arguments):
        arguments += ["--cores", "all"]
    if configs:
        arguments += ["--configfile", *map(str, configs)]
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    os.execv(sys.executable, [*command, *arguments])


@app.command()
def search(
    text: Annotated[str | None, typer.Argument(help="What to look for.")] = None,
    image: Annotated[Path | None, typer.Option(help="Search with this image, not a text.")] = None,
    folder: Annotated[Path | None, typer.Option(help="Rank these images, not the gallery.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many results to print.")] = 10,
    model: Model = None,
    device: Device = Device.auto,
) -> None:
    """Rank a run's gallery, or a folder of new images, and print the best as JSON."""
    with _plain_errors():
        model = model or _only_model("retrieval")
        from crossground.trained.searcher import Searcher

        _print(Searcher(model, device).search(text, image=image, folder=folder, top=top))


@app.command()
def ground(
    image: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    caption: Annotated[str, typer.Argument(help="Plain text; [brackets] choose the phrases.")],
    draw: Annotated[Path | None, typer.Option(help="Save the image with its boxes here.")] = None,
    model: Model = None,
    device: Device = Device.auto,
) -> None:
    """Find a box for each phrase of a caption, and print them as JSON."""
    with _plain_errors():
        if draw and draw.exists() and draw.samefile(image):
            raise InputError(f"{draw}: --draw would overwrite the image; name another file")
        model = model or _only_model("localization")
        from crossground.reporting.drawing import save_with_boxes
        from crossground.trained.grounder import Grounder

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


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
