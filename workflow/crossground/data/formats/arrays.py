"""Ready features for any two modalities: a `.npy` or `.mat` matrix and a table of labels each."""

from pathlib import Path

import numpy as np
from scipy import sparse

from crossground.data.cells import columns_for, split_name
from crossground.data.files import Files
from crossground.data.matlab import read_mat
from crossground.data.names import fold
from crossground.data.records import read_records
from crossground.data.samples import Sample, build_tables, check_vectors
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import Columns, RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Settings, Text, setting


class Modality(Settings):
    features: Text = setting("A `.npy` or `.mat` matrix")
    variable: Text | None = setting("Its name, in a file of several", None)
    table: Text = setting("A table with a row for each of the matrix's")
    columns: Columns = setting("The names that differ from these keys", Columns())


class ArraysSettings(RetrievalData):
    images: Modality = setting("The first modality")
    texts: Modality = setting("The second")
    paired: bool = setting("Whether their rows correspond", True)

    def files(self) -> list[str]:
        named = [path for own in (self.images, self.texts) for path in (own.features, own.table)]
        return list(dict.fromkeys(named))


def read_arrays_dataset(files: Files, settings: ArraysSettings) -> RetrievalTables:
    faults = Faults(str(files))
    samples, vectors = {}, {}
    for modality, own in (("images", settings.images), ("texts", settings.texts)):
        samples[modality] = _read_samples(own, faults)
        vectors[modality] = _read_matrix(Path(own.features).expanduser(), own.variable)
        check_vectors(vectors[modality], len(samples[modality]), own.features, faults)
    images, texts = samples["images"], samples["texts"]
    if settings.paired:
        _pair(images, texts, faults)
    elif images and texts and (images[0].split is None) != (texts[0].split is None):
        faults.add(faults.subject, "only one of the two tables has a split column")
    tables = build_tables(images, texts, faults)
    tables.vectors = vectors
    return tables


def _read_samples(settings: Modality, faults: Faults) -> list[Sample]:
    columns = columns_for(settings.columns, ["label"], ["id", "split"])
    records = read_records(Path(settings.table).expanduser(), *columns, faults)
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


PART = FormatPart(
    name="arrays",
    code="read_arrays_dataset",
    label="Your features",
    summary="[Ready vectors](own-data.md) for any two modalities.",
    settings=ArraysSettings,
    raw=False,
    place=5,
)
