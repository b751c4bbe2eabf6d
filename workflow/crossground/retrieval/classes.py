"""Rows by their class, in time that does not grow with the number of classes."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse


def rows_by_class(labels: np.ndarray) -> dict[Any, np.ndarray]:
    """Each class's rows. Both are in rising order."""
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return dict(zip(classes.tolist(), np.split(order, starts)[1:], strict=True))


def membership(labels: np.ndarray, classes: np.ndarray) -> "sparse.csr_array":
    """Classes x rows, with 1 where a row is of the class. `classes` is sorted."""
    from scipy import sparse

    rows = np.flatnonzero(np.isin(labels, classes))
    cells = np.searchsorted(classes, labels[rows]), rows
    return sparse.csr_array((np.ones(len(rows), np.float32), cells), (len(classes), len(labels)))


def sample_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """All of `count` rows, or `most` of them drawn at random; in rising order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
