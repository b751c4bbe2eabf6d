"""What a model folder leaves behind in its run: where the pictures are, and all the cells.

The folder holds only the way there from its own place, so a copy that is sent on has neither.
"""

import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from crossground.store.digests import bytes_digest


def sample_key(sample_id: str) -> str:
    """A digest that stands for a sample's id, which may be a path of this machine."""
    return bytes_digest(sample_id.encode(errors="surrogateescape"))[:16]


def way_to_run(folder: str | Path, images: str | Path, texts: str | Path) -> dict[str, str]:
    """The paths from a model folder to its run's tables, and to the project: the working one."""
    places = {"project": ".", "images": images, "texts": texts}
    return {name: os.path.relpath(place, folder) for name, place in places.items()}


class RunData:
    """The run's tables. `places` has their paths and the project's, by the keys of `way_to_run`."""

    def __init__(self, places: Mapping[str, Path]) -> None:
        self.places = places

    @classmethod
    def around(cls, folder: Path, way: Mapping[str, str] | None) -> "RunData | None":
        """The run that a model folder lies in; None if it no longer does."""
        if not way:
            return None
        # The folder may be reached through a link, and results/ may be one.
        for start in (folder.absolute(), folder.resolve()):
            places = {name: Path(os.path.normpath(start / steps)) for name, steps in way.items()}
            if all(map(os.path.exists, places.values())):
                return cls(places)
        return None

    def path(self, key: str) -> str | None:
        """A picture's path, unless the data has lost the picture since the export."""
        found = self._images.get(key)
        return str(self.places["project"] / found["path"]) if found else None

    def image_id(self, key: str) -> str | None:
        return self._images.get(key, {}).get("id")

    def cells(self, modality: str, key: str) -> dict[str, str]:
        """The cells of a text's row, or of a picture's first row."""
        cells: dict[str, str] = json.loads(self._cells[modality].get(key, "{}"))
        return cells

    @cached_property
    def _images(self) -> dict[str, dict[str, Any]]:
        rows = self._read("images")[["id", "path"]].to_dict("records")
        return {sample_key(row["id"]): row for row in rows}

    @cached_property
    def _cells(self) -> dict[str, dict[str, str]]:
        rows = self._read("texts").dropna(subset="columns")
        first_rows = rows.dropna(subset="image_id").drop_duplicates("image_id")
        return {
            modality: dict(zip(map(sample_key, table[ids]), table["columns"], strict=True))
            for modality, table, ids in (("texts", rows, "id"), ("images", first_rows, "image_id"))
        }

    def _read(self, name: str) -> Any:
        from crossground.store.tables import read_table  # loads pandas

        return read_table(self.places[name])
