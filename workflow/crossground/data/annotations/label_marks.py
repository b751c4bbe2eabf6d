"""The marks by which boxes that `label` wrote are known until somebody corrects them.

Each photo's mark is a fingerprint of its boxes as they were written. Moving, adding or removing a
box makes it stale, and a labelling tool's export has none.
"""

from collections.abc import Iterable

from crossground.store.digests import digest

MODEL_LABELLED = "Model-labelled by "
MARK = "unchecked"  # the key in a COCO image, and the tag in VOC's `source`
YOLO_MARKS = "unchecked.tsv"  # a fingerprint and a file's name on each line
CHECK_THEM = (
    "Correct about 40 photos in a labelling tool and export those, or set checked: true for the "
    "data set if somebody has checked them all."
)


def fingerprint(boxes: Iterable[Iterable[float]]) -> str:
    """Hashes a photo's boxes, in any order, each as the numbers that its file gives."""
    return digest(sorted([float(number) for number in box] for box in boxes))[:12]
