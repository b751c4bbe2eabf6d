"""Pictures whose every instance of some classes has a box, as detection data sets give them.

In the common tables, each class of a picture is a sentence with one phrase: the class's name.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from crossground.data.annotations.label_marks import CHECK_THEM
from crossground.data.names import notice_lookalikes
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.splitting.scene_splits import split_scenes
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.errors import EXAMPLES, Faults, counted
from crossground.specs.part_settings import NamedBoxData

if TYPE_CHECKING:
    import pandas as pd

# A phrase's type, for boxes that count neither for nor against a detector.
DIFFICULT, CROWD = "difficult", "crowd"
CORNERS = ["x1", "y1", "x2", "y2"]
ROBOFLOW_VERSION = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")


@dataclass
class Boxed:
    """A picture with all its boxes.

    Attributes:
        origin: What stated its split, such as "the list val.txt".
        boxes: Each one's name, corners, and DIFFICULT, CROWD or nothing.
        unchecked: Whether the boxes are still those that `label` wrote.
    """

    where: str
    id: str
    path: Path
    size: tuple[int, int] | None
    split: str = "train"
    origin: str = ""
    boxes: list[tuple[str, list[int], str]] = field(default_factory=list)
    unchecked: bool = False


def box_tables(pictures: list[Boxed], settings: NamedBoxData, faults: Faults) -> LocalizationTables:
    """Builds the localization tables from pictures with named boxes.

    Splits that are not given are drawn from the checked training pictures.
    """
    notice_lookalikes((name for picture in pictures for name, *_ in picture.boxes), faults)
    if not settings.checked:
        pictures = _without_unchecked_truth(pictures, faults)
    if settings.train_images:
        training = [picture for picture in pictures if picture.split == "train"]
        tested = [picture for picture in pictures if picture.split == "test"]
        pictures = training[: settings.train_images] + tested
    _make_ids_distinct(pictures)
    scenes = [
        Scene(
            picture.where, picture.id, picture.split, picture.path, picture.size, _captions(picture)
        )
        for picture in pictures
    ]
    scenes = check_images(scenes, settings.rescale_images, faults)
    unchecked = {picture.id for picture in pictures if picture.unchecked and not settings.checked}
    # Roboflow's flipped and turned versions of one photo are no copies by their pixels.
    versions = {
        scene.id: f"{scene.split}/{found[1]}"
        for scene in scenes
        if (found := ROBOFLOW_VERSION.fullmatch(scene.path.name))
    }
    scored, summary = split_scenes(
        scenes, _origins(pictures), faults, draw=SPLITS[1:], never_drawn=unchecked, groups=versions
    )
    if summary.counts.get("val") == 0:
        cause = f"every validation picture has a copy in training, as {summary.examples['val']} has"
        faults.add(faults.subject, cause, "Validate on other pictures, or give no such split.")
    # Copies stay in the split that the user gave them, and only the scores leave them out.
    summary.counts = {
        split: n + summary.copied.get(split, 0) for split, n in summary.counts.items()
    }
    # With too few checked pictures there is nothing to hold out, and the verdict says so.
    needed = (
        {"train", *(scene.split for scene in scenes if scene.captions)} if unchecked else SPLITS
    )
    tables = build_tables(scenes, faults, splits=summary, needed=needed)
    tables.images["unchecked"] = tables.images["image_id"].isin(unchecked)
    tables.images["copied"] = ~tables.images["image_id"].isin([scene.id for scene in scored])
    return tables


def _without_unchecked_truth(pictures: list[Boxed], faults: Faults) -> list[Boxed]:
    """Keeps unchecked boxes out of validation and testing.

    A model's boxes can teach, but cannot judge. The user's test pictures never teach.
    """
    unchecked = [picture for picture in pictures if picture.unchecked]
    if not unchecked:
        return pictures
    counts = Counter(picture.split for picture in unchecked)
    said = [
        f"The boxes of {counted(len(unchecked), 'picture')} were drawn by `label` and have not "
        "been checked, so they cannot serve as ground truth for validation or testing."
    ]
    if counts["val"]:
        said.append(f"Moved {counts['val']:,} of them from validation to training.")
    if counts["test"]:
        said.append(f"Left {counts['test']:,} of them out of the test split.")
    if len(unchecked) == len(pictures):
        said.append("That is every picture, so there will be no test score.")
    faults.notice(" ".join([*said, CHECK_THEM]))
    for picture in unchecked:
        if picture.split == "val":
            picture.split = "train"
    return [picture for picture in pictures if picture.split == "train" or not picture.unchecked]


def _make_ids_distinct(pictures: list[Boxed]) -> None:
    """Gives every picture an id of its own.

    Each split's folder may have its own 1.jpg, and so may each folder of one split.
    """
    files = len({picture.path for picture in pictures})
    if len({picture.id for picture in pictures}) < files:
        for picture in pictures:
            picture.id = f"{picture.split}/{picture.id}"
    if len({picture.id for picture in pictures}) < files:
        numbers: dict[Path, int] = {}
        for picture in pictures:
            picture.id = f"{numbers.setdefault(picture.path.parent, len(numbers))}/{picture.id}"


def _origins(pictures: list[Boxed]) -> dict[str, str]:
    found: dict[str, list[str]] = defaultdict(list)
    for split, origin in dict.fromkeys((picture.split, picture.origin) for picture in pictures):
        found[split].append(origin)
    for origins in found.values():
        if len(origins) > EXAMPLES + 1:
            origins[EXAMPLES:] = [f"{len(origins) - EXAMPLES:,} more"]
    return {split: " and ".join(origins) for split, origins in found.items()}


def true_boxes(phrases: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each box of the table: `image_id`, `name`, its corners and `ignored`."""
    import pandas as pd

    rows = [
        (row.image_id, row.text, *row.boxes[start : start + 4], "".join(row.types))
        for row in phrases.itertuples()
        for start in range(0, len(row.boxes), 4)
    ]
    return pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "ignored"])


def _captions(picture: Boxed) -> list[Caption]:
    grouped = defaultdict(list)
    for name, corners, ignored in picture.boxes:
        grouped[re.sub(r"\s+", " ", name.strip(), flags=re.ASCII), ignored].append(corners)
    return [
        Caption(
            picture.where, name, [Phrase(0, len(name), boxes, None, [ignored] if ignored else [])]
        )
        for (name, ignored), boxes in sorted(grouped.items())
    ]
