"""Chooses a matcher's settings by cross-validation inside the training split."""

from typing import Any

import numpy as np

from crossground.progress import progress
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.matcher import Grid, Matcher
from crossground.retrieval.ranking import average_precision

MAX_QUERIES = 1000  # of each held-out fold


def mean_map(matcher: Matcher, samples: Collection) -> float:
    """The mean of both directions' mAP."""
    values = []
    for direction, (asked, searched) in DIRECTIONS.items():
        queries, gallery = samples.side(asked), samples.side(searched)
        queries = queries[:: -(-len(queries) // MAX_QUERIES)]
        scores = matcher.similarity(queries.vectors, gallery.vectors, direction)
        values.append(np.nan_to_num(average_precision(scores, queries.labels, gallery.labels)).mean())
    return float(np.mean(values))


def tune(
    kind: type[Matcher], training: Collection, grid: Grid, folds: int, seed: int
) -> tuple[Matcher, float]:
    """The best setting, refitted on all of `training`, and its cross-validated mAP."""
    settings: list[dict[str, Any]] = []
    scores = []
    for fitted_on, held_out in progress(training.folds(folds, seed), "Folds", folds):
        swept = [
            (matcher.get_params(), mean_map(matcher, held_out))
            for matcher in kind.sweep(fitted_on, {**kind.grid, **grid})
        ]
        settings = [point for point, _ in swept]
        scores.append([score for _, score in swept])
    means = np.mean(scores, axis=0)
    for point, mean in zip(settings, means, strict=True):
        print(f"{mean:.4f} {point}")
    return kind(**settings[int(means.argmax())]).fit_collection(training), float(means.max())
