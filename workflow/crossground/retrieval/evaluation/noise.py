"""What luck does to a ranking's score: its level by chance, and the gallery's share of noise."""

import numpy as np
import pandas as pd

from crossground.retrieval.evaluation.metrics import Ranking, row_blocks

SHUFFLED_QUERIES = 2000


def shuffled_queries(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows: a query, and a random one whose right answers it is to be judged by."""
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(np.argsort(ids)), SHUFFLED_QUERIES)
    return rows, rng.permutation(rows)


def chance_precision(
    scores: np.ndarray, rows: np.ndarray, wanted: np.ndarray, item_labels: np.ndarray
) -> np.ndarray:
    """The AP of some rows of `scores` for the `wanted` labels, which have nothing to do with them.

    It is above that of a random order wherever the items of a class are ranked side by side.
    """
    precisions = [
        Ranking(scores[rows[block]], wanted[block, None] == item_labels).average_precision()
        for block in row_blocks(len(rows), len(item_labels))
    ]
    return np.nan_to_num(np.concatenate([np.empty(0), *precisions]))


def item_effects(scores: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """For each gallery item, how far the sum of all queries' AP would fall without it.

    Ties are taken in the gallery's order. A query keeps its AP if it loses its only hit.
    """
    size = scores.shape[1]
    effects, ranks = np.zeros(size), np.arange(1.0, size + 1)
    for rows in row_blocks(*scores.shape):
        order = np.argsort(-scores[rows], axis=1, kind="stable")
        hits = np.take_along_axis(relevant[rows], order, axis=1)
        found = hits.cumsum(axis=1)
        precisions, total = hits * found / ranks, found[:, -1:]
        # Each later hit moves up a place, and has one hit less above it if the item is one.
        moved = hits / np.maximum(ranks - 1, 1)
        later = _after(moved * found) - hits * _after(moved)
        without = precisions.cumsum(axis=1) - precisions + later
        whole = precisions.sum(axis=1, keepdims=True) / np.maximum(total, 1)
        falls = np.where(total > hits, whole - without / np.maximum(total - hits, 1), 0)
        effects += np.bincount(order.ravel(), falls.ravel(), size)
    return effects


def effects_by_query(
    effects: np.ndarray, item_groups: np.ndarray, query_groups: np.ndarray
) -> np.ndarray:
    """Gives each item's effect to a query of its group, so that they are resampled together.

    An item whose group has no query takes the queries in turn. The effects sum to zero.
    """
    groups, first = np.unique(query_groups, return_index=True)
    found = pd.Index(groups).get_indexer(item_groups)
    rows = np.where(found < 0, np.arange(len(effects)) % len(query_groups), first[found])
    return np.bincount(rows, effects - effects.mean(), len(query_groups))


def _after(values: np.ndarray) -> np.ndarray:
    """The sum of what follows each value in its row."""
    return np.asarray(values.sum(axis=1, keepdims=True) - values.cumsum(axis=1))
