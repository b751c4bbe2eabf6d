"""Builds the retrieval tables from a reader's samples, and finds what is wrong with them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossground.data.images import checked_size
from crossground.data.tables import GALLERY_IMAGES, GALLERY_TEXTS, RetrievalTables
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress

MIN_TRAINING_PER_CLASS = 2


@dataclass
class Sample:
    where: str  # file and row, for messages
    id: str
    label: str
    split: str | None = None
    path: Path | None = None
    text: str | None = None
    image_id: str | None = None
    primary: bool = True
    row_id: str | None = None  # the id that a user's table gives
    columns: str | None = None  # that row's cells, as JSON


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
    if len(classes) == 1:
        faults.add(samples[0].where, f"every {kind} has the same label; two classes are needed")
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
