"""Groups of rows, each named by the number of its first row."""

from collections.abc import Hashable, Iterable

import numpy as np


def groups_of(keys: Iterable[Hashable]) -> np.ndarray:
    """Groups the rows that have equal keys. A row whose key is None is alone."""
    first: dict[Hashable, int] = {}
    rows = [row if key is None else first.setdefault(key, row) for row, key in enumerate(keys)]
    return np.array(rows, np.int64)


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the groups of `count` rows, where `first[i]` belongs with `second[i]`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return groups_of(connected_components(links, directed=False)[1].tolist())


def merged(*groupings: np.ndarray) -> np.ndarray:
    """Groups the rows that any of the groupings puts together."""
    count = len(groupings[0])
    return linked(count, np.tile(np.arange(count), len(groupings)), np.concatenate(groupings))
