"""Defines the command `crossground evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crossground.cli import options
from crossground.cli.errors import plain_errors
from crossground.cli.printing import print_json
from crossground.cli.run import ConfigFiles, PresetOption
from crossground.errors import InputError, printable

if TYPE_CHECKING:
    import pandas as pd

INPUTS = (
    "One input, or one and its baseline: scores or vectors (.npz), a TREC run, boxes (.jsonl or "
    ".parquet), COCO results, or a run's folder such as results/subset:modern/structured."
)


class Direction(StrEnum):
    i2t = "i2t"
    t2i = "t2i"


def evaluate(
    inputs: Annotated[list[str] | None, typer.Argument(help=INPUTS)] = None,
    dataset: Annotated[str | None, typer.Option(help="A built-in one, or the config's.")] = None,
    configfile: ConfigFiles = None,
    preset: PresetOption = None,
    config: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting; may repeat.")
    ] = None,
    run: Annotated[
        Path | None,
        typer.Option(
            help="Take the data from this run. By default, it comes from a run among the inputs."
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="The seed of the split to score. By default, the first."),
    ] = None,
    write_task: Annotated[
        Path | None, typer.Option(help="Write the queries, gallery or phrases to this folder.")
    ] = None,
    rerank: Annotated[
        str | None, typer.Option(help="Re-rank the first input, as with cross_specificity.")
    ] = None,
    direction: Annotated[Direction | None, typer.Option(help="Score only this one.")] = None,
    coco_ids: Annotated[
        Path | None,
        typer.Option(help="The COCO file that defines the image and category ids of COCO results."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure, as JSON.")] = False,
) -> None:
    """Score another system's results, or compare two systems. No model is loaded."""
    with plain_errors():
        inputs = inputs or []
        if len(inputs) > 2 or not (inputs or write_task):
            raise InputError("Give one input, or one and its baseline, or --write-task FOLDER.")
        from crossground.api.evaluating import Evaluator, split_method

        folders = [path for path, _ in map(split_method, inputs) if path.is_dir()]
        if folders and not (run or configfile or preset or config):
            run = folders[0]
        evaluator = Evaluator(
            dataset,
            *(configfile or []),
            preset=preset.value if preset else None,
            config=_settings(config),
            run=run,
            seed=seed,
        )
        if write_task:
            files = ", ".join(path.name for path in evaluator.write_task(write_task))
            typer.echo(f"Wrote {files} to {write_task}", err=bool(inputs))
        if not inputs:
            return
        systems = [(inputs[0], rerank)]
        if rerank or len(inputs) > 1:
            systems.append((inputs[-1], None))
        names, scored = [], []
        for given, reranker in systems:
            way: Any = direction.value if direction else None
            scored.append(
                evaluator.score(given, reranker=reranker, direction=way, coco_ids=coco_ids)
            )
            names.append(printable(f"{given} with {reranker}" if reranker else given))
            for note in scored[-1].notes:
                typer.echo(f"{names[-1]}: {note}", err=True)
        figures = evaluator.compare(*scored) if len(scored) > 1 else scored[0].metrics
    if as_json:
        print_json(figures.to_dict("records"))
    else:
        _print_figures(f"{' against '.join(names)}, on {evaluator.dataset}, in %", figures)


def _settings(entries: list[str] | None) -> dict[str, Any]:
    import yaml

    try:
        return {
            key: yaml.safe_load(values[-1])
            for key, values in options.pairs("--config", entries).items()
        }
    except yaml.YAMLError:
        raise InputError("--config: a value is not valid YAML") from None


def _print_figures(title: str, figures: "pd.DataFrame") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from crossground.reporting.tables.evaluation import evaluation_tables

    console = Console(markup=False, highlight=False, emoji=False, width=200)
    console.print(title)
    for shown in evaluation_tables(figures):
        columns = [
            Column(name, justify="left" if place < shown.labels else "right")
            for place, name in enumerate(shown.header)
        ]
        table = Table(*columns, box=None)
        for row in shown.rows:
            table.add_row(*map(printable, row))
        console.print("", table, *filter(None, [shown.note]), sep="\n")
