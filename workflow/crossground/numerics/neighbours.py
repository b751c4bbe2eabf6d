"""How strongly an item attracts queries in general."""

from collections.abc import Callable

import numpy as np

BLOCK_CELLS = 8_000_000


def nearest_mean(
    similarity: Callable[[slice], np.ndarray], shape: tuple[int, int], count: int
) -> np.ndarray:
    """For each row of a matrix, the mean of its `count` highest values.

    `similarity` gives a block of rows, so that the whole matrix is never held.
    """
    (rows, columns), means = shape, [np.empty(0)]
    step, count = max(1, BLOCK_CELLS // columns), min(count, columns)
    for start in range(0, rows, step):
        block = similarity(slice(start, start + step))
        means.append(np.partition(block, -count, axis=1)[:, -count:].mean(axis=1))
    return np.concatenate(means)


def nearest_mean_product(rows: np.ndarray, references: np.ndarray, count: int) -> np.ndarray:
    return nearest_mean(
        lambda block: rows[block] @ references.T, (len(rows), len(references)), count
    )
