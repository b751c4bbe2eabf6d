"""Pairs the rows of two modalities' ready features."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crossground.data.samples import Sample
from crossground.errors import Faults

UNPAIRED = "Set paired: false if the rows do not correspond."
SEVERAL = "Give the texts' table an image_id column if a picture has several texts."
BY_KEY = "The tables are paired by {0}. To pair them by row, rename that column in the texts'."
# The column of the images' table, and that of the texts' which refers to it; the likeliest first.
LINKS = (("image_id", "image_id"), ("id", "image_id"), ("id", "id"))
Keys = Mapping[int, str]  # by row


@dataclass
class FeatureRows:
    """The rows of one modality's ready features.

    `samples` has the usable rows, and `keys` the table's `id` and `image_id`.
    """

    matrix: np.ndarray
    samples: dict[int, Sample]
    keys: dict[str, Keys]

    def numbers(self) -> Keys:
        return {row: str(row) for row in range(len(self.matrix))}


def pair_rows(images: FeatureRows, texts: FeatureRows, faults: Faults) -> None:
    """Keeps the samples that have a partner, and gives each text its picture's id. What only one
    of the two tables says of a pair, such as its label, holds for both."""
    link, image_keys, text_keys = _link(images, texts, faults)
    alone = f"no usable row of the other table has its {link or 'number'}"
    remedy = BY_KEY.format(link) if link else ""
    pictures = _distinct_pictures(images, image_keys, faults)
    partners = ((pictures.get(text_keys[row]), text) for row, text in texts.samples.items())
    pairs = [(images.samples[row], text) for row, text in partners if row is not None]
    _name_classes_alike(pairs, faults)
    named, paired, counts = set(), {}, Counter[str]()
    for row, text in texts.samples.items():
        named.add(key := text_keys[row])
        if key not in pictures:
            faults.bad_row(text.where, alone, remedy)
        elif _merged(image := images.samples[pictures[key]], text, faults):
            text.image_id = image.id = image.id if "id" in images.keys else key
            if link == "id" and counts[key]:  # the picture's id, repeated for each of its texts
                text.id += f"#{counts[key]}"
            counts[key] += 1
            paired[row] = text
    for key, row in pictures.items():
        if key not in named:
            faults.bad_row(images.samples[row].where, alone, remedy)
    images.samples = {row: images.samples[row] for key, row in pictures.items() if counts[key]}
    texts.samples = paired


def _link(images: FeatureRows, texts: FeatureRows, faults: Faults) -> tuple[str | None, Keys, Keys]:
    """Returns the texts' column that names their pictures, if any, and each modality's keys."""
    for image_column, text_column in LINKS:
        first, second = images.keys.get(image_column, {}), texts.keys.get(text_column, {})
        if not set(first.values()).isdisjoint(second.values()):
            return text_column, first, second
    if named := set(texts.keys.get("image_id", {}).values()):
        # Without a 0 they might count from 1, which would pair each text with the next picture.
        if "0" in named and not images.keys:
            return "image_id", images.numbers(), texts.keys["image_id"]
        remedy = "Give the images' table an id column with those values, or rename image_id."
        faults.add(faults.subject, "no image_id of the texts is an image's id", remedy)
        raise faults.error()
    if len(images.matrix) != len(texts.matrix):
        cause = f"{len(images.matrix)} and {len(texts.matrix)} rows"
        faults.add(faults.subject, cause, f"{SEVERAL} {UNPAIRED}")
        raise faults.error()
    return None, images.numbers(), texts.numbers()


def _distinct_pictures(images: FeatureRows, keys: Keys, faults: Faults) -> dict[str, int]:
    """Returns the first row for each key. A picture's row may be repeated for each of its texts."""
    rows, unclear = dict[str, int](), set()
    for row, image in images.samples.items():
        if (first := rows.setdefault(keys[row], row)) == row:
            continue
        earlier = images.samples[first]
        # A network's output differs a little from batch to batch.
        allowed = 1e-3 * np.abs(images.matrix[first].astype(float)).max()
        if np.allclose(images.matrix[row], images.matrix[first], 0, allowed):
            _merged(earlier, image, faults)
        else:
            cause = f"image id '{keys[row]}' repeats {earlier.where}, with other features"
            faults.bad_row(image.where, cause, "Give each picture an id of its own.")
            unclear.add(keys[row])
    return {key: row for key, row in rows.items() if key not in unclear}


def _name_classes_alike(pairs: list[tuple[Sample, Sample]], faults: Faults) -> None:
    """Gives the classes of both tables the same names.

    Where the two tables sort the pairs into the same classes under other names, as when one counts
    from 1 and the other from 0, the texts' names hold, unless only the images' are words.
    """
    both = {(image.label, text.label) for image, text in pairs if image.label and text.label}
    first, second = {names[0] for names in both}, {names[1] for names in both}
    # The same names in another order are a sign that the rows do not correspond.
    if first == second or not 1 < len(both) == len(first) == len(second):
        return
    side = 0 if all(map(str.isdigit, second)) and not all(map(str.isdigit, first)) else 1
    for pair in pairs:
        pair[1 - side].label = pair[side].label
    example = min(both)
    faults.notice(
        f"{faults.subject}: the two tables have the same classes under other names. "
        f"'{example[1 - side]}' is read as '{example[side]}', and so on."
    )


def _merged(image: Sample, other: Sample, faults: Faults) -> bool:
    """Fills in what either lacks, unless the two disagree."""
    for field in ("label", "split"):
        if len({getattr(image, field), getattr(other, field)} - {None}) > 1:
            faults.bad_row(other.where, f"the {field} differs from {image.where}", UNPAIRED)
            return False
    image.label = other.label = image.label or other.label
    image.split = other.split = image.split or other.split
    image.group, other.group = image.group or other.group, other.group or image.group
    return True
