"""Defines the command `crossground check`."""

from typing import Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.cli.options import PretrainedModel
from crossground.cli.run import (
    ConfigFiles,
    PresetOption,
    TrainingFolder,
    TrainingTable,
    workflow_of,
)
from crossground.errors import counted

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def check(
    context: typer.Context,
    folder: TrainingFolder = None,
    table: TrainingTable = None,
    model: PretrainedModel = None,
    preset: PresetOption = None,
    configfile: ConfigFiles = None,
    offline: Annotated[bool, typer.Option("--offline", help="Try no address.")] = False,
) -> None:
    """Say whether a run can finish here, and how long it will take.

    It takes the options of `run`.
    """
    with plain_errors():
        data = {"folder": folder, "table": table, "model": model}
        found = workflow_of(preset, configfile, context.args, **data).check(offline)
    for finding in found:
        typer.echo(typer.style(f"{finding.level:8}", fg=COLOURS[finding.level]) + str(finding))
    if faults := sum(finding.level == "fault" for finding in found):
        typer.echo(f"\n{counted(faults, 'fault')}: the run cannot finish as it is.")
        raise typer.Exit(1)
    message = "No fault was found that would stop the run."
    if offline:
        message += " The download addresses were not checked."
    typer.echo(f"\n{message}")
