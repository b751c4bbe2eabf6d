"""`crossground run`."""

import json
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.specs.home import HOME


class Preset(StrEnum):
    demo = "demo"
    subset = "subset"


PresetOption = Annotated[Preset | None, typer.Option(help="Start from a built-in config.")]
ConfigFiles = Annotated[list[Path] | None, typer.Option(help="Your config; may repeat.")]


def run(
    context: typer.Context, preset: PresetOption = None, configfile: ConfigFiles = None
) -> None:
    """Run the workflow in this folder. Other options and targets go to Snakemake.

    `--profile gpu` and `--profile slurm` name the built-in profiles.
    """
    from snakemake.cli import main

    from crossground.pipeline.options import snakemake_arguments
    from crossground.pipeline.running.shortfall import COMMAND_VARIABLE

    with plain_errors():
        arguments = snakemake_arguments(config_files(preset, configfile), context.args)
    os.environ[COMMAND_VARIABLE] = json.dumps(["crossground", *sys.argv[1:]])
    main(arguments)


def config_files(preset: Preset | None, given: list[Path] | None) -> list[Path]:
    presets = [HOME / "config" / f"{preset}.yaml"] if preset else []
    return presets + (given or [])
