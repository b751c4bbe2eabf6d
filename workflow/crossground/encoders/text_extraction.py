"""Chooses which of a retrieval data set's texts an encoder is fitted on and applied to."""

import pandas as pd

from crossground.data.splitting.sample_splits import ids_in


def texts_to_encode(texts: pd.DataFrame, extra_captions: int | None) -> pd.DataFrame:
    """Keeps the primary texts, and each image's first `extra_captions` others (None for all)."""
    if extra_captions is None:
        return texts
    place = texts.groupby(["image_id", "primary"], dropna=False).cumcount()
    return texts[texts["primary"] | (place < extra_captions)]


def training_documents(texts: pd.DataFrame, split: pd.DataFrame) -> list[str]:
    """Returns one document for each training image, made of all its texts."""
    training = texts[texts["id"].isin(ids_in(split, "texts", "train"))]
    texts_by_image = training.groupby(training["image_id"].fillna(training["id"]))["text"]
    return sorted(
        texts_by_image.agg(lambda captions: "\n".join(sorted(captions)))
    )  # whatever the row order
