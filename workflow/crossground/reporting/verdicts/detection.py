"""The verdict on a trained detector."""

from collections.abc import Mapping

import pandas as pd

from crossground.localization.detection.summary import UNTESTED
from crossground.reporting.tables import percent
from crossground.reporting.verdicts.wording import NO_HELP, export_lines, joined, judged

ENOUGH_BOXES = 50
FEW_BOXES = "So few boxes give only a rough figure. Box more photos to judge, and to train, better."


def detection_verdict(metrics: pd.DataFrame, models: Mapping[str, str]) -> str:
    blocks = []
    for _, row in metrics.dropna(subset="gain").iterrows():
        lines = [f"{row['dataset']}, {row['features']} features: finding {row['n']:,} test boxes"]
        lines.append("Best on validation: the trained detector." if row["trained"] else NO_HELP)
        plain = f", against the plain model's {percent(row['value'] - row['gain'])}: {judged(row)}"
        lines.append(f"Test AP50 {percent(row['value'])}{plain * bool(row['trained'])}.")
        own = metrics.merge(pd.DataFrame([row[["dataset", "features"]]]))
        if untested := list(own["name"][own["metric"] == UNTESTED]):
            lines.append(f"That leaves out the classes with no test box: {', '.join(untested)}.")
        lines += [FEW_BOXES] * bool(row["n"] < ENOUGH_BOXES)
        blocks.append("\n  ".join(lines + export_lines(models, row, "label photos --out new.json")))
    return joined(blocks, metrics)
