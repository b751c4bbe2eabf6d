"""A user's table of image path, text and label, with an optional id and split."""

from collections import Counter

from crossground.data.cells import (
    check_copies,
    columns_for,
    image_folder,
    image_path,
    portable,
    split_name,
)
from crossground.data.files import Files
from crossground.data.records import fold, read_records
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.specs.part_settings import Columns, RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting


class TableSettings(RetrievalData):
    path: Text = setting("CSV, TSV, Parquet or JSON Lines")
    image_dir: Text | None = setting("Where image paths start, if not beside the table", None)
    columns: Columns = setting("The names that differ from these keys", Columns())


def read_manifest(files: Files, settings: TableSettings) -> RetrievalTables:
    """Each row is a text. An image may have several rows."""
    path, faults = files.roots[0], Faults(files.roots[0])
    folder = image_folder(path, settings.image_dir)
    columns = columns_for(settings.columns, ("image", "text", "label"), ("id", "split"))
    images: dict[str, Sample] = {}
    texts: list[Sample] = []
    counts: Counter[str] = Counter()
    for where, row in read_records(path, *columns, faults):
        key, label = portable(row["image"]), fold(row["label"])
        split = split_name(row["split"], where, faults) if "split" in row else None
        image = images.setdefault(key, Sample(where, key, label, split, image_path(folder, key)))
        for what, own, first in (("split", split, image.split), ("label", label, image.label)):
            if own != first:
                faults.add(where, f"{key} has the {what} '{own}' here, '{first}' at {image.where}")
        if row.get("id") == "":
            faults.add(where, "no value for id")
        text_id = row.get("id") or f"{key}#{counts[key]}"
        texts.append(Sample(where, text_id, label, split, text=row["text"], image_id=key))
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
