"""Builds the retrieval tables from a reader's samples, and finds what is wrong with them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossground.data.catalogue import Row
from crossground.data.cells import check_copies
from crossground.data.images import checked_size
from crossground.data.names import fold
from crossground.data.tables import GALLERY_IMAGES, GALLERY_TEXTS, RetrievalTables
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress

MIN_TRAINING_PER_CLASS, MIN_WITHOUT_CLASSES = 2, 4


@dataclass
class Sample:
    where: str  # file and row, for messages
    id: str
    label: str | None
    split: str | None = None
    path: Path | None = None
    text: str | None = None
    image_id: str | None = None
    primary: bool = True
    row_id: str | None = None  # the id that a user's table gives
    columns: str | None = None  # that row's cells, as JSON


def tables_from_rows(rows: Iterable[Row], faults: Faults) -> RetrievalTables:
    """Each row is a text. An image may have several rows."""
    images, texts, counts = dict[str, Sample](), [], Counter[str]()
    for row in rows:
        where, key, label = row.where, row.image, row.label and fold(row.label)
        image = images.setdefault(key, Sample(where, key, label, row.split, row.path))
        for what, own, first in (("split", row.split, image.split), ("label", label, image.label)):
            if own != first:
                faults.add(where, f"{key} has the {what} '{own}' here, '{first}' at {image.where}")
        if row.id == "":
            faults.add(where, "no value for id")
        text_id, cells = (
            row.id or f"{key}#{counts[key]}",
            json.dumps(row.columns, ensure_ascii=False),
        )
        texts.append(
            Sample(where, text_id, label, row.split, None, row.text, key, True, row.id, cells)
        )
        counts[key] += 1
    check_copies(((i.where, i.path, i.split) for i in images.values() if i.path), faults)
    return build_tables(list(images.values()), texts, faults)


def build_tables(images: list[Sample], texts: list[Sample], faults: Faults) -> RetrievalTables:
    for samples, kind in ((images, "image"), (texts, "text")):
        _check_ids(samples, kind, faults)
        _check_classes([sample for sample in samples if sample.primary], kind, faults)
    _check_same_classes(images, texts, faults)
    for image in progress(images, "Checking images"):
        if image.path is not None:
            try:
                checked_size(image.path)
            except InputError as error:
                faults.add(image.where, str(error))
    for text in texts:
        if text.text is not None and not text.text.strip():
            faults.add(text.where, "the text is empty")
    faults.raise_any()
    paths = [image.path and str(image.path) for image in images]
    return RetrievalTables(
        pd.DataFrame(map(vars, images)).assign(path=paths)[GALLERY_IMAGES.names],
        pd.DataFrame(map(vars, texts))[GALLERY_TEXTS.names],
    )


def check_vectors(vectors: np.ndarray, rows: int, where: str, faults: Faults) -> None:
    if vectors.ndim != 2 or len(vectors) != rows or not vectors.size:
        faults.add(where, f"expected {rows} rows of features, found shape {vectors.shape}")
    elif vectors.dtype.kind not in "biuf":
        faults.add(where, f"the features are {vectors.dtype}, not numbers")
    else:
        for row in np.flatnonzero(~np.isfinite(vectors).all(axis=1)):
            faults.add(f"{where}, row {row + 1}", "NaN or infinite features")


def _check_ids(samples: list[Sample], kind: str, faults: Faults) -> None:
    if not samples:
        faults.add(faults.subject, f"there is no {kind}")
    first: dict[str, Sample] = {}
    for sample in samples:
        if first.setdefault(sample.id, sample) is not sample:
            faults.add(sample.where, f"{kind} id '{sample.id}' repeats {first[sample.id].where}")


def _check_classes(samples: list[Sample], kind: str, faults: Faults) -> None:
    classes = defaultdict(list)
    for sample in samples:
        classes[sample.label].append(sample)
    has_split = any(sample.split for sample in samples)
    if None in classes:
        usable = sum(sample.split in (None, "train") for sample in samples)
        if usable < (least := MIN_WITHOUT_CLASSES * (2 - has_split)):
            faults.add(
                faults.subject, f"{usable} {kind}s are too few to train on; it needs {least}"
            )
    elif len(classes) == 1:
        cause = f"every {kind} has the same label; give two classes, or no label column"
        faults.add(samples[0].where, cause)
    if has_split and not any(sample.split == "test" for sample in samples):
        faults.add(faults.subject, f"no {kind} is in the test split")
    # Without a given split, one more is needed to test on.
    needed = MIN_TRAINING_PER_CLASS + (not has_split)
    for label, members in classes.items():
        usable = sum(member.split in (None, "train") for member in members)
        if label and usable < needed:
            what = f"{usable} {kind}{'s' * (usable != 1)}{' in training' * has_split}"
            faults.add(members[0].where, f"class '{label}' has {what}; it needs {needed}")


def _check_same_classes(images: list[Sample], texts: list[Sample], faults: Faults) -> None:
    for these, others, lacking in ((images, texts, "text"), (texts, images, "image")):
        known = {sample.label for sample in others}
        for label, sample in {sample.label: sample for sample in reversed(these)}.items():
            if others and label not in known:
                faults.add(sample.where, f"class '{label}' has no {lacking}")
