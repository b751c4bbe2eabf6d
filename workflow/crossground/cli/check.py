"""`crossground check`."""

from typing import Annotated

import typer

from crossground.cli.errors import plain_errors
from crossground.cli.run import ConfigFiles, PresetOption, config_files

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def check(
    context: typer.Context,
    preset: PresetOption = None,
    configfile: ConfigFiles = None,
    offline: Annotated[bool, typer.Option("--offline", help="Try no address.")] = False,
) -> None:
    """Say whether a run can finish here, and how long it will take.

    It takes the options of `run`.
    """
    from crossground.data.file_names import slug
    from crossground.pipeline.checks.needs import models_used
    from crossground.pipeline.checks.notices import Machine, findings
    from crossground.pipeline.checks.own_data import own_data_findings
    from crossground.pipeline.checks.reachable import address_findings
    from crossground.pipeline.options import read_options, snakemake_arguments
    from crossground.pipeline.plans.sources import Sources
    from crossground.specs.experiments import runs

    with plain_errors():
        arguments = snakemake_arguments(config_files(preset, configfile), context.args)
        config, cores, submits = read_options(arguments)
        sources = Sources(config)
        for run in runs(sources.config):  # each raises if a named file is not there
            sources.roots(run.dataset, run.form)
            for settings in run.encoders.values():
                sources.assets(settings)
        for model in models_used(sources):
            sources.model_source(slug(model))
        found = [*findings(sources, Machine(cores, submits)), *own_data_findings(sources)]
        if not offline and not sources.generated:
            found += address_findings(sources)
    for finding in found:
        typer.echo(typer.style(f"{finding.level:8}", fg=COLOURS[finding.level]) + str(finding))
    if faults := sum(finding.level == "fault" for finding in found):
        typer.echo(f"\n{faults} fault{'s' * (faults > 1)}: the run cannot finish as it is.")
        raise typer.Exit(1)
    typer.echo("\nNothing found stands in the run's way." + " No address was tried." * offline)
