"""Pictures whose every instance of some classes has a box, as detection data sets give them.

In the common tables, each class of a picture is a sentence with one phrase: the class's name.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from crossground.data.cells import SPLIT_NAMES
from crossground.data.names import fold
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.tables import LocalizationTables
from crossground.errors import Faults
from crossground.specs.part_settings import NamedBoxData
from crossground.store.digests import file_digest

# A phrase's type, for boxes that count neither for nor against a detector.
DIFFICULT, CROWD = "difficult", "crowd"
HELD_OUT = 0.2
CORNERS = ["x1", "y1", "x2", "y2"]


@dataclass
class Boxed:
    """`boxes` has each one's name, corners, and DIFFICULT, CROWD or nothing."""

    where: str
    id: str
    path: Path
    size: tuple[int, int] | None
    split: str | None = None
    boxes: list[tuple[str, list[int], str]] = field(default_factory=list)


def split_in(path: Path, root: Path) -> str | None:
    """The split that a folder between the two is named after."""
    named = (SPLIT_NAMES.get(fold(part)) for part in path.relative_to(root).parts[:-1])
    return next(filter(None, named), None)


def box_tables(pictures: list[Boxed], settings: NamedBoxData, faults: Faults) -> LocalizationTables:
    scenes = [
        Scene(own.where, own.id, own.split or "train", own.path, own.size, _captions(own))
        for own in pictures
    ]
    if settings.train_images:
        training = [own for own in scenes if own.split == "train"][: settings.train_images]
        scenes = training + [own for own in scenes if own.split == "test"]
    scenes = check_images(scenes, settings.rescale_images, faults, own_data=True)
    for split in ("test", "val"):
        if not any(own.split == split for own in scenes):
            _hold_out([own for own in scenes if own.split == "train"], split)
    return build_tables(scenes, faults)


def true_boxes(phrases: pd.DataFrame) -> pd.DataFrame:
    """A row for each box of the common table: `image_id`, `name`, its corners and `ignored`."""
    rows = [
        (row.image_id, row.text, *row.boxes[start : start + 4], "".join(row.types))
        for row in phrases.itertuples()
        for start in range(0, len(row.boxes), 4)
    ]
    return pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "ignored"])


def _captions(picture: Boxed) -> list[Caption]:
    grouped = defaultdict(list)
    for name, corners, ignored in picture.boxes:
        grouped[" ".join(name.split()), ignored].append(corners)
    return [
        Caption(picture.where, name, [Phrase(0, len(name), boxes, None, [ignored] * bool(ignored))])
        for (name, ignored), boxes in sorted(grouped.items())
    ]


def _hold_out(training: Iterable[Scene], split: str) -> None:
    """By the files' digests, so that copies stay together and new pictures move few old ones."""
    by_content = defaultdict(list)
    for scene in training:
        by_content[file_digest(scene.path)].append(scene)
    for boxed in (True, False):
        keys = [key for key in sorted(by_content) if bool(by_content[key][0].captions) == boxed]
        keys = keys if split == "test" else keys[::-1]
        for key in keys[: max(round(HELD_OUT * len(keys)), boxed)]:
            for scene in by_content[key]:
                scene.split = split
