"""`crossground check`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from crossground.cli.errors import plain_errors
from crossground.cli.run import ConfigFiles, PresetOption, config_files, profile_folder
from crossground.errors import InputError

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def check(
    context: typer.Context,
    preset: PresetOption = None,
    configfile: ConfigFiles = None,
    offline: Annotated[bool, typer.Option("--offline", help="Try no address.")] = False,
) -> None:
    """Say whether a run can finish here, and how long it will take.

    It takes the options of `run`, and reads --config, --cores and --profile among them.
    """
    from crossground.data.file_names import slug
    from crossground.pipeline.checks.needs import models_used
    from crossground.pipeline.checks.notices import Finding, Machine, findings
    from crossground.pipeline.checks.own_data import own_data_findings
    from crossground.pipeline.checks.reachable import address_findings
    from crossground.pipeline.sources import Sources
    from crossground.specs.experiments import runs
    from crossground.specs.loading import load_config

    with plain_errors():
        files = config_files(preset, configfile)
        config, cores, submits, unread = read_options(files, context.args)
        sources = Sources(load_config(config))
        for run in runs(sources.config):  # each raises if a named file is not there
            sources.roots(run.dataset, run.form)
            for settings in run.encoders.values():
                sources.assets(settings)
        for model in models_used(sources):
            sources.model_source(slug(model))
        found = [*findings(sources, Machine(cores, submits)), *own_data_findings(sources)]
        if unread:
            found.append(Finding("warning", "Options", f"Not checked: {' '.join(unread)}"))
        if not offline and not sources.generated:
            found += address_findings(sources)
    for finding in found:
        typer.echo(typer.style(f"{finding.level:8}", fg=COLOURS[finding.level]) + str(finding))
    if faults := sum(finding.level == "fault" for finding in found):
        typer.echo(f"\n{faults} fault{'s' * (faults > 1)}: the run cannot finish as it is.")
        raise typer.Exit(1)
    typer.echo("\nNothing found stands in the run's way." + " No address was tried." * offline)


def read_options(
    files: Sequence[Path], arguments: Sequence[str]
) -> tuple[dict[str, Any], int, bool, list[str]]:
    """The config as Snakemake would merge it, the cores, whether jobs go to a cluster, and the
    options that were not read."""
    from crossground.specs.loading import merge, read_config

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*")
    parser.add_argument("--cores", "-c", nargs="?")
    parser.add_argument("--profile")
    parser.add_argument("--executor", "-e")
    given, others = parser.parse_known_args(arguments)
    # Snakemake takes several files after one --configfile.
    files = [*files, *(Path(word) for word in others if word.endswith((".yaml", ".yml", ".json")))]
    profile = read_config(profile_folder(given.profile) / "config.yaml") if given.profile else {}
    config: dict[str, Any] = {}
    for path in files:
        config = merge(config, read_config(path))
    for setting in given.config or profile.get("config", []):
        config = merge(config, _setting(setting))
    cores = str(given.cores or profile.get("cores"))
    submits = (given.executor or profile.get("executor", "local")) != "local"
    if not cores.isdigit() and cores not in ("all", "None"):
        raise InputError(f"--cores {cores}: expected a number, or all")
    count = int(cores) if cores.isdigit() else os.cpu_count() or 1
    return (
        config,
        max(count, 1),
        submits,
        [own for own in others if own.startswith("-")],
    )


def _setting(text: str) -> dict[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    try:
        if equals:
            return {key: yaml.safe_load(value)}
    except yaml.YAMLError:
        pass
    raise InputError(f"--config {text}: expected key=value, with the value in YAML")
