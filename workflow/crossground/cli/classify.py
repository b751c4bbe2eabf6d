"""Defines the command `crossground classify`."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.cli.printing import print_json
from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.errors import InputError, printable

if TYPE_CHECKING:
    from crossground import Prediction

MODEL = (
    f"A folder that a run exported, or {options.DUAL_ENCODER}. The default is the pretrained "
    "model if you give names, and otherwise the one model in results/ that was trained on real "
    "data."
)


def classify(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE [NAME]...",
            help="A folder of photos, a table or one photo; and the names to choose among.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The .csv or .parquet file to write. Without it, the labels are printed."
        ),
    ] = None,
    names: Annotated[Path | None, typer.Option(help="A file with a name on each line.")] = None,
    multi_label: Annotated[
        bool,
        typer.Option("--multi-label", help="Also list every other name that applies to a photo."),
    ] = False,
    always_label: Annotated[
        bool, typer.Option("--always-label", help='Never answer "none of these".')
    ] = False,
    top: Annotated[int, typer.Option(min=1, help="How many names to give for a photo.")] = 3,
    table: Annotated[Path | None, typer.Option(help="A table, in place of SOURCE.")] = None,
    column: options.Column = None,
    image_dir: options.ImageDir = None,
    where: options.Where = None,
    model: Annotated[str | None, typer.Option("--model", "-m", help=MODEL)] = None,
    device: options.Device = "auto",
    profile: options.Profile = None,
) -> None:
    """Give each photo a label: one of your names, or of a trained model's classes."""
    with plain_errors(), options.cluster(profile):
        if not (table or words):
            raise InputError("give a folder, a table or a photo, and then the names")
        first, *typed = [str(table)] * bool(table) + (words or [])
        if not (source := Path(first).expanduser()).exists():
            raise InputError(f"{source}: no such file or folder")
        if len(typed) == 1 and "," in typed[0]:
            raise InputError("put spaces between the names, not commas; quote a name of two words")
        typed += _read_names(names) if names else []
        if not (typed or model):
            model = str(options.only_model("retrieval", ", or give the names to choose among"))
        from crossground import Classifier
        from crossground.runtime.process import keep_freed_memory

        keep_freed_memory()
        classifier = Classifier(model, device)
        if source.is_file() and source.suffix.lower() in IMAGE_SUFFIXES:
            if out:
                raise InputError(f"{source}: one photo's label is printed; --out needs a folder")
            return _print(
                classifier.classify_pictures(
                    [source], typed, multi_label=multi_label, allow_none=not always_label, top=top
                )
            )
        found = classifier.classify(
            source if source.is_dir() else None,
            typed,
            table=None if source.is_dir() else source,
            columns=options.column_names(column),
            image_dir=image_dir,
            where=options.pairs("--where", where),
            multi_label=multi_label,
            allow_none=not always_label,
            top=top,
            out=out,
        )
    typer.echo(f"Model: {printable(classifier.name)}", err=True)
    if not out:
        _print(found.predictions)
    lines = [found.summary()]
    if any(prediction.label is None for prediction in found.predictions):
        lines.append('"None of these" is an empty label; --always-label gives the nearest name.')
    if out:
        lines.append(f"Wrote {out}. To review the least certain first, run:")
        lines.append(f"  crossground serve --review {shlex.quote(str(out))}")
    typer.echo("\n".join(lines), err=not out)


def _read_names(path: Path) -> list[str]:
    from crossground.data.decoding.text_files import read_lines

    if not (names := [line for _, line in read_lines(path)]):
        raise InputError(f"{path}: has no name")
    return names


def _print(predictions: list["Prediction"]) -> None:
    """Prints lines for a reader, and JSON for a pipe."""
    if not sys.stdout.isatty():
        return print_json(list(map(asdict, predictions)))
    for found in predictions:
        label = "; ".join(found.labels or []) or found.label or "(none of these)"
        typer.echo(printable(f"{found.confidence:4.0%}  {label:20}  {found.id}"))
