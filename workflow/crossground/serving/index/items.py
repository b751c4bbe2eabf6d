"""The one place where a source, such as a folder or a table, becomes the items of any command."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossground.data.pictures.photos import Album, Listing, list_albums, status_of
from crossground.data.pictures.picture_files import picture_status
from crossground.data.pictures.shard_folders import shards_in
from crossground.data.tabular.catalogue import Row, read_catalogue
from crossground.encoders.windows import Views
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress
from crossground.serving.index.base import Item, Items
from crossground.serving.index.pictures import Lister, PictureVectors
from crossground.serving.search.search_model import SearchModel
from crossground.specs.table_settings import TableSettings


class _Files(Items):
    """Items whose pictures are files, with their vectors in the store."""

    def __init__(
        self, model: SearchModel, root: str, albums: Lister, identity: object, rescan: bool
    ) -> None:
        self.model = model
        self.pictures = PictureVectors(model, root, albums, identity, rescan)
        self.ready = self.pictures.ready

    @cached_property
    def vectors(self) -> np.ndarray:  # type: ignore[override]
        return self.views(np.arange(len(self.ready))).vectors

    def files(self) -> list[str]:
        """The path of each row of `vectors`."""
        return self.pictures.files(np.arange(len(self.ready)))

    def update(self, stop: threading.Event | None = None, windows: bool = False) -> None:
        self.pictures.update(stop, windows)
        vars(self).pop("vectors", None)

    def views(self, rows: np.ndarray, windows: bool = False) -> Views:
        return self.pictures.views(rows, windows)

    def rough_scores(self, direction: np.ndarray) -> np.ndarray:
        return self.pictures.rough_scores(direction)

    def changes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.pictures.changes(rows)

    def distrust(self, rows: np.ndarray) -> None:
        self.pictures.distrust(rows)

    def skipped(self) -> dict[str, str]:
        return self.pictures.skipped


class FolderItems(_Files):
    """The photos in and below a folder.

    Args:
        classes: Whether each photo takes a label and a split from its folders.
        rescan: Whether every file is checked, however many there are. Only a search can do
            without that, since it checks its hits.
    """

    def __init__(
        self, model: SearchModel, folder: str | Path, classes: bool = False, rescan: bool = True
    ) -> None:
        self.title, root = str(folder), Path(folder).expanduser()
        if not root.is_dir():
            raise InputError(f"{folder}: no such folder")
        self.classes = classes
        albums = partial(list_albums, str(root))
        super().__init__(model, str(root), albums, str(root.resolve()), rescan)

    def __getitem__(self, number: int) -> Item:
        (name,) = self.pictures.record.names(np.array([range(len(self))[number]]))
        label, split = self._labels_and_splits[number] if self.classes else (None, None)
        return Item(name, label, str(Path(self.pictures.root, name)), {}, name, None, split)

    def described(self, number: int) -> Item:
        return self[number]

    def numbers_of(self, key: str) -> list[int]:
        return self.pictures.record.rows_named(key)

    def renewed(self, rescan: bool = False) -> Items:
        fresh = FolderItems(self.model, self.title, self.classes, rescan)
        return self if fresh.pictures.record.lists_as(self.pictures.record) else fresh

    @cached_property
    def _labels_and_splits(self) -> list[tuple[str | None, str | None]]:
        from crossground.serving.index.class_folders import labels_and_splits

        return labels_and_splits(self.pictures.record.names(np.arange(len(self))))


class TableRows(NamedTuple):
    """A table's rows, the faults of those that gave none, and its files' status when read."""

    rows: list[Row]
    faults: list[str]
    status: object = None


class TableItems(_Files):
    """The rows of a table. One without a picture is left out and named, as a bad photo is.

    Args:
        read: The table's rows, if they have been read already.

    Attributes:
        records, all_records: The items' rows; and those together with the rows left out so.
    """

    def __init__(
        self, model: SearchModel, settings: TableSettings, read: TableRows | None = None
    ) -> None:
        self.title, self.settings = settings.path, settings
        self._table = read or _read_table(settings, None)
        self.all_records, self.left_out = self._table.rows, self._table.faults
        listing = Listing([], [], {})
        numbers = dict[Path, int]()
        self.records = []
        for row in progress(self.all_records, "Finding the pictures"):
            try:
                if row.path not in numbers:
                    listing.add(str(row.path), picture_status(row.path))
                    numbers[row.path] = len(numbers)
                self.records.append(row)
            except OSError as error:
                listing.skipped[str(row.path)] = f"{error.strerror} ({row.where})"
        listing.skipped.update(message.partition(": ")[::2] for message in self.left_out)
        if not numbers:
            first = ": ".join(next(iter(listing.skipped.items()), ("no row is left",)))
            raise InputError(
                f"{settings.path}: none of its pictures was found; name the folder that their "
                f"paths start from (--image-dir). The first: {first}"
            )
        self.rows = np.array([numbers[row.path] for row in self.records])
        identity = [str(Path(settings.path).resolve()), settings.columns.image, settings.image_dir]
        identity += [repr(settings.where)]
        super().__init__(model, "", lambda _: [Album("", None, (), listing)], identity, True)

    def described(self, number: int) -> Item:
        row = self.records[number]
        name, label = row.id or row.image, row.label or None
        return Item(name, label, str(row.path), row.columns, "", row.text or None, row.split)

    def identified(self, number: int) -> tuple[str, object]:
        row = self.records[number]
        return row.id or row.image, row.image

    def renewed(self, rescan: bool = False) -> Items:
        fresh = TableItems(self.model, self.settings, _read_table(self.settings, self._table))
        is_same = fresh._table is self._table and fresh.pictures.record.lists_as(
            self.pictures.record
        )
        return self if is_same else fresh

    def column_names(self) -> Sequence[str]:
        return list(dict.fromkeys(name for row in self.records for name in row.columns))

    def captions(self) -> list[tuple[int, str]]:
        numbered = zip(np.asarray(self.rows).tolist(), self.records, strict=True)
        return [(number, row.text) for number, row in numbered if row.text]


def open_items(
    model: SearchModel,
    folder: str | Path | None = None,
    table: TableSettings | None = None,
    classes: bool = False,
    rescan: bool = True,
) -> FolderItems | TableItems:
    """Lists the items of a folder or of a table, and encodes nothing yet.

    `classes` and `rescan` are as for `FolderItems`.
    """
    if table and folder is None:
        return TableItems(model, table)
    if table or folder is None:
        raise InputError("give either a folder or a table")
    return FolderItems(model, folder, classes, rescan)


def _read_table(settings: TableSettings, earlier: TableRows | None) -> TableRows:
    """Reads a table, unless its file is as it was `earlier`."""
    path, faults = Path(settings.path).expanduser(), Faults(settings.path)
    files = shards_in(path) if path.is_dir() else [path]
    status = [(file, status_of(file.stat())) for file in files if os.access(file, os.R_OK)]
    if earlier and status == earlier.status:
        return earlier
    return TableRows(read_catalogue(settings, ["image"], faults), faults.messages, status)
