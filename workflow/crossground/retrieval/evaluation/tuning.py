"""Chooses settings by cross-validation inside the training split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossground.retrieval.collection import DIRECTIONS, Collection, Samples
from crossground.retrieval.evaluation.metrics import average_precision
from crossground.retrieval.matchers.base import Grid, Matcher, compare
from crossground.retrieval.rerankers.cross_specificity import CrossSpecificity
from crossground.runtime.progress import progress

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
        [Fold(matcher, *parts) for matcher in kind.sweep(parts[0], {**kind.grid, **grid})]
        for parts in progress(training.folds(folds, seed), "Folds", folds)
    ]
    by_setting = list(zip(*swept, strict=True))
    scores = [np.mean([_mean_map(fold) for fold in own]) for own in by_setting]
    for own, score in zip(by_setting, scores, strict=True):
        print(f"{score:.4f} {own[0].matcher.get_params()}")
    best = by_setting[int(np.argmax(scores))]
    matcher = kind(**best[0].matcher.get_params()).fit_collection(training)
    return matcher, float(max(scores)), list(best)


def tune_penalties(folds: Sequence[Fold], choices: Sequence[float], seed: int) -> dict[str, float]:
    """The best `c` for cross-specificity's regressions, in each direction."""
    chosen = {}
    for direction in DIRECTIONS:
        scores = np.mean([_reranked_maps(fold, direction, choices, seed) for fold in folds], axis=0)
        print(f"{direction} mAP by c: {dict(zip(choices, scores.round(4).tolist(), strict=True))}")
        chosen[direction] = choices[int(scores.argmax())]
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


def _reranked_maps(fold: Fold, direction: str, choices: Sequence[float], seed: int) -> list[float]:
    (asked, searched), (queries, gallery) = DIRECTIONS[direction], fold.samples(direction)
    training = fold.fitted_on.samples(asked)
    known, items = (
        fold.matcher.embed(training.vectors, asked, direction),
        fold.matcher.embed(gallery.vectors, searched, direction),
    )
    similarity = compare(fold.matcher.embed(queries.vectors, asked, direction), items)
    regressions = (
        CrossSpecificity(c, seed).fit_lookup(
            lambda rows, columns: compare(known[rows], items[columns]),
            training.labels,
            gallery.labels,
        )
        for c in choices
    )
    return [_map(fitted.transform(similarity), queries, gallery) for fitted in regressions]
