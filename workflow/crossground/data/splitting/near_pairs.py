"""Finds each vector's near neighbours, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np

LEAF, TREES = 1024, 8


def near_pairs(
    vectors: np.ndarray, groups: np.ndarray, each: int, least_cosine: float
) -> np.ndarray:
    """Pairs each unit vector with its nearest in other groups, as rows shaped (pairs, 2).

    Only rows that share a leaf of a random tree are compared. A tree halves its rows at the
    median, so a leaf stays small however alike they are.
    """
    count, rng = len(vectors), np.random.default_rng(0)
    cosines, others = np.full((count, each), -1, np.float32), np.zeros((count, each), np.int64)
    for _ in range(TREES if count > LEAF else 1):
        for rows in _leaves(vectors, np.arange(count), rng):
            near = vectors[rows] @ vectors[rows].T
            near[groups[rows, None] == groups[rows]] = -1
            cosines[rows], others[rows] = _best(cosines[rows], others[rows], near, rows)
    rows, places = np.nonzero(cosines >= least_cosine)
    return np.unique(np.sort(np.column_stack([rows, others[rows, places]])), axis=0)


def _leaves(
    vectors: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(rows) <= LEAF:
        yield rows
        return
    first, second = vectors[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(vectors[rows] @ (first - second))], 2):
        yield from _leaves(vectors, half, rng)


def _best(
    cosines: np.ndarray, others: np.ndarray, near: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the best of the neighbours so far and of a leaf's, with none twice."""
    each, places = cosines.shape[1], np.arange(len(rows))
    for _ in range(each):
        nearest = near.argmax(axis=1)
        cosine, worst = near[places, nearest], cosines.argmin(axis=1)
        known = ((others == rows[nearest, None]) & (cosines > -1)).any(axis=1)
        better = np.flatnonzero((cosine > cosines[places, worst]) & ~known)
        cosines[better, worst[better]] = cosine[better]
        others[better, worst[better]] = rows[nearest[better]]
        near[places, nearest] = -1
    return cosines, others
