"""Finds the copies among pictures and among vectors, at a cost in line with their number."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from crossground.data.splitting.groups import groups_of, linked
from crossground.data.splitting.likeness import (
    SIDE,
    are_copies,
    in_standard_pose,
    miniature,
    outlines,
)
from crossground.data.splitting.near_pairs import near_pairs
from crossground.runtime.progress import progress

CANDIDATES, LEAST_COSINE = 3, 0.55
ROUNDS = 4  # a picture with many copies finds only some of them in each
BATCH = 128


def vector_copies(vectors: Iterable[np.ndarray]) -> np.ndarray:
    """Returns, for each vector, the row of the first that equals it."""
    # Adding zero makes -0.0 and 0.0 the same bytes.
    return groups_of(hashlib.sha256((vector + 0).tobytes()).digest() for vector in vectors)


def picture_copies(paths: Sequence[str | Path]) -> np.ndarray:
    """Returns, for each picture, the row of the first of its copies, even if resized or trimmed."""
    miniatures = np.empty((len(paths), 3, SIDE, SIDE), np.uint8)
    for row, path in enumerate(progress(paths, "Reading pictures to find copies")):
        miniatures[row] = miniature(path)
    return miniature_copies(miniatures)


def miniature_copies(miniatures: np.ndarray) -> np.ndarray:
    """Returns, for each miniature, the row of the first of its copies.

    A trim may change a picture's standard pose, so they are compared as they are, too.
    """
    distinct, place = np.unique(vector_copies(miniatures), return_inverse=True)
    groups = np.arange(len(distinct))
    if len(distinct) > 1:
        miniatures = miniatures[distinct]
        groups = _joined(miniatures, groups)
        for rows in _batches(np.arange(len(distinct))):
            miniatures[rows] = in_standard_pose(miniatures[rows])
        groups = _joined(miniatures, groups)
    return np.asarray(distinct[groups][place])


def _joined(miniatures: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Compares each with a few that have a like outline, and joins the groups of the copies."""
    count = len(miniatures)
    vectors = np.concatenate([outlines(batch) for batch in _batches(miniatures)])
    searching = np.ones(count, bool)
    for _ in range(ROUNDS):
        rows = np.flatnonzero(searching)
        pairs = rows[near_pairs(vectors[rows], groups[rows], CANDIDATES, LEAST_COSINE)]
        found = [
            batch[are_copies(*miniatures[batch.T])]
            for batch in progress(_batches(pairs), "Comparing pictures")
        ]
        links = np.concatenate([np.column_stack([np.arange(count), groups]), *found])
        groups = linked(count, *links.T)
        # In a small group, every member has had a candidate to spare for other groups.
        searching = np.bincount(groups)[groups] > CANDIDATES
        if len(links) == count or not searching.any():
            break
    return groups


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
