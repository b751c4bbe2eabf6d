"""Measurements that explain a run: relation counts, training curves and validation figures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from crossground.data.boxes import enclose, intersection
from crossground.data.tables import PHRASE_KEY
from crossground.localization.language.relations import POSSESSIVE

DIAGNOSTICS = pa.schema(
    dict.fromkeys(("dataset", "features", "method", "split", "metric"), pa.string())
    | {"step": pa.float64(), "value": pa.float64(), "n": pa.int32()}
)


def frame_of(rows: Any) -> pd.DataFrame:
    frame = pd.DataFrame(rows).reindex(columns=DIAGNOSTICS.names)
    return frame.astype(object).where(frame.notna(), None)


def possessive_counts(
    images: pd.DataFrame, phrases: pd.DataFrame, relations: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    """Counts each split's possessive pairs that have two boxes, their phrases and their
    overlaps."""
    boxed = phrases[phrases["boxes"].map(len) > 0]
    boxes = dict(
        zip(boxed[PHRASE_KEY].itertuples(index=False, name=None), boxed["boxes"], strict=True)
    )
    owned = relations[relations["kind"] == POSSESSIVE].merge(images, on="image_id")
    for split, in_split in owned.groupby("split"):
        ends = [
            [(r.image_id, r.sentence, n) for n in (r.first, r.second)]
            for r in in_split.itertuples()
        ]
        if pairs := [pair for pair in ends if pair[0] in boxes and pair[1] in boxes]:
            touching = sum(intersection(enclose(boxes[a]), enclose(boxes[b])) > 0 for a, b in pairs)
            values = {
                "pc_pairs": len(pairs),
                "pc_phrases": len({end for pair in pairs for end in pair}),
                "pc_boxes_overlap": touching / len(pairs),
            }
            for metric, value in values.items():
                yield {"split": split, "metric": metric, "value": value, "n": len(pairs)}


def best_stage(notes: Sequence[Mapping[str, Any]]) -> int:
    """Returns the place of the earliest stage with the best validation accuracy, from their
    notes."""
    return max(range(len(notes)), key=lambda place: notes[place]["validation_accuracy"])


def training_rows(notes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Returns what a trained model's file says of its training. `step` is an epoch, or a lambda."""
    for point in notes["curve"]:
        yield {
            "split": "val",
            "metric": "accuracy",
            "step": point["epoch"],
            "value": point["accuracy"],
        }
        if point["loss"] is not None:
            yield {
                "split": "train",
                "metric": "loss",
                "step": point["epoch"],
                "value": point["loss"],
            }
    for relation_weight, accuracy in notes.get("lambdas", []):
        yield {
            "split": "val",
            "metric": "accuracy_by_lambda",
            "step": relation_weight,
            "value": accuracy,
        }
    for metric, value in notes.get("measured", {}).items():
        yield {
            "split": "train" if "training" in metric else "val",
            "metric": metric,
            "value": value,
        }
