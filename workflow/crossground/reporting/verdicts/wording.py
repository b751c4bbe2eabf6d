"""Words the sentences that the verdicts of all tasks share."""

import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from crossground.reporting.names import GENERATED
from crossground.reporting.tables.text_table import interval

NO_HELP = "Training did not help on validation, so the zero-shot model stays."


def export_lines(models: Mapping[str, str], run: Any, command: str) -> list[str]:
    model = models.get(f"{run.dataset}/{run.features}")
    return (
        [
            f"Exported the model to {model}",
            f"Next: crossground {command} --model {shlex.quote(model)}",
        ]
        if model
        else []
    )


def judged(row: pd.Series) -> str:
    meaning = (
        "a gain beyond noise"
        if row["low"] > 0
        else "a loss beyond noise"
        if row["high"] < 0
        else "within noise"
    )
    return f"{interval(row['gain'], row['low'], row['high'])}, {meaning}"


def joined(blocks: list[str], metrics: pd.DataFrame) -> str:
    if metrics["generated_data"].any():
        blocks = [GENERATED, *blocks]
    return "".join(f"{block}\n" for block in blocks)
