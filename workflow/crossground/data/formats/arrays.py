"""Ready features for any two modalities: a matrix each, and tables that describe their rows."""

from pathlib import Path
from typing import Any

from pydantic import model_validator

from crossground.data.decoding.matrices import check_shape, finite_rows, read_matrix
from crossground.data.files import Files
from crossground.data.names import fold, header
from crossground.data.pairing import FeatureRows, Keys, pair_rows
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.data.tabular.array_tables import read_array_table
from crossground.data.tabular.cells import columns_for, split_name
from crossground.data.tabular.grids import require_columns
from crossground.data.tabular.records import (
    Records,
    column_names,
    open_table,
    records_of,
    with_gaps,
)
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import Columns, RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Settings, Text, setting

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
KEYS = ("id", "image_id")
ROLES = ("label", *KEYS, "split", "group")


class FeatureColumns(Columns):
    image_id: Text | None = setting("The id of the picture that a text belongs to", None)


class Modality(Settings):
    features: Text = setting("A `.npy`, `.npz` or `.mat` matrix")
    variable: Text | None = setting(
        "The matrix's name in a file that holds several, or `struct.field`", None
    )
    table: Text | None = setting(
        "A table, or an array file, with one row for each row of the matrix", None
    )
    columns: FeatureColumns = setting(
        "Your names for the columns, where they differ from the keys below", FeatureColumns()
    )

    def has_labels(self, encoding: str | None) -> bool:
        if not self.table or self.columns.label:
            return bool(self.table)
        named = self.columns.model_dump(exclude_none=True)
        if self.table.lower().endswith(ARRAY_SUFFIXES):  # a plan is made without opening one
            return not named
        sought = [*ROLES, *named.values()]
        return "label" in column_names(Path(self.table).expanduser(), [], encoding, None, sought)


class ArraysSettings(TextFileSettings, RetrievalData):
    images: Modality = setting("The first modality")
    texts: Modality = setting("The second modality")
    paired: bool = setting(
        "Whether the two modalities' rows form pairs, by `image_id`, `id` or position", True
    )
    rescale_features: bool = setting("Let validation choose to standardise the columns", True)
    dual_encoder: bool = setting(
        "Whether both come from one dual encoder, such as CLIP, so that `zero_shot` and "
        "`adapted` can run",
        False,
    )

    @model_validator(mode="before")
    @classmethod
    def _keep_the_shared_space(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("dual_encoder")):
            return given
        if given.get("rescale_features"):
            raise ValueError("rescale_features would destroy a dual encoder's space; leave it out")
        return given | {"rescale_features": False}

    @property
    def shares_space(self) -> bool:
        return self.dual_encoder

    def files(self) -> list[str]:
        sides = self.images, self.texts
        named = [path for side in sides for path in (side.features, side.table) if path]
        return list(dict.fromkeys(named))

    def has_classes(self) -> bool:
        if not self.paired:  # classes are then all that joins them, and the reader insists on some
            return True
        return self.images.has_labels(self.encoding) or self.texts.has_labels(self.encoding)


def read_arrays_dataset(files: Files, settings: ArraysSettings) -> RetrievalTables:
    faults = settings.faults(", ".join(settings.files()))
    images, texts = (
        _read_rows(side, settings, faults) for side in (settings.images, settings.texts)
    )
    widths = images.matrix.shape[1], texts.matrix.shape[1]
    if settings.dual_encoder and widths[0] != widths[1]:
        cause = (
            f"dual_encoder needs vectors of one width, but they have {widths[0]} and {widths[1]}"
        )
        faults.add(faults.subject, cause, "Save both after the model's last projection.")
    faults.skipped = list(dict.fromkeys(faults.skipped))  # one table may serve both
    faults.raise_any()
    if settings.paired:
        pair_rows(images, texts, faults)
    else:
        _check_unpaired([*images.samples.values(), *texts.samples.values()], faults)
    faults.raise_any()
    tables = build_tables(list(images.samples.values()), list(texts.samples.values()), faults)
    for modality, rows in (("images", images), ("texts", texts)):
        row_of = {sample.id: row for row, sample in reversed(rows.samples.items())}
        kept = [row_of[key] for key in getattr(tables, modality)["id"]]
        tables.vectors[modality] = rows.matrix[kept]
    return tables


def _read_rows(side: Modality, settings: ArraysSettings, faults: Faults) -> FeatureRows:
    matrix = read_matrix(Path(side.features).expanduser(), side.variable)
    records = _records(side, len(matrix), settings, faults)
    known = len(faults.messages)
    check_shape(matrix, len(records), side.features, faults)
    if len(faults.messages) > known:
        raise faults.error()
    faults.checked.update(range(len(matrix)))
    finite, samples = finite_rows(matrix, side.features, faults), {}
    for row, (where, record) in enumerate(records):
        if record is not None and finite[row]:
            try:
                samples[row] = _sample(where, record, row)
            except ValueError as error:
                faults.bad_row(where, str(error))
    keys: dict[str, Keys] = {}
    for role in KEYS:
        found = {n: cells[role] for n, (_, cells) in enumerate(records) if cells and role in cells}
        if found:
            keys[role] = found
    return FeatureRows(matrix, samples, keys)


def _records(side: Modality, rows: int, settings: ArraysSettings, faults: Faults) -> Records:
    if side.table is None:
        return [(f"{side.features}, row {row + 1}", {}) for row in range(rows)]
    path = Path(side.table).expanduser()
    labels = ["label"] if side.has_labels(settings.encoding) else []
    required, optional = columns_for(side.columns, labels, [r for r in ROLES if r not in labels])
    names = {**required, **optional}
    if side.table.lower().endswith(ARRAY_SUFFIXES):
        table = read_array_table(path, required, optional, rows, faults)
        if "label" in table.names and not labels:
            raise InputError(f"{path}: it has labels, so add `label: label` to its `columns`")
    else:
        table = open_table(path, required.values(), faults, settings.encoding, None, names.values())
    if set(map(header, table.names)).isdisjoint(map(header, names.values())):
        require_columns(path, ["label"], table.names)  # such a table must be meant to give them
    return with_gaps(records_of(path, table, names, labels, faults), table.gaps, rows, faults)


def _sample(where: str, record: dict[str, str], row: int) -> Sample:
    if empty := [role for role in KEYS if record.get(role) == ""]:
        raise ValueError(f"no value for {' or '.join(empty)}")
    label = fold(record["label"]) if "label" in record else None
    split = split_name(record["split"]) if "split" in record else None
    return Sample(
        where, record.get("id", str(row)), label, split, group=record.get("group") or None
    )


def _check_unpaired(samples: list[Sample], faults: Faults) -> None:
    if any(sample.label is None for sample in samples):
        faults.add(faults.subject, "with paired: false, both modalities need labels")
    if len({sample.split is None for sample in samples}) > 1:
        faults.add(faults.subject, "only one of the two tables has a split column")


PART = FormatPart(
    name="arrays",
    code="read_arrays_dataset",
    label="Your features",
    summary="[Ready vectors](own-data.md) for any two modalities.",
    settings=ArraysSettings,
    raw=False,
    place=5,
)
