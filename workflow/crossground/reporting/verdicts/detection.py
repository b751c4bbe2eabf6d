"""Writes the verdict on a trained detector."""

from collections.abc import Mapping

import pandas as pd

from crossground.data.annotations.label_marks import CHECK_THEM
from crossground.errors import counted
from crossground.localization.detection.summary import COPIED, UNCHECKED, UNTESTED
from crossground.reporting.tables.text_table import percent
from crossground.reporting.verdicts.wording import NO_HELP, export_lines, joined, judged

ENOUGH_BOXES = 50
TRAINED = "Best on validation is the trained detector."
FEW_BOXES = (
    "With so few test boxes, the score is only a rough estimate. Label more photos to evaluate "
    "and train better."
)


def detection_verdict(metrics: pd.DataFrame, models: Mapping[str, str]) -> str:
    blocks = []
    for _, rows in metrics.groupby(["dataset", "features"], sort=False):
        counts = dict(zip(rows["metric"], rows["n"], strict=True))
        if rows["gain"].notna().any():
            lines = _scores(rows, counts)
            lines += export_lines(models, rows.iloc[0], "label photos --out new.json")
        else:
            lines = _no_score(rows.iloc[0], counts[UNCHECKED])
        blocks.append("\n  ".join(lines))
    return joined(blocks, metrics)


def _scores(rows: pd.DataFrame, counts: Mapping[str, int]) -> list[str]:
    row = rows.dropna(subset="gain").iloc[0]
    lines = [f"{row['dataset']}, {row['features']} features: finding {row['n']:,} test boxes"]
    score = f"Test AP50 is {percent(row['value'])}"
    if row["trained"]:
        zero_shot = percent(row["value"] - row["gain"])
        lines += [
            TRAINED,
            f"{score}, against the zero-shot model's {zero_shot}. The difference is {judged(row)}.",
        ]
    else:
        lines += [NO_HELP, f"{score}."]
    if untested := list(rows["name"][rows["metric"] == UNTESTED]):
        lines.append(f"The score leaves out the classes with no test box: {', '.join(untested)}.")
    if COPIED in counts:
        copied = counted(counts[COPIED], "test picture")
        lines.append(f"The score leaves out {copied} with a copy in training or validation.")
    if UNCHECKED in counts:
        unchecked = counted(counts[UNCHECKED], "picture")
        lines.append(
            f"The score leaves out {unchecked} whose boxes came from `label` and are unchecked."
        )
    if row["n"] < ENOUGH_BOXES:
        lines.append(FEW_BOXES)
    return lines


def _no_score(row: pd.Series, unchecked: int) -> list[str]:
    return [
        f"{row['dataset']}, {row['features']} features: no test score",
        f"The boxes of {counted(unchecked, 'picture')} came from `label` and are unchecked. A "
        "model cannot be evaluated against its own predictions.",
        TRAINED if row["trained"] else "The zero-shot model stays.",
        f"Next: {CHECK_THEM}",
    ]
