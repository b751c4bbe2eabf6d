"""A user's own proposals: a table of `image_id, x1, y1, x2, y2`, best first."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from crossground.data.records import read_records
from crossground.errors import Faults, InputError

CORNERS = ("x1", "y1", "x2", "y2")


class ProposalsFile:
    def __init__(self, file: str, count: int = 100, device: str = "cpu") -> None:
        self.file, self.count = file, count
        self.boxes: dict[str, list[list[int]]] = defaultdict(list)
        faults = Faults(file)
        columns = {name: name for name in ("image_id", *CORNERS)}
        for where, record in read_records(Path(file), columns, {}, faults):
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


PART = ProposalsFile
