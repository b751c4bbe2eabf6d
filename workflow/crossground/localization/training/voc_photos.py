"""The photos that Fast R-CNN is tuned on, with their proposals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.files import Files
from crossground.data.formats.voc import read_pictures
from crossground.data.pictures.images import checked_size
from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import Picture, proposal_boxes
from crossground.errors import Faults
from crossground.specs.catalogue import parse_settings

INTS = pa.list_(pa.int32())
# Boxes are flat lists, four numbers each.
PHOTOS = pa.schema(
    {"image_id": pa.string(), "path": pa.string(), "size": INTS}
    | {"proposals": INTS, "truth": INTS, "names": pa.list_(pa.string())}
)
OVERLAP = 0.7


def photo_table(roots: list[str] | list[Path], proposals: int, store: Path) -> pd.DataFrame:
    """Lists the photos outside the test split, with their proposals and true boxes.

    Difficult boxes are left out, as in the paper.
    """
    faults = Faults(roots[0])
    photos = [photo for photo in read_pictures(Files(roots), faults) if photo.split != "test"]
    faults.raise_any()
    pictures = [
        Picture(str(photo.path), photo.size or checked_size(photo.path)) for photo in photos
    ]
    settings = {"kind": "edgeboxes", "count": proposals, "beta": OVERLAP}
    proposed = proposal_boxes(
        Recipe("proposals", parse_settings("proposals", settings), store), pictures
    )
    rows = []
    for photo, picture, boxes in zip(photos, pictures, proposed, strict=True):
        kept = [named_box for named_box in photo.boxes if not named_box[2]]
        truth = np.array([named_box[1] for named_box in kept], int).ravel()
        rows.append(
            (photo.id, *picture[:2], boxes.ravel(), truth, [named_box[0] for named_box in kept])
        )
    return pd.DataFrame(rows, columns=PHOTOS.names)
