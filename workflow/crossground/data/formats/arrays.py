"""Ready features for any two modalities: a `.npy` or `.mat` matrix and a table of labels each."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from crossground.data.cells import columns_for, split_name
from crossground.data.files import Files
from crossground.data.matlab import read_mat
from crossground.data.records import fold, read_records
from crossground.data.samples import Sample, build_tables, check_vectors
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults, InputError


def read_arrays_dataset(files: Files, settings: dict[str, Any]) -> RetrievalTables:
    faults = Faults(str(files))
    samples, vectors = {}, {}
    for modality in ("images", "texts"):
        own = settings[modality]
        samples[modality] = _read_samples(own, faults)
        vectors[modality] = _read_matrix(Path(own["features"]).expanduser(), own.get("variable"))
        check_vectors(vectors[modality], len(samples[modality]), own["features"], faults)
    images, texts = samples["images"], samples["texts"]
    if settings.get("paired", True):
        _pair(images, texts, faults)
    elif images and texts and (images[0].split is None) != (texts[0].split is None):
        faults.add(faults.subject, "only one of the two tables has a split column")
    tables = build_tables(images, texts, faults)
    tables.vectors = vectors
    return tables


def _read_samples(settings: dict[str, Any], faults: Faults) -> list[Sample]:
    columns = columns_for(settings, ["label"], ["id", "split"])
    records = read_records(Path(settings["table"]).expanduser(), *columns, faults)
    return [
        Sample(
            where,
            row.get("id", str(number)),
            fold(row["label"]),
            split_name(row["split"], where, faults) if "split" in row else None,
        )
        for number, (where, row) in enumerate(records)
    ]


def _read_matrix(path: Path, variable: str | None) -> np.ndarray:
    if path.suffix.lower() != ".mat":
        try:
            return np.asarray(np.load(path, allow_pickle=False))
        except (ValueError, OSError, EOFError):
            raise InputError(f"{path}: not a .npy file of numbers") from None
    content = read_mat(path)
    name = variable or (next(iter(content)) if len(content) == 1 else None)
    if name not in content:
        raise InputError(f"{path}: set `variable` to one of {', '.join(content)}")
    return content[name].toarray() if sparse.issparse(content[name]) else content[name]


def _pair(images: list[Sample], texts: list[Sample], faults: Faults) -> None:
    advice = "set paired: false if rows do not correspond"
    if len(images) != len(texts):
        faults.add(faults.subject, f"{len(images)} and {len(texts)} rows; {advice}")
        return
    for image, text in zip(images, texts, strict=True):
        text.image_id = image.id
        if (image.label, image.split) != (text.label, text.split):
            faults.add(text.where, f"the label or split differs from {image.where}; {advice}")


PART = read_arrays_dataset
