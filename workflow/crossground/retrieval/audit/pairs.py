"""Measures how well each text and its picture single each other out."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_softmax, logsumexp

from crossground.runtime.progress import progress

SHARPNESS, ROUNDS = 100.0, 10
BLOCK_CELLS = 8_000_000


def mismatch(
    texts: np.ndarray, pictures: np.ndarray, owners: np.ndarray, originals: np.ndarray
) -> np.ndarray:
    """Gives each text -log P(its picture | the text), by a softmax of SHARPNESS * cosine - level.

    The pictures' levels are set, by Sinkhorn's method, so that each draws as many texts as it has.
    So a pair is bad if its text is wanted elsewhere, and its picture is served by another text.

    Args:
        texts, pictures: Unit vectors of one dual encoder; n x d and m x d.
        owners: Each text's row in `pictures`.
        originals: For each picture, the first one that it is a copy of. Copies count as it.
    """
    shares = np.log(np.maximum(np.bincount(owners, minlength=len(pictures)), 1))
    levels, scores = np.zeros(len(pictures)), np.empty(len(texts))
    for _ in progress(range(ROUNDS), "Comparing texts with pictures"):
        drawn = np.full(len(pictures), -np.inf)
        for _, cosines in _blocks(texts, pictures):
            chances = log_softmax(SHARPNESS * cosines - levels, axis=1)
            drawn = np.logaddexp(drawn, logsumexp(chances, axis=0))
        levels += drawn - shares
    for rows, cosines in _blocks(texts, pictures):
        chances = log_softmax(SHARPNESS * cosines - levels, axis=1)
        scores[rows] = -logsumexp(chances, axis=1, b=originals[owners[rows], None] == originals)
    return np.maximum(scores, 0)


def vagueness(
    texts: np.ndarray, pictures: np.ndarray, owners: np.ndarray, originals: np.ndarray
) -> np.ndarray:
    """Counts, for each text, how many other pictures it fits at least as well as its own.

    The arguments are those of `mismatch`. Copies of a picture count once.
    """
    counts, first = np.empty(len(texts), int), originals == np.arange(len(pictures))
    for rows, cosines in _blocks(texts, pictures):
        places = np.arange(len(cosines))
        as_good = (cosines >= cosines[places, owners[rows], None]) & first
        as_good[places, originals[owners[rows]]] = False
        counts[rows] = as_good.sum(axis=1)
    return counts


def _blocks(texts: np.ndarray, pictures: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(1, BLOCK_CELLS // len(pictures))
    for start in range(0, len(texts), step):
        yield slice(start, start + step), texts[start : start + step] @ pictures.T
