"""What the three kinds of COCO file have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from crossground.data.decoding.json_files import (
    MALFORMED,
    identifier,
    read_json,
    string,
    what_is_wrong,
)
from crossground.data.pictures.picture_finder import PictureFinder, pictures_below
from crossground.data.splitting.names import split_named
from crossground.data.tabular.cells import image_path, portable
from crossground.errors import Faults, InputError


class Listed(NamedTuple):
    """An entry of `images`. Its size is None if it states none."""

    where: str
    name: str
    path: Path
    size: tuple[int, int] | None
    entry: dict[str, Any]


def subset_name(path: Path, root: Path | None = None) -> str:
    """Returns a file's stem, as `instances_val`, or its folder's name if only that has a split."""
    if split_named(path.stem):
        return path.stem
    folders = path.relative_to(root).parts[:-1] if root else [path.absolute().parent.name]
    return next(filter(split_named, reversed(folders)), path.stem)


class CocoFile:
    """Reads a COCO file. `images` has None for the id of an entry that is bad."""

    def __init__(
        self,
        path: Path,
        folder: Path,
        encoding: str | None,
        faults: Faults,
        *lists: str,
        split: str | None = None,
    ) -> None:
        self.path = path
        self.folder = folder
        self._subset = f"{split}_{subset_name(path)}" if split else path.stem
        self.faults = faults
        self.content = read_json(path, encoding, faults)
        wanted = ("images", "annotations", *lists)
        if not isinstance(self.content, dict) or not all(
            isinstance(self.content.get(key), list) for key in wanted
        ):
            raise InputError(f"{path}: not a JSON object with the lists {', '.join(wanted)}")
        self.images: dict[str, Listed | None] = {}
        for where, entry in self.entries("images"):
            with self.reading(where):
                if (key := identifier(entry, "id")) in self.images:
                    self.images[key] = None  # there is no telling whose its annotations are
                    raise ValueError(f"the id {key} is used twice")
                self.images[key] = None
                name = portable(string(entry, "file_name"))
                size = (int(entry["width"]), int(entry["height"])) if entry.get("width") else None
                self.images[key] = Listed(where, name, self._picture(name), size, entry)
        self._refuse_shared_pictures()

    @cached_property
    def _finder(self) -> PictureFinder:
        """Indexes the pictures that the file may mean.

        In COCO's own layout, and in CVAT's, the pictures' folders are beside `annotations`.
        """
        folder = self.folder
        if folder == self.path.parent and folder.absolute().name.lower() == "annotations":
            folder = folder.parent if folder.name else Path("..")
        return PictureFinder(pictures_below(folder))

    def _picture(self, name: str) -> Path:
        """Finds the file at that path, or else the one that its name singles out."""
        path = image_path(self.folder, name)
        # If the path's own folder is here, a file of that name in another is another picture.
        if os.path.lexists(path) or (path.parent != self.folder and os.path.lexists(path.parent)):
            return path
        found = self._finder.find(name, subset=self._subset, beside=self.path.parent)
        return found if found and found.suffix.lower() in name.lower() else path

    def _refuse_shared_pictures(self) -> None:
        """Refuses the entries that were led to one picture.

        Where two paths lead to one file by its name alone, there is no telling whose it is.
        """
        names: dict[Path, set[str]] = {}
        for listed in filter(None, self.images.values()):
            names.setdefault(listed.path, set()).add(listed.name)
        for key, image in self.images.items():
            if not image or len(names[image.path]) == 1:
                continue
            if image.path != image_path(self.folder, image.name):
                other = min(names[image.path] - {image.name})
                self.faults.bad_row(image.where, f"{image.path} could be {image.name} or {other}")
                self.images[key] = None

    def entries(self, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, entry in enumerate(self.content[key]):
            if isinstance(entry, dict):
                yield f"{self.path}, {key}[{number}]", entry
            else:
                self.faults.bad_row(f"{self.path}, {key}[{number}]", "not a JSON object")

    def annotations(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Yields the place, the image's id and the entry of each annotation whose image is good."""
        for where, entry in self.entries("annotations"):
            key = None
            with self.reading(where):
                if (key := identifier(entry, "image_id")) not in self.images:
                    raise ValueError(f"its image_id, {key}: not among the ids in `images`")
            if key and self.images.get(key):
                yield where, key, entry

    @contextmanager
    def reading(self, where: str, spoils: str | None = None) -> Iterator[None]:
        """Turns a fault in the block into a bad row. The image whose id it `spoils` is bad too."""
        try:
            yield
        except MALFORMED as error:
            self.faults.bad_row(where, what_is_wrong(error))
            if spoils and self.faults.skip:
                self.images[spoils] = None
