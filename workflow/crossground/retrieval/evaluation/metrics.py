"""Ranking metrics. A tie counts as the mean over all its orders, so file order never matters."""

from collections import defaultdict
from functools import lru_cache
from typing import Literal

import numpy as np

from crossground.errors import InputError

SIDES: tuple[Literal["right"], Literal["left"]] = ("right", "left")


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
    return np.array(list(map(_precision, scores, relevant_items(query_labels, gallery_labels))))


def relevant_items(query_labels: np.ndarray, gallery_labels: np.ndarray) -> list[np.ndarray]:
    """For each query, the places of the items with its label."""
    members = defaultdict(list)
    for place, label in enumerate(gallery_labels.tolist()):
        members[label].append(place)
    places = {label: np.array(own) for label, own in members.items()}
    return [places.get(label, np.empty(0, int)) for label in np.asarray(query_labels).tolist()]


def precision_without(scores: np.ndarray, relevant: np.ndarray, absent: np.ndarray) -> float:
    """One query's AP once the items marked `absent` are taken out of the gallery."""
    return _precision(np.where(absent, -np.inf, scores), relevant[~absent[relevant]])


def reciprocal_rank(scores: np.ndarray, relevant: np.ndarray) -> float:
    """1 / the rank of one query's first relevant item."""
    if not len(relevant):
        return np.nan
    best = scores[relevant].max()
    above, tied, hits = (
        (scores > best).sum(),
        (scores == best).sum(),
        (scores[relevant] == best).sum(),
    )
    before = np.arange(tied - hits + 1)  # how many others of the tie come first
    all_miss = np.cumprod(np.append(1, (tied - hits - before[:-1]) / (tied - before[:-1])))
    return float((all_miss * hits / (tied - before) / (above + before + 1)).sum())


def ndcg(scores: np.ndarray, relevant: np.ndarray, depth: int = 10) -> float:
    """The sum of 1 / log2(1 + rank) over one query's relevant items among the first `depth`, as a
    share of the most that it could be."""
    if not len(relevant):
        return np.nan
    depth = min(depth, len(scores))
    sums = np.append(0, np.cumsum(1 / np.log2(np.arange(depth) + 2)))
    top = np.sort(scores[scores >= np.partition(scores, -depth)[-depth]])
    hits = scores[relevant][scores[relevant] >= top[0]]
    start, stop = (len(top) - top.searchsorted(hits, side) for side in SIDES)
    gained = ((sums[np.minimum(stop, depth)] - sums[start]) / (stop - start)).sum()
    return float(gained / sums[min(len(relevant), depth)])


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
