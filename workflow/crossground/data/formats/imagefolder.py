"""Hugging Face's ImageFolder layout: pictures beside a `metadata.csv`, perhaps for each split."""

from pathlib import Path

from crossground.data.catalogue import read_catalogue
from crossground.data.cells import SPLIT_NAMES
from crossground.data.files import Files
from crossground.data.names import fold
from crossground.data.records import column_names
from crossground.data.samples import tables_from_rows
from crossground.data.tables import RetrievalTables
from crossground.errors import InputError
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting
from crossground.specs.table_settings import KeptColumns, TableColumns, TableSettings

NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class ImageFolderSettings(KeptColumns, TextFileSettings, RetrievalData):
    path: Text = setting(
        "It holds `metadata.csv`, `.jsonl` or `.parquet`, or a folder with one for each split"
    )
    columns: TableColumns = setting(
        "The names, if not `file_name`, `text` or `caption`, and `label`", TableColumns()
    )

    def tables(self) -> list[Path]:
        root = Path(self.path).expanduser()
        found = [path for name in NAMES for path in [root / name, *sorted(root.glob(f"*/{name}"))]]
        return [path for path in found if path.is_file()]

    def has_classes(self) -> bool:
        named = (column_names(path, ["file_name"], self.encoding) for path in self.tables())
        return bool(self.columns.label) or any("label" in own for own in named)


def read_imagefolder(files: Files, settings: ImageFolderSettings) -> RetrievalTables:
    root, faults, rows = Path(settings.path).expanduser(), settings.faults(settings.path), []
    if not (tables := settings.tables()):
        raise InputError(f"{root}: holds no {' or '.join(NAMES)}")
    splits = [
        SPLIT_NAMES.get(fold(path.parent.name)) if path.parent != root else None for path in tables
    ]
    for path, split in zip(tables, splits, strict=True):
        names, named = (
            column_names(path, ["file_name"], settings.encoding),
            settings.columns.model_dump(exclude_none=True),
        )
        text = "caption" if "caption" in names and "text" not in names else "text"
        columns = TableColumns.model_validate({"image": "file_name", "text": text} | named)
        own = TableSettings(
            format=settings.format, path=str(path), columns=columns, encoding=settings.encoding
        )
        files.used.add(path)
        required = ["image", "text", *["label"] * settings.labelled]
        for row in read_catalogue(own, required, faults, files.scratch):
            image = (path.parent.relative_to(root) / row.image.lstrip("/")).as_posix()
            given = (split or "train") if "test" in splits else row.split
            rows.append(row._replace(image=image, split=given))
    return tables_from_rows(rows, faults)


PART = FormatPart(
    name="imagefolder",
    code="read_imagefolder",
    label="Hugging Face's ImageFolder",
    summary="Pictures beside a table of their captions.",
    settings=ImageFolderSettings,
    lists_folder=True,
    place=4,
)
