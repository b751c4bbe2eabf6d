"""`crossground run`."""

import json
import os
import sys
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from crossground.pipeline.shortfall import COMMAND_VARIABLE, DISPLAY_VARIABLE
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
    arguments = list(context.args)
    for place, (flag, value) in enumerate(pairwise(arguments.copy()), 1):
        if flag == "--profile" and profile_folder(value) != Path(value):
            arguments[place] = str(profile_folder(value))
    if not any(a.startswith(("-c", "--cores", "-j", "--jobs", "--profile")) for a in arguments):
        arguments += ["--cores", "all"]
    if missing := [path for path in configfile or [] if not path.is_file()]:
        sys.exit(f"Error: {missing[0]}: no such config file")
    if configs := config_files(preset, configfile):
        arguments += ["--configfile", *map(str, configs)]
    os.environ[COMMAND_VARIABLE] = json.dumps(["crossground", *sys.argv[1:]])
    os.environ[DISPLAY_VARIABLE] = "1"
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    os.execv(sys.executable, [*command, *arguments])


def config_files(preset: Preset | None, own: list[Path] | None) -> list[Path]:
    return [HOME / "config" / f"{preset}.yaml"] * bool(preset) + (own or [])


def profile_folder(name: str) -> Path:
    built_in = HOME / "workflow" / "profiles" / name
    return built_in if built_in.is_dir() and not Path(name).exists() else Path(name)
