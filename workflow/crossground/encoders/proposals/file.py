"""A user's own proposals: a table of `image_id, x1, y1, x2, y2`, best first."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from crossground.data.records import read_records
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import EncoderPart
from crossground.specs.settings import Count, File, setting

CORNERS = ("x1", "y1", "x2", "y2")


class ProposalsSettings(EncoderSettings):
    file: File = setting("A table of `image_id, x1, y1, x2, y2`, best first")
    count: Count = setting("The most boxes for an image", 100)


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

    def propose(self, image: Image.Image, image_id: str) -> np.ndarray:
        if image_id not in self.boxes:
            raise InputError(f"{self.file}: no proposals for image '{image_id}'")
        last = [image.width - 1, image.height - 1] * 2
        return np.clip(self.boxes[image_id][: self.count], 0, last).astype(np.int32)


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
