"""Hugging Face's ImageFolder layout: pictures beside a `metadata.csv`, perhaps for each split."""

from pathlib import Path

from crossground.data.files import Files
from crossground.data.pictures.photos import list_photos
from crossground.data.samples import tables_from_rows
from crossground.data.splitting.folders import given_splits, naming_folders
from crossground.data.splitting.names import split_named
from crossground.data.tables import SPLITS, RetrievalTables
from crossground.data.tabular.catalogue import Row, read_catalogue
from crossground.data.tabular.records import column_names
from crossground.errors import Faults, InputError, counted
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting
from crossground.specs.table_settings import KeptColumns, TableColumns, TableSettings

NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class ImageFolderSettings(KeptColumns, TextFileSettings, RetrievalData):
    path: Text = setting(
        "The folder that holds `metadata.csv`, `.jsonl` or `.parquet`, or a folder with one for "
        "each split"
    )
    columns: TableColumns = setting(
        "Your names for the columns, if they are not `file_name`, `text` or `caption`, and `label`",
        TableColumns(),
    )

    def tables(self) -> list[Path]:
        root = Path(self.path).expanduser()
        found = [path for name in NAMES for path in [root / name, *sorted(root.glob(f"*/{name}"))]]
        found = [path for path in found if path.is_file()]
        return found or [path for name in NAMES for path in sorted(root.glob(f"*/*/{name}"))]

    def has_classes(self) -> bool:
        named = (column_names(path, ["file_name"], self.encoding) for path in self.tables())
        return bool(self.columns.label) or any("label" in names for names in named)


def read_imagefolder(files: Files, settings: ImageFolderSettings) -> RetrievalTables:
    root, faults, rows = Path(settings.path).expanduser(), settings.faults(settings.path), []
    if not (tables := settings.tables()):
        raise InputError(f"{root}: holds no {' or '.join(NAMES)}")
    required = ["image", "text", "label"] if settings.labelled else ["image", "text"]
    for path in tables:
        files.used.add(path)
        for row in read_catalogue(_table_settings(path, settings), required, faults, files.scratch):
            image = (path.parent.relative_to(root) / row.image.lstrip("/")).as_posix()
            rows.append(row._replace(image=image))
    _notice_unlisted(root, rows, faults)
    rows, origins = _with_splits(rows, faults)
    return tables_from_rows(rows, faults, origins)


def _table_settings(path: Path, settings: ImageFolderSettings) -> TableSettings:
    names = column_names(path, ["file_name"], settings.encoding)
    text = "caption" if "caption" in names and "text" not in names else "text"
    named = settings.columns.model_dump(exclude_none=True)
    columns = TableColumns.model_validate({"image": "file_name", "text": text} | named)
    return TableSettings(
        format=settings.format, path=str(path), columns=columns, encoding=settings.encoding
    )


def _notice_unlisted(root: Path, rows: list[Row], faults: Faults) -> None:
    listed = {row.path for row in rows}
    if unlisted := [name for name in list_photos(str(root)).names if root / name not in listed]:
        count = counted(len(unlisted), "picture")
        faults.notice(f"Left out {count} that no usable row names. The first is {unlisted[0]}.")


def _with_splits(rows: list[Row], faults: Faults) -> tuple[list[Row], dict[str, str]]:
    """Gives the rows their splits, and says where each split came from.

    A row's split is its cell's, or else its folder's, or else that in its file's name.
    """
    if all(row.split for row in rows):
        return rows, {}
    names = list(dict.fromkeys(row.image for row in rows))
    folders = dict(zip(names, naming_folders(names), strict=True))
    splits, origins = given_splits(list(folders.values()), faults)
    split_of = {name: splits[folder] for name, folder in folders.items() if folder in splits}
    if not origins:
        by_name = {name: split_named(Path(name).stem) for name in names}
        found = set(by_name.values())
        if "train" in found and None not in found and len(found) > 1:
            split_of, origins = by_name, dict.fromkeys(SPLITS, "the files' names")
    for split in {row.split for row in rows if row.split}:
        origins[split] = " and ".join(filter(None, [origins.get(split), "the split column"]))
    placed = []
    for row in rows:
        if row.split or row.image in split_of:
            placed.append(row._replace(split=row.split or split_of[row.image]))
            if origins and not placed[-1].split:
                remedy = "Give every metadata file a split column, or none."
                faults.bad_row(placed.pop().where, "it has no split, though others do", remedy)
    return placed, origins


PART = FormatPart(
    name="imagefolder",
    code="read_imagefolder",
    label="Hugging Face's ImageFolder",
    summary="Pictures beside a table of their captions.",
    settings=ImageFolderSettings,
    lists_folder=True,
    place=4,
)
