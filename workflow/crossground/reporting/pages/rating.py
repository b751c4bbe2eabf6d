"""Makes the page on which people rate image-text pairs. It holds no class, file name or id."""

import hashlib

import pandas as pd

from crossground.data.tables import RetrievalTables
from crossground.reporting.pages.rendering import render, thumbnail

SIDE = 400


def rating_page(pairs: pd.DataFrame, tables: RetrievalTables, generated: bool = False) -> str:
    pairs = pairs.drop_duplicates("pair")  # rows may repeat a picture and its text
    image_numbers, image_ids = pd.factorize(pairs["image_id"])
    text_numbers, text_ids = pd.factorize(pairs["text_id"])
    study = {
        "id": hashlib.sha256(" ".join(pairs["pair"]).encode()).hexdigest()[:12],
        "images": [
            thumbnail(path, SIDE) for path in tables.images.set_index("id")["path"][image_ids]
        ],
        "texts": list(tables.texts.set_index("id")["text"][text_ids]),
        "pairs": list(
            zip(pairs["pair"], image_numbers.tolist(), text_numbers.tolist(), strict=True)
        ),
    }
    return render("rate.html", generated, study=study)
