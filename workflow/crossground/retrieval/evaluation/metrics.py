"""Ranking metrics. A tie counts as the mean over all its orders, so file order never matters."""

from functools import lru_cache

import numpy as np

from crossground.errors import InputError


def average_precision(
    scores: np.ndarray, query_labels: np.ndarray, gallery_labels: np.ndarray
) -> np.ndarray:
    """Each query's average precision: the mean, over its relevant items, of the share of relevant
    items at that rank or above. A tie counts as the mean over all its orders.

    Args:
        scores: Queries x gallery; higher comes first.
        query_labels, gallery_labels: An item is relevant if it has the query's label.

    Returns:
        One value for each query; NaN for a query with nothing relevant.

    Example:
        >>> average_precision([[0.9, 0.5, 0.1]], ["a"], ["a", "b", "a"]).round(3).tolist()
        [0.833]
    """
    scores, gallery_labels = np.asarray(scores), np.asarray(gallery_labels)
    if scores.shape != (len(query_labels), len(gallery_labels)):
        raise InputError(f"scores of shape {scores.shape} do not fit the labels")
    members = {label: np.flatnonzero(gallery_labels == label) for label in set(query_labels)}
    return np.array(
        [_precision(row, members[label]) for row, label in zip(scores, query_labels, strict=True)]
    )


def _precision(scores: np.ndarray, relevant: np.ndarray) -> float:
    if not len(relevant):
        return np.nan
    ordered, hits = np.sort(scores), np.sort(scores[relevant])
    if np.isnan(ordered[-1]):
        raise InputError("the scores contain NaN")
    stop = ordered.searchsorted(hits, "right")
    above, tied = len(scores) - stop, stop - ordered.searchsorted(hits, "left")
    if tied.max() == 1:
        return float(np.mean(np.arange(len(hits), 0, -1) / (above + 1)))
    # McSherry and Najork 2008: at place j of its tie, a hit follows (j - 1) * rate other hits.
    hit_stop = hits.searchsorted(hits, "right")
    rate = (hit_stop - hits.searchsorted(hits, "left") - 1) / np.maximum(tied - 1, 1)
    harmonic = _harmonic(len(scores))
    inverse_rank = (harmonic[above + tied] - harmonic[above]) / tied
    return float(np.mean(rate + (len(hits) - hit_stop + 1 - rate * (above + 1)) * inverse_rank))


@lru_cache(maxsize=4)
def _harmonic(count: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(1 / np.arange(1, count + 1))])


def partner_ranks(scores: np.ndarray, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many items outscore each query's best partner, and how many share its place.

    `partners` marks the items made from the query's own picture. A query with none gets NaN.
    """
    best = scores.max(axis=1, where=partners, initial=-np.inf, keepdims=True)
    above = np.where(partners.any(axis=1), (scores > best).sum(axis=1), np.nan)
    return above, 1 + ((scores == best) & ~partners).sum(axis=1)


def recall_at(k: int, above: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """The chance that the partner is among the first `k`."""
    return np.clip((k - above) / tied, 0, 1)
