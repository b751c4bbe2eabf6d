"""Defines the command `crossground run`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crossground.cli.errors import plain_errors
from crossground.cli.options import PretrainedModel
from crossground.errors import InputError

if TYPE_CHECKING:
    from crossground import Workflow


class Preset(StrEnum):
    demo = "demo"
    subset = "subset"


PresetOption = Annotated[Preset | None, typer.Option(help="Start from a built-in config.")]
ConfigFiles = Annotated[list[Path] | None, typer.Option(help="Your config; may repeat.")]
TrainingFolder = Annotated[
    Path | None, typer.Option(help="Train on photos in a folder for each class, with no config.")
]
TrainingTable = Annotated[
    Path | None,
    typer.Option(
        help="Train on a table with the columns `image`, and `label` or `text`, with no config."
    ),
]


def run(
    context: typer.Context,
    folder: TrainingFolder = None,
    table: TrainingTable = None,
    model: PretrainedModel = None,
    preset: PresetOption = None,
    configfile: ConfigFiles = None,
) -> None:
    """Run the workflow in this folder. Other options and targets go to Snakemake.

    `--profile gpu` and `--profile slurm` name the built-in profiles.
    """
    with plain_errors():
        data = {"folder": folder, "table": table, "model": model}
        workflow = workflow_of(preset, configfile, context.args, **data)
    workflow.run_and_exit()


def workflow_of(
    preset: Preset | None, files: list[Path] | None, options: list[str], **data: Any
) -> "Workflow":
    from crossground import Workflow

    try:
        return Workflow(
            *(files or []), preset=preset.value if preset else None, options=options, **data
        )
    except InputError as error:
        if isinstance(error.__cause__, SystemExit):  # Snakemake has printed what is wrong
            raise error.__cause__ from None
        raise
