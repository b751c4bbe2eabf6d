"""What a localization data set's tables ask of its region encoder."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from crossground.data.boxes import enclose
from crossground.encoders.stored import Picture
from crossground.store.shards import Place, Shards, write_pointers


def pictures_of(images: pd.DataFrame) -> list[Picture]:
    return [Picture(row.path, (row.width, row.height), row.image_id) for row in images.itertuples()]


def with_boxes(
    images: pd.DataFrame, phrases: pd.DataFrame, proposals: Shards | None
) -> Iterator[Picture]:
    """Yields each picture with any given proposals, followed by its true boxes.

    Test images get theirs too, so that a new split encodes nothing; their shard hides them.
    """
    if proposals is None:
        yield from pictures_of(images)
        return
    truths = defaultdict(set)
    boxed = phrases[phrases["image_id"].isin(images["image_id"])]
    for key, boxes in zip(boxed["image_id"], boxed["boxes"], strict=True):
        if len(boxes):
            truths[key].add(tuple(enclose(boxes)))
    for picture in pictures_of(images):
        proposed = proposals.rows(picture.image_id, "boxes")
        boxes = np.vstack([proposed, *sorted(truths[picture.image_id])])
        yield picture._replace(boxes=boxes, proposed=len(proposed))


def write_region_shard(
    path: str | Path, images: pd.DataFrame, pictures: list[Picture], places: list[Place]
) -> None:
    """Writes a shard that points at each picture's regions in the store.

    A test image's rows end before its true boxes, so nothing can read them.
    """
    counts = []
    for split, picture, place in zip(images["split"], pictures, places, strict=True):
        hidden = len(picture.boxes) - picture.proposed if split == "test" else 0
        counts.append(place.stop - place.start - hidden)
    write_pointers(path, list(images["image_id"]), places, counts)
