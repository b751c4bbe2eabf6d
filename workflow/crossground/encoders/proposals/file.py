"""A user's own proposals: a table of `image_id, x1, y1, x2, y2`, best first."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.tabular.cells import portable
from crossground.data.tabular.records import read_records
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import EncoderPart
from crossground.specs.settings import Count, File, setting

CORNERS = ("x1", "y1", "x2", "y2")


class ProposalsSettings(EncoderSettings):
    file: File = setting("A table of `image_id, x1, y1, x2, y2`, best first")
    count: Count = setting("The largest number of boxes for an image", 100)


class ProposalsFile:
    def __init__(self, settings: ProposalsSettings) -> None:
        self.file, self.count = settings.file, settings.count
        self.boxes: dict[str, list[list[int]]] = defaultdict(list)
        faults = Faults(self.file)
        columns = {name: name for name in ("image_id", *CORNERS)}
        for where, record in read_records(Path(self.file), columns, {}, faults):
            try:
                x1, y1, x2, y2 = (round(float(record[corner])) for corner in CORNERS)
            except (ValueError, OverflowError):
                faults.add(where, "x1, y1, x2 and y2 must be numbers")
                continue
            if x2 < x1 or y2 < y1:
                faults.add(where, f"the box {[x1, y1, x2, y2]} is inverted")
            self.boxes[record["image_id"]].append([x1, y1, x2, y2])
        faults.raise_any()
        self._by_stem = defaultdict(list)
        for key in self.boxes:
            self._by_stem[_Name.of(key).stem].append(key)

    def propose(self, image: Image.Image, image_id: str) -> np.ndarray:
        last = [image.width - 1, image.height - 1] * 2
        return np.clip(self.boxes[self._listed(image_id)][: self.count], 0, last).astype(np.int32)

    def _listed(self, image_id: str) -> str:
        """Returns the file's id for an image.

        Either may leave out leading folders, or the extension.
        """
        if image_id in self.boxes:
            return image_id
        asked = _Name.of(image_id)
        found = [key for key in self._by_stem[asked.stem] if _Name.of(key).agrees_with(asked)]
        if len(found) > 1:
            raise InputError(f"{self.file}: '{image_id}' could be '{found[0]}' or '{found[1]}'")
        if not found:
            raise InputError(f"{self.file}: no proposals for image '{image_id}'")
        return found[0]


class _Name(NamedTuple):
    folders: list[str]  # the innermost first
    stem: str
    suffix: str

    @classmethod
    def of(cls, image_id: str) -> "_Name":
        *folders, name = portable(image_id).split("/")
        suffix = next((ending for ending in IMAGE_SUFFIXES if name.lower().endswith(ending)), "")
        return cls(folders[::-1], name[: len(name) - len(suffix)], suffix)

    def agrees_with(self, other: "_Name") -> bool:
        pairs = zip(self.folders, other.folders, strict=False)
        return all(a == b for a, b in pairs) and len({self.suffix, other.suffix} - {""}) < 2


PART = EncoderPart(
    role="proposals",
    name="file",
    code="ProposalsFile",
    label="Your own boxes",
    summary="Proposals that another program made.",
    settings=ProposalsSettings,
    reads_id=True,
    place=2,
)
