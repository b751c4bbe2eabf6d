"""Divides a retrieval data set into training, validation and test samples."""

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.samples import MIN_TRAINING_PER_CLASS
from crossground.data.splitting.groups import groups_of
from crossground.data.splitting.splitter import draw_split, seen_before
from crossground.data.splitting.summary import SplitSummary
from crossground.data.tables import SPLITS, LocalizationTables, RetrievalTables
from crossground.specs.part_settings import DatasetSettings, RetrievalData

# Validation folds and intervals keep each `group` together.
SPLIT = pa.schema(dict.fromkeys(("modality", "id", "split", "group"), pa.string()))
UNPAIRED = "unpaired "  # starts the name of a group that has no picture
LEFT_OUT = "left_out"  # in place of `val` or `test`, where an earlier split has the sample's group


def split_samples(
    tables: RetrievalTables, seed: int, test: float = 0.25, val: float = 0.0, balanced: bool = True
) -> pd.DataFrame:
    """Returns the data set's own split if it has one, else a seeded draw of whole groups.

    A benchmark's protocol knows no groups: each picture is alone, with its texts.
    """
    images, texts = (table.fillna({"label": ""}) for table in (tables.images, tables.texts))
    if tables.published or "group" not in images or images["group"].isna().any():
        images = images.assign(group=images["id"])
        texts = texts.assign(group=texts["image_id"].fillna(UNPAIRED + texts["id"]))
    samples = pd.concat(
        [images.assign(modality="images"), texts.assign(modality="texts")], ignore_index=True
    )[SPLIT.names]
    if images["split"].notna().all():
        copied = seen_before(samples["group"], samples["split"])
        return samples.assign(split=samples["split"].mask(copied, LEFT_OUT))
    rng, shares = np.random.default_rng(seed), {"test": test, "val": val}
    split_of = _draw(images, rng, shares, balanced)
    split_of |= _draw(texts[~texts["group"].isin(images["group"])], rng, shares, balanced)
    return samples.assign(split=samples["group"].map(split_of))


def _draw(
    samples: pd.DataFrame, rng: np.random.Generator, shares: dict[str, float], balanced: bool
) -> dict[str, str]:
    """Draws each group's split."""
    # Sorting first makes the split independent of the order of the rows.
    samples = samples.sort_values("id")
    groups = groups_of(samples["group"])
    heads = np.unique(groups)
    # Where no class has more than two, one of each is tested.
    is_tiny = samples.groupby("label")["group"].nunique().max() <= MIN_TRAINING_PER_CLASS
    drawn = draw_split(
        groups,
        samples["label"].tolist(),
        heads[rng.permutation(len(heads))].tolist(),
        shares,
        balanced=balanced,
        least_trained=1 if is_tiny else MIN_TRAINING_PER_CLASS,
    )
    return dict(zip(samples["group"], drawn, strict=True))


def summary_of(tables: RetrievalTables, split: pd.DataFrame) -> SplitSummary:
    """Summarises a split that `split_samples` made of these tables."""
    if tables.splits:
        return tables.splits
    images, origins = tables.images, tables.origins
    splits = images["split"].tolist()
    if images["split"].isna().any():
        splits = split["split"][split["modality"] == "images"].tolist()
        origins = dict.fromkeys(SPLITS, "a random draw")
    copied = seen_before(images["group"], splits)
    summary = SplitSummary.of(images["id"].tolist(), splits, copied, origins, tables.published)
    left_out = tables.texts[tables.texts["id"].isin(ids_in(split, "texts", LEFT_OUT))]
    summary.copied_texts = int(left_out["group"].str.startswith(UNPAIRED).sum())
    return summary


def distinct_texts(tables: RetrievalTables, split: pd.DataFrame) -> float:
    """Returns the share of the test texts that are left once repeats are dropped.

    Of the pictures that share a text, only one can come first for it, so this caps Recall@1.
    """
    texts = tables.texts
    tested = texts["text"][texts["primary"] & texts["id"].isin(ids_in(split, "texts", "test"))]
    return float(tested.nunique() / tested.count()) if tested.count() else 1.0


def split_summary(
    tables: RetrievalTables | LocalizationTables, settings: DatasetSettings
) -> SplitSummary | None:
    """Summarises the split of a data set of either track. A drawn one is that of seed 0."""
    if isinstance(tables, RetrievalTables) and isinstance(settings, RetrievalData):
        return summary_of(tables, split_samples(tables, 0, **settings.split.as_dict()))
    return tables.splits


def ids_in(split: pd.DataFrame, modality: str, part: str) -> pd.Series:
    return split["id"][(split["modality"] == modality) & (split["split"] == part)]
