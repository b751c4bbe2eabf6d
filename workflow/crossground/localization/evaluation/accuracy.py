"""Which phrases were found, and the accuracies and paired gains that follow."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.boxes import HIT, enclose, iou, whole_image
from crossground.data.tables import PHRASE_KEY
from crossground.errors import InputError
from crossground.localization.language.relations import POSSESSIVE
from crossground.numerics.bootstrap import gain_over_seeds
from crossground.store.shards import Shards

STRING, INT, FLOAT, FLAG = pa.string(), pa.int32(), pa.float64(), pa.bool_()
CORNERS = ["x1", "y1", "x2", "y2"]
METHOD = ["dataset", "features", "method"]
_METHOD = dict.fromkeys(METHOD, STRING)
_PHRASE = _METHOD | {"image_id": STRING, "sentence": INT, "phrase": INT}
_CELL = _METHOD | {"protocol": STRING, "subset": STRING}
_FLAGS = dict.fromkeys(
    ("uses_annotated_chains", "uses_unseen_boxes", "untuned_regions", "generated_data"), FLAG
)
PREDICTIONS = pa.schema(_PHRASE | dict.fromkeys(CORNERS, INT) | {"score": FLOAT})
HITS = pa.schema(
    _PHRASE
    | {"types": pa.list_(STRING), "pc": FLAG, "merged": FLAG, "any_box": FLAG, "repeat": INT}
)
METRICS = pa.schema(
    _CELL | {"metric": STRING, "value": FLOAT, "n": INT} | _FLAGS | {"sd": FLOAT, "seeds": INT}
)
GAINS = pa.schema(
    _CELL
    | {"baseline": STRING}
    | dict.fromkeys(("gain", "low", "high"), FLOAT)
    | {"n": INT}
    | _FLAGS
)


def whole_image_predictions(images: pd.DataFrame, phrases: pd.DataFrame) -> pd.DataFrame:
    rows = phrases.merge(images[images["split"] == "test"], on="image_id")
    boxes = [whole_image(*size) for size in zip(rows["width"], rows["height"], strict=True)]
    return rows[PHRASE_KEY].join(pd.DataFrame(boxes, columns=CORNERS)).assign(score=0.0)


def scored_phrases(
    images: pd.DataFrame, phrases: pd.DataFrame, relations: pd.DataFrame
) -> pd.DataFrame:
    """Returns the test phrases that have a box.

    `pc` marks both ends of a possessive between two such.
    """
    tested = phrases["image_id"].isin(images["image_id"][images["split"] == "test"])
    boxed = phrases[tested & (phrases["boxes"].map(len) > 0)].reset_index(drop=True)
    keys = list(boxed[PHRASE_KEY].itertuples(index=False, name=None))
    known, related = set(keys), set()
    for key, sentence, first, second, kind in relations.itertuples(index=False):
        ends = {(key, sentence, first), (key, sentence, second)}
        if kind == POSSESSIVE and ends <= known:
            related |= ends
    return boxed.assign(pc=[key in related for key in keys])


def find_hits(phrases: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    joined = phrases.merge(predictions, on=PHRASE_KEY, how="left", validate="one_to_one")
    if (missing := joined["x1"].isna()).any():
        key, sentence, phrase = joined[missing][PHRASE_KEY].iloc[0]
        raise InputError(f"no prediction for image {key}, sentence {sentence}, phrase {phrase}")
    return _judge(phrases, iter(joined[CORNERS].to_numpy()[:, None]))


def upper_bound_hits(phrases: pd.DataFrame, regions: Shards) -> pd.DataFrame:
    """Counts a phrase as a hit if any of its image's proposals would be one."""
    return _judge(phrases, (regions.rows(key, "boxes") for key in phrases["image_id"]))


def _judge(phrases: pd.DataFrame, offered: Iterator[np.ndarray]) -> pd.DataFrame:
    merged, any_box = [], []
    for flat, boxes in zip(phrases["boxes"], offered, strict=True):
        merged.append(iou(boxes, enclose(flat)).max() >= HIT)
        any_box.append(iou(boxes[:, None], flat.reshape(-1, 4)).max() >= HIT)
    return phrases[[*PHRASE_KEY, "types", "pc"]].assign(merged=merged, any_box=any_box)


def _entries(hits: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each time a phrase counts in a protocol and subset."""
    by_type = hits.explode("types")
    frames = []
    # The paper counts a phrase once for each of its types.
    for protocol, column, counted in (
        ("merged", "merged", hits),
        ("any_box", "any_box", hits),
        ("paper", "merged", by_type),
    ):
        typed = by_type.dropna(subset="types")
        parts = [counted.assign(subset="all"), counted[counted["pc"]].assign(subset="pc")]
        for part in [*parts, typed.assign(subset=typed["types"])]:
            frames.append(
                part[[*METHOD, "repeat", "image_id", "subset"]].assign(
                    protocol=protocol, hit=part[column]
                )
            )
    return pd.concat(frames, ignore_index=True)


def localization_metrics(hits: pd.DataFrame) -> pd.DataFrame:
    """Returns each accuracy's mean and standard deviation over the training seeds."""
    cell = [*METHOD, "protocol", "subset"]
    by_seed = _entries(hits).groupby([*cell, "repeat"])["hit"].agg(["mean", "size"]).groupby(cell)
    measures = {
        "value": ("mean", "mean"),
        "n": ("size", "first"),
        "sd": ("mean", "std"),
        "seeds": ("mean", "size"),
    }
    return by_seed.agg(**measures).reset_index().assign(metric="accuracy")


def comparisons(methods: list[str]) -> list[tuple[str, str]]:
    """Pairs each stage with its baselines, which are the earlier stages and its ablations."""
    ladder = [m for m in ("cca", "zero_shot", "bipartite", "structured") if m in methods]
    pairs = [(method, earlier) for n, method in enumerate(ladder) for earlier in ladder[:n]]
    return pairs + [(m, other) for m in ladder for other in methods if other.startswith(f"{m}_")]


def localization_gains(hits: pd.DataFrame) -> pd.DataFrame:
    """Returns each method's gains over its baselines.

    The intervals are paired, resampled by image, and widened by the spread over the training seeds.
    """
    entries = _entries(hits).query("subset in ['all', 'pc']")
    rows = []
    cell = ["dataset", "features", "protocol", "subset"]
    for key, group in entries.groupby(cell):
        by_method = dict(list(group.groupby("method")))
        for method, baseline in comparisons(list(by_method)):
            method_hits, other = (
                np.array([seed["hit"] for _, seed in by_method[name].groupby("repeat")], float)
                for name in (method, baseline)
            )
            images = by_method[method].query("repeat == 0")["image_id"].to_numpy()
            gain = gain_over_seeds(method_hits - other, images)
            names = dict(zip(cell, key, strict=True)) | {"method": method, "baseline": baseline}
            rows.append(names | gain._asdict() | {"n": len(images)})
    return pd.DataFrame(rows)
