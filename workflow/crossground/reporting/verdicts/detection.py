"""Writes the verdict on a trained detector."""

from collections.abc import Mapping

import pandas as pd

from crossground.data.annotations.label_marks import CHECK_THEM
from crossground.errors import counted
from crossground.localization.detection.summary import COPIED, UNCHECKED, UNTESTED
from crossground.reporting.tables.text_table import percent
from crossground.reporting.verdicts.wording import NO_HELP, export_lines, joined, judged

ENOUGH_BOXES = 50
FEW_BOXES = "So few boxes give only a rough figure. Box more photos to judge, and to train, better."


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
    score = f"Test AP50 {percent(row['value'])}"
    if row["trained"]:
        plain = percent(row["value"] - row["gain"])
        lines.append("Best on validation: the trained detector.")
        lines.append(f"{score}, against the plain model's {plain}: {judged(row)}.")
    else:
        lines += [NO_HELP, f"{score}."]
    if untested := list(rows["name"][rows["metric"] == UNTESTED]):
        lines.append(f"That leaves out the classes with no test box: {', '.join(untested)}.")
    if COPIED in counts:
        copied = counted(counts[COPIED], "test picture")
        lines.append(f"That leaves out {copied} with a copy in training or validation.")
    if UNCHECKED in counts:
        unchecked = counted(counts[UNCHECKED], "picture")
        lines.append(
            f"It is on checked boxes alone, and not on the {unchecked} with `label`'s own."
        )
    if row["n"] < ENOUGH_BOXES:
        lines.append(FEW_BOXES)
    return lines


def _no_score(row: pd.Series, unchecked: int) -> list[str]:
    return [
        f"{row['dataset']}, {row['features']} features: no test score",
        f"The boxes of {counted(unchecked, 'picture')} are still `label`'s own, unchecked, and a "
        "model's own boxes cannot judge it.",
        "Best on validation: the trained detector." if row["trained"] else "The plain model stays.",
        f"Next: {CHECK_THEM}",
    ]
