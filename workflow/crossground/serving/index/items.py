"""What can be searched, and two such things: a folder and a table."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossground.data.pictures.photos import Listing, list_photos
from crossground.data.tabular.catalogue import read_catalogue
from crossground.errors import Faults, InputError
from crossground.serving.index.pictures import PictureVectors
from crossground.serving.search.search_model import SearchModel
from crossground.specs.table_settings import TableSettings


class Item(NamedTuple):
    """One thing that a search can find. `content` is a picture's path, or a text."""

    id: str
    label: str | None
    content: str
    columns: Mapping[str, str]


class Items:
    """A numbered set of pictures or texts that can be searched.

    Attributes:
        vectors: What the encoder gave, valid where `ready` is.
        rows: Each item's row in `vectors`, if several items can share one.
    """

    modality = "images"
    title: str
    vectors: np.ndarray
    ready: np.ndarray
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ready if self.rows is None else self.rows)

    def __getitem__(self, number: int) -> Item:
        raise NotImplementedError

    def cells(self, number: int) -> Mapping[str, str]:
        """What a filter may choose the item by."""
        return self[number].columns

    def update(self, stop: threading.Event | None = None) -> None:
        """Encodes what is new."""

    def skipped(self) -> dict[str, str]:
        return {}

    def lost_pictures(self) -> str | None:
        """What to tell the user, if the items can be ranked but their pictures cannot be found."""
        return None

    def column_names(self) -> Sequence[str]:
        return []

    def captions(self) -> list[tuple[int, str]]:
        """Texts that describe the pictures, each with its picture's row in `vectors`."""
        return []


class _Files(Items):
    pictures: PictureVectors

    @property
    def vectors(self) -> np.ndarray:  # type: ignore[override]
        return self.pictures.vectors

    @property
    def ready(self) -> np.ndarray:  # type: ignore[override]
        return self.pictures.ready

    def update(self, stop: threading.Event | None = None) -> None:
        self.pictures.update(stop)

    def skipped(self) -> dict[str, str]:
        return self.pictures.skipped


class FolderItems(_Files):
    """The photos in and below a folder."""

    def __init__(self, model: SearchModel, folder: str | Path) -> None:
        self.title, root = str(folder), Path(folder).expanduser()
        if not root.is_dir():
            raise InputError(f"{folder}: no such folder")
        self.pictures = PictureVectors(
            model, str(root), list_photos(str(root)), str(root.resolve())
        )

    def __getitem__(self, number: int) -> Item:
        return Item(self.pictures.listing.names[number], None, self.pictures.file(number), {})


class TableItems(_Files):
    """The rows of a table. One without a picture is left out and named, as a bad photo is."""

    def __init__(self, model: SearchModel, settings: TableSettings) -> None:
        self.title, faults = settings.path, Faults(settings.path)
        listing = Listing([], [], {})
        numbers = dict[Path, int]()
        self.records = []
        self.all_records = read_catalogue(settings, ["image"], faults)
        for row in self.all_records:
            try:
                if row.path not in numbers:
                    listing.add(str(row.path), row.path.stat())
                    numbers[row.path] = len(numbers)
                self.records.append(row)
            except OSError as error:
                listing.skipped[str(row.path)] = f"{error.strerror} ({row.where})"
        listing.skipped.update(message.partition(": ")[::2] for message in faults.messages)
        if not numbers:
            first = ": ".join(next(iter(listing.skipped.items()), ("no row is left",)))
            raise InputError(
                f"{settings.path}: none of its pictures was found; name the folder that their "
                f"paths start from (--image-dir). The first: {first}"
            )
        self.rows = np.array([numbers[row.path] for row in self.records])
        identity = [str(Path(settings.path).resolve()), settings.columns.image, settings.image_dir]
        identity += [repr(settings.where)]
        self.pictures = PictureVectors(model, "", listing, identity)

    def __getitem__(self, number: int) -> Item:
        row = self.records[number]
        return Item(row.id or row.image, row.label or None, str(row.path), row.columns)

    def column_names(self) -> Sequence[str]:
        return list(dict.fromkeys(name for row in self.records for name in row.columns))

    def captions(self) -> list[tuple[int, str]]:
        numbered = zip(np.asarray(self.rows).tolist(), self.records, strict=True)
        return [(number, row.text) for number, row in numbered if row.text]
