"""Divides a retrieval data set into training, validation and test samples."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.copies import first_copies
from crossground.data.samples import MIN_TRAINING_PER_CLASS
from crossground.data.split_summary import SplitSummary
from crossground.data.tables import LocalizationTables, RetrievalTables

SPLIT = pa.schema({"modality": pa.string(), "id": pa.string(), "split": pa.string()})


def split_samples(
    tables: RetrievalTables, seed: int, test: float = 0.25, val: float = 0.0, balanced: bool = True
) -> pd.DataFrame:
    """The data set's own split if it has one, else a seeded one.

    Texts follow their images, and copies of an image stay together.
    """
    rng = np.random.default_rng(seed)
    images, texts = (own.fillna({"label": ""}) for own in (tables.images, tables.texts))
    if images["split"].notna().all():
        image_split, text_split = images["split"], texts["split"]
    else:
        originals = _originals(images)
        drawn = _draw(images[images.index == originals], rng, test, val, balanced)
        image_split = _with_copies(images["label"], originals, drawn)
        if texts["image_id"].notna().all():
            text_split = texts["image_id"].map(dict(zip(images["id"], image_split, strict=True)))
        else:
            text_split = _draw(texts, rng, test, val, balanced)
    return pd.concat(
        [
            pd.DataFrame({"modality": "images", "id": images["id"], "split": image_split}),
            pd.DataFrame({"modality": "texts", "id": texts["id"], "split": text_split}),
        ],
        ignore_index=True,
    )


def _originals(images: pd.DataFrame) -> pd.Series:
    """For each row, the row with the least id among those whose files have the same bytes."""
    originals, paths = images.index.to_series(), images.sort_values("id")["path"].dropna()
    originals[paths.index] = paths.index[first_copies(list(paths))]
    return originals


def _with_copies(labels: pd.Series, originals: pd.Series, drawn: pd.Series) -> pd.Series:
    """A copy goes with its original, which moves to training if the copy's class needs it."""
    for _, own in originals.groupby(labels):
        held = own[own.map(drawn) != "train"]
        lacking = MIN_TRAINING_PER_CLASS - (len(own) - len(held))
        drawn[held.iloc[: max(lacking, 0)]] = "train"
    return originals.map(drawn)


def _draw(
    samples: pd.DataFrame, rng: np.random.Generator, test: float, val: float, balanced: bool
) -> pd.Series:
    # Sorting first makes the split independent of the order of the rows.
    shuffled = samples.sort_values("id").iloc[rng.permutation(len(samples))]
    split = pd.Series("train", samples.index)
    groups = [group for _, group in shuffled.groupby("label")] if balanced else [shuffled]
    for group in groups:
        spare = group.index[group.groupby("label").cumcount() >= MIN_TRAINING_PER_CLASS][::-1]
        tested = max(1, round(test * len(group)))
        split[spare[:tested]] = "test"
        split[spare[tested : tested + round(val * len(group))]] = "val"
    return split


def ids_in(split: pd.DataFrame, modality: str, part: str) -> pd.Series:
    return split["id"][(split["modality"] == modality) & (split["split"] == part)]


def split_summary(
    tables: RetrievalTables | LocalizationTables, settings: Any
) -> SplitSummary | None:
    """Of a data set of either track. Where each seed draws its own split, it is the first's."""
    return tables.splits
