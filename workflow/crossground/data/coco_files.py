"""What the three kinds of COCO file have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from crossground.data.cells import image_path, portable
from crossground.data.json_files import MALFORMED, identifier, read_json, string, what_is_wrong
from crossground.errors import Faults, InputError


class Listed(NamedTuple):
    """An entry of `images`. Its size is None if it states none."""

    where: str
    name: str
    path: Path
    size: tuple[int, int] | None
    entry: dict[str, Any]


class CocoFile:
    """`images` has None for the id of an entry that is bad."""

    def __init__(
        self, path: Path, folder: Path, encoding: str | None, faults: Faults, *lists: str
    ) -> None:
        self.path = path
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
                self.images[key] = Listed(where, name, image_path(folder, name), size, entry)

    def entries(self, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, entry in enumerate(self.content[key]):
            if isinstance(entry, dict):
                yield f"{self.path}, {key}[{number}]", entry
            else:
                self.faults.bad_row(f"{self.path}, {key}[{number}]", "not a JSON object")

    def annotations(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """The place, the image's id and the entry of each one whose image is good."""
        for where, entry in self.entries("annotations"):
            key = None
            with self.reading(where):
                if (key := identifier(entry, "image_id")) not in self.images:
                    raise ValueError(f"its image_id, {key}: not among the ids in `images`")
            if key and self.images.get(key):
                yield where, key, entry

    @contextmanager
    def reading(self, where: str, spoils: str | None = None) -> Iterator[None]:
        """A fault in the block makes a bad row, and of the image whose id it `spoils` too."""
        try:
            yield
        except MALFORMED as error:
            self.faults.bad_row(where, what_is_wrong(error))
            if spoils and self.faults.skip:
                self.images[spoils] = None
