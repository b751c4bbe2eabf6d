"""Ready features for any two modalities: a matrix and a table of labels each."""

from pathlib import Path

from crossground.data.cells import columns_for, split_name
from crossground.data.files import Files
from crossground.data.matrices import check_shape, finite_rows, on_one_scale, read_matrix
from crossground.data.names import fold
from crossground.data.records import numbered_records
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.specs.part_settings import Columns, RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Settings, Text, setting

UNPAIRED = "Set paired: false if the rows do not correspond."


class Modality(Settings):
    features: Text = setting("A `.npy`, `.npz` or `.mat` matrix")
    variable: Text | None = setting("Its name, in a file of several", None)
    table: Text = setting("A table with a row for each of the matrix's")
    columns: Columns = setting("The names that differ from these keys", Columns())


class ArraysSettings(TextFileSettings, RetrievalData):
    images: Modality = setting("The first modality")
    texts: Modality = setting("The second")
    paired: bool = setting("Whether their rows correspond: by id if they share ids", True)
    rescale_features: bool = setting("Scale down a few features that dwarf all others", True)

    def files(self) -> list[str]:
        named = [path for own in (self.images, self.texts) for path in (own.features, own.table)]
        return list(dict.fromkeys(named))


class _Rows:
    """One modality. `samples` has None for a row that is bad."""

    def __init__(self, settings: Modality, encoding: str | None, faults: Faults) -> None:
        self.name = settings.features
        required, optional = columns_for(settings.columns, ["label"], ["id", "split"])
        table = Path(settings.table).expanduser()
        records = numbered_records(table, required, optional, faults, encoding)
        self.has_ids = any("id" in record for _, record in records if record)
        self.samples = [_sample(*own, number, faults) for number, own in enumerate(records)]
        self.matrix = read_matrix(Path(settings.features).expanduser(), settings.variable)
        check_shape(self.matrix, len(records), self.name, faults)

    def usable(self, faults: Faults) -> dict[int, Sample]:
        finite = finite_rows(self.matrix, self.name, faults)
        return {row: own for row, own in enumerate(self.samples) if own and finite[row]}

    def ids(self) -> set[str]:
        return {own.id for own in self.samples if own and self.has_ids}


def read_arrays_dataset(files: Files, settings: ArraysSettings) -> RetrievalTables:
    faults = settings.faults(", ".join(settings.files()))
    first, second = (
        _Rows(own, settings.encoding, faults) for own in (settings.images, settings.texts)
    )
    faults.raise_any()
    images, texts = first.usable(faults), second.usable(faults)
    if len({own.split is None for own in [*images.values(), *texts.values()]}) > 1:
        faults.add(faults.subject, "only one of the two tables has a split column")
    by_id = bool(first.ids() & second.ids())
    if settings.paired and not by_id and len(first.samples) != len(second.samples):
        faults.add(faults.subject, f"{len(first.samples)} and {len(second.samples)} rows", UNPAIRED)
    faults.raise_any()
    if settings.paired:
        images, texts = _pairs(images, texts, by_id, faults)
        faults.raise_any()
    tables = build_tables(list(images.values()), list(texts.values()), faults)
    for modality, rows, samples in (("images", first, images), ("texts", second, texts)):
        table = getattr(tables, modality)
        row_of = {own.id: row for row, own in reversed(samples.items())}
        vectors = rows.matrix[[row_of[key] for key in table["id"]]]
        untested = (table["split"] != "test").to_numpy()
        rescale = settings.rescale_features
        tables.vectors[modality] = on_one_scale(vectors, untested, rescale, rows.name, faults)
    return tables


def _sample(where: str, record: dict[str, str] | None, row: int, faults: Faults) -> Sample | None:
    if record is None:
        return None
    try:
        if record.get("id") == "":
            raise ValueError("no value for id")
        split = split_name(record["split"]) if "split" in record else None
    except ValueError as error:
        faults.bad_row(where, str(error))
        return None
    return Sample(where, record.get("id", str(row)), fold(record["label"]), split)


def _pairs(
    images: dict[int, Sample], texts: dict[int, Sample], by_id: bool, faults: Faults
) -> tuple[dict[int, Sample], dict[int, Sample]]:
    """The samples, by their rows, that have a partner."""
    alone = "no usable row of the other table has " + ("its id" if by_id else "its number")
    remedy = "The tables share ids, so they are paired by id. To pair by row, rename one id column."
    waiting = {own.id if by_id else row: own for row, own in reversed(images.items())}
    paired, met = set(), set()
    for row, text in texts.items():
        key = text.id if by_id else row
        met.add(key)
        if (image := waiting.get(key)) is None:
            faults.bad_row(text.where, alone, remedy)
        elif (image.label, image.split) != (text.label, text.split):
            faults.bad_row(text.where, f"the label or split differs from {image.where}", UNPAIRED)
        else:
            text.image_id = image.id
            paired.add(key)
    for row, image in images.items():
        if (image.id if by_id else row) not in met:
            faults.bad_row(image.where, alone, remedy)
    return (
        {row: own for row, own in images.items() if (own.id if by_id else row) in paired},
        {row: own for row, own in texts.items() if own.image_id is not None},
    )


PART = FormatPart(
    name="arrays",
    code="read_arrays_dataset",
    label="Your features",
    summary="[Ready vectors](own-data.md) for any two modalities.",
    settings=ArraysSettings,
    raw=False,
    place=5,
)
