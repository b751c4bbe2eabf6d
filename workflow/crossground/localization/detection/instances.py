"""From a detector's score for each of its boxes to the instances of a name or a phrase."""

import numpy as np

from crossground.data.boxes import area, distinct, intersection
from crossground.encoders.detectors.base import PluralRanges

MOST_INSTANCES = 100
HELD = 0.8  # a box holds another if it covers this share of it


def instances_of(boxes: np.ndarray, scores: np.ndarray, least: float, overlap: float) -> np.ndarray:
    """Returns the places of one name's distinct boxes that score at least `least`, best first."""
    kept = np.flatnonzero(scores >= least)
    return kept[distinct(boxes[kept], scores[kept], overlap, MOST_INSTANCES)]


def several(
    boxes: np.ndarray, logits: np.ndarray, count: int | None, ranges: PluralRanges, overlap: float
) -> np.ndarray:
    """Returns the places of a plural's instances: at most `count`, and no box around a group.

    `logits` are for the singular, since the plural itself prefers a box around them all.
    """
    least = logits.max() - (ranges.counted if count else ranges.uncounted)
    kept = instances_of(boxes, logits, least, overlap)
    holds = intersection(boxes[kept, None], boxes[kept]) / area(boxes[kept]) > HELD
    np.fill_diagonal(holds, False)
    # A box is a group if it holds two that score about as well; else what it holds are its parts.
    rivals = logits[kept] > logits[kept, None] - ranges.group
    single = (holds & rivals).sum(axis=1) < 2
    part = np.triu(holds)[single].any(axis=0)
    return kept[single & ~part][:count] if single.any() else kept[:1]
