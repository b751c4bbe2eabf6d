"""From a detector's score for each of its boxes to the instances of a name or a phrase."""

import re

import numpy as np
from scipy.special import expit

from crossground.data.boxes import area, distinct, intersection

# benchmarks/detection.py sets these on PASCAL VOC, so that boxes from a half up have the best F1.
OVERLAP, CUT, SLOPE = 0.5, -2.0, 1.2
MOST_INSTANCES = 100
# For a plural phrase: how far below the best an instance may score, if it is counted and if not.
COUNTED_RANGE, PLURAL_RANGE, PLURAL_OVERLAP = 3.0, 0.6, 0.5
GROUP_RANGE = 0.6


def prompts(name: str) -> list[str]:
    """OWL-ViT finds a name much better by the mean of these than by the name alone."""
    name = " ".join(name.replace("_", " ").split())
    counted = name if re.match(r"(?i)(an?|the) ", name) else f"a {name}"
    return [name, counted, f"a photo of {counted}"]


def pretrained_scores(logits: np.ndarray) -> np.ndarray:
    """Boxes x names, in (0, 1). A box also loses as much as it lies below its name's best."""
    return expit(SLOPE * (2 * logits - logits.max(axis=0) - CUT))


def instances_of(
    boxes: np.ndarray, scores: np.ndarray, least: float, overlap: float = OVERLAP
) -> np.ndarray:
    """The places of one name's distinct boxes that score at least `least`, best first."""
    kept = np.flatnonzero(scores >= least)
    return kept[distinct(boxes[kept], scores[kept], overlap, MOST_INSTANCES)]


def several(boxes: np.ndarray, logits: np.ndarray, count: int | None) -> np.ndarray:
    """The places of a plural phrase's instances: at most `count`, and no box around a group.

    `logits` are for the singular, since the plural itself prefers a box around them all.
    """
    kept = instances_of(
        boxes, logits, logits.max() - (COUNTED_RANGE if count else PLURAL_RANGE), PLURAL_OVERLAP
    )
    holds = intersection(boxes[kept, None], boxes[kept]) / area(boxes[kept]) > 0.8
    np.fill_diagonal(holds, False)
    # A box is a group if it holds two that score about as well; else what it holds are its parts.
    rivals = logits[kept] > logits[kept, None] - GROUP_RANGE
    single = (holds & rivals).sum(axis=1) < 2
    part = np.triu(holds)[single].any(axis=0)
    return kept[single & ~part][:count] if single.any() else kept[:1]
