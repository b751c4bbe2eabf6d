"""Chooses settings by cross-validation inside the training split."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid

from crossground.retrieval.collection import DIRECTIONS, Collection, Samples
from crossground.retrieval.evaluation.metrics import average_precision
from crossground.retrieval.matchers.base import Matcher
from crossground.retrieval.rerankers.base import Gallery
from crossground.runtime.progress import progress
from crossground.specs.part_settings import Grid
from crossground.specs.parts import RerankerPart

Point = dict[str, Any]  # a value for each setting of a grid
MAX_QUERIES, MAX_GALLERY = 500, 5000  # of each held-out fold


class Fold(NamedTuple):
    matcher: Matcher
    fitted_on: Collection
    held_out: Collection

    def samples(self, direction: str) -> tuple[Samples, Samples]:
        """Held-out queries and gallery, of the classes that the matcher has seen."""
        queries, gallery = (self.held_out.samples(modality) for modality in DIRECTIONS[direction])
        known = np.isin(gallery.labels, self.fitted_on.samples(DIRECTIONS[direction][0]).labels)
        return queries.evenly_spaced(MAX_QUERIES), gallery[known].evenly_spaced(MAX_GALLERY)


def tune(
    kind: type[Matcher], training: Collection, grid: Grid, folds: int, seed: int
) -> tuple[Matcher, float, list[Fold]]:
    """The best setting refitted on all of `training`, its cross-validated mAP, and its folds."""
    swept = [
        [Fold(matcher, *parts) for matcher in kind.sweep(parts[0], grid.as_dict())]
        for parts in progress(training.folds(folds, seed), "Folds", folds)
    ]
    by_setting = list(zip(*swept, strict=True))
    scores = [np.mean([_mean_map(fold) for fold in own]) for own in by_setting]
    for own, score in zip(by_setting, scores, strict=True):
        print(f"{score:.4f} {own[0].matcher.get_params()}")
    best = by_setting[int(np.argmax(scores))]
    matcher = kind(**best[0].matcher.get_params()).fit_collection(training)
    return matcher, float(max(scores)), list(best)


def tune_reranker(
    part: RerankerPart, grid: Grid, folds: Sequence[Fold], seed: int
) -> dict[str, Point]:
    """For each direction, the point of the grid with the best mAP over the matcher's folds."""
    points, chosen = list(ParameterGrid(grid.as_dict())), {}
    for direction in DIRECTIONS:
        maps = [_reranked_maps(part, points, fold, direction, seed) for fold in folds]
        scores = np.mean(maps, axis=0)
        for point, score in zip(points, scores, strict=True):
            print(f"{score:.4f} {part.name}, {direction} {point}")
        chosen[direction] = points[int(scores.argmax())]
    return chosen


def _map(scores: np.ndarray, queries: Samples, gallery: Samples) -> float:
    return float(np.nan_to_num(average_precision(scores, queries.labels, gallery.labels)).mean())


def _mean_map(fold: Fold) -> float:
    total = 0.0
    for direction in DIRECTIONS:
        queries, gallery = fold.samples(direction)
        total += _map(
            fold.matcher.similarity(queries.vectors, gallery.vectors, direction), queries, gallery
        )
    return total / len(DIRECTIONS)


def _reranked_maps(
    part: RerankerPart, points: Sequence[Point], fold: Fold, direction: str, seed: int
) -> list[float]:
    queries, items = fold.samples(direction)
    gallery = Gallery(items.vectors, direction, fold.matcher, fold.fitted_on, seed)
    similarity, seen = gallery.similarity(queries.vectors), gallery.as_seen_by(part, items.labels)
    rerankers = (part.load()(seen, **point) for point in points)
    return [_map(own.scores(queries.vectors, similarity), queries, items) for own in rerankers]
