"""`crossground run`."""

import os
import sys
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from crossground.planning.home import HOME


class Preset(StrEnum):
    demo = "demo"
    subset = "subset"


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
