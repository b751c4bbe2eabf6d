"""A user's table of image path, text and label, with an optional id and split."""

import json
from collections import Counter

from crossground.data.catalogue import read_catalogue
from crossground.data.cells import check_copies
from crossground.data.files import Files
from crossground.data.names import fold
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.specs.parts import FormatPart
from crossground.specs.table_settings import TableSettings


def read_manifest(files: Files, settings: TableSettings) -> RetrievalTables:
    """Each row is a text. An image may have several rows."""
    faults, texts, counts = Faults(settings.path), [], Counter[str]()
    images: dict[str, Sample] = {}
    for row in read_catalogue(settings, ["image", "text", "label"], faults):
        where, key, label = row.where, row.image, fold(row.label or "")
        image = images.setdefault(key, Sample(where, key, label, row.split, row.path))
        for what, own, first in (("split", row.split, image.split), ("label", label, image.label)):
            if own != first:
                faults.add(where, f"{key} has the {what} '{own}' here, '{first}' at {image.where}")
        if row.id == "":
            faults.add(where, "no value for id")
        text = Sample(
            where, row.id or f"{key}#{counts[key]}", label, row.split, text=row.text, image_id=key
        )
        text.row_id, text.columns = row.id, json.dumps(row.columns, ensure_ascii=False)
        texts.append(text)
        counts[key] += 1
    check_copies(((i.where, i.path, i.split) for i in images.values() if i.path), faults)
    return build_tables(list(images.values()), texts, faults)


PART = FormatPart(
    name="table",
    code="read_manifest",
    label="Your table",
    summary="[A row for each text](own-data.md), with its image.",
    settings=TableSettings,
    place=4,
)
