"""Scores the zero-shot and the trained detector on the test split."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.annotations.named_boxes import CORNERS
from crossground.localization.detection.average_precision import (
    Matches,
    f1_by_cut,
    match_boxes,
    mean_precision,
)

ZERO_SHOT, CHOSEN, RESAMPLES = "zero_shot", "chosen", 500
UNTESTED = "no_test_box"  # the metric that marks a class which cannot be scored
# These count pictures: those that only trained, and the test pictures that were left out.
UNCHECKED, COPIED = "unchecked_pictures", "copied_test_pictures"
_METHOD = dict.fromkeys(("dataset", "features", "method"), pa.string())
DETECTIONS = pa.schema(
    _METHOD
    | {"image_id": pa.string(), "name": pa.string()}
    | dict.fromkeys(CORNERS, pa.int32())
    | {"score": pa.float64()}
)
DETECTION_METRICS = pa.schema(
    _METHOD
    | {"name": pa.string(), "metric": pa.string()}
    | dict.fromkeys(("value", "gain", "low", "high"), pa.float64())
    | {"n": pa.int32(), "trained": pa.bool_(), "generated_data": pa.bool_()}
)


def detection_metrics(
    found: pd.DataFrame, truth: pd.DataFrame, ids: Sequence[str], trained: bool
) -> pd.DataFrame:
    """Measures both detectors on the pictures `ids`.

    Rows with no `name` are over all classes. The gain in AP50 is resampled by picture.
    """
    zero_shot, chosen = (
        match_boxes(found[found["method"] == method], truth, ids) for method in (ZERO_SHOT, CHOSEN)
    )
    rng = np.random.default_rng(0)
    first = [
        {k: m._replace(outcomes=m.outcomes[:1]) for k, m in matches.items()}
        for matches in (chosen, zero_shot)
    ]

    def gain(weights: np.ndarray | None) -> float:
        return float(mean_precision(first[0], weights)[0] - mean_precision(first[1], weights)[0])

    draws = rng.multinomial(len(ids), np.full(len(ids), 1 / len(ids)), RESAMPLES)
    low, high = np.nanpercentile(list(map(gain, draws)), [2.5, 97.5])
    rows = [row | {"method": ZERO_SHOT, "trained": False} for row in _rows(zero_shot)]
    chosen_rows = [row | {"method": CHOSEN, "trained": trained} for row in _rows(chosen)]
    untested = sorted({*found["name"], *truth["name"]} - {row["name"] for row in chosen_rows})
    chosen_rows += [
        chosen_rows[0] | {"name": name, "metric": UNTESTED, "value": 1.0, "n": 0}
        for name in untested
    ]
    chosen_rows[0] |= {"gain": gain(None), "low": low, "high": high}
    return pd.DataFrame(rows + chosen_rows)


def with_picture_counts(
    metrics: pd.DataFrame, unchecked: int, copied: int, trained: bool
) -> pd.DataFrame:
    """Adds a row for each count that is not zero. `metrics` is empty if nothing could be tested."""
    rows = [
        {"method": CHOSEN, "trained": trained, "metric": metric, "value": float(count), "n": count}
        for metric, count in ((UNCHECKED, unchecked), (COPIED, copied))
        if count
    ]
    table = pd.DataFrame([*metrics.to_dict("records"), *rows])
    table = table.reindex(columns=DETECTION_METRICS.names)
    return table.astype({"name": object})


def _rows(matches: dict[str, Matches]) -> Iterator[dict[str, Any]]:
    tested = {name: matched for name, matched in matches.items() if matched.counts.sum()}
    for name, counted in [
        (None, matches),
        *((name, {name: counted}) for name, counted in tested.items()),
    ]:
        precisions = mean_precision(counted)
        count = sum(m.counts.sum() for m in counted.values())
        values = {
            "ap50": precisions[0],
            "ap": precisions.mean(),
            "f1": f1_by_cut(counted, np.array([0.5]))[0],
        }
        yield from (
            {"name": name, "metric": key, "value": value, "n": count}
            for key, value in values.items()
        )
