"""Finds pictures that are the same but for their size or compression."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from crossground.data.pictures.images import load_image
from crossground.runtime.progress import progress

# The vectors only say where to look: two colours of one shirt are as near there as two copies.
LEAST_COSINE, CANDIDATES = 0.75, 5
SIDE, MOST_DIFFERENCE = 16, 0.08
BLOCK_CELLS = 8_000_000


def find_originals(vectors: np.ndarray, paths: Sequence[str]) -> np.ndarray:
    """Gives each picture the row of the first one that it is a copy of, or else its own row."""
    groups, count = DisjointSet(range(len(paths))), min(CANDIDATES + 1, len(paths))
    small, step = lru_cache(100_000)(_miniature), max(1, BLOCK_CELLS // len(paths))
    for row in progress(range(len(paths)), "Looking for copies"):
        if not row % step:
            cosines = vectors[row : row + step] @ vectors.T
        to_others = cosines[row % step]
        for other in np.argpartition(to_others, -count)[-count:].tolist():
            near = to_others[other] >= LEAST_COSINE and not groups.connected(row, other)
            if near and difference(small(paths[row]), small(paths[other])) <= MOST_DIFFERENCE:
                groups.merge(row, other)
    first: dict[int, int] = {}
    return np.array([first.setdefault(groups[row], row) for row in range(len(paths))])


def difference(first: np.ndarray, second: np.ndarray) -> float:
    """Measures how two miniatures differ, as a share of their contrast.

    That way a wide, even backdrop hides no change.
    """
    contrast = np.sqrt(sum(miniature.var(axis=(0, 1)).mean() for miniature in (first, second)) / 2)
    return float(np.sqrt(np.mean((first - second) ** 2)) / max(contrast, 10))


def _miniature(path: str) -> np.ndarray:
    image = load_image(path, least_side=8 * SIDE).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.asarray(image, np.float32)
