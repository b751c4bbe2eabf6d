"""A detector's average precision, by COCO's rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossground.data.annotations.named_boxes import CORNERS, CROWD
from crossground.data.boxes import area, intersection, iou

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MOST_BOXES = 100  # of one class in one picture
RIGHT, WRONG, IGNORED = 1, 0, -1


class Matches(NamedTuple):
    """Holds one class's found boxes, best first, and how many true ones each picture has."""

    pictures: np.ndarray
    scores: np.ndarray
    outcomes: np.ndarray  # thresholds x boxes
    counts: np.ndarray

    def precisions(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Returns the AP at each threshold: over 101 recalls, the mean best precision from there
        up.

        `weights` says how often each picture counts. NaN if the class has no true box.
        """
        weights = np.ones(len(self.counts)) if weights is None else weights
        if not (total := self.counts @ weights):
            return np.full(len(self.outcomes), np.nan)
        right, wrong = (
            ((self.outcomes == outcome) * weights[self.pictures]).cumsum(axis=1)
            for outcome in (RIGHT, WRONG)
        )
        precision = np.pad(right / np.maximum(right + wrong, 1e-9), ((0, 0), (0, 1)))
        best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        return np.array(
            [
                envelope[np.searchsorted(hits / total, RECALLS)].mean()
                for envelope, hits in zip(best, right, strict=True)
            ]
        )


def match_boxes(
    found: pd.DataFrame,
    truth: pd.DataFrame,
    ids: Sequence[str],
    thresholds: np.ndarray = THRESHOLDS,
) -> dict[str, Matches]:
    """Matches found boxes to true ones for each class of either table, in the pictures `ids`.

    Both have `image_id`, `name` and corners; `found` has `score`, and `truth` has `ignored`.
    """
    number = {key: place for place, key in enumerate(ids)}
    found, truth = (table[table["image_id"].isin(number)] for table in (found, truth))
    found = found.sort_values("score", ascending=False, kind="stable")
    found = found.groupby(["name", "image_id"]).head(MOST_BOXES)
    boxes = found[CORNERS].to_numpy()
    true = truth[CORNERS].to_numpy()
    kinds = truth["ignored"].to_numpy()
    outcomes = np.full((len(thresholds), len(found)), WRONG)
    known = truth.groupby(["name", "image_id"]).indices
    for key, rows in found.groupby(["name", "image_id"]).indices.items():
        if key in known:
            outcomes[:, rows] = _judge(boxes[rows], true[known[key]], kinds[known[key]], thresholds)
    pictures = found["image_id"].map(number).to_numpy(int)
    matches = {}
    for name in sorted({*truth["name"], *found["name"]}):
        named = (found["name"] == name).to_numpy()
        owners = truth["image_id"][(truth["name"] == name) & (kinds == "")].map(number)
        counts = np.bincount(owners.to_numpy(int), minlength=len(ids))
        matches[name] = Matches(
            pictures[named], found["score"].to_numpy()[named], outcomes[:, named], counts
        )
    return matches


def mean_precision(matches: dict[str, Matches], weights: np.ndarray | None = None) -> np.ndarray:
    """Returns the mean AP at each threshold, over the classes that have a true box."""
    return (
        pd.DataFrame(matched.precisions(weights) for matched in matches.values()).mean().to_numpy()
    )


def f1_by_cut(matches: dict[str, Matches], cuts: np.ndarray) -> np.ndarray:
    """Returns, for each cut, the F1 of all boxes that score at least that, at the first IoU."""
    scores = np.concatenate([matched.scores for matched in matches.values()])
    outcomes = np.concatenate([matched.outcomes[0] for matched in matches.values()])
    right, wrong = (
        (scores[outcomes == outcome] >= cuts[:, None]).sum(axis=1) for outcome in (RIGHT, WRONG)
    )
    return (
        2
        * right
        / np.maximum(right + wrong + sum(matched.counts.sum() for matched in matches.values()), 1)
    )


def _judge(
    boxes: np.ndarray, true: np.ndarray, kinds: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Each box in turn takes the free true box that it overlaps most, an ordinary one if it can."""
    crowd, ordinary = kinds == CROWD, kinds == ""
    inside = intersection(boxes[:, None], true) / area(boxes)[:, None]
    overlaps = np.where(crowd, inside, iou(boxes[:, None], true))
    free = np.ones((len(thresholds), len(true)), bool)
    levels = np.arange(len(thresholds))
    outcomes = np.full((len(thresholds), len(boxes)), WRONG)
    for place in np.flatnonzero(overlaps.max(axis=1) >= thresholds.min()):
        possible = (overlaps[place] >= thresholds[:, None]) & (free | crowd)
        worth = possible * (overlaps[place] + 2 * ordinary)
        taken = len(true) - 1 - worth[:, ::-1].argmax(axis=1)
        any_taken = possible.any(axis=1)
        free[levels, taken] &= ~any_taken
        outcomes[any_taken, place] = np.where(ordinary[taken], RIGHT, IGNORED)[any_taken]
    return outcomes
